#pragma once

// Runs subscriptions. The runner (runner.cpp) starts a thread for each subscription that this
// process takes. On it, a worker (worker.cpp) calls `Transfer::step` in a loop, and backs off after
// failures. A pull or a push moves one batch in each step, and commits its progress only if nobody
// has moved the cursor. A transfer is used by that one thread, and has no locks.

#include "internal/subscription_run.hpp"
#include "subscriptions/loop_guard.hpp"
#include "wire/request.hpp"

#include <feedlog/http/delivery.hpp>
#include <feedlog/log.hpp>

#include <functional>
#include <memory>
#include <stop_token>

namespace feedlog::http {

/// A transfer's dependencies. They must outlive it.
struct TransferContext {
    Log log;
    const SubscriptionRun& run;
    std::stop_token stop;
    std::function<void(const std::string&)> warn;

    /// Takes the subscription's secrets out of a message that is to be stored.
    std::function<std::string(std::string_view)> redact;
};

/// Moves the events of one subscription in one direction.
class Transfer {
public:
    explicit Transfer(const TransferContext& context)
        : context_{context}, loop_guard_{context.run} {}
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    virtual ~Transfer() = default;

    /// Moves one batch from the cursor's position, and may wait for it. It returns early if the
    /// cursor or the subscription changes, and can be called again after a failure. Returns true if
    /// it long-polled or advanced. Only that proves the source healthy, since a source may fail
    /// long polls alone.
    bool step();

protected:
    virtual void move_batch() = 0;

    const TransferContext& context() const { return context_; }
    const Subscription& subscription() const { return context_.run.subscription(); }
    const Cursor& cursor() const { return cursor_; }

    LoopGuard& loop_guard() { return loop_guard_; }

    /// Reads the next batch of the source, with the subscription's filter. It waits only once a
    /// step has found the source caught up, so that the status is soon known.
    Batch read(const Readable& source, std::size_t limit, Duration wait);

    /// Saves progress. Returns false if the cursor or the subscription has changed, which ends the
    /// step.
    bool commit(SubscriptionStep step);

    /// Records a gap or a rewind before the batch, or stops on it. Returns false if the step must
    /// end.
    bool handle_gap(const Batch& batch);

    /// As `SubscriptionRun::fix_batch`. Returns what `commit` does.
    bool fix_batch(Id through, bool as_new_producer = false);

    /// Commits the step, and with it the event as a dead letter.
    bool commit_dead_letter(SubscriptionStep step, const Event& event, const Error& cause);

    /// Stops the subscription until an operator starts it.
    void give_up(const std::string& cause) const;

private:
    void handle_rewind(Id shared);

    const TransferContext& context_;
    LoopGuard loop_guard_;
    Cursor cursor_;
    Id tombstones_expired_through_; ///< From the last batch.
    bool may_wait_ = false;
    bool caught_up_ = false;
};

/// The receiver of a push. Throws `invalid_argument` for a bad URL, header or certificate.
HttpReceiver receiver_for(const Subscription& subscription, Pairs headers,
                          std::optional<std::string> signing_secret = {});

std::unique_ptr<Transfer> make_pull(const TransferContext& context, Pairs headers);
std::unique_ptr<Transfer> make_push(const TransferContext& context, HttpReceiver receiver);

} // namespace feedlog::http
