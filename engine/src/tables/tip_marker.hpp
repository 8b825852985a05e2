#pragma once

// This folder holds the tables of a log: code that reads and writes records through one `Txn`. It
// takes no locks and starts no threads, because LMDB's write lock serializes writers and each
// reader has a snapshot. A `Record` or a view of an event points into the memory map, and is valid
// only until its transaction writes or ends.
//
// Each feed has a tip marker, which is the root of all its state, and a chain of segments, which
// hold its events. A commit that changes the segments also stores the marker. The marker's ids keep
// this order: `base` and `horizon` < `first` <= `tip`.

#include "internal/id_order.hpp"
#include "storage/slot.hpp"
#include "storage/txn.hpp"
#include "tables/append_times.hpp"

#include <feedlog/settings.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog {

/// What a feed's marker knows of its subject index.
struct IndexState {
    Id through;                     ///< The index covers the events up to here.
    std::uint64_t events = 0;       ///< How many it has taken in. Some may be gone.
    std::uint64_t new_segments = 0; ///< About how many have been begun since.

    bool operator==(const IndexState&) const = default;
};

/// What a feed's marker knows of its compression.
struct CompressionState {
    Id through;                    ///< The segments up to here have been compressed.
    std::uint64_t oldest_ms = 0;   ///< No later segment is older. 0 if there is none to compress.
    std::uint64_t saved_bytes = 0; ///< The sum over all segments.

    bool operator==(const CompressionState&) const = default;
};

/// A feed's metadata: everything that is known about it without reading a segment.
struct TipMarker {
    std::string name; ///< From the key.

    /// Identifies the feed in the keys of its segments. A feed that is created again gets a new
    /// one.
    std::uint64_t number = 0;

    Id tip;
    Id first;   ///< The oldest retained event, or `0-0`.
    Id horizon; ///< The newest id that was trimmed. Readers see nothing up to here.
    Id base;    ///< The segments cover `(base, tip]`. The first may still hold trimmed events.

    Id first_appended; ///< The first id ever appended.
    Id earlier_tip;    ///< The tip of the feed that had this name before it was dropped.

    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t hidden_count = 0; ///< The trimmed events that the first segment still holds.
    std::uint64_t hidden_bytes = 0;
    std::optional<std::uint64_t> last_append_ms;
    std::optional<std::uint64_t> upkeep_ms; ///< Its time in the upkeep queue, if it is queued.

    Id consumed_through = greatest_id; ///< With `keep_unconsumed`, no consumer is behind this.
    Id removed_through;                ///< The newest id that was compacted away, erased or lost.
    Id compacted_through;              ///< Up to here no two events have the same subject.
    Id tombstones_expired_through;
    std::optional<Id> oldest_tombstone;    ///< Of those that the last compaction left.
    std::uint64_t compaction_ms = 0;       ///< Background compaction waits until then.
    std::optional<Id> oldest_dedup_record; ///< The id in the key of its oldest dedup record.

    std::uint64_t scheduled = 0;    ///< The events in pending requests.
    std::optional<Slot> first_slot; ///< The slot of its entry in the table of due feeds.

    Settings settings;

    std::uint64_t appended = 0; ///< All the events that were ever appended.

    IndexState index;
    AheadRuns ahead;
    std::uint64_t restores = 0;           ///< `Counters::restores` when the tip last rose.
    Id rewound_through;                   ///< The end of the newest range that a restore discarded.
    std::uint64_t producers = 0;          ///< How many have a record.
    std::uint64_t oldest_producer_ms = 0; ///< No producer has been unused for longer.
    CompressionState compression;

    static void fields(auto& self, auto& visit) {
        visit(self.number, self.tip, self.first, self.horizon, self.base, self.first_appended,
              self.earlier_tip, self.count, self.bytes, self.hidden_count, self.hidden_bytes,
              self.last_append_ms, self.upkeep_ms);
        visit(self.consumed_through, self.removed_through, self.compacted_through,
              self.tombstones_expired_through, self.oldest_tombstone, self.compaction_ms,
              self.oldest_dedup_record, self.scheduled, self.first_slot);
        auto& kept = self.settings;
        visit(kept.max_events, kept.max_bytes, kept.max_age, kept.stale_after, kept.tombstone_age,
              kept.dedup_window, kept.max_scheduled, kept.keep_unconsumed, kept.compact);
        visit(self.appended);
        visit.tail(self.index, self.restores, self.rewound_through, self.producers,
                   self.oldest_producer_ms, self.ahead.runs, kept.compress_after, self.compression,
                   kept.webhook.scheme, kept.webhook.secret_env);
    }

    bool is_compacted() const { return settings.compact || compacted_through != Id{}; }
    bool operator==(const TipMarker&) const = default;

    static TipMarker decode(Record record);
    static std::optional<TipMarker> find(const Txn& transaction, std::string_view name);

    /// Throws `not_found`.
    static TipMarker read(const Txn& transaction, std::string_view name);

    /// Returns `current`, a later copy of this marker. Throws `not_found` if the feed was dropped
    /// in between, even if a new feed has its name.
    TipMarker same_feed(const std::optional<TipMarker>& current) const;

    FeedInfo info(Time now) const;

    /// Asserts how the ids and counts relate. It holds between edits, and not during a rewrite.
    void assert_consistent() const;
};

/// The record that a dropped feed leaves, so that its readers can be told of the gap.
struct DroppedFeed {
    Id tip;

    static void fields(auto& self, auto& visit) { visit(self.tip); }
};

/// Throws `damaged` if there are segments with no marker, as after a lost write. Call it before
/// saying that a feed is missing or empty. An open log does the work once.
void check_no_feed_is_hidden(const Txn& transaction);

Error no_such_feed(std::string_view name);

/// What a waiter compares to learn that a feed has grown or was dropped.
struct Tip {
    std::uint64_t feed_number = 0; ///< 0 if the feed does not exist.
    Id id;
};

} // namespace feedlog
