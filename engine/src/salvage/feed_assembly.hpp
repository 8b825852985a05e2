#pragma once

// Puts one feed's chain of segments together from the pieces that a salvage has found.

#include "storage/new_file.hpp"
#include "tables/rescue.hpp"
#include "tables/tip_marker.hpp"

#include <map>

namespace feedlog {

/// All segments with a sound head, by feed number, and newest first. Some are old, or were never
/// committed.
std::map<std::uint64_t, std::vector<SegmentCopy>> scan_for_segments(std::string_view file);

/// A segment that the tree or the journal has.
struct ListedSegment {
    std::string_view value;
    std::size_t value_bytes = 0;
    std::shared_ptr<const std::string> owner{}; ///< Of a value from the journal.
};

struct FeedPieces {
    std::map<Id, ListedSegment> listed; ///< By the id in the key.
    std::vector<SegmentCopy> copies;
    std::vector<RescuedRun> loose_runs;
    std::set<Id> erased;

    /// The head of a listed segment, if that is sound.
    std::optional<SegmentHead> head_of(std::uint64_t feed_number, Id through) const;
};

/// Stores the events in `(base, tip]` of the marker, and leaves holes where they are lost. It
/// corrects the marker unless all segments are listed and sound. Returns notes on what it has
/// recovered. `spares` are as in `rescue_events`.
std::vector<std::string> assemble_feed(NewFile& staging, TipMarker& marker,
                                       const FeedPieces& pieces,
                                       std::span<const std::string_view> spares);

} // namespace feedlog
