#include "tables/lanes.hpp"

#include "storage/keys.hpp"
#include "tables/lookup.hpp"
#include "tables/segment_search.hpp"

namespace feedlog {

std::uint64_t lane_of(std::string_view event_json) {
    const auto subject = subject_of(event_json);
    return subject ? std::max<std::uint64_t>(digest_of(*subject), 1) : 0;
}

std::optional<WaitingEvent> next_in_lane(const Txn& transaction, const TipMarker& marker,
                                         const Filter& filter, std::uint64_t number,
                                         const Lane& lane) {
    const SubjectSet subjects{std::vector{subject_hash(number)}};
    SegmentSearch search{transaction, marker, subjects};
    Id position = std::max({lane.head, marker.horizon, marker.base});
    while (position < lane.last && (position = search.skip(position)) < lane.last) {
        const Segment segment =
            SegmentRef::after(transaction, marker, position).value().segment(subjects);
        for (auto index = segment.first_after(position), end = segment.first_after(lane.last);
             index < end; ++index) {
            if (const auto json = segment.json(index);
                lane_of(json) == number && filter.matches(json)) {
                return WaitingEvent{segment.id(index), std::string{json}};
            }
        }
        position = segment.head().through;
    }
    return std::nullopt;
}

std::optional<Lane>& Lanes::operator[](std::uint64_t number) {
    auto change = changes_.find(number);
    if (change == changes_.end()) {
        const auto stored = load<Lane>(*transaction_, keys::lane(group_number_, number));
        change = changes_.emplace(number, Change{stored, stored}).first;
    }
    return change->second.after;
}

bool Lanes::lose(Id id, std::string_view json, const Filter& filter) {
    const std::uint64_t number = lane_of(json);
    if (number == 0) {
        return false;
    }
    std::optional<Lane>& lane = (*this)[number];
    const bool waits =
        lane && lane->waiting > 0 && lane->head < id && id <= lane->last && filter.matches(json);
    if (waits) {
        --lane->waiting;
    }
    return waits;
}

void Lanes::save(Txn& transaction, GroupState& state) const {
    for (const auto& [number, change] : changes_) {
        if (change.before == change.after) {
            continue;
        }
        state.waiting += change.after.value_or(Lane{}).waiting;
        state.waiting -= change.before.value_or(Lane{}).waiting;
        if (change.after) {
            feedlog::save(transaction, keys::lane(group_number_, number), *change.after);
        } else {
            transaction.erase(keys::lane(group_number_, number));
        }
    }
}

void cut_lanes(Txn& transaction, const TipMarker& marker, GroupState& state) {
    const Filter filter = GroupSettingsRecord::read(transaction, state).settings().filter;
    Lanes lanes{transaction, state};
    const std::string prefix = keys::lanes(state.number);
    walk_prefix(transaction, prefix, prefix, [&](Record record) {
        const std::uint64_t number = keys::number_in(record.key, 1);
        std::optional<Lane>& lane = lanes[number];
        if (lane.value().head > marker.tip) {
            lane.reset();
        } else if (lane->last > marker.tip) {
            Lane rest{lane->head, marker.tip};
            *lane = {lane->head, lane->head};
            while (const auto next = next_in_lane(transaction, marker, filter, number, rest)) {
                rest.head = lane->last = next->id;
                ++lane->waiting;
            }
        }
        return true;
    });
    lanes.save(transaction, state);
}

} // namespace feedlog
