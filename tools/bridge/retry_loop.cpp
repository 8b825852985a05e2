#include "retry_loop.hpp"

#include "console/output.hpp"
#include "internal/pausing.hpp"

namespace feedlog::bridge {
namespace {

using namespace std::chrono_literals;

/// How long `--once` retries. It is enough for a cluster to elect a leader.
constexpr auto once_retry_limit = 30s;

} // namespace

Backoff first_backoff() {
    return Backoff{{.first = 50ms, .longest = 5s, .on_retry = tools::warn_of_retry}};
}

RetryLoop::RetryLoop(const Job& job) : job_{job}, backoff_{first_backoff()} {}

void RetryLoop::note_progress() {
    if (std::exchange(failing_since_, std::nullopt)) {
        backoff_ = first_backoff();
    }
}

/// A stream that is missing at the start is probably misspelled. One that goes missing later may be
/// about to be created again.
bool RetryLoop::should_retry(const Error& failure) {
    const auto now = std::chrono::steady_clock::now();
    failing_since_ = failing_since_.value_or(now);
    if (job_.once) {
        return may_pass(failure) && connected_ && now - *failing_since_ < once_retry_limit;
    }
    return may_pass(failure) || failure.code() == ErrorCode::no_space ||
           (failure.code() == ErrorCode::not_found && connected_);
}

void RetryLoop::run(const std::function<void()>& attempt) {
    while (!job_.stop.stop_requested()) {
        try {
            attempt();
            return;
        } catch (const Error& cause) {
            if (job_.stop.stop_requested() &&
                (may_pass(cause) || cause.code() == ErrorCode::cancelled)) {
                return;
            }
            const Error failure{cause.code(), job_.address.text() + ": " + cause.what()};
            const bool first = !failing_since_;
            if (!should_retry(failure)) {
                throw Error{failure};
            }
            if (!first || dynamic_cast<const StreamChanged*>(&cause) == nullptr) {
                const Duration pause = backoff_.next(cause.retry_after());
                tools::warn_of_retry(failure, pause);
                pause_for(pause, job_.stop);
            }
        }
    }
}

} // namespace feedlog::bridge
