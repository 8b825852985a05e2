#pragma once

// The producers of a feed. Each has one record, which changes in the commit of its append, and an
// entry in an index by the minute of its last use. The index finds the producers to forget: those
// that were unused for a week, and the longest unused once a feed has too many.

#include "tables/tip_marker.hpp"

#include <feedlog/endpoint.hpp>

namespace feedlog {

struct ProducerRecord {
    ProducerState state;
    std::uint64_t digest_before = 0; ///< Before its last append.
    std::uint64_t used_ms = 0;
    std::uint64_t skipped = 0; ///< Of its last append.
    std::string ids;           ///< Of its last append, as runs of consecutive ids.

    static void fields(auto& self, auto& visit) {
        visit(self.state, self.digest_before, self.used_ms, self.skipped, self.ids);
    }

    /// Throws `invalid_argument` for a bad name.
    static std::optional<ProducerRecord> find(const Txn& transaction, const TipMarker& marker,
                                              const Producer& producer, Time now);

    /// The result for a retry of the last append. Throws `sequence_conflict` if this is not one.
    AppendResult repeat(const Producer& producer, const Drafts& drafts) const;

    /// The record after one more append.
    ProducerRecord next(const Producer& producer, const Drafts& drafts, const AppendResult& result,
                        Time now) const;

    /// Under a size cap, a feed keeps fewer producers.
    void store(Txn& transaction, TipMarker& marker, const Producer& producer,
               std::optional<std::uint64_t> file_cap) const;
};

/// The key of the index entry that a producer's record calls for.
std::string use_key_of(Record producer);

/// Returns whether it had a record.
bool forget_producer(Txn& transaction, TipMarker& marker, const Producer& producer);

/// Forgets the producers whose last events lie above the feed's tip.
void cut_producers(Txn& transaction, TipMarker& marker);

std::optional<std::uint64_t> producers_due_ms(const TipMarker& marker);

/// Forgets a bounded number of the producers that are due. Returns whether that was all of them.
bool expire_producers(Txn& transaction, TipMarker& marker, Time now);

} // namespace feedlog
