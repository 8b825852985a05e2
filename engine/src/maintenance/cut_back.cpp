// Makes a backup the log as of an earlier time. It removes the newest events, which nothing else
// may do: only a backup can tell a reader that had passed them.

#include "base/errors.hpp"
#include "storage/keys.hpp"
#include "store/indexing.hpp"
#include "tables/lanes.hpp"
#include "tables/lookup.hpp"
#include "tables/pending_table.hpp"
#include "tables/producers.hpp"
#include "tables/rewinds.hpp"
#include "tables/segment_ref.hpp"
#include "tables/subject_index.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/files.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <set>

namespace feedlog {

namespace {

std::vector<std::string> keys_under(const Txn& transaction, std::string_view prefix) {
    std::vector<std::string> found;
    walk_prefix(transaction, prefix, prefix, [&](Record record) {
        found.emplace_back(record.key);
        return true;
    });
    return found;
}

/// The newest id up to `position` that the feed is known to have had.
Id tip_as_of(const Txn& transaction, const TipMarker& marker, Id position) {
    const Id lowest = std::max(marker.horizon, marker.base);
    while (position > lowest) {
        const Segment segment = SegmentRef::covering(transaction, marker, position).segment();
        if (const std::size_t count = segment.first_after(position); count > 0) {
            return std::max(segment.id(count - 1), lowest);
        }
        if (segment.head().is_lost() && segment.head().through <= position) {
            return segment.head().through;
        }
        position = segment.head().after;
    }
    return lowest;
}

void cut_segments(Txn& transaction, TipMarker& marker, Id tip) {
    for (Id position = tip; position < marker.tip;) {
        const SegmentRef ref = SegmentRef::after(transaction, marker, position).value();
        const Segment segment = ref.segment();
        const SegmentHead head = segment.head();
        const std::size_t kept = segment.first_after(tip);
        SegmentBuilder builder{head.after};
        builder.set_form(head.is_compressed);
        for (std::size_t index = 0; index < kept; ++index) {
            builder.add(segment, index);
        }
        marker.count -= head.count - kept;
        marker.appended -= head.count - kept;
        marker.bytes -= head.bytes - (segment.offset(kept) - kept);
        transaction.erase(keys::segment(marker.number, head.through));
        if (head.after < tip) {
            builder.store(transaction, marker.number, tip);
        }
        marker.compression.saved_bytes += builder.saved_bytes() - head.saved_bytes;
        position = head.through;
    }
    marker.tip = tip;
}

void cut_marker(TipMarker& marker, Time until) {
    for (Id* const id : {&marker.removed_through, &marker.compacted_through,
                         &marker.tombstones_expired_through, &marker.compression.through}) {
        *id = std::min(*id, marker.tip);
    }
    marker.ahead.cut(marker.tip);
    discard_index(marker);
    if (marker.oldest_tombstone > marker.tip) {
        marker.oldest_tombstone.reset();
    }
    marker.first = marker.count == 0 ? Id{} : marker.first;
    marker.first_appended = marker.tip == Id{} ? Id{} : marker.first_appended;
    marker.last_append_ms = marker.tip == Id{}
                                ? std::nullopt
                                : std::optional{marker.ahead.for_queries(until).ms_of(marker.tip)};
}

void cut_groups(Txn& transaction, const TipMarker& marker) {
    for (const std::string& key : keys_under(transaction, keys::groups(marker.number))) {
        GroupState state = GroupState::read(transaction, marker, keys::name_in_group(key));
        state.position = std::min(state.position, marker.tip);
        state.save(transaction);
        PendingTable table{transaction, state};
        while (const auto entry =
                   transaction.first_from(keys::pending_entry(state.number, successor(marker.tip)),
                                          keys::pending_entries(state.number))) {
            table.remove({keys::id_in(entry->key), decode<PendingEntry>(*entry)});
        }
        cut_lanes(transaction, marker, table.state());
        table.save();
    }
}

void cut_cursors(WriteContext& write, const CursorTable& table, Id tip, Time now) {
    for (const Cursor& cursor : table.list(write.transaction(), {.limit = SIZE_MAX})) {
        if (cursor.position.id() > tip) {
            table.save(write, cursor.name, tip, now);
        }
    }
}

/// Returns whether the feed had events to remove.
bool cut_feed(WriteContext& write, const OpenLog& log, const std::string& feed, Time until) {
    Txn& transaction = write.transaction();
    const Time now = log.now();
    const TipMarker before = TipMarker::read(transaction, feed);
    require(before.restores != Counters::read(transaction).restores,
            "only a backup can be cut back, and only before it takes events");
    const Id end = before.ahead.for_queries(now).before(until);
    // Release 0.1 gave ids that were ahead of the clock no time of their own.
    if (before.tip <= end ||
        (is_ahead(before.tip.ms, now) && before.last_append_ms < to_ms(until))) {
        return false;
    }
    FeedEditor& editor = write.edit(feed);
    TipMarker& marker = editor.marker();
    cut_segments(transaction, marker, tip_as_of(transaction, marker, end));
    cut_marker(marker, until);
    cut_dedup_keys(transaction, marker);
    cut_discarded(transaction, marker);
    cut_producers(transaction, marker);
    cut_groups(transaction, marker);
    cut_cursors(write, {{log.place(), feed}, log.place()}, marker.tip, now);
    update_consumed(transaction, marker);
    return true;
}

/// A mirror's position is an id of its feed. Nothing tells where another pull stood, so it starts
/// again, which repeats events and skips none.
void cut_subscriptions(WriteContext& write, const OpenLog& log,
                       const std::set<std::string>& cut_feeds) {
    Txn& transaction = write.transaction();
    for (const std::string& name : subscription_names(transaction)) {
        const auto record = SubscriptionRecord::read(transaction, name);
        if (!cut_feeds.contains(record.feed)) {
            continue;
        }
        const bool restarts = record.direction == Direction::pull && !record.is_mirror();
        const Id tip = restarts ? Id{} : write.find(record.feed).value().tip;
        ActivityRecord activity = ActivityRecord::read(transaction, name);
        activity.reached = std::min(activity.reached, tip);
        save(transaction, keys::activity(name), activity);
        if (record.direction == Direction::pull) {
            subscription_cursors(record.direction, record.feed, log.place())
                .save(write, name, tip == Id{} ? Position{} : tip, log.now());
        }
    }
}

/// Nothing tells where a consumer stood at `until`, or which of the removed events were its output.
void name_consumers(const Txn& transaction, const OpenLog& log, const TipMarker& marker, Time until,
                    std::vector<std::string>& warnings) {
    const CursorTable cursors{{log.place(), marker.name}, log.place()};
    for (const Cursor& cursor : cursors.list(transaction, {.limit = SIZE_MAX})) {
        if (cursor.updated_at >= until) {
            warnings.push_back(fmt::format(
                "the cursor {} of the feed {} has moved since that time: if its consumer "
                "appends to this log, seek it back",
                quote(cursor.name), quote(marker.name)));
        }
    }
    for (const std::string& key : keys_under(transaction, keys::groups(marker.number))) {
        warnings.push_back(fmt::format(
            "the group {} of the feed {} keeps its later acks: any dead letters and other events "
            "that its workers have appended to this log since that time are left out",
            quote(keys::name_in_group(key)), quote(marker.name)));
    }
}

} // namespace

std::vector<std::string> cut_back(const std::filesystem::path& backup, Time until) {
    const OpenLog log{backup, {.access = Access::write}, nullptr};
    if (log.store().file().has_other_openers()) {
        throw file_failure(ErrorCode::busy, backup, "is in use, and cannot be cut back");
    }
    std::vector<std::string> warnings;
    {
        const Txn transaction = log.read();
        for (const std::string& key : keys_under(transaction, keys::marker_table)) {
            const TipMarker marker =
                TipMarker::read(transaction, std::string{keys::text_in(key, 0)});
            name_consumers(transaction, log, marker, until, warnings);
        }
    }
    std::set<std::string> cut_feeds;
    std::set<std::string> reset;
    log.write([&](WriteContext& write) {
        cut_feeds.clear();
        for (const std::string& key : keys_under(write.transaction(), keys::marker_table)) {
            if (const std::string feed{keys::text_in(key, 0)}; cut_feed(write, log, feed, until)) {
                cut_feeds.insert(feed);
            }
        }
        reset = reset_foreign_cursors(write, until, log.now());
        cut_subscriptions(write, log, cut_feeds);
    });
    for (const std::string& feed : cut_feeds) {
        finish_index(log, feed);
    }
    if (cut_feeds.empty()) {
        warnings.clear();
    }
    for (const std::string& name : reset) {
        warnings.push_back(fmt::format("the bridge or consumer {} starts again from the oldest "
                                       "event that its source still has",
                                       quote(name)));
    }
    return warnings;
}

} // namespace feedlog
