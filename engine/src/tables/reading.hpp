#pragma once

#include "tables/segment.hpp"
#include "tables/tip_marker.hpp"

#include <feedlog/endpoint.hpp>

#include <optional>
#include <string_view>
#include <vector>

namespace feedlog {

/// How many stored bytes one transaction scans, where it does not simply copy them.
inline constexpr std::size_t slice_bytes = 1 << 20;

/// The state of one read between its slices, each of which may see a later snapshot.
class Reading {
public:
    explicit Reading(ReadOptions options);

    /// As `Scan::step`.
    std::optional<Batch> step(const Txn& transaction, const TipMarker& marker, Time now);

private:
    void start(const TipMarker& marker, Time now);
    bool step_back(const Txn& transaction, const TipMarker& marker);
    bool step_forward(const Txn& transaction, const TipMarker& marker);
    bool pass_gap(Id lost);
    bool pass_expired_tombstone(const Segment& segment, Id tombstone);
    void take(const Segment& segment, Id through = greatest_id);
    void copy_runs();
    Batch finish(const TipMarker& marker);

    const ReadOptions options_;
    std::optional<Id> given_;

    bool started_ = false;
    Id position_;                  ///< All up to here is dealt with.
    Id floor_;                     ///< From `since`: no event up to here is wanted.
    std::uint64_t to_go_back_ = 0; ///< From `last`: matches still to be found below `position_`.

    /// The reader cannot hold a subject whose tombstone, up to here, had expired before it began.
    Id expired_at_start_;

    Batch::Contents batch_;
    std::optional<Id> gap_;
    bool full_ = false;
    std::size_t bytes_ = 1;

    /// Events in the map that belong to the batch. Collecting them first makes for one allocation.
    std::vector<std::string_view> runs_;
};

struct Tally {
    std::uint64_t events = 0;
    std::uint64_t segments = 0; ///< Those that were looked at.
    bool complete = true;
};

/// Counts the retained events with ids in `(after, through]`, in at most this many segments.
Tally tally_between(const Txn& transaction, const TipMarker& marker, Id after, Id through,
                    std::uint64_t max_segments);

/// How many retained events have ids in `(after, through]`.
std::uint64_t count_between(const Txn& transaction, const TipMarker& marker, Id after, Id through);

} // namespace feedlog
