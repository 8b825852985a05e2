#pragma once

// Keeps a feed's subject index up to date. index_records.hpp describes it.
//
// The commits that append do the work, a little at a time, so the index needs no background thread.
// Each 16 segments become a run, and 4 runs of one size are merged into one. Newer segments are
// searched by their own columns of hashes. An index that is damaged, or that is mostly of removed
// events, is discarded and built again.

#include "storage/space.hpp"
#include "tables/tip_marker.hpp"

namespace feedlog {

bool index_is_due(const TipMarker& marker);

/// Takes one bounded step of the work that is due. Call it with all segments stored, and store the
/// marker afterwards. Without room in `space`, if that is given, new segments wait.
void update_index(Txn& transaction, TipMarker& marker, Space* space);

/// Has the index built anew, or for the first time.
void discard_index(TipMarker& marker);

} // namespace feedlog
