#include "groups/group_editor.hpp"

#include "tables/cursor_table.hpp"
#include "tables/group_retention.hpp"
#include "tables/segment_ref.hpp"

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
    if (lease <= Duration{} || lease > longest_hold) {
        throw Error{ErrorCode::invalid_argument,
                    "a claim's lease must be above zero and at most 365d"};
    }
}

void check_nack_delay(Duration delay) {
    if (delay < Duration{} || delay > longest_hold) {
        throw Error{ErrorCode::invalid_argument, "a nack's delay must be from zero to 365d"};
    }
}

void BatchBuilder::add(std::string_view json) {
    contents_.json.resize(contents_.ends.empty() ? 1 : contents_.json.size());
    contents_.json += json;
    contents_.ends.push_back(contents_.json.size());
    contents_.json += ',';
}

Batch BatchBuilder::finish() {
    contents_.json.back() = ']';
    return Batch{std::exchange(contents_, {})};
}

GroupEditor::GroupEditor(WriteContext& write, const Group& group)
    : write_{write}, group_{group}, now_{OpenLog::of(group.feed()).now()},
      marker_{flushed_marker(write, group.feed().name())},
      flights_{write.transaction(), GroupState::read(write.transaction(), marker_, group.name())},
      writes_at_start_{write.transaction().writes()} {}

bool GroupEditor::give_up(const PendingEvent& held, const GroupSettingsRecord& terms,
                          std::string_view reason) {
    const auto json = terms.dead_letter.empty() ? std::nullopt
                                                : EventFinder{transaction(), marker_}.find(held.id);
    if (json) {
        BatchBuilder copy;
        copy.add(*json);
        const Failure failure{group_.feed().key(), group_.name(), held.flight.attempts, reason};
        if (append_to(terms.dead_letter, copy.finish()[0], failure)) {
            flights_.remove(held);
            return true;
        }
    }
    flights_.replace(held, {.due_ms = never_ms, .attempts = held.flight.attempts});
    return false;
}

/// A refusal must not hold up the group, least of all on a full file that its workers are to drain.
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

void GroupEditor::write_off(const PendingEvent& held) {
    state().lost += held.flight.gone ? 0 : 1;
    flights_.remove(held);
}

void GroupEditor::wake() {
    wake_claims(write_, marker_.name, state(), now_);
}

void GroupEditor::save() {
    flights_.save();
    // A claim that others have beaten to the events commits nothing.
    if (transaction().writes() != writes_at_start_) {
        follow_consumers(write_, marker_.name, now_);
    }
}

} // namespace feedlog
