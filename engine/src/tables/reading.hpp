#pragma once

// Reads a feed forwards from a position. A read that scans is split into slices, each in a short
// read transaction of its own, so that no snapshot is held for long. Between slices only ids and
// copied bytes are kept. Events may be removed meanwhile, so each slice checks for a gap again.

#include "tables/segment_search.hpp"

#include <feedlog/endpoint.hpp>

#include <optional>
#include <string_view>
#include <vector>

namespace feedlog {

/// How many stored bytes a filtered read scans in one transaction.
inline constexpr std::size_t slice_bytes = 1 << 20;

/// The last id that a reader at `position` has lost to a trim or a drop.
std::optional<Id> gap_after(const TipMarker& marker, Id position);

/// The state of one read between its slices, each of which may see a later snapshot.
class Reading {
public:
    explicit Reading(ReadOptions options);

    /// As `Scan::step`.
    std::optional<Batch> step(const Txn& transaction, const TipMarker& marker, Time now);

    bool met_damaged_index() const { return met_damaged_index_; }

private:
    void start(const TipMarker& marker, Time now);
    bool step_back(const Txn& transaction, const TipMarker& marker, SegmentSearch& search);
    bool has_room_behind(std::size_t bytes);
    bool step_forward(const Txn& transaction, const TipMarker& marker, SegmentSearch& search);
    bool pass_horizon(const Txn& transaction, const TipMarker& marker);
    bool pass_gap(Id lost);
    bool pass_expired_tombstone(const Segment& segment, Id tombstone);
    void take(const Segment& segment, Id through);
    void copy_runs();
    Batch finish(const TipMarker& marker);

    const ReadOptions options_;
    const SubjectSet subjects_;
    std::optional<Id> given_;
    bool met_damaged_index_ = false;

    bool started_ = false;
    Id position_;                  ///< All up to here was returned or skipped.
    Id floor_;                     ///< From `since`: no event up to here is wanted.
    std::uint64_t to_go_back_ = 0; ///< From `last`: matches still to be found below `position_`.
    std::size_t bytes_behind_ = 1; ///< The size of the matches that going back has found.
    Id ceiling_ = greatest_id;     ///< From `before` and `until`: no event above it is wanted.

    /// Tombstones up to here had expired before the reader began, so missing them is no gap.
    Id expired_at_start_;

    Batch::Contents batch_;
    std::optional<Id> gap_;
    bool full_ = false;
    std::size_t bytes_ = 1;

    /// Views of adjacent events. Collecting them first lets the batch allocate
    /// once.
    std::vector<std::string_view> runs_;
    std::vector<std::shared_ptr<const char[]>> buffers_; ///< Of runs from compressed segments.
};

struct Tally {
    std::uint64_t events = 0;
    std::uint64_t segments = 0; ///< Those that were looked at.
    bool complete = true;
};

/// Counts the retained events with ids in `(after, through]`, in at most this many segments.
Tally tally_between(const Txn& transaction, const TipMarker& marker, Id after, Id through,
                    std::uint64_t max_segments = UINT64_MAX);

} // namespace feedlog
