#include "clients/consumer_poller.hpp"

#include "internal/erased.hpp"
#include "internal/id_order.hpp"
#include "tables/dead_letter.hpp"

#include <algorithm>

namespace feedlog {
namespace {

using End = Consumed::End;

std::string cause_of(const std::exception_ptr& thrown) {
    if (!thrown) {
        return "the handler declined";
    }
    try {
        std::rethrow_exception(thrown);
    } catch (const std::exception& failure) {
        return failure.what();
    } catch (...) {
        return "the handler threw something that is not a std::exception";
    }
}

template <class Callback, class... Arguments>
void notify(Poll& poll, const Callback& callback, const Arguments&... arguments) {
    if (callback) {
        poll.in_callback = true;
        callback(arguments...);
        poll.in_callback = false;
    }
}

} // namespace

Poller::Poller(Held<Readable> feed, ConsumerCursor& cursor, const ConsumerOptions& options)
    : feed_{std::move(feed)}, cursor_{cursor}, options_{options} {}

void Poller::perform(Poll& poll) {
    poll.cursor = cursor_.load();
    if (poll.cursor.version != retry_.version) {
        retry_ = {.version = poll.cursor.version};
        tombstones_expired_through_ = poll.cursor.tombstones_expired_through;
    }
    if (!report_restored_cursor(poll)) {
        return;
    }
    const auto batch = read(poll);
    // Someone may have moved the cursor during the wait.
    if (!batch || !cursor_.is_current(poll.cursor) || !rewind(poll, *batch) ||
        !pass_gap(poll, *batch) || !pin_oldest(poll, *batch)) {
        return;
    }
    tombstones_expired_through_ = batch->tombstones_expired_through();
    const auto handle_all = [&](const auto* handler) { return handle(poll, *batch, *handler); };
    if ((batch->empty() || std::visit(handle_all, poll.handler)) &&
        advance(poll, batch->position()) && !batch->cut() && !poll.interrupt.stop_requested()) {
        poll.consumed.end = End::caught_up;
    }
}

std::optional<Batch> Poller::read(const Poll& poll) const {
    try {
        Batch batch = feed_->read({.after = poll.cursor.position,
                                   .filter = options_.filter,
                                   .partial = true,
                                   .limit = retry_.suspects > 0 ? 1 : options_.limit,
                                   .wait = poll.wait,
                                   .stop = poll.interrupt,
                                   .tombstones_expired_through = tombstones_expired_through_});
        return poll.interrupt.stop_requested() ? std::nullopt : std::optional{std::move(batch)};
    } catch (const Error& failure) {
        if (failure.code() != ErrorCode::cancelled || !poll.interrupt.stop_requested()) {
            throw;
        }
        return std::nullopt;
    }
}

bool Poller::report_rewind(Poll& poll, Id shared, const Position& reached) const {
    ++poll.consumed.gaps;
    notify(poll, options_.on_rewind ? options_.on_rewind : options_.on_gap, Position{shared},
           reached.id().value_or(Id{}));
    return !poll.interrupt.stop_requested();
}

/// A cursor that is restored with its feed no longer shows that the consumer had gone further.
bool Poller::report_restored_cursor(Poll& poll) {
    const auto reached = cursor_.discarded();
    if (!reached) {
        return true;
    }
    const auto shared = feed_->read({.after = *reached, .limit = 1}).rewound();
    if (shared && !report_rewind(poll, *shared, *reached)) {
        return false;
    }
    cursor_.forget_discarded();
    return true;
}

bool Poller::rewind(Poll& poll, const Batch& batch) {
    const auto shared = batch.rewound();
    return !shared ||
           (report_rewind(poll, *shared, poll.cursor.position) && advance(poll, *shared));
}

/// Reports a gap once. The cursor passes it only together with the next event, which may take many
/// attempts.
bool Poller::pass_gap(Poll& poll, const Batch& batch) {
    if (!batch.gap() || batch.gap() == retry_.accepted_gap) {
        return true;
    }
    ++poll.consumed.gaps;
    notify(poll, options_.on_gap, poll.cursor.position, *batch.gap());
    if (poll.interrupt.stop_requested() || !cursor_.is_current(poll.cursor)) {
        return false;
    }
    retry_.accepted_gap = batch.gap();
    return true;
}

/// A cursor at "oldest" is never told of a gap. So once the oldest event is known, the cursor moves
/// to an id just before it. Only a feedlog feed accepts such a position.
bool Poller::pin_oldest(Poll& poll, const Batch& batch) {
    const bool is_feedlog = batch.tip() || batch.stable();
    if (!poll.cursor.position.is_oldest() || batch.empty() || !is_feedlog) {
        return true;
    }
    const Id start = feed_->read({.after = Id{}, .limit = 1}).gap().value_or(Id{});
    return advance(poll, std::min(start, predecessor(batch[0].id())));
}

bool Poller::handle(Poll& poll, const Batch& batch, const Handler<Event>& handler) {
    return std::ranges::all_of(batch, [&](const Event& event) {
        return attempt(poll, event, 1, [&] { return handler(event); }) &&
               advance(poll, event.position());
    });
}

bool Poller::handle(Poll& poll, const Batch& batch, const Handler<Batch>& handler) {
    return attempt(poll, batch[0], batch.size(), [&] { return handler(batch); });
}

bool Poller::attempt(Poll& poll, const Event& first, std::size_t count,
                     const std::function<bool()>& call) {
    // The lease is checked directly, since a process that was suspended gets here before the
    // renewing thread notices that the lease has expired.
    if (poll.interrupt.stop_requested() || (poll.lease != nullptr && !poll.lease->get())) {
        return false;
    }
    std::exception_ptr thrown;
    try {
        if (call()) {
            poll.consumed.handled += count;
            return true;
        }
    } catch (...) {
        thrown = std::current_exception();
    }
    bool dead_lettered = false;
    if (!poll.stop.stop_requested()) {
        const bool again = std::exchange(retry_.failing, first.position()) == first.position();
        const std::uint64_t attempts = retry_.attempts = again ? retry_.attempts + 1 : 1;
        dead_lettered = give_up(poll, first, count, cause_of(thrown));
        notify(poll, options_.on_failure,
               HandlerFailure{first, cause_of(thrown), attempts, dead_lettered});
    }
    if (!dead_lettered) {
        poll.consumed.end = End::declined;
        poll.thrown = thrown;
    }
    return dead_lettered;
}

/// Whether the event at the cursor was erased since its batch was read, or compacted away. One that
/// was only trimmed still becomes a dead letter.
bool Poller::was_removed(const Poll& poll, const Event& event) const {
    const Batch now = feed_->read({.after = poll.cursor.position,
                                   .filter = options_.filter,
                                   .limit = 1,
                                   .tombstones_expired_through = tombstones_expired_through_});
    if (const auto id = event.position().id(); id && now.gap() >= id) {
        const auto* const local = dynamic_cast<const Feed*>(&*feed_);
        return local != nullptr && is_listed_as_erased(*local, *id);
    }
    return now.empty() || now[0].position() != event.position();
}

/// Moves an event that has used up its attempts to the dead-letter feed, or splits such a chunk.
bool Poller::give_up(Poll& poll, const Event& first, std::size_t count, const std::string& cause) {
    const auto& dead_letter = options_.dead_letter;
    if (!dead_letter || retry_.attempts < dead_letter->max_attempts ||
        !cursor_.is_current(poll.cursor)) {
        return false;
    }
    if (count > 1) {
        retry_.attempts = 0;
        retry_.suspects = count;
        return false;
    }
    if (was_removed(poll, first)) {
        return false;
    }
    append_dead_letter(*dead_letter->feed, first,
                       {feed_->key(), cursor_.name(), retry_.attempts, cause}, poll.stop);
    ++poll.consumed.dead_lettered;
    // This comes before `on_failure`, which may end the run.
    advance(poll, first.position());
    return true;
}

bool Poller::advance(Poll& poll, const Position& position) {
    // An idle consumer writes nothing.
    if (position == poll.cursor.position) {
        return true;
    }
    if (!cursor_.advance(poll.cursor, position)) {
        return false;
    }
    retry_ = {.version = poll.cursor.version,
              .suspects = retry_.suspects > 0 ? retry_.suspects - 1 : 0};
    return true;
}

} // namespace feedlog
