#include "formats/kafka_offsets.hpp"

#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::bridge::kafka {
namespace {

using tools::require_usage;
using tools::split;

std::int64_t parse_offset(const std::string& text) {
    const std::uint64_t offset = tools::parse_count(text);
    require_usage(offset < INT64_MAX, quote(text) + " is too large for an offset");
    return static_cast<std::int64_t>(offset);
}

std::pair<std::size_t, std::int64_t> parse_place(const std::string& text) {
    const auto parts = split(text, ':');
    require_usage(parts.size() == 2, quote(text) + " is not PARTITION:OFFSET, such as 0:41");
    return {tools::parse_count(parts[0]), parse_offset(parts[1])};
}

} // namespace

Offsets Offsets::parse(const std::string& text) {
    Offsets offsets;
    if (text.empty()) {
        return offsets;
    }
    const auto parts = split(text, ' ');
    for (const std::string& offset : split(parts[0], ',')) {
        offsets.next.push_back(parse_offset(offset));
    }
    if (parts.size() > 1) {
        const auto [partition, offset] = parse_place(parts[1]);
        require_usage(parts.size() == 3 && partition < offsets.next.size() &&
                          offset < offsets.next[partition],
                      quote(text) + " is not a position in a topic");
        offsets.last = {partition, offset, parts[2]};
    }
    return offsets;
}

std::string Offsets::text() const {
    return fmt::format("{}{}", fmt::join(next, ","),
                       last ? fmt::format(" {}:{} {}", last->partition, last->offset, last->digest)
                            : "");
}

std::map<std::size_t, std::int64_t> parse_after(const std::string& text) {
    std::map<std::size_t, std::int64_t> places;
    for (const std::string& place : split(text, ',')) {
        require_usage(places.insert(parse_place(place)).second,
                      quote(text) + " names a partition twice");
    }
    return places;
}

} // namespace feedlog::bridge::kafka
