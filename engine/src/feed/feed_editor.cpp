#include "feed/feed_editor.hpp"

#include "event/id_order.hpp"
#include "feed/chain.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

namespace feedlog {

namespace {

/// Damage to old events must not turn new ones away. Readers and upkeep still report it.
void unless_damaged(const auto& step) {
    try {
        step();
    } catch (const DamagedRange&) {
        return;
    }
}

} // namespace

void FeedEditor::add(Id id, std::initializer_list<std::string_view> parts, Time now) {
    std::size_t bytes = 0;
    for (const auto part : parts) {
        bytes += part.size();
    }
    if (!tail_) {
        tail_ = open_tail(bytes);
    } else if (!tail_->has_room_for(bytes)) {
        tail_->store(transaction_, marker_.number, marker_.tip);
        ++segments_written_;
    }
    tail_->add(id, parts);

    if (marker_.tip == Id{}) {
        marker_.origin = id;
    }
    if (marker_.count == 0) {
        marker_.first = id;
    }
    marker_.tip = id;
    marker_.count += 1;
    marker_.bytes += bytes;
    marker_.last_append_ms = to_ms(now);
    appended_at_ = now;
}

SegmentBuilder FeedEditor::open_tail(std::size_t next_event_bytes) {
    std::optional<SegmentBuilder> extended;
    unless_damaged([&] {
        const auto last = Link::after(transaction_, marker_, predecessor(marker_.tip));
        if (last && should_extend(last->stored_bytes(), next_event_bytes)) {
            extended.emplace(last->segment());
        }
    });
    if (!extended) {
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
    marker_ = plan_trim(transaction_, marker_, goal, segments_per_step + 6 * segments_written_);
    const std::string segments = keys::segments(marker_.number);
    for (auto oldest = transaction_.first_in(segments);
         oldest && keys::id_in_segment(oldest->key) <= marker_.base;
         oldest = transaction_.first_in(segments)) {
        transaction_.erase(oldest->key);
    }
    return goal.is_met_by(marker_);
}

bool FeedEditor::apply_retention(Time now) {
    replan_ = true;
    return trim(TrimGoal::of(marker_.settings, now));
}

bool FeedEditor::save() {
    flush();
    if (appended_at_) {
        unless_damaged([&] { trim(TrimGoal::of(marker_.settings, *appended_at_)); });
    }
    const bool sooner = update_agenda();
    feedlog::save(transaction_, keys::marker(marker_.name), marker_);
    return sooner;
}

/// An entry that is too early costs upkeep one look, so appends leave it and write one page less.
bool FeedEditor::update_agenda() {
    const auto due = retention_due_ms(marker_);
    const bool sooner = due.value_or(UINT64_MAX) < marker_.agenda_ms.value_or(UINT64_MAX);
    if (sooner || (replan_ && due != marker_.agenda_ms)) {
        if (marker_.agenda_ms) {
            transaction_.erase(keys::agenda(*marker_.agenda_ms, marker_.name));
        }
        if (due) {
            feedlog::save(transaction_, keys::agenda(*due, marker_.name), NoFields{});
        }
        marker_.agenda_ms = due;
    }
    return sooner;
}

} // namespace feedlog
