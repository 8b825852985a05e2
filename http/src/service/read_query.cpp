#include "service/read_query.hpp"

#include "message/problem.hpp"
#include "wire/request.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <utility>

namespace feedlog::http {
namespace {

constexpr std::int64_t max_limit = 1000;

constexpr auto filtered_attributes = std::to_array<std::string_view>({"type", "subject", "source"});

constexpr auto read_parameters = std::to_array<std::string_view>(
    {"lastEventId", "timeout", "limit", "since", "last", "type", "subject", "source", "filter",
     "partial", "onGap", "tombstonesExpiredThrough", "before", "until"});

/// Ordinary words that resemble a read parameter, but are more likely to be a client's own.
constexpr auto common_words =
    std::to_array<std::string_view>({"cast", "east", "fast", "hype", "lash", "lest", "list", "lost",
                                     "mast", "past", "tape", "time", "tyre", "vast"});

/// A whole number. One that does not fit becomes the nearest that does.
std::optional<std::int64_t> parse_integer(std::string_view text) {
    using Limits = std::numeric_limits<std::int64_t>;
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc::invalid_argument || end != text.data() + text.size()) {
        return std::nullopt;
    }
    if (error == std::errc::result_out_of_range) {
        return text.starts_with('-') ? Limits::min() : Limits::max();
    }
    return value;
}

/// In lower case, with nothing but its letters.
std::string letters_of(std::string_view name) {
    std::string letters = lower_case(name);
    std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
    return letters;
}

/// Whether at most `edits` letters must be added, dropped, changed or swapped to turn one text into
/// the other.
bool is_within(std::string_view one, std::string_view other, int edits) {
    const auto [one_differs, other_differs] = std::ranges::mismatch(one, other);
    one = {one_differs, one.end()};
    other = {other_differs, other.end()};
    if (one.empty() || other.empty() || edits == 0) {
        return std::cmp_less_equal(one.size() + other.size(), edits);
    }
    const bool swapped =
        one.size() > 1 && other.size() > 1 && one[0] == other[1] && one[1] == other[0];
    return is_within(one.substr(1), other, edits - 1) ||
           is_within(one, other.substr(1), edits - 1) ||
           is_within(one.substr(1), other.substr(1), edits - 1) ||
           (swapped && is_within(one.substr(2), other.substr(2), edits - 1));
}

/// Whether `letters` is a typo of `known`, its start, or it with a usual prefix. `amp` is what is
/// left of an `&amp;` that was copied from a page.
bool is_near(std::string_view letters, const std::string& known) {
    const bool is_long = known.size() >= 7 && letters.starts_with(known[0]);
    const bool is_start = letters.size() >= 4 && known.starts_with(letters);
    return is_within(letters, known, is_long ? 2 : 1) || is_start || letters == "event" + known ||
           letters == "ce" + known || letters == "amp" + known;
}

/// The read parameter that an unknown name was probably meant to be.
std::optional<std::string_view> meant_by(std::string_view name) {
    // Some clients write a list as `type[]=a&type[]=b`.
    const std::string letters = letters_of(name.substr(0, name.find('[')));
    if (std::ranges::count(common_words, letters) > 0) {
        return std::nullopt;
    }
    if (letters.find("lastevent") != std::string::npos || letters == "lastid" ||
        letters == "after") {
        return "lastEventId";
    }
    const auto* const meant = std::ranges::find_if(read_parameters, [&](std::string_view known) {
        return is_near(letters, lower_case(known));
    });
    return meant == read_parameters.end() ? std::nullopt : std::optional{*meant};
}

/// Clients add parameters of their own, so an unknown one is ignored. But a misspelled one must not
/// be, since the read would then give other events than were asked for.
void check_name(std::string_view name) {
    if (std::ranges::count(read_parameters, name) > 0) {
        return;
    }
    if (const auto meant = meant_by(name)) {
        throw bad_request("the parameter " + quote(name) + " is unknown; use " +
                          std::string{*meant});
    }
    if (name == "access_token") {
        throw bad_request("the parameter " + quote(name) + " is not supported on a read");
    }
}

Filter parse_filter(const Query& query) {
    const auto json = query.get("filter");
    Filter filter = json ? Filter::parse(*json) : Filter{};
    for (const std::string_view attribute : filtered_attributes) {
        filter = Filter::any_of(attribute, query.all(attribute)) && filter;
    }
    return filter;
}

Duration parse_timeout(std::string_view text) {
    if (const auto milliseconds = parse_integer(text)) {
        return Duration{*milliseconds};
    }
    try {
        return parse_duration(text);
    } catch (const Error&) {
        return {};
    }
}

std::uint64_t parse_last(std::string_view text) {
    const auto count = parse_integer(text);
    if (!count || *count < 0) {
        throw bad_request("last must be a number of events, not " + quote(text));
    }
    return static_cast<std::uint64_t>(*count);
}

} // namespace

ReadQuery ReadQuery::parse(const Query& query) {
    for (const auto& parameter : query.parameters()) {
        check_name(parameter.name);
    }
    ReadQuery read;
    read.options.after = parse_position("lastEventId", query.get("lastEventId").value_or(""));
    read.options.limit = page_limit(query);
    read.options.filter = parse_filter(query);
    read.options.partial = query.flag("partial");
    read.timeout =
        std::clamp(parse_timeout(query.get("timeout").value_or("0")), Duration{}, max_timeout);
    if (const auto since = query.get("since")) {
        read.options.since = parse_query_time(std::string{*since});
    }
    if (const auto until = query.get("until")) {
        read.options.until = parse_query_time(std::string{*until});
    }
    if (const auto before = query.get("before"); before && !before->empty()) {
        read.options.before = Id::try_parse(*before);
        if (!read.options.before) {
            throw bad_request("before must be an id such as 1766656800123-0, not " +
                              quote(*before) + "; until takes a time");
        }
    }
    if (const auto last = query.get("last")) {
        read.options.last = parse_last(*last);
    }
    if (const auto expired = query.get("tombstonesExpiredThrough"); expired && !expired->empty()) {
        read.options.tombstones_expired_through = Id::parse(*expired);
    }
    if (const auto on_gap = query.get("onGap")) {
        if (*on_gap != "error") {
            throw bad_request("onGap must be error or be left out, not " + quote(*on_gap));
        }
        read.gap_is_error = true;
    }
    return read;
}

RegexShare::RegexShare(Quota& regexes, const Filter& filter) : share_{regexes} {
    if (!share_.grow_to(filter.regexes())) {
        throw HttpError{503, "overloaded",
                        "the server holds too many regexes in its readers' filters"};
    }
}

Position parse_position(std::string_view name, std::string_view text) {
    if (text.empty() || text == "null") {
        return {};
    }
    if (text == "$") {
        return Position::tip();
    }
    if (const auto id = Id::try_parse(text)) {
        return *id;
    }
    throw bad_request(std::string{name} + " must be an id such as 1766656800123-0, or $, not " +
                      quote(text));
}

Time parse_query_time(std::string text) {
    // A query turns the + of an offset into a space. A space after the date comes earlier.
    constexpr std::size_t date_size = std::string_view{"2026-03-04"}.size();
    if (const auto space = text.rfind(' '); space != std::string::npos && space > date_size &&
                                            text.find_first_of("0123456789", space) == space + 1) {
        text[space] = '+';
    }
    return parse_time(text);
}

std::size_t page_limit(const Query& query) {
    const std::int64_t limit = parse_integer(query.get("limit").value_or("")).value_or(max_limit);
    return static_cast<std::size_t>(std::clamp<std::int64_t>(limit, 1, max_limit));
}

} // namespace feedlog::http
