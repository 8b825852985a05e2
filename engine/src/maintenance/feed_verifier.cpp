#include "maintenance/feed_verifier.hpp"

#include "tables/group_retention.hpp"
#include "tables/segment_ref.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

/// Whether a segment's ids rise, lie in its range and are those that its head names.
bool is_in_order(const Segment& segment) try {
    const SegmentHead& head = segment.head();
    Id previous = head.after;
    for (std::size_t index = 0; index < segment.size(); ++index) {
        if (std::exchange(previous, segment.id(index)) >= previous) {
            return false;
        }
    }
    return previous <= head.through &&
           (segment.size() == 0 || (segment.id(0) == head.first && previous == head.last));
} catch (const Error&) {
    // An event has no id.
    return false;
}

} // namespace

FeedVerifier::FeedVerifier(const VerifyContext& context, const TipMarker& marker)
    : context_{context}, stored_{marker}, found_{marker}, position_{marker.base},
      stored_through_{marker.base}, builder_{marker.base} {
    found_.first = {};
    found_.count = found_.bytes = found_.hidden_count = found_.hidden_bytes = 0;
}

void FeedVerifier::visit(const Segment& segment) {
    const SegmentHead& head = segment.head();
    if (head.after >= position_ && head.through <= stored_.tip && is_in_order(segment)) {
        note_loss_through(head.after);
        take(segment);
    } else {
        unplaced_ = true;
    }
}

const TipMarker& FeedVerifier::finish() {
    note_loss_through(stored_.tip);
    flush();
    check_totals();
    found_.compression.saved_bytes = builder_.saved_bytes();
    return found_;
}

/// Reports the ids up to `through` that no undamaged segment covers, if there are any.
void FeedVerifier::note_loss_through(Id through) {
    if (through > position_) {
        const Id after = std::max(position_, std::min(stored_.horizon, through));
        context_.report({.message = DamagedRange{stored_, after, through}.what(),
                         .feed = stored_.name,
                         .after = after,
                         .through = through});
        has_loss_ = true;
        if (context_.copy) {
            count_gap_as_lost(context_.copy->transaction(), stored_, through);
        }
        mark_lost(through);
    }
}

void FeedVerifier::mark_lost(Id through) {
    flush();
    if (context_.copy) {
        builder_.store_as_lost(context_.copy->transaction(), stored_.number, through);
    }
    position_ = stored_through_ = through;
    found_.removed_through = std::max(found_.removed_through, through);
}

void FeedVerifier::take(const Segment& segment) {
    if (segment.head().is_lost()) {
        mark_lost(segment.head().through);
        return;
    }
    if (segment.size() > 0 && segment.head().is_compressed != builder_.compresses()) {
        flush();
        builder_.set_form(segment.head().is_compressed);
    }
    const std::size_t hidden = segment.first_after(stored_.horizon);
    saved_bytes_ += segment.head().saved_bytes;
    hidden_count_ += hidden;
    hidden_bytes_ += segment.offset(hidden) - hidden;
    for (auto index = hidden; index < segment.size(); ++index) {
        const auto json = segment.json(index);
        if (found_.count++ == 0) {
            found_.first = segment.id(index);
        }
        found_.bytes += json.size();
        if (context_.copy) {
            builder_.spill_unless_room_for(json.size(), context_.copy->transaction(),
                                           stored_.number);
            builder_.add(segment, index);
        }
    }
    position_ = segment.head().through;
}

void FeedVerifier::flush() {
    if (context_.copy && position_ > stored_through_) {
        builder_.store(context_.copy->transaction(), stored_.number, position_);
        stored_through_ = position_;
    }
}

void FeedVerifier::check_totals() const {
    const bool fits = found_.count == stored_.count && found_.bytes == stored_.bytes &&
                      found_.first == stored_.first && hidden_count_ == stored_.hidden_count &&
                      hidden_bytes_ == stored_.hidden_bytes &&
                      saved_bytes_ == stored_.compression.saved_bytes;
    if (!has_loss_ && (unplaced_ || !fits)) {
        context_.report({.message = fmt::format("the segments of the feed {} do not fit its tip "
                                                "marker: it counts {} events, and they hold {}",
                                                quote(stored_.name), stored_.count, found_.count),
                         .feed = stored_.name});
    }
}

} // namespace feedlog
