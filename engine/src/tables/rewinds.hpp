#pragma once

// Positions in a history that a restore has discarded.
//
// A backup counts one more restore than its original. Until a feed of the backup has a new tip,
// any position past the tip is from the original. The first id that the feed then takes fixes that
// as a range: from the old tip to the new id. If nothing was lost, no reader stands in it.
//
// A mirror makes no ranges of its own. It copies its source's, which each read reports as it passes
// them.

#include "tables/tip_marker.hpp"

#include <feedlog/event.hpp>

namespace feedlog {

/// Records the range between the feed's tip and `next`, its first new id after a restore.
void note_discarded(Txn& transaction, TipMarker& marker, Id next);

void save_discarded(Txn& transaction, TipMarker& marker, Batch::Discarded range);

/// The ranges that end in `(after, through]`, as `Batch::discarded` has them.
std::vector<Batch::Discarded> discarded_between(const Txn& transaction, const TipMarker& marker,
                                                Id after, Id through);

/// If `position` is from a history that the feed no longer has, the last id that both share.
std::optional<Id> rewound_to(const Txn& transaction, const TipMarker& marker, Id position,
                             Time now);

/// Deletes the ranges above the feed's tip.
void cut_discarded(Txn& transaction, TipMarker& marker);

} // namespace feedlog
