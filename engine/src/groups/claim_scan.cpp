#include "groups/claim_scan.hpp"

#include "base/invariant.hpp"
#include "filter/cache.hpp"
#include "tables/segment_search.hpp"

#include <algorithm>

namespace feedlog {

void ClaimScan::follow(const Txn& transaction, const TipMarker& marker, const GroupState& state) {
    if (state.number != group_number_ || state.settings_version != settings_version_) {
        *this = {};
        settings_ = GroupSettingsRecord::read(transaction, state);
        filter_ = compiled_filter(settings_.filter);
        subjects_ = SubjectSet{filter_.subjects()};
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

std::size_t ClaimScan::advance(const Txn& transaction, const TipMarker& marker, std::size_t wanted,
                               std::size_t max_bytes) {
    SegmentSearch search{transaction, marker, subjects_};
    std::size_t scanned = 0;
    while (matches_.size() < wanted && scanned < max_bytes && reached_ < marker.tip) {
        if (const Id skipped = search.skip(reached_); skipped > reached_) {
            reached_ = skipped;
            unsaved_bytes_ += max_segment_bytes;
        }
        const auto ref = SegmentRef::after(transaction, marker, reached_);
        if (!ref) {
            reached_ = marker.tip;
            break;
        }
        const Segment segment = ref->segment(subjects_);
        auto index = segment.first_after(reached_);
        for (; index < segment.size() && matches_.size() < wanted; ++index) {
            if (const auto json = segment.json(index); filter_.matches(json)) {
                matches_.push_back(segment.id(index));
            } else {
                unsaved_bytes_ += json.size();
            }
        }
        reached_ = index < segment.size() ? matches_.back() : ref->head().through;
        unsaved_bytes_ += segment.size() < ref->head().count ? ref->head().bytes : 0;
        FEEDLOG_ASSERT(matches_.empty() || matches_.back() <= reached_);
        scanned += segment.checked_bytes();
    }
    return scanned;
}

} // namespace feedlog
