#pragma once

#include "base/json_scanner.hpp"

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::filtering {

inline constexpr std::size_t max_filter_bytes = std::size_t{1} << 20;
inline constexpr std::size_t max_filter_nesting = 64;

/// A value within the text of a filter, with the path to it for error messages.
struct Part {
    JsonValue value;
    std::string name;             ///< Its name or its index in `parent`.
    const Part* parent = nullptr; ///< It must outlast this part.

    /// The whole of a filter, once it is known to be JSON within the limits.
    static Part root(std::string_view json);

    /// An object's members, whose names differ. `example` shows what to write in place of another
    /// value, or of an empty object.
    std::vector<Part> members(std::string_view example) const;

    /// The elements of an array that is not empty.
    std::vector<Part> elements(std::string_view example) const;

    /// A string with its escapes undone.
    std::string text() const;

    /// Throws `invalid_argument` with the place and the cause.
    [[noreturn]] void refuse(std::string_view cause) const;
};

/// What one filter has used of the limits that bound the cost of matching an event.
class Budget {
public:
    void add_test(const Part& part);
    void add_regex(const Part& part, std::size_t instructions);
    std::size_t regexes() const { return regexes_; }

private:
    std::size_t tests_ = 0;
    std::size_t regexes_ = 0;
    std::size_t instructions_ = 0;
};

} // namespace feedlog::filtering
