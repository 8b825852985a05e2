#pragma once

// The tables: code that reads and changes records within one transaction.
//
// Nothing in this folder begins or commits a transaction, waits, or takes a lock. A change gets a
// `WriteContext`, which belongs to the thread that leads the commit, and lasts for that one try.

#include "storage/file_record.hpp"
#include "storage/space.hpp"
#include "tables/dedup_index.hpp"
#include "tables/feed_editor.hpp"

#include <map>
#include <string>

namespace feedlog {

/// What is left to do once a transaction is committed: whom to wake, and what to count and cache.
struct CommitEffects {
    std::uint64_t appended = 0;
    std::map<std::string, Tip> tips;
    std::map<std::uint64_t, DedupIndex> dedup_index; ///< By feed number.
    std::map<std::string, Id> all_aged; ///< The feeds that `max_age` empties, and their tips.
    bool upkeep_sooner = false;
};

/// The feeds of a file, as the jobs of one write transaction see and change them.
///
/// A job that refuses should throw before it edits anything. The others then commit without it,
/// whereas after an edit each has to be run again.
class WriteContext {
public:
    WriteContext(Txn& transaction, Space& space, DedupCaches& dedup_caches);

    Txn& transaction() { return transaction_; }
    const Txn& transaction() const { return transaction_; }
    Space& space() { return space_; }

    /// A feed as it stands in this transaction, if it exists.
    std::optional<TipMarker> find(const std::string& name) const;

    /// The same, with its segments ready to be read.
    std::optional<TipMarker> find_flushed(const std::string& name);

    /// As `FeedEditor::held_back`.
    std::optional<Segment> held_back(const std::string& name) const;

    /// Throws `not_found`.
    FeedEditor& edit(const std::string& name);
    FeedEditor& edit_or_create(const std::string& name);

    /// Edits a feed that `find` has just returned.
    FeedEditor& open(const TipMarker& marker);

    /// Throws `conflict` if the feed is a mirror.
    void check_not_mirror(const std::string& name);
    void note_mirror() { has_mirrors_ = true; }

    /// How often the file has been restored from a backup.
    std::uint64_t restores() const { return counters_.restores; }

    /// The deduplication keys of a feed that has a `dedup_window`.
    DedupIndex& dedup_index(const TipMarker& marker, Time now);

    /// Removes a feed, and leaves its records to be freed. Returns false if there is none.
    bool drop(const std::string& name, Time now);

    /// An id above the feed's tip that no feed of the file has been given. The caller makes it the
    /// tip.
    Id mint(FeedEditor& feed, Time now);

    /// If `next` is the feed's first new id since a restore, notes the range that it ends.
    void follow_restore(TipMarker& marker, Id next);

    /// Moves the file's clock up to an imported id.
    void observe(Id id);

    /// A number for a cursor, a scheduled request or a lease, above all that the file has given
    /// out.
    std::uint64_t next_version(Time now);

    /// A number for a group, which no feed or other group ever has.
    std::uint64_t next_serial() { return ++counters_.serial; }

    /// After the commit, wakes those who wait on a topic that is no feed, such as a group.
    void note_tip(const std::string& topic, Tip tip) { effects_.tips[topic] = tip; }

    /// The room that is enough for the delivery of any one pending request.
    std::uint64_t delivery_bytes() const;
    void set_delivery_bytes(std::uint64_t bytes) { counters_.delivery_bytes = bytes; }

    void note_due_sooner() { effects_.upkeep_sooner = true; }
    void note_token_change() { ++counters_.token_revision; }

    /// Rises with every change.
    std::uint64_t edits() const { return edits_ + transaction_.writes(); }

    /// Stores what is held back.
    CommitEffects finish();

private:
    std::uint64_t next_timed_seq(Time now);

    Txn& transaction_;
    Space& space_;
    DedupCaches& dedup_caches_;
    const Counters stored_counters_;
    Counters counters_;
    std::map<std::string, FeedEditor> editors_;
    std::optional<bool> has_mirrors_; ///< Spares most appends a search.
    CommitEffects effects_;
    std::uint64_t edits_ = 0;
};

} // namespace feedlog
