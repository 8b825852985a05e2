#pragma once

#include <feedlog/error.hpp>
#include <feedlog/units.hpp>

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>

namespace feedlog {

struct BackoffOptions {
    Duration first = std::chrono::milliseconds{100};
    Duration longest = std::chrono::seconds{30};

    /// Called before the pause, for each failure that will be retried.
    std::function<void(const Error& failure, Duration pause)> on_retry{};
};

/// The pauses between attempts at one thing. They double up to the longest, and each is shortened
/// by up to half at random, so that clients that failed together do not come back together.
class Backoff {
public:
    /// Throws `invalid_argument` unless `0 < first <= longest`.
    explicit Backoff(BackoffOptions options = {});

    /// The next pause. It is no shorter than `asked`, which counts for up to an hour.
    Duration next(std::optional<Duration> asked = {});

    /// Reports the failure and takes the next pause. A stop throws `cancelled`.
    void pause_after(const Error& failure, const std::stop_token& stop);

private:
    BackoffOptions options_;
    Duration ceiling_;
};

/// Whether the failure is transient, so that the same call may succeed later. After
/// `outcome_unknown`, calling again may append the same events twice.
bool may_pass(const Error& failure);

/// Calls `attempt` until it returns, or throws a failure for which `may_pass` is false.
template <class Attempt>
auto with_retries(const BackoffOptions& options, const std::stop_token& stop,
                  const Attempt& attempt) {
    for (Backoff backoff{options};;) {
        try {
            return attempt();
        } catch (const Error& failure) {
            if (!may_pass(failure)) {
                throw;
            }
            backoff.pause_after(failure, stop);
        }
    }
}

} // namespace feedlog
