#pragma once

#include <feedlog/units.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace feedlog {

/// `parse_time`, with no value in place of an error.
std::optional<Time> try_parse_time(std::string_view text);

/// Why `text` was refused as a time, with an example of one.
std::string not_a_time(std::string_view text);

/// A time that `try_parse_time` accepts, in the spelling of RFC 3339 with an upper-case `T` and
/// `Z`. No value if it has that spelling already.
std::optional<std::string> corrected_time(std::string_view text);

} // namespace feedlog
