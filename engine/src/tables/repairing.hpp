#pragma once

// Puts a feed's chain of segments right where it is damaged. Nothing here stores the marker.

#include "tables/segment_ref.hpp"

namespace feedlog {

/// Replaces what the tree has for a damaged range with its intact events, and with segments that
/// stand for the others. Returns how many events it has kept. Throws `DamagedPage`, with nothing
/// changed, if the range lies behind a bad page. Call `recount` afterwards.
std::uint64_t rewrite_damaged(Txn& transaction, TipMarker& marker, const DamagedRange& range);

/// Whether a repair or a salvage has put a gap in the place of this event, which was not erased.
bool is_lost_to_damage(const Txn& transaction, std::string_view feed, std::uint64_t feed_number,
                       Id id);

/// Sets the marker's counts and its oldest event from the segments that can be read.
void recount(const Txn& transaction, TipMarker& marker);

} // namespace feedlog
