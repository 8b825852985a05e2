#pragma once

#include <feedlog/backoff.hpp>
#include <feedlog/consumer.hpp>
#include <feedlog/group.hpp>

#include <concepts>
#include <memory>
#include <stdexcept>

namespace feedlog {

/// What a worker's handler throws for an event that no further attempt can help.
class PermanentFailure : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The callbacks run on the thread of `run`, and what they throw leaves it.
struct WorkerOptions {
    /// The most events in one claim.
    std::size_t limit = 1;

    /// How long the events of a worker that died wait for another. A living one renews it.
    Duration lease = default_claim_lease;

    /// Whether `run` waits for further events. Otherwise it returns once none is ready.
    bool follow = true;

    /// The delay of an event that failed, which grows with its attempts, and the pauses after a
    /// failure of the log, of which `on_retry` is told.
    BackoffOptions backoff{};

    std::function<void(const HandlerFailure&)> on_failure{};
};

/// What a `run` did.
struct Worked {
    std::uint64_t handled = 0;   ///< Events that it acked.
    std::uint64_t failed = 0;    ///< Calls of the handler that failed.
    std::uint64_t overtaken = 0; ///< Events that it handled, but that another claim had by then.
};

/// Claims a group's events and hands them to a handler. It acks each that the handler completes,
/// nacks each that fails, and extends its claim meanwhile on a thread of its own.
class Worker {
public:
    /// Takes a `Group` or an `http::RemoteGroup`, and only checks the options.
    template <std::derived_from<Claimable> AnyGroup>
    explicit Worker(AnyGroup group, WorkerOptions options = {})
        : Worker{std::make_shared<const AnyGroup>(std::move(group)), std::move(options)} {}

    /// Works until the stop, and then releases the events that it has not started. A handler that
    /// fails after the stop was requested has not used up an attempt. It pauses and tries again
    /// after a failure that `may_pass`, `not_found` or `no_space`, and throws any other. Any number
    /// of threads may run one worker at once.
    Worked run(const Handler<Event>& handler, const std::stop_token& stop = {}) const;

private:
    Worker(std::shared_ptr<const Claimable> group, WorkerOptions options);

    std::shared_ptr<const Claimable> group_;
    WorkerOptions options_;
};

} // namespace feedlog
