#include "subscriptions/transfer.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::http {

bool Transfer::step() {
    may_wait_ = std::exchange(caught_up_, false);
    cursor_ = context_.run.cursor();
    const Position before = cursor_.position;
    move_batch();
    // Stop on a loop only after skipping all the looped events, so that a restart needs no seek.
    if (const auto loop = caught_up_ ? loop_guard_.loop() : std::nullopt) {
        give_up(*loop);
    }
    return may_wait_ || cursor_.position != before;
}

Batch Transfer::read(const Readable& source, std::size_t limit, Duration wait) {
    Batch batch = source.read({.after = cursor_.position,
                               .filter = subscription().filter,
                               .partial = true,
                               .limit = limit,
                               .wait = may_wait_ ? wait : Duration{},
                               .stop = context_.stop,
                               .tombstones_expired_through = cursor_.tombstones_expired_through});
    tombstones_expired_through_ = batch.tombstones_expired_through();
    return batch;
}

bool Transfer::commit(SubscriptionStep step) {
    step.tombstones_expired_through = tombstones_expired_through_;
    const auto moved = context_.run.commit(cursor_, step);
    if (moved) {
        cursor_ = *moved;
        caught_up_ = step.caught_up;
    }
    return moved.has_value();
}

bool Transfer::handle_gap(const Batch& batch) {
    if (const auto shared = batch.rewound()) {
        handle_rewind(*shared);
        return false;
    }
    const std::optional<Id> gap = batch.gap();
    // A dropped feed reports a gap even to a reader that had read all its events.
    if (!gap || gap <= cursor_.position.id()) {
        return true;
    }
    if (!batch.empty() && batch[0].position().id() <= gap) {
        throw Error{ErrorCode::bad_response,
                    "the source says that it has lost the events through " + to_string(*gap) +
                        ", but sends one of them"};
    }
    const std::string loss =
        fmt::format("the source has lost events{} through {}",
                    cursor_.position.is_oldest() ? "" : " after " + to_string(cursor_.position),
                    to_string(*gap));
    const Position beyond = batch.empty() ? batch.position() : *gap;
    if (subscription().stop_on_gap) {
        give_up(loss + ": to go on, seek to " + to_string(beyond) + " and start the subscription");
        return false;
    }
    if (!commit({.position = beyond, .gap = gap})) {
        return false;
    }
    context_.warn(loss);
    return true;
}

void Transfer::handle_rewind(Id shared) {
    const std::string loss =
        fmt::format("the source was restored, and no longer has the events after {} through {}",
                    to_string(shared), to_string(cursor_.position));
    if (subscription().direction == Direction::pull && subscription().keep_ids) {
        give_up(loss + ". This mirror keeps them: dump what you need, then drop the feed " +
                quote(subscription().feed) + " and start the subscription");
    } else if (subscription().stop_on_gap) {
        give_up(loss + ": to go on, seek to " + to_string(shared) + " and start the subscription");
    } else if (commit({.position = shared, .gap = cursor_.position.id()})) {
        context_.warn(loss);
    }
}

bool Transfer::fix_batch(Id through, bool as_new_producer) {
    const auto fixed = context_.run.fix_batch(cursor_, through, as_new_producer);
    cursor_ = fixed.value_or(cursor_);
    return fixed.has_value();
}

bool Transfer::commit_dead_letter(SubscriptionStep step, const Event& event, const Error& cause) {
    step.position = event.position();
    step.dead_letter = event;
    step.dead_reason = context_.redact(cause.what());
    if (!commit(std::move(step))) {
        return false;
    }
    context_.warn(fmt::format("the event {} went to the feed {}: {}",
                              quote(to_string(event.position())), quote(subscription().dead_letter),
                              cause.what()));
    return true;
}

void Transfer::give_up(const std::string& cause) const {
    context_.run.give_up(context_.redact(cause));
    context_.warn(cause);
}

} // namespace feedlog::http
