#pragma once

// Positions in a history that a restore has discarded.
//
// A backup counts one more restore than its original. Until a feed of the backup has a new tip,
// any position past the tip is from the original. The first id that the feed then takes fixes that
// as a range: from the old tip to the new id. If nothing was lost, no reader stands in it.
//
// A mirror follows a restore by being dropped and filled again. It then lacks the end of its
// earlier history, which becomes such a range too.

#include "tables/tip_marker.hpp"

namespace feedlog {

/// Records the range between the feed's tip and `next`, its first new id after a restore.
void note_discarded(Txn& transaction, TipMarker& marker, Id next);

/// Whether the feed was dropped and imported again, and `next` passes the old tip without it.
inline bool skips_earlier_tip(const TipMarker& marker, Id next) {
    return marker.tip < marker.earlier_tip && next > marker.earlier_tip && marker.tip != Id{};
}

/// Records the range between `shared`, the last id that the source's restore kept, and the tip that
/// the feed had before it was dropped.
void note_not_imported_again(Txn& transaction, TipMarker& marker, Id shared);

/// If `position` is from a history that the feed no longer has, the last id that both share.
std::optional<Id> rewound_to(const Txn& transaction, const TipMarker& marker, Id position,
                             Time now);

/// Deletes the ranges above the feed's tip.
void cut_discarded(Txn& transaction, TipMarker& marker);

} // namespace feedlog
