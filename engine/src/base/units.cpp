#include "base/unicode.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>
#include <span>

namespace feedlog {
namespace {

struct Unit {
    std::string_view name;
    std::uint64_t scale;
};

constexpr auto duration_units = std::to_array<Unit>(
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}});

constexpr auto size_units = std::to_array<Unit>({{"TiB", 1ULL << 40},
                                                 {"GiB", 1ULL << 30},
                                                 {"MiB", 1ULL << 20},
                                                 {"KiB", 1ULL << 10},
                                                 {"B", 1},
                                                 {"", 1},
                                                 {"kB", 1000},
                                                 {"KB", 1000},
                                                 {"MB", 1'000'000},
                                                 {"GB", 1'000'000'000},
                                                 {"TB", 1'000'000'000'000}});

/// `scale` times the fraction that has these decimal digits, rounded down. Integers keep `1.1s`
/// exact.
std::uint64_t fraction_of(std::uint64_t scale, std::string_view digits) {
    std::uint64_t part = 0;
    for (; !digits.empty(); digits.remove_suffix(1)) {
        part = (part + scale * static_cast<std::uint64_t>(digits.back() - '0')) / 10;
    }
    return part;
}

std::string_view take_digits(std::string_view& text) {
    const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
}

/// No value if the text is malformed, comes to more than `most`, or is too small to tell from 0.
std::optional<std::uint64_t> read_quantity(std::string_view text, std::span<const Unit> units,
                                           std::uint64_t most) {
    const std::string_view digits = take_digits(text);
    std::string_view decimals;
    if (text.size() > 1 && text[0] == '.' && is_digit(text[1])) {
        text.remove_prefix(1);
        decimals = take_digits(text);
    }
    if (text.size() > 1 && text[0] == ' ') {
        text.remove_prefix(1);
    }
    const auto unit = std::ranges::find(units, text, &Unit::name);
    std::uint64_t whole = 0;
    if (unit == units.end() ||
        std::from_chars(digits.data(), digits.data() + digits.size(), whole).ec != std::errc{}) {
        return std::nullopt;
    }
    const std::uint64_t part = fraction_of(unit->scale, decimals);
    const bool vanishes =
        whole == 0 && part == 0 && decimals.find_first_not_of('0') != std::string_view::npos;
    if (vanishes || whole > (most - part) / unit->scale) {
        return std::nullopt;
    }
    return whole * unit->scale + part;
}

} // namespace

Duration parse_duration(std::string_view text) {
    if (const auto ms = read_quantity(text, duration_units, Duration::max().count())) {
        return Duration{static_cast<Duration::rep>(*ms)};
    }
    throw Error{ErrorCode::invalid_argument,
                quote(text) + " is not a duration, or is out of range: write a number and one of "
                              "ms, s, m, h and d, as in 500ms, 1.5h or 7d"};
}

std::string format_duration(Duration duration) {
    if (duration == Duration::zero()) {
        return "0s";
    }
    const auto scale = [](const Unit& unit) { return static_cast<Duration::rep>(unit.scale); };
    const Unit& unit = *std::ranges::find_if(
        duration_units, [&](const Unit& each) { return duration.count() % scale(each) == 0; });
    return fmt::format("{}{}", duration.count() / scale(unit), unit.name);
}

std::uint64_t parse_size(std::string_view text) {
    if (const auto bytes =
            read_quantity(text, size_units, std::numeric_limits<std::uint64_t>::max())) {
        return *bytes;
    }
    throw Error{ErrorCode::invalid_argument,
                quote(text) + " is not a size, or is out of range: write a number of bytes, alone "
                              "or with a unit, as in 4096, 500MB or 2GiB"};
}

std::string format_size(std::uint64_t bytes) {
    // A size that would round to 1024 of one unit is written in the next.
    const Unit& unit = *std::ranges::find_if(size_units, [&](const Unit& each) {
        return each.scale == 1 || bytes >= each.scale - each.scale / (1024ULL * 20);
    });
    std::string number =
        fmt::format("{:.1f}", static_cast<double>(bytes) / static_cast<double>(unit.scale));
    if (number.ends_with(".0")) {
        number.resize(number.size() - 2);
    }
    return fmt::format("{} {}", number, unit.name);
}

} // namespace feedlog
