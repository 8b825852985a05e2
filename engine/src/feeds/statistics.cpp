#include "internal/backlogs.hpp"
#include "storage/keys.hpp"
#include "store/open_log.hpp"
#include "tables/cursor_table.hpp"
#include "tables/group_records.hpp"
#include "tables/lags.hpp"
#include "tables/lookup.hpp"
#include "tables/segment_ref.hpp"

#include <feedlog/statistics.hpp>

namespace feedlog {

namespace {

std::optional<Id> oldest_after(const Txn& transaction, const TipMarker& marker, Id position) {
    if (marker.count == 0) {
        return std::nullopt;
    }
    if (position < marker.first) {
        return marker.first;
    }
    // Removal can leave a segment with nothing after the position, and a few with nothing at all.
    constexpr int most_segments = 8;
    auto ref = SegmentRef::after(transaction, marker, position);
    for (int seen = 0; ref && seen < most_segments; ++seen, ref = ref->next()) {
        const Segment segment = ref->segment();
        if (const std::size_t index = segment.first_after(position); index < segment.size()) {
            return segment.id(index);
        }
    }
    return std::nullopt;
}

/// What the keys of a feed's groups start with. No feed has the number 0.
std::string group_keys(const Txn& transaction, const Feed& feed) {
    return keys::groups(TipMarker::find(transaction, feed.name()).value_or(TipMarker{}).number);
}

Backlogs measure_backlogs(const Txn& transaction, const Feed& feed, std::vector<Cursor> cursors,
                          std::uint64_t max_segments) {
    const TipMarker marker = TipMarker::find(transaction, feed.name()).value_or(TipMarker{});
    const AppendTimes times = marker.ahead.for_queries(OpenLog::of(feed).now());
    const LagCount counted = count_lags(transaction, marker, cursors, max_segments);
    Backlogs found{.segments_counted = counted.segments};
    for (Cursor& cursor : cursors) {
        const Id position = cursor.position.id().value_or(Id{});
        const auto oldest = oldest_after(transaction, marker, position);
        found.consumers.push_back(
            {.cursor = std::move(cursor),
             .exact = position >= counted.back_to || position < marker.first,
             .oldest = oldest ? std::optional{to_time(times.ms_of(*oldest))} : std::nullopt});
    }
    return found;
}

} // namespace

Statistics statistics(const Log& log) {
    Store& store = OpenLog::of(log).store();
    store.environment().refuse_if_forked();
    Statistics totals = store.meter().totals();
    totals.waiters = store.waiters().count() + store.claim_lines().count();
    return totals;
}

std::uint64_t count_feeds(const Log& log, std::uint64_t most) {
    return count_keys(OpenLog::of(log).read(), keys::marker_table, most);
}

std::uint64_t count_cursors(const Feed& feed, std::uint64_t most) {
    return count_keys(OpenLog::of(feed).read(), keys::cursors(feed.name()), most);
}

Backlogs backlogs(const Feed& feed, const ListOptions& options, std::uint64_t max_segments) {
    const OpenLog& log = OpenLog::of(feed);
    const CursorTable table{feed.key(), log.place()};
    const Txn transaction = log.read();
    return measure_backlogs(transaction, feed, table.list(transaction, options), max_segments);
}

Backlogs backlogs_of(const Feed& feed, std::span<const std::string> names,
                     std::uint64_t max_segments) {
    const OpenLog& log = OpenLog::of(feed);
    const CursorTable table{feed.key(), log.place()};
    const Txn transaction = log.read();
    std::vector<Cursor> cursors;
    for (const std::string& name : names) {
        if (auto cursor = table.find(transaction, name)) {
            cursors.push_back(std::move(*cursor));
        }
    }
    return measure_backlogs(transaction, feed, std::move(cursors), max_segments);
}

Backlogs group_backlogs(const Feed& feed, std::size_t limit, std::uint64_t max_segments) {
    const Txn transaction = OpenLog::of(feed).read();
    const std::string prefix = group_keys(transaction, feed);
    std::vector<GroupState> states;
    std::vector<Cursor> cursors;
    walk_all(transaction, prefix, prefix, [&](Record record) {
        if (states.size() == limit) {
            return false;
        }
        const GroupState& state = states.emplace_back(GroupState::decode(record));
        cursors.push_back({.name = state.name, .position = state.position});
        return true;
    });
    Backlogs found = measure_backlogs(transaction, feed, std::move(cursors), max_segments);
    for (std::size_t index = 0; index < states.size(); ++index) {
        found.consumers[index].pending = states[index].pending;
        found.consumers[index].parked = states[index].parked;
        found.consumers[index].lost = states[index].lost;
        found.consumers[index].dead_letter =
            GroupSettingsRecord::read(transaction, states[index]).dead_letter;
    }
    return found;
}

std::uint64_t count_groups(const Feed& feed) {
    const Txn transaction = OpenLog::of(feed).read();
    return count_keys(transaction, group_keys(transaction, feed), max_groups_per_feed);
}

} // namespace feedlog
