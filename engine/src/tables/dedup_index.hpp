#pragma once

#include "storage/txn.hpp"
#include "tables/tip_marker.hpp"

#include <feedlog/drafts.hpp>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Deduplication. An event's deduplication key is its `source` and `originid`. A feed
// with a `dedup_window` stores digests of keys in records of their own, ordered by event id, so
// that an append dirties few pages and a trim does not remove them. An erased event's digest stays,
// so that its retry is a duplicate.
//
// Each process looks keys up in an in-memory hash table, which it brings up to date from those
// records at the start of a write transaction. LMDB's write lock protects the hash tables.

namespace feedlog {

struct DedupCache;

using KeyDigest = std::array<std::uint64_t, 2>;

/// What each key takes in the file.
inline constexpr std::size_t dedup_entry_bytes = 36;

/// The hash tables of a file's feeds. Only the thread that holds the write transaction uses them.
class DedupCaches {
public:
    /// A feed's hash table, created if need be. The tables of feeds with no recent append are
    /// freed.
    std::shared_ptr<DedupCache> of(std::uint64_t feed_number, Time now);

private:
    std::map<std::uint64_t, std::shared_ptr<DedupCache>> tables_;
    Time swept_at_;
};

/// The deduplication index of one feed, within a write transaction.
///
/// The hash table only gives a candidate id, which is then checked against the stored digest. So
/// hash collisions are harmless, and so are entries left by a transaction that was rolled back.
class DedupIndex {
public:
    /// Loads into the hash table what other processes have appended.
    DedupIndex(Txn& transaction, const TipMarker& marker, std::shared_ptr<DedupCache> table,
               Time now);

    /// The id of the event above `expired` that has the same key as `draft`, if there is one. An
    /// event that was lost to damage does not count, so that its producer can send it again.
    std::optional<Id> find(const Draft& draft, std::string_view default_source, Id expired);

    /// Indexes `id` under the key that the last `find` missed. Does nothing if it had none.
    void remember(Id id);

    /// Writes the buffered keys to the transaction.
    void save(TipMarker& marker);

    /// Call after the commit, so that the next transaction does not load these keys again.
    void confirm() const;

private:
    void store_pending();
    bool has_key(Id id);

    Txn& transaction_;
    const std::string feed_;
    const std::uint64_t feed_number_;
    const std::shared_ptr<DedupCache> table_;

    std::string key_; ///< The one last looked for, or empty.
    KeyDigest digest_{};
    std::uint64_t hash_ = 0;

    std::string pending_;
    Id stored_through_;
    Id newest_;
    std::optional<Id> first_record_;
};

/// When the feed's oldest dedup record can be deleted.
std::optional<std::uint64_t> dedup_due_ms(const TipMarker& marker, Time now);

/// Deletes a bounded number of the records that are due. Returns whether that was all of them.
bool expire_dedup_keys(Txn& transaction, TipMarker& marker, Time now);

/// A record's entries, with a digest in place of each key that format 1 stored as it was.
std::string with_digests(std::string_view entries);

/// Does that to some records of any feed, from this key on. Returns the key to go on from, if any.
std::optional<std::string> digest_plain_keys(Txn& transaction, std::string_view from);

/// Deletes the keys of events above the feed's tip.
void cut_dedup_keys(Txn& transaction, TipMarker& marker);

} // namespace feedlog
