#include "feed/retention.hpp"

#include "event/id_order.hpp"
#include "feed/chain.hpp"

namespace feedlog {

namespace {

/// Whether the goal takes all events of a whole segment, judged by its head alone.
bool takes_all(const TrimGoal& goal, const Marker& marker, const SegmentHead& head) {
    return head.last <= goal.through || marker.count - head.count >= goal.max_events ||
           marker.bytes - head.bytes >= goal.max_bytes;
}

void remove_oldest(Marker& marker, Id last, std::uint64_t count, std::uint64_t bytes) {
    marker.horizon = std::max(marker.horizon, last);
    marker.count -= count;
    marker.bytes -= bytes;
}

/// Removes a segment's events one by one. Returns false at the first that stays.
bool remove_events(const Segment& segment, const TrimGoal& goal, Marker& marker) {
    for (auto index = segment.first_after(marker.horizon); index < segment.size(); ++index) {
        marker.first = segment.id(index);
        if (goal.is_met_by(marker)) {
            return false;
        }
        remove_oldest(marker, marker.first, 1, segment.json(index).size());
    }
    return true;
}

} // namespace

TrimGoal TrimGoal::of(const TrimOptions& options) {
    if ((options.through ? 1 : 0) + (options.before ? 1 : 0) + (options.keep ? 1 : 0) != 1) {
        throw Error{ErrorCode::invalid_argument,
                    "a trim takes exactly one of through, before and keep"};
    }
    TrimGoal goal;
    goal.through = options.before ? just_before(*options.before) : options.through.value_or(Id{});
    goal.max_events = options.keep.value_or(UINT64_MAX);
    return goal;
}

TrimGoal TrimGoal::of(const Settings& settings, Time now) {
    TrimGoal goal;
    if (settings.max_age && now.time_since_epoch() >= *settings.max_age) {
        goal.through = {to_ms(now - *settings.max_age), UINT64_MAX};
    }
    goal.max_events = static_cast<std::uint64_t>(settings.max_events.value_or(INT64_MAX));
    goal.max_bytes = static_cast<std::uint64_t>(settings.max_bytes.value_or(INT64_MAX));
    return goal;
}

bool TrimGoal::is_met_by(const Marker& marker) const {
    return marker.count == 0 || (marker.first > through && marker.count <= max_events &&
                                 (marker.bytes <= max_bytes || marker.count == 1));
}

Marker plan_trim(const Transaction& transaction, const Marker& marker, const TrimGoal& goal,
                 std::size_t max_segments) {
    Marker trimmed = marker;
    std::size_t segments = 0;
    for (auto link = Link::after(transaction, marker, Id{}); link; link = link->next()) {
        // Once the step is used up, the walk goes on only to find the oldest event that stays.
        const TrimGoal step_goal = segments++ < max_segments ? goal : TrimGoal{};
        const SegmentHead& head = link->head();
        if (link->is_whole() && takes_all(step_goal, trimmed, head)) {
            remove_oldest(trimmed, head.last, head.count, head.bytes);
        } else if (!remove_events(link->segment(), step_goal, trimmed)) {
            break;
        }
        trimmed.base = head.through;
    }
    return trimmed;
}

std::optional<std::uint64_t> retention_due_ms(const Marker& marker) {
    if (!TrimGoal::of(marker.settings, Time{}).is_met_by(marker)) {
        return 1;
    }
    if (marker.settings.max_age && marker.count > 0) {
        return marker.first.ms + static_cast<std::uint64_t>(marker.settings.max_age->count());
    }
    return std::nullopt;
}

} // namespace feedlog
