#pragma once

#include "base/progress_reporter.hpp"
#include "storage/new_file.hpp"
#include "tables/segment.hpp"
#include "tables/tip_marker.hpp"

#include <feedlog/files.hpp>

#include <functional>

namespace feedlog {

/// What the verifier of a file shares with those of its feeds, groups and schedules. `copy` is the
/// file that a backup or a salvage writes, and is null when only verifying.
struct VerifyContext {
    const Txn& transaction;
    NewFile* copy;
    ProgressReporter progress;
    std::function<void(Damage)> report;
};

/// Checks a feed's segments against each other and against its marker, and copies the sound ones.
class FeedVerifier {
public:
    FeedVerifier(const VerifyContext& context, const TipMarker& marker);

    const TipMarker& stored() const { return stored_; }

    /// Call with each of the feed's segments whose checksum holds, in order.
    void visit(const Segment& segment);

    /// Returns the marker, corrected to match the segments that were found.
    const TipMarker& finish();

private:
    void note_loss_through(Id through);
    void mark_lost(Id through);
    void take(const Segment& segment);
    void flush();
    void check_totals() const;

    const VerifyContext& context_;
    const TipMarker stored_;
    TipMarker found_;
    Id position_;
    Id stored_through_;
    SegmentBuilder builder_;
    std::uint64_t hidden_count_ = 0;
    std::uint64_t hidden_bytes_ = 0;
    std::uint64_t saved_bytes_ = 0;
    bool has_loss_ = false;
    bool unplaced_ = false;
};

} // namespace feedlog
