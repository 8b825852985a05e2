#include "target.hpp"

#include <feedlog/id.hpp>
#include <feedlog/settings.hpp>
#include <feedlog/units.hpp>

#include <cmath>
#include <ctime>

namespace feedlog::fuzz {
namespace {

template <class Parse>
auto read_with(const Parse& parse, std::string_view text) {
    return unless_refused({ErrorCode::invalid_argument}, [&] { return parse(text); });
}

void check_id(std::string_view text) {
    const auto id = read_with(Id::parse, text);
    require(id == Id::try_parse(text), "both parsers of ids agree");
    require(!id || Id::parse(to_string(*id)) == id, "an id makes the round trip");
    require(to_string(Position::from_text(text)) == text, "a position keeps its text");
}

/// What the C library makes of a valid time, less its fraction.
std::chrono::sys_seconds by_timegm(std::string_view text) {
    const auto number = [&](std::size_t at, std::size_t digits = 2) {
        return std::stoi(std::string{text.substr(at, digits)});
    };
    std::tm fields{};
    fields.tm_year = number(0, 4) - 1900;
    fields.tm_mon = number(5) - 1;
    fields.tm_mday = number(8);
    fields.tm_hour = number(11);
    fields.tm_min = number(14);
    fields.tm_sec = number(17);
    if (const std::size_t sign = text.find_first_of("+-", 19); sign != std::string_view::npos) {
        // The offset is `+02`, `+0230` or `+02:30`.
        const int minutes = text.size() == sign + 3 ? 0 : number(text.size() - 2);
        fields.tm_min += (text[sign] == '-' ? 1 : -1) * (number(sign + 1) * 60 + minutes);
    }
    return std::chrono::sys_seconds{std::chrono::seconds{::timegm(&fields)}};
}

void check_time(std::string_view text) {
    const auto time = read_with(parse_time, text);
    if (!time) {
        return;
    }
    require(std::chrono::floor<std::chrono::seconds>(*time) == by_timegm(text),
            "the C library reads the same time");
    // An offset can push a time out of the years that RFC 3339 can write in UTC.
    if (*time >= parse_time("0000-01-01T00:00:00Z") &&
        *time <= parse_time("9999-12-31T23:59:59.999Z")) {
        require(parse_time(format_time(*time)) == *time, "a time makes the round trip");
    }
}

void check_quantities(std::string_view text) {
    if (const auto duration = read_with(parse_duration, text)) {
        require(parse_duration(format_duration(*duration)) == *duration,
                "a duration makes the round trip");
    }
    // The very largest sizes are rounded up to one that no integer holds.
    if (const auto size = read_with(parse_size, text); size && *size < UINT64_MAX / 2) {
        const auto exact = static_cast<double>(*size);
        require(std::abs(static_cast<double>(parse_size(format_size(*size))) - exact) <=
                    exact / 20 + 1,
                "a size is written to within a twentieth");
    }
}

} // namespace

void units(std::string_view input) {
    check_id(input);
    check_time(input);
    check_quantities(input);
    if (const auto settings = read_with(Settings::from_json, input)) {
        require(Settings::from_json(to_json(*settings)) == *settings,
                "settings make the round trip");
    }
}

} // namespace feedlog::fuzz
