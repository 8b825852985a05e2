#include "storage/keys.hpp"
#include "tables/segment.hpp"
#include "target.hpp"

namespace feedlog::fuzz {
namespace {

/// Mends the length and the checksums but the events' own, at which nearly every input would be
/// refused.
void reseal(std::string_view key, std::vector<char>& value) {
    // The layout is that of docs/format.md, with or without a label.
    const std::size_t label =
        std::string_view{value.data(), value.size()}.starts_with("feedsg") ? 40 : 0;
    const std::size_t count_at = label + 48;
    const std::size_t bytes_at = label + 52;
    const std::size_t head_bytes = label + 64;
    if (value.size() < head_bytes + checksum_bytes) {
        return;
    }
    std::uint32_t count = 0;
    std::memcpy(&count, &value[count_at], sizeof count);
    const std::size_t column_bytes = count * sizeof count;
    const std::size_t after_events =
        label == 0 ? column_bytes + checksum_bytes : 3 * column_bytes + 2 * checksum_bytes;
    const auto bytes = static_cast<std::uint32_t>(value.size() - head_bytes - count - after_events);
    std::memcpy(&value[bytes_at], &bytes, sizeof bytes);
    seal(key, std::span{value}.first(head_bytes));
    if (label > 0 && head_bytes + after_events <= value.size()) {
        seal(key, std::span{value}
                      .last(column_bytes + 2 * checksum_bytes)
                      .first(column_bytes + checksum_bytes));
    }
    seal(key, value);
}

void check_events(const Segment& segment) {
    std::size_t bytes = 0;
    std::vector<Id> ids;
    for (std::size_t index = 0; index < segment.size(); ++index) {
        bytes += segment.json(index).size();
        if (const auto id =
                unless_refused({ErrorCode::damaged}, [&] { return segment.id(index); })) {
            ids.push_back(*id);
        }
    }
    require(bytes == segment.head().bytes, "the events add up to what the head says");
    if (ids.size() < segment.size() || !std::ranges::is_sorted(ids)) {
        return;
    }
    for (const Id id : ids) {
        const auto above =
            static_cast<std::size_t>(std::ranges::upper_bound(ids, id) - ids.begin());
        require(id <= segment.head().after || segment.first_after(id) == above,
                "a search finds the next event");
    }
}

} // namespace

void segments(std::string_view input) {
    const std::string key = keys::segment(1, {9, 0});
    std::vector<char> value{input.begin(), input.end()};
    reseal(key, value);
    const Record record{key, {value.data(), value.size()}};
    if (const auto head = SegmentHead::decode(record)) {
        const auto picked = Segment::decode(record, *head, SubjectSet{std::vector<SubjectHash>{7}});
        for (std::size_t index = 0; picked && index < picked->size(); ++index) {
            require(picked->json(index).size() >= event_opening.size(), "a picked event is whole");
        }
    }
    const auto segment = Segment::decode(record);
    if (!segment) {
        return;
    }
    check_events(*segment);
    value[std::hash<std::string_view>{}(input) % value.size()] ^= 1;
    require(!Segment::decode(record), "a flipped bit is noticed");
}

} // namespace feedlog::fuzz
