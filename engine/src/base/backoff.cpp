#include "base/errors.hpp"
#include "internal/pausing.hpp"

#include <feedlog/backoff.hpp>

#include <algorithm>
#include <random>

namespace feedlog {
namespace {

/// A server's mistake must not put a client to sleep for good.
constexpr Duration longest_asked = std::chrono::hours{1};

} // namespace

Backoff::Backoff(BackoffOptions options) : options_{std::move(options)}, ceiling_{options_.first} {
    require(options_.first > Duration{} && options_.first <= options_.longest,
            "a backoff's first pause must be above zero, and no longer than its longest");
}

Duration Backoff::next(std::optional<Duration> asked) {
    std::random_device random;
    const Duration pause{
        std::uniform_int_distribution{(ceiling_ - ceiling_ / 2).count(), ceiling_.count()}(random)};
    ceiling_ += std::min(ceiling_, options_.longest - ceiling_);
    return std::max(pause, std::min(asked.value_or(Duration{}), longest_asked));
}

void Backoff::pause_after(const Error& failure, const std::stop_token& stop) {
    const Duration pause = next(failure.retry_after());
    if (options_.on_retry) {
        options_.on_retry(failure, pause);
    }
    if (!pause_for(pause, stop)) {
        throw Error{ErrorCode::cancelled,
                    std::string{"stopped after a failure: "} + failure.what()};
    }
}

bool may_pass(const Error& failure) {
    return failure.code() == ErrorCode::unavailable || failure.code() == ErrorCode::outcome_unknown;
}

} // namespace feedlog
