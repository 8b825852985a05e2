#include "tables/retention.hpp"

#include "base/errors.hpp"
#include "base/invariant.hpp"
#include "internal/id_order.hpp"
#include "tables/repairing.hpp"

namespace feedlog {

namespace {

/// Removes the first segment from `marker` if the goal covers all its remaining events. This reads
/// only the segment's head, so a trim can pass a segment whose events are damaged.
bool remove_segment(const SegmentHead& head, const TrimGoal& goal, TipMarker& marker) {
    const std::uint64_t count = marker.count - (head.count - marker.hidden_count);
    const std::uint64_t bytes = marker.bytes - (head.bytes - marker.hidden_bytes);
    const bool wanted =
        head.last <= goal.through || count >= goal.max_events || bytes >= goal.max_bytes;
    if (count != marker.count && (!wanted || head.last > goal.spare_after)) {
        return false;
    }
    marker.horizon = std::max(marker.horizon, head.last);
    marker.count = count;
    marker.bytes = bytes;
    return true;
}

/// Removes the first segment's events one by one. Returns false at the first that stays.
bool remove_events(const SegmentRef& ref, const TrimGoal& goal, TipMarker& marker) {
    if (marker.hidden_count == 0) {
        marker.first = ref.head().first;
    }
    if (goal.is_met_by(marker)) {
        return false;
    }
    const Segment segment = ref.segment();
    while (marker.hidden_count < segment.size()) {
        marker.first = segment.id(marker.hidden_count);
        if (goal.is_met_by(marker)) {
            return false;
        }
        const std::size_t bytes = segment.json(marker.hidden_count).size();
        marker.horizon = marker.first;
        marker.count -= 1;
        marker.bytes -= bytes;
        marker.hidden_count += 1;
        marker.hidden_bytes += bytes;
    }
    return true;
}

/// Removes the first segment, or as much of it as the goal covers. Returns whether it is gone.
bool remove_first(const SegmentRef& ref, const TrimGoal& goal, TipMarker& marker) {
    if (!remove_segment(ref.head(), goal, marker) && !remove_events(ref, goal, marker)) {
        return false;
    }
    marker.base = ref.head().through;
    marker.compression.saved_bytes -= ref.head().saved_bytes;
    marker.hidden_count = marker.hidden_bytes = 0;
    return true;
}

/// Removes a damaged range at the front, if the goal covers whatever it holds.
bool remove_damaged(const Txn& transaction, Id through, const TrimGoal& goal, TipMarker& marker) {
    TipMarker rest = marker;
    rest.base = through;
    rest.horizon = std::max(rest.horizon, through);
    recount(transaction, rest);
    const bool wanted = through <= std::max(goal.through, marker.horizon) ||
                        rest.count >= goal.max_events || rest.bytes >= goal.max_bytes;
    if (!wanted || through > goal.spare_after) {
        return false;
    }
    marker = std::move(rest);
    return true;
}

std::uint64_t compaction_pause_ms(const TipMarker& marker) {
    constexpr std::uint64_t least_pause_ms = 2000;
    constexpr std::uint64_t bytes_per_ms_of_pause = 20'000;
    return least_pause_ms + marker.bytes / bytes_per_ms_of_pause;
}

} // namespace

TrimGoal TrimGoal::of(const TrimOptions& options, const TipMarker& marker, Time now) {
    require((options.through ? 1 : 0) + (options.before ? 1 : 0) + (options.keep ? 1 : 0) == 1,
            "a trim takes exactly one of through, before and keep");
    TrimGoal goal;
    goal.through = options.before ? marker.ahead.for_removal(now).before(*options.before)
                                  : options.through.value_or(Id{});
    goal.max_events = options.keep.value_or(UINT64_MAX);
    return goal;
}

TrimGoal TrimGoal::of_retention(const TipMarker& marker, Time now) {
    const Settings& settings = marker.settings;
    TrimGoal goal;
    goal.spare_after = marker.consumed_through;
    goal.through =
        settings.max_age ? marker.ahead.for_removal(now).aged(*settings.max_age, now) : Id{};
    goal.max_events = static_cast<std::uint64_t>(settings.max_events.value_or(INT64_MAX));
    goal.max_bytes = static_cast<std::uint64_t>(settings.max_bytes.value_or(INT64_MAX));
    return goal;
}

bool TrimGoal::is_met_by(const TipMarker& marker) const {
    return marker.count == 0 || marker.first > spare_after ||
           (marker.first > through && marker.count <= max_events &&
            (marker.bytes <= max_bytes || marker.count == 1));
}

TipMarker plan_trim(const Txn& transaction, const TipMarker& marker, const TrimGoal& goal,
                    std::size_t max_segments, std::optional<DamagedRange>* obstacle) {
    TipMarker trimmed = marker;
    for (std::size_t segments = 0; trimmed.base < marker.tip; ++segments) {
        // After `max_segments`, the loop goes on only to find the oldest event that stays.
        const TrimGoal step_goal = segments < max_segments ? goal : TrimGoal{};
        try {
            if (!remove_first(SegmentRef::after(transaction, marker, trimmed.base).value(),
                              step_goal, trimmed)) {
                break;
            }
        } catch (const DamagedRange& damage) {
            trimmed.first =
                std::max(trimmed.first, successor(std::max(trimmed.base, trimmed.horizon)));
            if (step_goal.is_met_by(trimmed)) {
                break;
            }
            if (remove_damaged(transaction, damage.through(), step_goal, trimmed)) {
                continue;
            }
            if (obstacle == nullptr) {
                throw;
            }
            *obstacle = damage;
            break;
        }
    }
    if (trimmed.count == 0) {
        trimmed.first = {};
    }
    FEEDLOG_ASSERT(trimmed.horizon >= marker.horizon && trimmed.base >= marker.base);
    trimmed.assert_consistent();
    return trimmed;
}

std::optional<std::uint64_t> retention_due_ms(const TipMarker& marker, Time now) {
    if (!TrimGoal::of_retention(marker, Time{}).is_met_by(marker)) {
        return 1;
    }
    if (marker.settings.max_age && marker.count > 0 && marker.first <= marker.consumed_through) {
        return marker.ahead.for_removal(now).ms_of(marker.first) +
               static_cast<std::uint64_t>(marker.settings.max_age->count());
    }
    return std::nullopt;
}

void postpone_compaction(TipMarker& marker, Time now) {
    marker.compaction_ms = to_ms(now) + compaction_pause_ms(marker);
}

std::optional<std::uint64_t> compaction_due_ms(const TipMarker& marker, Time now) {
    const Settings& settings = marker.settings;
    if (!settings.compact) {
        return std::nullopt;
    }
    // A pause that began under a clock that was ahead is over.
    const bool is_over = now != Time{} && is_ahead(marker.compaction_ms,
                                                   now + 2 * Duration{compaction_pause_ms(marker)});
    const std::uint64_t pause_ends_ms = is_over ? to_ms(now) : marker.compaction_ms;
    if (marker.tip > marker.compacted_through) {
        return pause_ends_ms;
    }
    const auto tombstone = marker.oldest_tombstone;
    if (!settings.tombstone_age || !tombstone || *tombstone > marker.consumed_through) {
        return std::nullopt;
    }
    return std::max(pause_ends_ms, marker.ahead.for_removal(now).ms_of(*tombstone) +
                                       static_cast<std::uint64_t>(settings.tombstone_age->count()));
}

} // namespace feedlog
