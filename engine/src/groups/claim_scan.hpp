#pragma once

#include "tables/group_records.hpp"
#include "tables/subjects.hpp"

#include <vector>

namespace feedlog {

/// One claim's search for matching events after the group's position. Most of it runs in read
/// transactions, so that the write transaction only has to collect the matches. It holds ids and no
/// views, so it outlives each transaction.
class ClaimScan {
public:
    /// Drops the matches that the group's position has passed, and starts again if its settings
    /// have changed.
    void follow(const Txn& transaction, const TipMarker& marker, const GroupState& state);

    /// Goes on until it has `wanted` matches, is at the tip, or has tested about `max_bytes`.
    /// Returns how many it has tested.
    std::size_t advance(const Txn& transaction, const TipMarker& marker, std::size_t wanted,
                        std::size_t max_bytes);

    void forget_matches() { matches_.clear(); }

    const GroupSettingsRecord& settings() const { return settings_; }
    const Filter& filter() const { return filter_; }

    /// Every match after the group's position and up to `reached`. Some may have been removed.
    const std::vector<Id>& matches() const { return matches_; }
    Id reached() const { return reached_; }

    /// About the bytes of skipped events that the group's stored position has not passed yet.
    std::size_t unsaved_bytes() const { return unsaved_bytes_; }

private:
    std::uint64_t group_number_ = 0;
    std::uint64_t settings_version_ = 0;
    GroupSettingsRecord settings_;
    Filter filter_;
    SubjectSet subjects_;
    std::vector<Id> matches_;
    Id reached_;
    std::size_t unsaved_bytes_ = 0;
};

} // namespace feedlog
