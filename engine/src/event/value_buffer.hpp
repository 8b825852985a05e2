#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace feedlog {

/// Collects one JSON value from pieces of input, looking at each byte once. It only finds the end:
/// malformed JSON ends early or late, and the scanner then says what is wrong with it.
class ValueBuffer {
public:
    /// Takes bytes until the value is complete or `piece` ends, and returns how many it took.
    /// Throws `InvalidInput` once it holds more than any event within the limit can need.
    std::size_t write(std::string_view piece, std::size_t max_event_bytes);

    bool empty() const noexcept { return text_.empty(); }
    bool complete() const noexcept { return complete_; }

    /// The value so far, with its line breaks but without its indentation.
    std::string_view text() const noexcept { return text_; }

private:
    bool in_bare_word() const;
    void take_in_string(char c);
    void take_between_strings(char c);

    std::string text_;
    std::size_t depth_ = 0;
    char last_token_ = '[';
    bool in_string_ = false;
    bool escaped_ = false;
    bool complete_ = false;
};

} // namespace feedlog
