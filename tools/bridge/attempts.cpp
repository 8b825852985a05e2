#include "attempts.hpp"

#include "console/output.hpp"
#include "internal/pausing.hpp"

namespace feedlog::bridge {
namespace {

using namespace std::chrono_literals;

/// Long enough for a cluster to elect a leader.
constexpr auto patience_of_one_run = 30s;

Backoff first_backoff() {
    return Backoff{{.first = 50ms, .longest = 5s}};
}

} // namespace

Attempts::Attempts(const Job& job) : job_{job}, backoff_{first_backoff()} {}

void Attempts::note_progress() {
    if (std::exchange(failing_since_, std::nullopt)) {
        backoff_ = first_backoff();
    }
}

/// What is missing at the start is most likely misspelled. Later it may be on its way back.
bool Attempts::is_worth_another(const Error& failure) {
    const auto now = std::chrono::steady_clock::now();
    failing_since_ = failing_since_.value_or(now);
    if (job_.once) {
        return may_pass(failure) && connected_ && now - *failing_since_ < patience_of_one_run;
    }
    return may_pass(failure) || failure.code() == ErrorCode::no_space ||
           (failure.code() == ErrorCode::not_found && connected_);
}

void Attempts::run(const std::function<void()>& attempt) {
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
            if (!is_worth_another(failure)) {
                throw Error{failure};
            }
            if (!first || dynamic_cast<const StreamChanged*>(&cause) == nullptr) {
                const Duration pause = backoff_.next();
                tools::warn_of_retry(failure, pause);
                pause_for(pause, job_.stop);
            }
        }
    }
}

} // namespace feedlog::bridge
