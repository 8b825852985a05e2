#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

namespace feedlog::tools {

/// Writes to standard output, unbuffered. Returns false if its reader has left, and throws `io`
/// for any other failure.
bool print(std::string_view text);

/// Writes one line to standard error, with control characters escaped. Any thread may call it.
void tell(std::string_view line);

/// `tell`, as a warning from the program.
void warn(std::string_view message);

/// Warns of a failure that will be tried again after a pause.
void warn_of_retry(const std::exception& failure, std::chrono::milliseconds pause);

/// Shows text on the terminal's last line, until other text, nothing, or `tell` replaces it.
void show_status(std::string_view text);

bool output_is_terminal();

/// Whether standard output is neither a terminal nor a pipe that may lead to one.
bool output_is_file();

/// "1 feed" or "2 feeds".
std::string count_of(std::uint64_t count, std::string_view noun);

/// "1 event" or "2 events".
std::string count_of_events(std::uint64_t count);

} // namespace feedlog::tools
