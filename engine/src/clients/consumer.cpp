#include "base/errors.hpp"
#include "clients/consumer_poller.hpp"
#include "clients/retrying.hpp"
#include "internal/gap_handlers.hpp"
#include "internal/pausing.hpp"

#include <algorithm>
#include <atomic>

namespace feedlog {
namespace {

using End = Consumed::End;

void check(const ConsumerOptions& options, const Readable& feed) {
    require(options.limit > 0, "a consumer's limit must be at least 1");
    require(options.wait > Duration{}, "a consumer's wait must be above zero");
    require(!options.lease || options.lease->duration > Duration{},
            "a consumer's lease must last more than zero");
    if (const auto& dead_letter = options.dead_letter) {
        require(dead_letter->max_attempts > 0, "max_attempts must be at least 1");
        const auto* const readable = dynamic_cast<const Readable*>(&*dead_letter->feed);
        require(readable == nullptr || readable->key() != feed.key(),
                "the dead-letter feed must not be the feed that is consumed");
    }
}

/// Refuses a second concurrent `poll` or `run` for as long as it lives.
class ExclusiveUse {
public:
    explicit ExclusiveUse(std::atomic_flag& taken) : taken_{taken} {
        require(!taken_.test_and_set(), "this consumer is already in a poll or a run");
    }
    ExclusiveUse(const ExclusiveUse&) = delete;
    ExclusiveUse& operator=(const ExclusiveUse&) = delete;
    ~ExclusiveUse() { taken_.clear(); }

private:
    std::atomic_flag& taken_;
};

} // namespace

class Consumer::Loop {
public:
    Loop(const Held<Readable>& feed, Held<CursorStore> store, const std::string& name,
         ConsumerOptions options)
        : options_{stopping_at_unhandled_gaps(std::move(options))},
          first_backoff_{options_.backoff}, cursor_{feed, std::move(store), name, options_.start},
          poller_{feed, cursor_, options_} {
        check(options_, *feed);
        if (options_.lease) {
            lease_ = std::make_unique<ReplicaLease>(*options_.lease, feed->key(), name);
        }
    }

    ConsumerCursor& cursor() { return cursor_; }
    std::optional<Lease> lease() const { return lease_ ? lease_->get() : std::nullopt; }

    Consumed poll(AnyHandler handler, Duration wait, const std::stop_token& stop) {
        const ExclusiveUse in_use{taken_};
        Poll poll{.handler = handler, .wait = wait, .stop = stop};
        with_interrupt(poll, [&] { perform(poll, wait); });
        if (poll.thrown) {
            std::rethrow_exception(poll.thrown);
        }
        poll.consumed.end = stop.stop_requested() ? End::stopped : poll.consumed.end;
        return poll.consumed;
    }

    Consumed run(AnyHandler handler, const std::stop_token& stop) {
        const ExclusiveUse in_use{taken_};
        const std::unique_ptr<ReplicaLease, void (*)(ReplicaLease*)> hand_over{
            lease_.get(), [](ReplicaLease* lease) { lease->release(); }};
        const Duration wait = options_.follow ? options_.wait : Duration{};
        Backoff backoff = first_backoff_;
        Consumed total;
        while (!stop.stop_requested()) {
            total.end = End::more;
            Poll poll{.handler = handler, .wait = wait, .stop = stop, .consumed = total};
            with_interrupt(poll, [&] { poll_and_pause(poll, backoff); });
            total = poll.consumed;
            if (!options_.follow && total.end == End::caught_up) {
                return total;
            }
        }
        total.end = End::stopped;
        return total;
    }

private:
    void with_interrupt(Poll& poll, const std::function<void()>& work) {
        std::stop_source interrupt = cursor_.watch_seeks();
        const std::stop_callback pass_on{poll.stop, [&] { interrupt.request_stop(); }};
        poll.interrupt = interrupt.get_token();
        work();
    }

    void perform(Poll& poll, Duration wait_for_lease) {
        if (!lease_) {
            poller_.perform(poll);
            return;
        }
        const auto start = std::chrono::steady_clock::now();
        if (!lease_->hold(wait_for_lease, poll.interrupt)) {
            poll.consumed.end = End::standby;
            return;
        }
        const auto waited = std::chrono::floor<Duration>(std::chrono::steady_clock::now() - start);
        poll.wait -= std::min(poll.wait, waited);
        poll.lease = lease_.get();
        std::stop_source either;
        const auto interrupt = [&] { either.request_stop(); };
        const std::stop_callback pass_on{poll.interrupt, interrupt};
        const std::stop_callback on_loss{lease_->lost(), interrupt};
        poll.interrupt = either.get_token();
        poller_.perform(poll);
    }

    void poll_and_pause(Poll& poll, Backoff& backoff) {
        try {
            perform(poll, options_.wait);
            if (poll.consumed.end != End::declined) {
                backoff = first_backoff_;
                return;
            }
            // The backoff starts again once the cursor has moved on to another event.
            if (std::exchange(declined_at_, poll.cursor.version) != poll.cursor.version) {
                backoff = first_backoff_;
            }
            // This needs a new interrupt token, since a seek that failed in the handler has
            // triggered the old one without moving the cursor.
            with_interrupt(poll, [&] { pause_until_moved(poll, backoff.next()); });
        } catch (const Error& failure) {
            if (failure.code() == ErrorCode::cancelled && !poll.in_callback &&
                poll.stop.stop_requested()) {
                return;
            }
            if (poll.in_callback || !is_retried(failure)) {
                throw;
            }
            const Duration pause = backoff.next(failure.retry_after());
            if (options_.backoff.on_retry) {
                options_.backoff.on_retry(failure, pause);
            }
            with_interrupt(poll, [&] { pause_for(pause, poll.interrupt); });
        }
    }

    /// Pauses, but returns early if the cursor moves, as when an operator seeks past a failing
    /// event.
    void pause_until_moved(const Poll& poll, Duration pause) {
        while (pause > Duration{} && cursor_.is_current(poll.cursor) &&
               pause_for(std::min(pause, options_.wait), poll.interrupt)) {
            pause -= options_.wait;
        }
    }

    ConsumerOptions options_;
    Backoff first_backoff_;
    ConsumerCursor cursor_;
    Poller poller_;
    std::unique_ptr<ReplicaLease> lease_; ///< Null unless the options ask for one.
    std::uint64_t declined_at_ = 0;
    std::atomic_flag taken_;
};

Consumer::Consumer(const Held<Readable>& feed, Held<CursorStore> cursors, const std::string& name,
                   ConsumerOptions options)
    : loop_{std::make_unique<Loop>(feed, std::move(cursors), name, std::move(options))} {}

Consumer::Consumer(Consumer&& other) noexcept = default;
Consumer& Consumer::operator=(Consumer&& other) noexcept = default;
Consumer::~Consumer() = default;

Consumed Consumer::poll(const Handler<Event>& handler, Duration wait, const std::stop_token& stop) {
    return loop_->poll(&handler, wait, stop);
}

Consumed Consumer::poll_chunk(const Handler<Batch>& handler, Duration wait,
                              const std::stop_token& stop) {
    return loop_->poll(&handler, wait, stop);
}

Consumed Consumer::run(const Handler<Event>& handler, const std::stop_token& stop) {
    return loop_->run(&handler, stop);
}

Consumed Consumer::run_chunks(const Handler<Batch>& handler, const std::stop_token& stop) {
    return loop_->run(&handler, stop);
}

void Consumer::seek(const Position& position) {
    loop_->cursor().seek(position);
}

std::optional<Lease> Consumer::lease() const {
    return loop_->lease();
}

std::optional<Position> Consumer::position() const {
    return loop_->cursor().position();
}

} // namespace feedlog
