#include "base/timestamp.hpp"

#include "base/unicode.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <fmt/compile.h>

#include <algorithm>

// Library parsers go through iostreams and take more than RFC 3339 does, and every appended event
// passes here. So the fields are read in place, and the calendar is left to <chrono>.

namespace feedlog {
namespace {

using namespace std::chrono;

constexpr std::string_view date_shape = "0000-00-00";
constexpr std::string_view clock_shape = "00:00:00";
constexpr std::size_t separator_at = date_shape.size();
constexpr std::size_t clock_at = separator_at + 1;
constexpr std::size_t fraction_at = clock_at + clock_shape.size();

/// In a shape, `0` stands for any digit.
inline bool has_shape(std::string_view text, std::string_view shape) {
    if (text.size() != shape.size()) {
        return false;
    }
#pragma GCC unroll 16
    for (std::size_t at = 0; at < shape.size(); ++at) {
        if (shape[at] == '0' ? !is_digit(text[at]) : text[at] != shape[at]) {
            return false;
        }
    }
    return true;
}

unsigned two_digits(std::string_view text, std::size_t at) {
    return static_cast<unsigned>((text[at] - '0') * 10 + (text[at + 1] - '0'));
}

std::optional<sys_days> read_date(std::string_view text) {
    if (!has_shape(text, date_shape)) {
        return std::nullopt;
    }
    const year_month_day date{
        year{static_cast<int>(two_digits(text, 0) * 100 + two_digits(text, 2))},
        month{two_digits(text, 5)}, day{two_digits(text, 8)}};
    return date.ok() ? std::optional{sys_days{date}} : std::nullopt;
}

std::optional<minutes> read_hours_and_minutes(std::string_view text) {
    if (!has_shape(text, "00:00") || two_digits(text, 0) > 23 || two_digits(text, 3) > 59) {
        return std::nullopt;
    }
    return hours{two_digits(text, 0)} + minutes{two_digits(text, 3)};
}

/// Takes the fraction of a second, if there is one, off the front of `text`.
Duration take_fraction(std::string_view& text) {
    Duration fraction{};
    if (text.size() > 1 && (text[0] == '.' || text[0] == ',') && is_digit(text[1])) {
        text.remove_prefix(1);
        for (Duration scale{100}; !text.empty() && is_digit(text[0]); scale /= 10) {
            fraction += scale * (text[0] - '0');
            text.remove_prefix(1);
        }
    }
    return fraction;
}

/// Reads `Z` or `+02:00`.
std::optional<minutes> read_offset(std::string_view text) {
    if (text == "Z" || text == "z") {
        return minutes{0};
    }
    if (!text.starts_with('+') && !text.starts_with('-')) {
        return std::nullopt;
    }
    const auto offset = read_hours_and_minutes(text.substr(1));
    return offset && text[0] == '-' ? -*offset : offset;
}

/// An offset as RFC 3339 spells it. `strftime` writes `+0200` and `UTC`, often after a space, and
/// PostgreSQL writes `+02`. The result is yet to be checked.
std::string standard_offset(std::string_view text) {
    text.remove_prefix(text.starts_with(' ') ? 1 : 0);
    if (text == "z" || text == "UTC") {
        return "Z";
    }
    std::string offset{text};
    if (offset.size() == 3) {
        offset += ":00";
    } else if (offset.size() == 5) {
        offset.insert(3, ":");
    }
    return offset;
}

[[gnu::noinline]] std::optional<minutes> read_other_offset(std::string_view text) {
    return read_offset(standard_offset(text));
}

[[gnu::noinline]] std::string in_standard_spelling(std::string_view text) {
    std::string_view offset = text.substr(fraction_at);
    take_fraction(offset);
    std::string corrected{text.substr(0, text.size() - offset.size())};
    corrected[separator_at] = 'T';
    std::ranges::replace(corrected, ',', '.');
    return corrected + standard_offset(offset);
}

} // namespace

[[gnu::flatten]] std::optional<Time> try_parse_time(std::string_view text) {
    if (text.size() < fraction_at ||
        (lower_case(text[separator_at]) != 't' && text[separator_at] != ' ') ||
        !has_shape(text.substr(clock_at, clock_shape.size()), clock_shape)) {
        return std::nullopt;
    }
    std::string_view rest = text.substr(fraction_at);
    const Duration fraction = take_fraction(rest);
    auto offset = read_offset(rest);
    if (!offset) {
        offset = read_other_offset(rest);
    }
    const auto date = read_date(text.substr(0, separator_at));
    const auto clock = read_hours_and_minutes(text.substr(clock_at, 5));
    if (!offset || !date || !clock) {
        return std::nullopt;
    }
    const auto minute = *date + *clock - *offset;
    const seconds second{two_digits(text, clock_at + 6)};
    // A leap second can only end a UTC day.
    if (second > 60s || (second == 60s && minute - floor<days>(minute) != 23h + 59min)) {
        return std::nullopt;
    }
    return minute + second + fraction;
}

std::string not_a_time(std::string_view text) {
    return quote(text) + " is not an RFC 3339 time: write a real date and time with an offset, as "
                         "in 2026-12-25T10:00:00Z or 2026-12-25T11:00:00.123+01:00";
}

std::optional<std::string> corrected_time(std::string_view text) {
    const bool offset_is_standard = text.back() == 'Z'
                                        ? is_digit(text.end()[-2])
                                        : text.end()[-3] == ':' && is_digit(text.end()[-7]);
    if (text[separator_at] == 'T' && text[fraction_at] != ',' && offset_is_standard) {
        return std::nullopt;
    }
    return in_standard_spelling(text);
}

Time system_time() {
    return floor<Duration>(system_clock::now());
}

Time parse_time(std::string_view text) {
    if (const auto time = try_parse_time(text)) {
        return *time;
    }
    throw Error{ErrorCode::invalid_argument, not_a_time(text)};
}

std::string format_time(Time time) {
    const auto midnight = floor<days>(time);
    const year_month_day date{midnight};
    const hh_mm_ss clock{time - midnight};
    return fmt::format(FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z"), int{date.year()},
                       unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                       clock.minutes().count(), clock.seconds().count(),
                       clock.subseconds().count());
}

} // namespace feedlog
