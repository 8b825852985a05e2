#pragma once

// All terminal output of the two programs. Results go to standard output, and only from the main
// thread. Messages, warnings and the progress line go to standard error, from any thread: one mutex
// orders them, so that a message erases the progress line and does not mix with it.

#include <boost/json/object.hpp>

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog::tools {

/// Writes to standard output, unbuffered. Returns false if the pipe was closed by its reader, and
/// throws `io` for any other failure.
bool print(std::string_view text);

/// Prints a command's result and a newline: the object under `--json`, and otherwise the text.
void print_result(bool as_json, const boost::json::object& object, const std::string& text);

/// Prints an object on a line of its own.
void print_json(const boost::json::object& object);

/// The JSON value of an optional member, which is null if the member is not set.
template <typename Value, typename Convert = std::identity>
boost::json::value or_null(const std::optional<Value>& value, const Convert& convert = {}) {
    return value ? boost::json::value(convert(*value)) : boost::json::value();
}

/// Writes one line to standard error, with control characters escaped. Any thread may call it.
void print_message(std::string_view line);

/// The same, with the prefix "feedlog: warning: ".
void warn(std::string_view message);

/// Warns that an operation failed and will be retried after the pause.
void warn_of_retry(const std::exception& failure, std::chrono::milliseconds pause);

/// Shows text on the terminal's last line, until the next call or message replaces it. Empty text
/// clears the line.
void show_status(std::string_view text);

bool output_is_terminal();

/// Whether standard output is neither a terminal nor a pipe that may lead to one.
bool output_is_file();

/// "1 feed" or "2 feeds".
std::string count_of(std::uint64_t count, std::string_view noun);

/// "1 event" or "2 events".
std::string count_of_events(std::uint64_t count);

} // namespace feedlog::tools
