#pragma once

#include <feedlog/event.hpp>
#include <feedlog/units.hpp>

#include <chrono>
#include <optional>

namespace feedlog::http {

/// Computes when each event of a replay is due. After a delay, it does not catch up in a burst.
class RateLimiter {
public:
    using Instant = std::chrono::steady_clock::time_point;

    /// As in `ReplayOptions`. Throws `invalid_argument` for a number that is not above zero.
    RateLimiter(std::optional<double> rate, std::optional<double> speed);

    /// Call this once for each event, in order.
    Instant due(const Event& event, Instant now);

private:
    double seconds_before(const Event& event);

    std::optional<double> rate_;
    std::optional<double> speed_;
    std::optional<Instant> due_;
    std::optional<double> latest_seconds_;
};

} // namespace feedlog::http
