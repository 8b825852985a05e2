#include "base/errors.hpp"
#include "clients/claim_keeper.hpp"
#include "clients/retrying.hpp"
#include "groups/group_editor.hpp"
#include "internal/pausing.hpp"

#include <feedlog/worker.hpp>

namespace feedlog {

namespace {

/// A claim stores its scan's progress when it stops waiting. Retention may depend on that, so each
/// wait is short.
constexpr Duration wait_per_claim = std::chrono::seconds{5};

struct Fault {
    std::string cause;
    bool permanent = false;
};

std::optional<Fault> fault_of(const Handler<Event>& handler, const Event& event) {
    try {
        return handler(event) ? std::nullopt : std::optional{Fault{"the handler declined"}};
    } catch (const PermanentFailure& failure) {
        return Fault{failure.what(), true};
    } catch (const std::exception& failure) {
        return Fault{failure.what()};
    } catch (...) {
        return Fault{"the handler threw something that is no std::exception"};
    }
}

Duration delay_after(std::uint32_t attempts, const BackoffOptions& options) {
    Duration ceiling = options.first;
    for (; attempts > 1 && ceiling < options.longest; --attempts) {
        ceiling += std::min(ceiling, options.longest - ceiling);
    }
    return Backoff{{ceiling, ceiling}}.next();
}

/// One call of `Worker::run`.
class WorkerRun {
public:
    WorkerRun(const Claimable& group, const WorkerOptions& options, const Handler<Event>& handler,
              std::stop_token stop)
        : group_{group}, options_{options}, handler_{handler}, stop_{std::move(stop)},
          keeper_{group, options.lease} {}

    Worked run() {
        for (Backoff backoff{options_.backoff}; !stop_.stop_requested();) {
            try {
                if (!process_claim() && !options_.follow) {
                    break;
                }
                backoff = Backoff{options_.backoff};
            } catch (const Error& failure) {
                if (!in_callback_ && failure.code() == ErrorCode::cancelled &&
                    stop_.stop_requested()) {
                    break;
                }
                if (in_callback_ || !is_retried(failure)) {
                    throw;
                }
                keeper_.release_unsettled();
                const Duration pause = backoff.next();
                if (options_.backoff.on_retry) {
                    options_.backoff.on_retry(failure, pause);
                }
                pause_for(pause, stop_);
            }
        }
        return worked_;
    }

private:
    /// Returns whether there was any event.
    bool process_claim() {
        const Claim claim = group_.claim({.limit = options_.limit,
                                          .lease = options_.lease,
                                          .wait = options_.follow ? wait_per_claim : Duration{},
                                          .stop = stop_});
        keeper_.keep(claim);
        for (std::size_t index = 0;
             index < claim.events.size() && !stop_.stop_requested() && keeper_.holds(); ++index) {
            handle(claim.events[index], claim.attempts[index]);
        }
        keeper_.release_unsettled();
        return !claim.events.empty();
    }

    /// The claim outlasts a restart of its server, so the outcome is offered until it is taken.
    auto settle(const Event& event, const auto& how) {
        return with_retries(options_.backoff, stop_,
                            [&] { return keeper_.settle(event.id(), how); });
    }

    void handle(const Event& event, std::uint32_t attempt) {
        const auto fault = fault_of(handler_, event);
        if (!fault) {
            const auto ack = [&](const ClaimReceipt& receipt) { return group_.ack(receipt); };
            ++(settle(event, ack) ? worked_.handled : worked_.overtaken);
            return;
        }
        if (stop_.stop_requested() && !fault->permanent) {
            return;
        }
        const NackOptions how{fault->permanent ? Duration{}
                                               : delay_after(attempt, options_.backoff),
                              fault->permanent, fault->cause};
        const auto nacked =
            settle(event, [&](const ClaimReceipt& receipt) { return group_.nack(receipt, how); });
        ++worked_.failed;
        if (options_.on_failure) {
            in_callback_ = true;
            options_.on_failure(
                {event, fault->cause, attempt, nacked && nacked->dead_lettered > 0});
            in_callback_ = false;
        }
    }

    const Claimable& group_;
    const WorkerOptions& options_;
    const Handler<Event>& handler_;
    const std::stop_token stop_;
    ClaimKeeper keeper_;
    Worked worked_;
    bool in_callback_ = false;
};

} // namespace

Worker::Worker(std::shared_ptr<const Claimable> group, WorkerOptions options)
    : group_{std::move(group)}, options_{std::move(options)} {
    require(options_.limit > 0, "a worker's limit must be at least 1");
    check_claim_lease(options_.lease);
    check_nack_delay(options_.backoff.longest);
    std::ignore = Backoff{options_.backoff};
}

Worked Worker::run(const Handler<Event>& handler, const std::stop_token& stop) const {
    return WorkerRun{*group_, options_, handler, stop}.run();
}

} // namespace feedlog
