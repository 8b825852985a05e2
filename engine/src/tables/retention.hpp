#pragma once

// Decides what a trim removes, and when upkeep is next due. Nothing here writes: `FeedEditor`
// applies the plan.
//
// A trim removes the oldest events by raising the marker's `horizon`. A segment is deleted only
// once all its events are trimmed, and until then the marker counts the trimmed ones as hidden.

#include "tables/segment_ref.hpp"

#include <feedlog/feed.hpp>

#include <cstdint>
#include <optional>

namespace feedlog {

/// How many segments one commit frees, beyond those it writes. It keeps commits short.
inline constexpr std::size_t segments_per_step = 64;

/// What a trim is to reach. An event goes if any of the first three members says so.
struct TrimGoal {
    Id through;
    std::uint64_t max_events = UINT64_MAX;
    std::uint64_t max_bytes = UINT64_MAX;
    Id spare_after = greatest_id; ///< Later events stay, whatever the other members say.

    /// Throws `invalid_argument` unless the options name exactly one goal.
    static TrimGoal of(const TrimOptions& options, const TipMarker& marker, Time now);
    static TrimGoal of_retention(const TipMarker& marker, Time now);

    bool is_met_by(const TipMarker& marker) const;
};

/// The marker as it is after trimming towards `goal`, over at most `max_segments` segments.
/// It changes nothing in the file. It passes a damaged range if all of that is to go. If only a
/// part is, it stops there and sets `obstacle`, or throws if that is null.
TipMarker plan_trim(const Txn& transaction, const TipMarker& marker, const TrimGoal& goal,
                    std::size_t max_segments, std::optional<DamagedRange>* obstacle = nullptr);

/// When retention will next have something to remove, if no event is appended.
std::optional<std::uint64_t> retention_due_ms(const TipMarker& marker, Time now);

/// Delays the next background compaction. Each one reads the whole feed, so the delay grows with
/// the feed's size.
void postpone_compaction(TipMarker& marker, Time now);

/// When background compaction will next have something to do, if no event is appended.
std::optional<std::uint64_t> compaction_due_ms(const TipMarker& marker, Time now);

} // namespace feedlog
