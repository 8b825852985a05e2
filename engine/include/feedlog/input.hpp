#pragma once

#include <feedlog/drafts.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace feedlog {

struct InputOptions {
    /// If not empty, the input holds plain JSON records, and each becomes the `data` of an event
    /// of this type.
    std::string wrap_type{};

    /// With `wrap_type`: a JSON Pointer to the string or number in each record that is its subject.
    std::string subject_from{};
};

/// Reads events from input that arrives in pieces of any size: one event, an array of events, or
/// events one after another. It holds at most one unfinished event.
///
/// A failure throws `invalid_event` or `too_large` with the line, the cause and the event's index
/// in the whole input. The events before it are in `drafts`, and the parser is then spent.
class InputParser {
public:
    explicit InputParser(InputOptions options = {});
    InputParser(InputParser&&) noexcept;
    InputParser& operator=(InputParser&&) noexcept;
    ~InputParser();

    /// Adds to `drafts` every event that `piece` completes. `drafts` may be emptied between calls.
    void write(std::string_view piece, Drafts& drafts);

    /// Marks the end of the input, and throws if it stops in the middle of an event or an array.
    void finish(Drafts& drafts);

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace feedlog
