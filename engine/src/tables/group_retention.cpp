#include "tables/group_retention.hpp"

#include "base/errors.hpp"
#include "filter/cache.hpp"
#include "storage/keys.hpp"
#include "tables/lanes.hpp"
#include "tables/lookup.hpp"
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
    std::vector<GroupState> states;
    walk_readable(transaction, prefix, prefix, [&](Record record) {
        if (unseal(record)) {
            states.push_back(GroupState::decode(record));
        }
        return true;
    });
    for (GroupState& state : states) {
        PendingTable pending_table{transaction, std::move(state)};
        // A group with entries below a bad page needs a salvage, and must not hold up its feed.
        ignore_failure<DamagedPage>([&] { change(pending_table); });
        changed |= pending_table.save();
    }
    return changed;
}

/// The group's first undamaged pending entry at or after `id`.
std::optional<PendingEvent> pending_from(const Txn& transaction, const GroupState& state, Id id) {
    std::optional<PendingEvent> found;
    const std::string prefix = keys::pending_entries(state.number);
    walk_prefix(transaction, prefix, keys::pending_entry(state.number, id), [&](Record record) {
        if (unseal(record)) {
            found = {keys::id_in(record.key), decode<PendingEntry>(record)};
        }
        return !found;
    });
    return found;
}

/// The id up to which a group needs no event.
Id acked_by_group(const Txn& transaction, const GroupState& state) {
    Id lowest = state.position;
    const std::string prefix = keys::pending_entries(state.number);
    walk_all(transaction, prefix, prefix, [&](Record record) {
        // Events may wait behind the head of a lane, even if that is gone.
        const auto held = decode<PendingEntry>(record);
        const Id id = keys::id_in(record.key);
        const bool holds_back = !held.gone || held.lane != 0;
        lowest = holds_back ? std::min(lowest, held.gone ? id : predecessor(id)) : lowest;
        return !holds_back;
    });
    return lowest;
}

void lose_pending(PendingTable& pending_table, const PendingEvent& held) {
    if (held.entry.gone) {
        return;
    }
    ++pending_table.state().lost;
    if (held.entry.claim == 0) {
        pending_table.finish(held);
        return;
    }
    PendingEntry gone = held.entry;
    gone.gone = true;
    pending_table.replace(held, gone);
}

/// The group's filter. If that is damaged, an empty one, so that every removed event counts as
/// lost.
Filter filter_for_losses(const Txn& transaction, const GroupState& state) try {
    return compiled_filter(GroupSettingsRecord::read(transaction, state).filter);
} catch (const Error&) {
    return {};
}

/// Counts a segment's events in `(after, through]` that match. If it is damaged, all of them count.
std::uint64_t matches_in(const SegmentRef& ref, const Filter& filter, Id after, Id through) try {
    const SegmentHead& head = ref.head();
    if (filter.empty() && after <= head.after && head.last <= through) {
        return head.count;
    }
    const Segment segment = ref.segment();
    std::uint64_t count = 0;
    for (auto index = segment.first_after(after), end = segment.first_after(through); index < end;
         ++index) {
        count += filter.matches(segment.json(index)) ? 1U : 0U;
    }
    return count;
} catch (const DamagedRange&) {
    return ref.head().count;
}

std::uint64_t unclaimed_in_trim(const Txn& transaction, const TipMarker& marker,
                                const TipMarker& trimmed, const GroupState& state) {
    const Filter filter = filter_for_losses(transaction, state);
    if (filter.empty() && state.position <= marker.horizon) {
        return marker.count - trimmed.count;
    }
    std::uint64_t count = 0;
    for (Id after = std::max(state.position, marker.horizon); after < trimmed.horizon;) {
        try {
            const SegmentRef ref = SegmentRef::after(transaction, marker, after).value();
            count += matches_in(ref, filter, after, trimmed.horizon);
            after = ref.head().through;
        } catch (const DamagedRange& damage) {
            ++count;
            after = damage.through();
        }
    }
    return count;
}

/// Counts as lost the events that wait in lanes, of those that `each_event` shows its argument.
/// After damage the count is too low, until those lanes are empty.
void lose_waiting(Txn& transaction, GroupState& state, const auto& each_event) {
    if (state.waiting == 0) {
        return;
    }
    const Filter filter = filter_for_losses(transaction, state);
    Lanes lanes{transaction, state};
    nothing_if_damaged([&] {
        each_event([&](Id id, std::string_view json) {
            state.lost += lanes.lose(id, json, filter) ? 1U : 0U;
        });
        return std::optional{true};
    });
    lanes.save(transaction, state);
}

void wake_if_freed(PendingTable& pending_table, const TipMarker& marker, WokenGroups& woken) {
    if (GroupState& state = pending_table.state(); pending_table.has_freed_event()) {
        woken[group_topic(marker.name, state.name)] = {state.number, {++state.revision, 0}};
    }
}

template <class Stored>
std::optional<std::uint64_t> take_group_number(Txn& transaction, const std::string& key,
                                               bool& found) {
    const auto record = find_unchecked(transaction, key);
    if (!record) {
        return std::nullopt;
    }
    found = true;
    const auto number =
        unseal(*record) ? std::optional{decode<Stored>(*record).number} : std::nullopt;
    transaction.erase(key);
    return number;
}

} // namespace

bool lose_trimmed(Txn& transaction, const TipMarker& marker, const TipMarker& trimmed,
                  WokenGroups& woken) {
    if (trimmed.horizon == marker.horizon) {
        return false;
    }
    return change_each_group(transaction, marker, [&](PendingTable& pending_table) {
        GroupState& state = pending_table.state();
        lose_waiting(transaction, state, [&](const auto& lose) {
            // No event waits before the oldest head.
            const Id oldest = pending_from(transaction, state, {}).value_or(PendingEvent{}).id;
            const Id end = std::min(state.position, trimmed.horizon);
            for (Id after = std::max({oldest, marker.horizon, marker.base}); after < end;) {
                const Segment segment =
                    SegmentRef::after(transaction, marker, after).value().segment();
                for (auto index = segment.first_after(after), past = segment.first_after(end);
                     index < past; ++index) {
                    lose(segment.id(index), segment.json(index));
                }
                after = segment.head().through;
            }
        });
        if (state.position < trimmed.horizon) {
            state.lost += unclaimed_in_trim(transaction, marker, trimmed, state);
            state.position = trimmed.horizon;
        }
        for (auto held = pending_from(transaction, state, successor(marker.horizon));
             held && held->id <= trimmed.horizon;
             held = pending_from(transaction, state, successor(held->id))) {
            lose_pending(pending_table, *held);
        }
        wake_if_freed(pending_table, marker, woken);
    });
}

bool lose_removed(Txn& transaction, const TipMarker& marker, std::span<const Id> ids,
                  WokenGroups& woken) {
    return change_each_group(transaction, marker, [&](PendingTable& pending_table) {
        GroupState& state = pending_table.state();
        const auto unclaimed = std::ranges::upper_bound(ids, state.position);
        if (unclaimed != ids.end()) {
            const Filter filter = filter_for_losses(transaction, state);
            EventFinder finder{transaction, marker};
            for (const Id id : std::span{unclaimed, ids.end()}) {
                const auto json = finder.find(id);
                state.lost += json && filter.matches(*json) ? 1U : 0U;
            }
        }
        lose_waiting(transaction, state, [&](const auto& lose) {
            EventFinder finder{transaction, marker};
            for (const Id id : std::span{ids.begin(), unclaimed}) {
                lose(id, finder.find(id).value_or("{}"));
            }
        });
        // Intersect the two sorted sequences by seeking in each, so that the shorter sets the cost.
        for (auto id = ids.begin(); id != unclaimed;) {
            const auto held = pending_from(transaction, state, *id);
            id = held ? std::lower_bound(id, unclaimed, held->id) : unclaimed;
            if (id != unclaimed && *id == held->id) {
                lose_pending(pending_table, *held);
                ++id;
            }
        }
        wake_if_freed(pending_table, marker, woken);
    });
}

bool lose_missing(Txn& transaction, const TipMarker& marker, Id after, Id through,
                  WokenGroups& woken) {
    return change_each_group(transaction, marker, [&](PendingTable& pending_table) {
        const GroupState& state = pending_table.state();
        for (auto held = pending_from(transaction, state, successor(after));
             held && held->id <= through;
             held = pending_from(transaction, state, successor(held->id))) {
            if (!EventFinder{transaction, marker}.find(held->id)) {
                lose_pending(pending_table, *held);
            }
        }
        wake_if_freed(pending_table, marker, woken);
    });
}

void count_gap_as_lost(Txn& transaction, const TipMarker& marker, Id through) {
    change_each_group(transaction, marker, [&](PendingTable& pending_table) {
        GroupState& state = pending_table.state();
        // No event waits before the oldest head. A salvage has not yet copied the heads.
        const Id passed = state.waiting > 0
                              ? pending_from(transaction, state, {}).value_or(PendingEvent{}).id
                              : state.position;
        state.lost += passed < through ? 1U : 0U;
    });
}

Id acked_through(const Txn& transaction, const TipMarker& marker) {
    const auto found = nothing_if_damaged([&] {
        Id lowest = greatest_id;
        const std::string prefix = keys::groups(marker.number);
        walk_all(transaction, prefix, prefix, [&](Record record) {
            lowest = std::min(lowest, acked_by_group(transaction, GroupState::decode(record)));
            return true;
        });
        return std::optional{lowest};
    });
    // A damaged group's position is unknown, so it holds back all retention.
    return found.value_or(Id{});
}

bool discard_group(Txn& transaction, std::uint64_t feed_number, const std::string& name) {
    bool found = false;
    const auto of_state =
        take_group_number<GroupState>(transaction, keys::group(feed_number, name), found);
    const auto of_settings = take_group_number<GroupSettingsRecord>(
        transaction, keys::group_settings(feed_number, name), found);
    if (const auto number = of_state ? of_state : of_settings) {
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
