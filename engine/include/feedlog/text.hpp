#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace feedlog {

/// Whether the text is valid UTF-8, which excludes overlong forms and surrogates.
bool is_utf8(std::string_view text);

/// The text with control characters and bytes that are not UTF-8 written as escapes, so that it is
/// safe on a terminal, in a log line and in a JSON string. Past `max_bytes` it ends in `...`.
std::string printable(std::string_view text, std::size_t max_bytes = std::string::npos);

/// `printable` in double quotes, cut short if it is long: a user's text inside a message.
std::string quote(std::string_view text);

/// The text, which must be UTF-8, as a JSON string.
std::string json_string(std::string_view text);

/// Throws `invalid_argument` unless `name` is 1 to 200 bytes of UTF-8 with no control character,
/// and is neither `.` nor `..`. `kind` says what it names, such as "feed".
void check_name(std::string_view kind, std::string_view name);

} // namespace feedlog
