#pragma once

#include "tables/group_records.hpp"

#include <map>
#include <vector>

namespace feedlog {

/// The bytes that one pending entry takes with its index entries, in pages that are half full.
inline constexpr std::uint64_t pending_entry_bytes = 340;

struct PendingEvent {
    Id id;
    PendingEntry entry;
};

/// Changes a group's pending entries, and keeps its indexes and counts consistent with them. It
/// lives within one write transaction, and `save` must follow the changes.
class PendingTable {
public:
    PendingTable(Txn& transaction, GroupState state)
        : transaction_{transaction}, stored_{state}, state_{std::move(state)} {}

    GroupState& state() { return state_; }

    /// The events that a receipt names. Returns nothing if its claim no longer holds all of them.
    std::optional<std::vector<PendingEvent>> held_by(const ClaimReceipt& receipt) const;

    /// The entry as it is once its claim, if it has one, has expired.
    ///
    /// Any event of the claim may have crashed the worker. Most workers go in order, so only the
    /// oldest event is charged the attempt, and not even that if it would be its last.
    PendingEntry after_expiry(const PendingEvent& held, std::uint32_t max_attempts) const;

    void add(Id id, const PendingEntry& entry);
    void remove(const PendingEvent& held);

    /// The new entry stays in the lane of the old.
    void replace(const PendingEvent& held, PendingEntry entry);

    /// Removes the entry of an event that is done with. If others wait in its lane, it leaves one
    /// that is `done` and due.
    void finish(const PendingEvent& held);

    /// Whether `finish` has made an event ready to be claimed.
    bool has_freed_event() const { return has_freed_event_; }

    /// Notes that an entry is taken from an expired claim. A receipt with no ids then fails for
    /// that claim, since it no longer holds all its events.
    void note_taken(const PendingEntry& entry);

    /// If the clock has stepped back, makes those entries due whose wait `is_cut_short`.
    void follow_clock(Time now);

    /// Returns whether the state has changed.
    bool save();

private:
    void count(const PendingEntry& entry, std::int64_t change);

    Txn& transaction_;
    const GroupState stored_;
    GroupState state_;
    std::map<std::uint64_t, bool> shrunk_claims_; ///< The value is set by `note_taken`.
    bool has_freed_event_ = false;
};

/// The token of a claim.
std::string claim_token(std::uint64_t claim);

} // namespace feedlog
