#pragma once

// The operations of consumer groups. Each change is one job in a write transaction, made through a
// `GroupEditor`. All state is in the file (tables/group_records.hpp), so any thread of any process
// may take part, and the write lock is the only lock.
//
// A claim has two phases. claim_poll.cpp searches for events in snapshots and waits, and
// claim_commit.cpp takes them under the write lock. ack.cpp settles claimed events.

#include "store/open_log.hpp"
#include "tables/dead_letter.hpp"
#include "tables/pending_table.hpp"

namespace feedlog {

/// Throws `invalid_argument` for a lease that a claim cannot have.
void check_claim_lease(Duration lease);
void check_nack_delay(Duration delay);

/// One group within one job of a write transaction.
class GroupEditor {
public:
    /// Throws `not_found`.
    GroupEditor(WriteContext& write, const Group& group);

    /// The time at which the job got the write lock, so that waiting for the lock does not shorten
    /// a lease.
    Time now() const { return now_; }

    /// The feed, with its segments ready to be read.
    const TipMarker& marker() const { return marker_; }

    Txn& transaction() { return write_.transaction(); }
    PendingTable& pending_table() { return pending_table_; }
    GroupState& state() { return pending_table_.state(); }

    /// Moves an event to the dead-letter feed, or else parks it. Returns whether it was moved.
    bool give_up(const PendingEvent& held, const GroupSettingsRecord& settings,
                 std::string_view reason);

    /// Removes the entry of an event that the feed no longer has, and counts the event as lost
    /// once.
    void remove_lost(const PendingEvent& held);

    /// Wakes the waiting claims after the commit.
    void wake();

    void save();

private:
    bool append_to(const std::string& feed, const Event& event, const Failure& failure);

    WriteContext& write_;
    const Group& group_;
    const Time now_;
    const TipMarker marker_;
    PendingTable pending_table_;
    const std::uint64_t writes_at_start_;
};

} // namespace feedlog
