#pragma once

// Removes events from the middle of a feed, for erasure and compaction. Each affected segment is
// replaced with segments that cover the same range of ids, so the chain never has a hole.

#include "tables/tip_marker.hpp"

#include <span>

namespace feedlog {

/// How rewritten segments are laid out. Each way needs shorter runs of free pages than the last.
enum class Packing {
    merged, ///< Joined with small neighbours.
    apart,  ///< Each stays one segment.
    paged,  ///< Each is split into segments of one page.
};

/// Rewrites the segments that hold `ids`, which are sorted, without those events. It keeps the
/// marker's counts right, but not its `first`.
void rewrite_without(Txn& transaction, TipMarker& marker, std::span<const Id> ids, Packing packing);

} // namespace feedlog
