#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace feedlog {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

/// Tells the time. It is called from any thread, and may step back.
using Clock = std::function<Time()>;

/// The system's wall clock.
Time system_time();

// Each parser throws `invalid_argument` with the text and an example of what it accepts.

/// Reads RFC 3339, with an offset. Digits past the millisecond are dropped.
Time parse_time(std::string_view text);

/// Writes RFC 3339 in UTC with milliseconds, as in `2026-12-25T10:00:00.123Z`.
std::string format_time(Time time);

/// Reads a number and one of `ms`, `s`, `m`, `h` and `d`, as in `500ms`, `1.5h` or `7d`.
Duration parse_duration(std::string_view text);

/// Writes the largest unit that gives a whole number, so that `parse_duration` reads it back.
std::string format_duration(Duration duration);

/// Reads a number of bytes, alone or with a unit, as in `4096`, `500MB` or `2GiB`.
std::uint64_t parse_size(std::string_view text);

/// Writes a size for a person, rounded, as in `1.5 MiB`.
std::string format_size(std::uint64_t bytes);

} // namespace feedlog
