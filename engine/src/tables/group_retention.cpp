#include "tables/group_retention.hpp"

#include "filter/cache.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/pending_table.hpp"
#include "tables/segment_ref.hpp"
#include "tables/write_context.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// Calls `change` with the `PendingTable` of each sound group. Returns whether any has changed.
bool change_each_group(Txn& transaction, const TipMarker& marker, const auto& change) {
    bool changed = false;
    const std::string prefix = keys::groups(marker.number);
    std::string key = prefix;
    while (const auto record = transaction.first_from(key, prefix)) {
        if (record->key < key) {
            // A damaged key has misled the search, and would do so for ever.
            break;
        }
        key = keys::just_after(record->key);
        if (unseal(*record)) {
            PendingTable flights{transaction, GroupState::decode(*record)};
            change(flights);
            changed |= flights.save();
        }
    }
    return changed;
}

/// The group's first sound flight from this id on.
std::optional<PendingEvent> flight_from(const Txn& transaction, const GroupState& state, Id id) {
    std::optional<PendingEvent> found;
    const std::string prefix = keys::pending_entries(state.number);
    transaction.walk(keys::pending_entry(state.number, id), [&](Record record) {
        const bool is_ours = record.key.starts_with(prefix);
        if (is_ours && unseal(record)) {
            found = {keys::id_in(record.key), decode<PendingEntry>(record)};
        }
        return is_ours && !found;
    });
    return found;
}

void lose_flight(PendingTable& flights, const PendingEvent& held) {
    if (held.flight.gone) {
        return;
    }
    ++flights.state().lost;
    if (held.flight.claim == 0) {
        flights.remove(held);
        return;
    }
    PendingEntry gone = held.flight;
    gone.gone = true;
    flights.replace(held, gone);
}

/// If the filter is damaged, every event counts.
Filter filter_for_losses(const Txn& transaction, const GroupState& state) try {
    return compiled_filter(GroupSettingsRecord::read(transaction, state).filter);
} catch (const Error&) {
    return {};
}

/// A trim may pass a segment whose events are damaged, and all of those count.
std::uint64_t matches_in(const SegmentRef& link, const Filter& filter, Id after, Id through) try {
    const SegmentHead& head = link.head();
    if (filter.empty() && after <= head.after && head.last <= through) {
        return head.count;
    }
    const Segment segment = link.segment();
    std::uint64_t count = 0;
    for (auto index = segment.first_after(after), end = segment.first_after(through); index < end;
         ++index) {
        count += filter.matches(segment.json(index)) ? 1U : 0U;
    }
    return count;
} catch (const DamagedRange&) {
    return link.head().count;
}

std::uint64_t unclaimed_in_trim(const Txn& transaction, const TipMarker& marker,
                                const TipMarker& trimmed, const GroupState& state) {
    const Filter filter = filter_for_losses(transaction, state);
    if (filter.empty() && state.position <= marker.horizon) {
        return marker.count - trimmed.count;
    }
    std::uint64_t count = 0;
    for (Id after = std::max(state.position, marker.horizon); after < trimmed.horizon;) {
        const SegmentRef link = SegmentRef::after(transaction, marker, after).value();
        count += matches_in(link, filter, after, trimmed.horizon);
        after = link.head().through;
    }
    return count;
}

template <class Stored>
std::optional<std::uint64_t> take_group_number(Txn& transaction, const std::string& key,
                                               bool& found) {
    const auto record = transaction.first_in(key);
    if (!record || record->key != key) {
        return std::nullopt;
    }
    found = true;
    const auto number =
        unseal(*record) ? std::optional{decode<Stored>(*record).number} : std::nullopt;
    transaction.erase(key);
    return number;
}

} // namespace

bool lose_trimmed(Txn& transaction, const TipMarker& marker, const TipMarker& trimmed) {
    if (trimmed.horizon == marker.horizon) {
        return false;
    }
    return change_each_group(transaction, marker, [&](PendingTable& flights) {
        GroupState& state = flights.state();
        if (state.position < trimmed.horizon) {
            state.lost += unclaimed_in_trim(transaction, marker, trimmed, state);
            state.position = trimmed.horizon;
        }
        for (auto held = flight_from(transaction, state, successor(marker.horizon));
             held && held->id <= trimmed.horizon;
             held = flight_from(transaction, state, successor(held->id))) {
            lose_flight(flights, *held);
        }
    });
}

bool lose_removed(Txn& transaction, const TipMarker& marker, std::span<const Id> ids) {
    return change_each_group(transaction, marker, [&](PendingTable& flights) {
        GroupState& state = flights.state();
        const auto unclaimed = std::ranges::upper_bound(ids, state.position);
        if (unclaimed != ids.end()) {
            const Filter filter = filter_for_losses(transaction, state);
            EventFinder finder{transaction, marker};
            for (const Id id : std::span{unclaimed, ids.end()}) {
                const auto json = finder.find(id);
                state.lost += json && filter.matches(*json) ? 1U : 0U;
            }
        }
        // Ids and flights leap over each other, so that the fewer of the two set the cost.
        for (auto id = ids.begin(); id != unclaimed;) {
            const auto held = flight_from(transaction, state, *id);
            id = held ? std::lower_bound(id, unclaimed, held->id) : unclaimed;
            if (id != unclaimed && *id == held->id) {
                lose_flight(flights, *held);
                ++id;
            }
        }
    });
}

void lose_unseen(Txn& transaction, const TipMarker& marker) {
    change_each_group(transaction, marker, [](PendingTable& flights) { ++flights.state().lost; });
}

Id acked_through(const Txn& transaction, const TipMarker& marker) {
    Id lowest = greatest_id;
    const std::string prefix = keys::groups(marker.number);
    transaction.walk(prefix, [&](Record record) {
        if (!record.key.starts_with(prefix)) {
            return false;
        }
        // Nobody knows what a damaged group needs, so everything is spared.
        const GroupState state = unseal(record) ? GroupState::decode(record) : GroupState{};
        lowest = std::min(lowest, state.position);
        const std::string flights = keys::pending_entries(state.number);
        transaction.walk(flights, [&](Record flight) {
            if (!flight.key.starts_with(flights)) {
                return false;
            }
            const bool is_sound = unseal(flight).has_value();
            const bool is_gone = is_sound && decode<PendingEntry>(flight).gone;
            if (!is_gone) {
                lowest = std::min(lowest, is_sound ? predecessor(keys::id_in(flight.key)) : Id{});
            }
            return is_gone;
        });
        return true;
    });
    return lowest;
}

bool discard_group(Txn& transaction, std::uint64_t feed_number, const std::string& name) {
    bool found = false;
    const auto of_state =
        take_group_number<GroupState>(transaction, keys::group(feed_number, name), found);
    const auto of_terms = take_group_number<GroupSettingsRecord>(
        transaction, keys::group_settings(feed_number, name), found);
    if (const auto number = of_state ? of_state : of_terms) {
        save(transaction, keys::garbage(*number), NoFields{});
    }
    return found;
}

void discard_groups(Txn& transaction, std::uint64_t feed_number) {
    for (const std::string& prefix :
         {keys::groups(feed_number), keys::group_settings(feed_number, "")}) {
        for (auto record = transaction.first_in(prefix);
             record &&
             discard_group(transaction, feed_number, std::string{keys::name_in_group(record->key)});
             record = transaction.first_in(prefix)) {
        }
    }
}

std::optional<Tip> tip_of_group(const Txn& transaction, std::string_view topic) {
    const std::size_t end = topic.find('\0');
    if (end == 0 || end == std::string_view::npos) {
        return std::nullopt;
    }
    const auto marker = TipMarker::find(transaction, topic.substr(0, end));
    const auto state =
        marker ? GroupState::find(transaction, *marker, topic.substr(end + 1)) : std::nullopt;
    return state ? Tip{state->number, {state->revision, 0}} : Tip{};
}

void wake_claims(WriteContext& write, std::string_view feed, GroupState& state, Time now) {
    state.revision = std::max(state.revision + 1, write.next_version(now));
    write.note_tip(group_topic(feed, state.name), {state.number, {state.revision, 0}});
}

} // namespace feedlog
