#pragma once

#include "tables/group_records.hpp"

#include <vector>

namespace feedlog {

/// The scan of one claim for events that the group has not yet handed out. Snapshots do most of it,
/// so that a write transaction only has to pick up what they found.
class ClaimScan {
public:
    /// Forgets what the group has passed since, and everything if its terms have changed.
    void follow(const Txn& transaction, const TipMarker& marker, const GroupState& state);

    /// Goes on until it has `wanted` matches, is at the tip, or has tested about `max_bytes`.
    void advance(const Txn& transaction, const TipMarker& marker, std::size_t wanted,
                 std::size_t max_bytes);

    const GroupSettingsRecord& terms() const { return terms_; }
    const Filter& filter() const { return filter_; }

    /// Every match after the group's position and up to `reached`. Some may have been removed.
    const std::vector<Id>& matches() const { return matches_; }
    Id reached() const { return reached_; }

    /// How much was passed over that the group does not know of yet.
    std::size_t unsaved_bytes() const { return unsaved_bytes_; }

private:
    std::uint64_t group_number_ = 0;
    std::uint64_t settings_version_ = 0;
    GroupSettingsRecord terms_;
    Filter filter_;
    std::vector<Id> matches_;
    Id reached_;
    std::size_t unsaved_bytes_ = 0;
};

} // namespace feedlog
