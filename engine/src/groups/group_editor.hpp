#pragma once

#include "store/open_log.hpp"
#include "tables/dead_letter.hpp"
#include "tables/pending_table.hpp"

namespace feedlog {

/// Throws `invalid_argument` for a lease that a claim cannot have.
void check_claim_lease(Duration lease);
void check_nack_delay(Duration delay);

/// Collects events, which are copied since a write may overwrite the bytes in the map.
class BatchBuilder {
public:
    void add(std::string_view json);
    Batch finish();

private:
    Batch::Contents contents_;
};

/// One group within one job of a write transaction.
class GroupEditor {
public:
    /// Throws `not_found`.
    GroupEditor(WriteContext& write, const Group& group);

    /// Read under the write lock, so that a lease does not run while its claim waits for that.
    Time now() const { return now_; }

    /// The feed, with its segments ready to be read.
    const TipMarker& marker() const { return marker_; }

    Txn& transaction() { return write_.transaction(); }
    PendingTable& flights() { return flights_; }
    GroupState& state() { return flights_.state(); }

    /// Moves an event to the dead-letter feed, or else parks it. Returns whether it was moved.
    bool give_up(const PendingEvent& held, const GroupSettingsRecord& terms,
                 std::string_view reason);

    /// Removes a flight whose event the feed no longer has.
    void write_off(const PendingEvent& held);

    /// Has waiting claims look again.
    void wake();

    void save();

private:
    bool append_to(const std::string& feed, const Event& event, const Failure& failure);

    WriteContext& write_;
    const Group& group_;
    const Time now_;
    const TipMarker marker_;
    PendingTable flights_;
    const std::uint64_t writes_at_start_;
};

} // namespace feedlog
