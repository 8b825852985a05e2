#include "tables/feed_editor.hpp"

#include "base/invariant.hpp"
#include "internal/id_order.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/compressing.hpp"
#include "tables/cursor_table.hpp"
#include "tables/dedup_index.hpp"
#include "tables/lookup.hpp"
#include "tables/producers.hpp"
#include "tables/repairing.hpp"
#include "tables/subject_index.hpp"

namespace feedlog {

namespace {

/// Damage to old events must not turn new ones away. Readers and upkeep still report it.
void unless_damaged(const auto& step) {
    try {
        step();
    } catch (const DamagedRange&) {
        return;
    } catch (const DamagedPage&) {
        return;
    }
}

/// Call it before `id` becomes the tip.
void note_time_of(TipMarker& marker, Id id, Time now) {
    if (!has_time_in_seq(id)) {
        return;
    }
    // When a copy got its earlier events says nothing of the clock that made their ids.
    const bool is_fresh =
        std::chrono::abs(now - to_time(ms_in_seq(id.seq))) <= Duration{clock_tolerance_ms};
    const Id tip = marker.tip;
    marker.ahead.add(id, tip,
                     {marker.first_appended.ms, marker.horizon.ms, marker.first.ms,
                      has_time_in_seq(tip) ? ms_in_seq(tip.seq) : tip.ms,
                      is_fresh ? marker.last_append_ms.value_or(0) : 0});
}

} // namespace

void FeedEditor::add(Id id, std::initializer_list<std::string_view> parts, SubjectHash subject,
                     Time now) {
    FEEDLOG_ASSERT(id > marker_.tip);
    std::size_t bytes = 0;
    for (const auto part : parts) {
        bytes += part.size();
    }
    if (!tail_) {
        tail_ = open_tail(bytes);
    } else if (tail_->spill_unless_room_for(bytes, transaction_, marker_.number)) {
        ++segments_written_;
        ++marker_.index.new_segments;
    }
    tail_->add(id, parts, subject);
    marker_.bytes += bytes;

    if (marker_.tip == marker_.compacted_through) {
        postpone_compaction(marker_, now);
    }
    if (marker_.settings.compress_after && marker_.compression.oldest_ms == 0) {
        marker_.compression.oldest_ms = to_ms(now);
    }
    if (marker_.tip == Id{}) {
        marker_.first_appended = id;
    }
    if (marker_.count == 0) {
        marker_.first = id;
    }
    note_time_of(marker_, id, now);
    marker_.tip = id;
    marker_.count += 1;
    marker_.appended += 1;
    marker_.last_append_ms = to_ms(now);
    retain_at_ = now;
}

void FeedEditor::lose_through(Id id, Time now) {
    flush();
    SegmentBuilder{marker_.tip}.store_as_lost(transaction_, marker_.number, id);
    if (marker_.tip == Id{}) {
        marker_.first_appended = id;
    } else {
        count_gap_as_lost(transaction_, marker_, id);
    }
    note_time_of(marker_, id, now);
    marker_.tip = marker_.removed_through = id;
    if (marker_.count == 0) {
        // With no event before it, the loss is a trim, which a new reader is not told of.
        advance_base({}, 0);
    }
}

SegmentBuilder FeedEditor::open_tail(std::size_t next_event_bytes) {
    std::optional<SegmentBuilder> extended;
    unless_damaged([&] {
        const auto last = SegmentRef::after(transaction_, marker_, predecessor(marker_.tip));
        if (last && !last->head().is_lost() && !last->head().is_compressed &&
            should_extend(last->stored_bytes(), next_event_bytes)) {
            if (const Segment segment = last->segment(); segment.has_hashes()) {
                extended.emplace(segment);
            }
        }
    });
    if (!extended) {
        // A feed of one segment keeps a marker with no state of an index, which is smaller.
        marker_.index.new_segments += marker_.count > 0 ? 1U : 0U;
        return SegmentBuilder{marker_.tip};
    }
    transaction_.erase(keys::segment(marker_.number, marker_.tip));
    return std::move(*extended);
}

void FeedEditor::flush() {
    if (tail_) {
        tail_->store(transaction_, marker_.number, marker_.tip);
        tail_.reset();
    }
}

bool FeedEditor::trim(const TrimGoal& goal) {
    if (goal.is_met_by(marker_)) {
        return true;
    }
    flush();
    // Old segments may be a fifth the size of new ones, and retention must keep up with appends.
    advance_base(goal, segments_per_step + 6 * segments_written_);
    if (obstacle_) {
        unless_damaged([&] {
            repair(*obstacle_);
            advance_base(goal, segments_per_step);
        });
    }
    return obstacle_ || goal.is_met_by(marker_);
}

std::uint64_t FeedEditor::repair(const DamagedRange& range) {
    flush();
    const std::uint64_t count = marker_.count;
    const std::uint64_t kept = rewrite_damaged(transaction_, marker_, range);
    recount(transaction_, marker_);
    if (marker_.count < count) {
        count_gap_as_lost(transaction_, marker_, range.through());
    }
    // The index may say that the range has no event of a subject, and so hide its gap.
    discard_index(marker_);
    if (lose_missing(transaction_, marker_, range.after(), range.through(), woken_groups_)) {
        update_consumed(transaction_, marker_);
    }
    return kept;
}

std::uint64_t FeedEditor::remove(std::span<const Id> ids, Packing packing) {
    flush();
    const std::uint64_t before = marker_.count;
    if (lose_removed(transaction_, marker_,
                     {std::ranges::upper_bound(ids, marker_.horizon), ids.end()}, woken_groups_)) {
        update_consumed(transaction_, marker_);
    }
    rewrite_without(transaction_, marker_, ids, packing);
    if (marker_.count != before && ids.front() <= marker_.first) {
        advance_base({}, 0);
    }
    return before - marker_.count;
}

/// Even with no goal, this drops empty segments from the front and finds the oldest event.
void FeedEditor::advance_base(const TrimGoal& goal, std::size_t max_segments) {
    obstacle_.reset();
    TipMarker trimmed = plan_trim(transaction_, marker_, goal, max_segments, &obstacle_);
    if (lose_trimmed(transaction_, marker_, trimmed, woken_groups_)) {
        update_consumed(transaction_, trimmed);
    }
    std::string from = keys::segment(marker_.number, marker_.base);
    marker_ = std::move(trimmed);
    const std::string segments = keys::segments(marker_.number);
    for (auto key = first_readable_key(transaction_, segments, std::move(from));
         key && keys::id_in(*key) <= marker_.base;
         key = first_readable_key(transaction_, segments, keys::just_after(*key))) {
        transaction_.erase(*key);
    }
}

bool FeedEditor::apply_retention(Time now) {
    replan_ = true;
    update_consumed(transaction_, marker_);
    return retain(now);
}

/// Takes a step of all that goes by time. Returns whether nothing more is due.
bool FeedEditor::retain(Time now) {
    retained_at_ = now;
    bool all_expired = true;
    try {
        const bool keys_expired = expire_dedup_keys(transaction_, marker_, now);
        all_expired = expire_producers(transaction_, marker_, now) && keys_expired;
    } catch (const DamagedPage&) {
        expiry_is_stuck_ = true;
    }
    const TrimGoal goal = TrimGoal::of_retention(marker_, now);
    if (marker_.count > 0 && marker_.first <= tip_before_ &&
        tip_before_ <= std::min(goal.through, goal.spare_after)) {
        all_aged_through_ = tip_before_;
    }
    return trim(goal) && all_expired;
}

bool FeedEditor::save(Space& space) {
    flush();
    if (retain_at_) {
        unless_damaged([&] { retain(*retain_at_); });
    }
    marker_.assert_consistent();
    if (index_is_due(marker_)) {
        update_index(transaction_, marker_, &space);
    }
    const bool sooner = update_upkeep_entry();
    feedlog::save(transaction_, keys::marker(marker_.name), marker_);
    return sooner;
}

/// An append never moves the feed's entry in the upkeep queue to a later time. That saves it a
/// write, and an entry that is too early only makes upkeep look at the feed once in vain.
bool FeedEditor::update_upkeep_entry() {
    auto due = index_is_due(marker_) ? 1 : retention_due_ms(marker_, retained_at_);
    const std::uint64_t after_pause_ms = to_ms(retained_at_) + 1000;
    if (obstacle_) {
        due = after_pause_ms;
    }
    const auto of_expiry = [&](std::optional<std::uint64_t> due_ms) {
        return expiry_is_stuck_ ? after_pause_ms : due_ms;
    };
    for (const auto other :
         {compaction_due_ms(marker_, retained_at_), of_expiry(dedup_due_ms(marker_, retained_at_)),
          of_expiry(producers_due_ms(marker_)), compression_due_ms(marker_, retained_at_),
          requested_ms_}) {
        due = other && (!due || other < due) ? other : due;
    }
    const bool sooner = due.value_or(UINT64_MAX) < marker_.upkeep_ms.value_or(UINT64_MAX);
    if (sooner || (replan_ && due != marker_.upkeep_ms)) {
        if (marker_.upkeep_ms) {
            transaction_.erase(keys::upkeep_entry(*marker_.upkeep_ms, marker_.name));
        }
        if (due) {
            feedlog::save(transaction_, keys::upkeep_entry(*due, marker_.name), NoFields{});
        }
        marker_.upkeep_ms = due;
    }
    return sooner;
}

} // namespace feedlog
