#include "tables/reading.hpp"

#include "base/errors.hpp"
#include "base/invariant.hpp"
#include "internal/id_order.hpp"
#include "tables/rewinds.hpp"
#include "tables/subscription_records.hpp"

#include <algorithm>
#include <utility>

namespace feedlog {

namespace {

std::optional<Id> given_id(const Position& position) {
    if (position.is_oldest() || position.is_tip()) {
        return std::nullopt;
    }
    return position.id() ? *position.id() : Id::parse(to_string(position));
}

/// Whether `position` belongs to a dropped feed of the same name. If old ids were imported again,
/// positions among them belong to the current feed.
bool predates_drop(const TipMarker& marker, Id position) {
    return position != Id{} && position <= marker.earlier_tip &&
           (marker.first_appended == Id{} || position < marker.first_appended);
}

} // namespace

std::optional<Id> gap_after(const TipMarker& marker, Id position) {
    if (position < marker.horizon) {
        return marker.horizon;
    }
    if (!predates_drop(marker, position)) {
        return std::nullopt;
    }
    return marker.first_appended == Id{}
               ? marker.earlier_tip
               : std::min(marker.earlier_tip, predecessor(marker.first_appended));
}

Reading::Reading(ReadOptions options)
    : options_{std::move(options)}, subjects_{options_.filter.subjects()},
      given_{given_id(options_.after)} {
    require(options_.limit > 0, "a read's limit must be at least 1");
}

std::optional<Batch> Reading::step(const Txn& transaction, const TipMarker& marker, Time now) {
    ceiling_ = options_.before ? predecessor(*options_.before) : greatest_id;
    if (options_.until) {
        ceiling_ = std::min(ceiling_, marker.ahead.for_queries(now).before(*options_.until));
    }
    if (!std::exchange(started_, true)) {
        start(marker, now);
    }
    // A mirror can learn of a restore while its reader waits.
    if (given_ == position_ && !batch_.rewound) {
        batch_.rewound = rewound_to(transaction, marker, position_, now);
        position_ = batch_.rewound.value_or(position_);
    }
    SegmentSearch search{transaction, marker, subjects_};
    const bool has_start = step_back(transaction, marker, search);
    const bool complete = has_start && step_forward(transaction, marker, search);
    met_damaged_index_ = search.met_damage();
    if (!has_start) {
        return std::nullopt;
    }
    copy_runs();
    // A page backwards that ended early would make its reader skip the rest.
    if (!complete &&
        (options_.goes_backwards() || !(options_.partial || options_.stop.stop_requested()))) {
        return std::nullopt;
    }
    batch_.cut = batch_.cut || !complete;
    if ((given_ || options_.after.is_oldest()) && !options_.last && !batch_.rewound) {
        batch_.discarded = discarded_between(transaction, marker, given_.value_or(Id{}), position_);
    }
    return finish(marker);
}

void Reading::start(const TipMarker& marker, Time now) {
    const bool is_new_reader = given_.value_or(Id{}) == Id{};
    expired_at_start_ =
        is_new_reader ? marker.tombstones_expired_through : options_.tombstones_expired_through;
    if (!options_.after.is_oldest()) {
        position_ = given_.value_or(marker.tip);
        return;
    }
    if (options_.last) {
        position_ = std::clamp(ceiling_, marker.horizon, marker.tip);
        to_go_back_ = options_.goes_backwards()
                          ? std::min<std::uint64_t>(*options_.last, options_.limit)
                          : *options_.last;
    }
    if (options_.since) {
        floor_ = marker.ahead.for_queries(now).before(*options_.since);
        if (predates_drop(marker, floor_)) {
            // Starting at `floor_` would report a gap for the drop, which removed nothing that the
            // reader asked for.
            floor_ = marker.tip == Id{} ? floor_ : Id{};
            return;
        }
        // For a time in the past, the position stops at the tip, since a cursor cannot be saved
        // beyond that.
        position_ =
            std::max(position_, *options_.since > now ? floor_ : std::min(floor_, marker.tip));
    }
}

/// Moves the position back over the newest matches. Returns whether that is done.
bool Reading::step_back(const Txn& transaction, const TipMarker& marker, SegmentSearch& search) {
    const Id lowest = std::max({marker.horizon, marker.base, floor_});
    for (std::size_t scanned = 0;
         to_go_back_ > 0 && position_ > lowest && position_ <= marker.tip;) {
        if (scanned >= slice_bytes) {
            return false;
        }
        position_ = std::max(search.skip_back(position_), lowest);
        if (position_ == lowest) {
            break;
        }
        const SegmentRef ref = SegmentRef::covering(transaction, marker, position_);
        const SegmentHead& head = ref.head();
        if (head.is_lost() && options_.goes_backwards()) {
            pass_gap(head.through);
        }
        if (options_.filter.empty() && head.count < to_go_back_ && !options_.goes_backwards()) {
            to_go_back_ -= head.count;
            position_ = std::max(head.after, lowest);
            continue;
        }
        const Segment segment = ref.segment(subjects_);
        std::size_t index = segment.first_after(position_);
        for (; index > 0 && to_go_back_ > 0; --index) {
            if (!options_.filter.matches(segment.json(index - 1))) {
                continue;
            }
            if (!has_room_behind(segment.with_comma(index - 1).size())) {
                to_go_back_ = 0;
                break;
            }
            --to_go_back_;
        }
        position_ = std::max(index > 0 ? segment.id(index - 1) : head.after, lowest);
        scanned += segment.checked_bytes();
    }
    if (std::exchange(to_go_back_, 0) > 0) {
        position_ = std::max(position_, marker.horizon);
    }
    return true;
}

/// A page backwards must reach its end, so it is its oldest events that `max_bytes` leaves out.
bool Reading::has_room_behind(std::size_t bytes) {
    const bool is_first = bytes_behind_ == 1;
    bytes_behind_ += bytes;
    return is_first || bytes_behind_ <= options_.max_bytes || !options_.goes_backwards();
}

/// Moves the position past what was trimmed or dropped. Returns false if that ends the batch.
bool Reading::pass_horizon(const Txn& transaction, const TipMarker& marker) {
    // A mirror that was dropped has lost nothing yet: its events are to come again.
    if (marker.tip == Id{} && is_mirror(transaction, marker.name)) {
        return true;
    }
    // A read that starts at the oldest event or at a time gets no gap for what was trimmed.
    const bool reports_gaps = !options_.after.is_oldest() || options_.last || !batch_.ends.empty();
    if (const auto lost = gap_after(marker, position_);
        lost && reports_gaps && position_ < ceiling_) {
        if (!pass_gap(*lost)) {
            return false;
        }
        if (marker.tip == Id{}) {
            // The drop reserved this id, so that a reader sees the gap once and misses no later
            // event.
            position_ = successor(marker.earlier_tip);
        }
    }
    position_ = std::max({position_, marker.horizon, std::min(floor_, marker.tip)});
    return true;
}

/// Returns whether the batch is complete.
bool Reading::step_forward(const Txn& transaction, const TipMarker& marker, SegmentSearch& search) {
    if (!pass_horizon(transaction, marker)) {
        return true;
    }
    const Id end = std::min(marker.tip, ceiling_);
    const Id tombstone = marker.tombstones_expired_through;
    const auto misses_tombstone = [&](Id through) {
        return tombstone > std::max(position_, expired_at_start_) &&
               tombstone <= std::min(through, end);
    };
    for (std::size_t scanned = 0; position_ < end;) {
        if (scanned >= slice_bytes) {
            return false;
        }
        const Id skipped = std::min(search.skip(position_), end);
        position_ = misses_tombstone(skipped) ? predecessor(tombstone) : skipped;
        const auto ref =
            position_ < end ? SegmentRef::after(transaction, marker, position_) : std::nullopt;
        if (!ref) {
            // A feed that compaction has emptied has no segment.
            if (misses_tombstone(end) && !pass_gap(tombstone)) {
                return true;
            }
            position_ = end;
            break;
        }
        if (ref->head().is_lost() && !pass_gap(ref->head().through)) {
            return true;
        }
        const Segment segment = ref->segment(subjects_);
        if (misses_tombstone(ref->head().through) && !pass_expired_tombstone(segment, tombstone)) {
            return true;
        }
        take(segment, ceiling_);
        if (batch_.cut) {
            return true;
        }
        position_ = std::min(ref->head().through, end);
        scanned += options_.filter.empty() ? 0 : segment.checked_bytes();
    }
    return true;
}

/// Records a gap, which must come before all events of its batch. Returns false if the batch
/// already has events, so that the gap is left to the next read. A page backwards has no
/// next read forwards, so its gap may lie among its events.
bool Reading::pass_gap(Id lost) {
    batch_.cut = !batch_.ends.empty() && !options_.goes_backwards();
    if (!batch_.cut) {
        gap_ = std::max(lost, gap_.value_or(Id{}));
    }
    return !batch_.cut;
}

/// The gap lies where the newest expired tombstone was, so the events before it come first. Returns
/// false if they end the batch.
bool Reading::pass_expired_tombstone(const Segment& segment, Id tombstone) {
    take(segment, tombstone);
    if (!pass_gap(tombstone)) {
        position_ = std::max(position_, *batch_.position.id());
        return false;
    }
    position_ = tombstone;
    return true;
}

void Reading::take(const Segment& segment, Id through) {
    std::optional<std::size_t> last_taken;
    const std::size_t end = through == greatest_id ? segment.size() : segment.first_after(through);
    for (auto index = segment.first_after(position_); index < end && !full_; ++index) {
        const auto with_comma = segment.with_comma(index);
        if (!options_.filter.empty() && !options_.filter.matches(segment.json(index))) {
            continue;
        }
        if (bytes_ + with_comma.size() > options_.max_bytes && !batch_.ends.empty()) {
            full_ = true;
            break;
        }
        if (!runs_.empty() && runs_.back().end() == with_comma.begin()) {
            runs_.back() = {runs_.back().begin(), with_comma.end()};
        } else {
            runs_.push_back(with_comma);
        }
        bytes_ += with_comma.size();
        batch_.ends.push_back(bytes_ - 1);
        last_taken = index;
        full_ = batch_.ends.size() >= options_.limit;
    }
    if (last_taken) {
        batch_.position = segment.id(*last_taken);
    }
    if (last_taken && segment.buffer()) {
        buffers_.push_back(segment.buffer());
    }
    if (full_) {
        batch_.cut = true;
        position_ = *batch_.position.id();
    }
}

void Reading::copy_runs() {
    if (runs_.empty()) {
        return;
    }
    if (batch_.json.back() == ']') {
        batch_.json = '[';
    }
    batch_.json.reserve(bytes_);
    for (const auto run : runs_) {
        batch_.json += run;
    }
    runs_.clear();
    buffers_.clear();
}

Batch Reading::finish(const TipMarker& marker) {
    FEEDLOG_ASSERT(runs_.empty() && batch_.ends.size() <= options_.limit);
    FEEDLOG_ASSERT(batch_.ends.empty() || batch_.ends.back() + 1 == batch_.json.size());
    batch_.json.back() = ']';
    batch_.position = position_;
    batch_.tip = marker.tip;
    batch_.gap = gap_;
    batch_.tombstones_expired_through = expired_at_start_;
    batch_.stable =
        full_ && given_ && !gap_ && !batch_.rewound && !marker.is_compacted() && !options_.until;
    if (!batch_.ends.empty()) {
        gap_.reset();
    }
    full_ = false;
    bytes_ = 1;
    return Batch{std::exchange(batch_, {})};
}

Tally tally_between(const Txn& transaction, const TipMarker& marker, Id after, Id through,
                    std::uint64_t max_segments) {
    if (after <= marker.horizon && through >= marker.tip) {
        return {.events = marker.count};
    }
    after = std::max(after, marker.horizon);
    Tally tally;
    for (auto ref = SegmentRef::after(transaction, marker, after); ref && after < through;) {
        if (tally.segments == max_segments) {
            tally.complete = false;
            break;
        }
        const SegmentHead head = ref->head();
        if (head.after < after || head.through > through) {
            const Segment segment = ref->segment();
            tally.events += segment.first_after(through) - segment.first_after(after);
        } else {
            tally.events += head.count;
        }
        ++tally.segments;
        ref = head.through < through ? ref->next() : std::nullopt;
    }
    return tally;
}

} // namespace feedlog
