#pragma once

// Compresses a feed's older segments, oldest first. Neighbours are joined, since a longer run of
// events compresses better and wastes less of its last page.

#include "tables/tip_marker.hpp"

namespace feedlog {

/// When the feed will next have a segment to compress.
std::optional<std::uint64_t> compression_due_ms(const TipMarker& marker, Time now);

/// Makes up to `most` compressed segments. Returns whether nothing more is due.
bool compress_step(Txn& transaction, TipMarker& marker, Time now, std::size_t most);

} // namespace feedlog
