#pragma once

#include "tables/group_records.hpp"

#include <map>
#include <vector>

namespace feedlog {

/// The room that one flight takes with its index entries, in pages that are half full.
inline constexpr std::uint64_t pending_entry_bytes = 340;

struct PendingEvent {
    Id id;
    PendingEntry flight;
};

/// Changes a group's flights, and keeps its indexes and counts in step with them.
class PendingTable {
public:
    PendingTable(Txn& transaction, GroupState state)
        : transaction_{transaction}, stored_{state}, state_{std::move(state)} {}

    GroupState& state() { return state_; }

    /// The flights of a receipt, if its claim holds them all.
    std::optional<std::vector<PendingEvent>> held_by(const ClaimReceipt& receipt) const;

    /// The flight as it stands once its claim, if it has one, has expired.
    ///
    /// Any event of the claim may have killed the worker. Most workers go in order, so the oldest
    /// keeps its attempt, unless that is its last, and the others get theirs back.
    PendingEntry after_expiry(const PendingEvent& held, std::uint32_t max_attempts) const;

    void add(Id id, const PendingEntry& flight);
    void remove(const PendingEvent& held);
    void replace(const PendingEvent& held, const PendingEntry& flight);

    /// Notes that a flight is taken from its claim, whose receipt for all events is then void.
    void note_taken(const PendingEntry& flight);

    /// Returns whether the state has changed.
    bool save();

private:
    void count(const PendingEntry& flight, std::int64_t change);

    Txn& transaction_;
    const GroupState stored_;
    GroupState state_;
    std::map<std::uint64_t, bool> shrunk_claims_; ///< With whether a flight was taken from each.
};

/// The token of a claim.
std::string claim_token(std::uint64_t claim);

} // namespace feedlog
