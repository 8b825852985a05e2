#include "groups/group_editor.hpp"

#include "base/errors.hpp"
#include "event/batch_builder.hpp"
#include "tables/cursor_table.hpp"
#include "tables/group_retention.hpp"
#include "tables/segment_ref.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

namespace {

constexpr Duration longest_hold = std::chrono::days{365};

TipMarker flushed_marker(WriteContext& write, const std::string& feed) {
    auto marker = write.find_flushed(feed);
    if (!marker) {
        throw no_such_feed(feed);
    }
    return std::move(*marker);
}

} // namespace

void check_claim_lease(Duration lease) {
    require(lease > Duration{} && lease <= longest_hold,
            "a claim's lease must be above zero and at most 365d");
}

void check_nack_delay(Duration delay) {
    require(delay >= Duration{} && delay <= longest_hold,
            "a nack's delay must be from zero to 365d");
}

GroupEditor::GroupEditor(WriteContext& write, const Group& group)
    : write_{write}, group_{group}, now_{OpenLog::of(group.feed()).now()},
      marker_{flushed_marker(write, group.feed().name())},
      pending_table_{write.transaction(),
                     GroupState::read(write.transaction(), marker_, group.name())},
      writes_at_start_{write.transaction().writes()} {}

bool GroupEditor::give_up(const PendingEvent& held, const GroupSettingsRecord& settings,
                          std::string_view reason) {
    EventFinder finder{transaction(), marker_};
    if (const auto json = settings.dead_letter.empty() ? std::nullopt : finder.find(held.id)) {
        // The event is copied, since the append may overwrite its bytes in the memory map.
        const Failure failure{group_.feed().key(), group_.name(), held.entry.attempts, reason};
        if (append_to(settings.dead_letter, copy_event(*json), failure)) {
            pending_table_.finish(held);
            return true;
        }
    }
    // A full file must still be able to park events.
    constexpr std::size_t max_reason_bytes = 200;
    const std::string kept = printable(reason, max_reason_bytes);
    pending_table_.replace(held, {.due_ms = never_ms,
                                  .attempts = held.entry.attempts,
                                  .reason = write_.space().try_admit(2 * kept.size()) ? kept : ""});
    return false;
}

/// Returns false if the dead-letter feed refuses the event without any edit. That must not block
/// the group, above all on a full file, where its workers are what frees space.
bool GroupEditor::append_to(const std::string& feed, const Event& event, const Failure& failure) {
    const std::uint64_t edits = write_.edits();
    try {
        const FeedInTransaction to{write_, OpenLog::of(group_.feed()).append_context(feed)};
        append_dead_letter(to, event, failure);
        return true;
    } catch (const Error&) {
        if (write_.edits() != edits) {
            throw;
        }
        return false;
    }
}

void GroupEditor::remove_lost(const PendingEvent& held) {
    state().lost += held.entry.gone ? 0 : 1;
    pending_table_.finish(held);
}

void GroupEditor::wake() {
    wake_claims(write_, marker_.name, state(), now_);
}

void GroupEditor::save() {
    if (pending_table_.has_freed_event()) {
        wake();
    }
    pending_table_.save();
    // A claim that found its events already taken has written nothing, and should cause no commit.
    if (transaction().writes() != writes_at_start_) {
        follow_consumers(write_, marker_.name, now_);
    }
}

} // namespace feedlog
