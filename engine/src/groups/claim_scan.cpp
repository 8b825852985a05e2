#include "groups/claim_scan.hpp"

#include "base/invariant.hpp"
#include "filter/cache.hpp"
#include "tables/segment_ref.hpp"

#include <algorithm>

namespace feedlog {

void ClaimScan::follow(const Txn& transaction, const TipMarker& marker, const GroupState& state) {
    if (state.number != group_number_ || state.settings_version != settings_version_) {
        *this = {};
        settings_ = GroupSettingsRecord::read(transaction, state);
        filter_ = compiled_filter(settings_.filter);
        group_number_ = state.number;
        settings_version_ = state.settings_version;
    }
    const Id passed = std::max(state.position, marker.horizon);
    matches_.erase(matches_.begin(), std::ranges::upper_bound(matches_, passed));
    if (reached_ <= passed) {
        reached_ = passed;
        unsaved_bytes_ = 0;
    }
}

void ClaimScan::advance(const Txn& transaction, const TipMarker& marker, std::size_t wanted,
                        std::size_t max_bytes) {
    for (std::size_t scanned = 0;
         matches_.size() < wanted && scanned < max_bytes && reached_ < marker.tip;) {
        const auto ref = SegmentRef::after(transaction, marker, reached_);
        if (!ref) {
            reached_ = marker.tip;
            return;
        }
        const Segment segment = ref->segment();
        auto index = segment.first_after(reached_);
        for (; index < segment.size() && matches_.size() < wanted; ++index) {
            if (const auto json = segment.json(index); filter_.matches(json)) {
                matches_.push_back(segment.id(index));
            } else {
                unsaved_bytes_ += json.size();
            }
        }
        reached_ = index < segment.size() ? matches_.back() : ref->head().through;
        FEEDLOG_ASSERT(matches_.empty() || matches_.back() <= reached_);
        scanned += ref->stored_bytes();
    }
}

} // namespace feedlog
