#pragma once

#include "storage/txn.hpp"
#include "tables/tip_marker.hpp"

#include <feedlog/drafts.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// An event's origin is its `source` and `originid`. A feed with a `dedup_window` stores the origins
// of its events in records of their own, in the order of their ids, so that an append dirties few
// pages and trimming does not forget them. Each process finds them through a hash table in memory.

namespace feedlog {

struct DedupCache;

/// The hash tables of a file's feeds. Only the thread that holds the write transaction uses them.
class DedupCaches {
public:
    /// A feed's table, which may be new. Those of feeds that have gone quiet are let go.
    std::shared_ptr<DedupCache> of(std::uint64_t feed_number, Time now);

private:
    std::map<std::uint64_t, std::shared_ptr<DedupCache>> tables_;
    Time swept_at_;
};

/// The origins of one feed within a write transaction.
///
/// The table only suggests where to look, and the stored origin decides. So an entry left by a
/// transaction that was rolled back does no harm, and neither does a hash that matches by chance.
class DedupIndex {
public:
    /// Brings the table up to date with what other processes have appended.
    DedupIndex(Txn& transaction, const TipMarker& marker, std::shared_ptr<DedupCache> table,
               Time now);

    /// The event with the origin of `draft`, if one above `expired` has it.
    std::optional<Id> find(const Draft& draft, std::string_view default_source, Id expired);

    /// Gives `id` the origin that was last looked for, if there was one and it was not found.
    void remember(Id id);

    /// Stores the origins held back.
    void save(TipMarker& marker);

    /// Call once the transaction is committed.
    void confirm() const;

private:
    void store_pending();
    bool has_origin(Id id);

    Txn& transaction_;
    const std::uint64_t feed_number_;
    const std::shared_ptr<DedupCache> table_;

    std::string origin_; ///< The one last looked for, or empty.
    std::uint64_t hash_ = 0;

    std::string pending_;
    Id stored_through_;
    Id newest_;
    std::optional<Id> first_record_;
};

/// When the feed's oldest record of origins may go.
std::optional<std::uint64_t> dedup_due_ms(const TipMarker& marker);

/// Deletes a bounded number of the records that are due. Returns whether that was all of them.
bool expire_dedup_keys(Txn& transaction, TipMarker& marker, Time now);

} // namespace feedlog
