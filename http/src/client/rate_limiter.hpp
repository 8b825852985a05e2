#pragma once

#include <feedlog/event.hpp>
#include <feedlog/units.hpp>

#include <chrono>
#include <optional>

namespace feedlog::http {

/// Says when each event of a replay is due. Time that was lost is not made up for with a burst.
class RateLimiter {
public:
    using Instant = std::chrono::steady_clock::time_point;

    /// As in `ReplayOptions`. Throws `invalid_argument` for a number that is not above zero.
    RateLimiter(std::optional<double> rate, std::optional<double> speed);

    /// Takes the next event.
    Instant due(const Event& event, Instant now);

private:
    double seconds_before(const Event& event);

    std::optional<double> rate_;
    std::optional<double> speed_;
    std::optional<Instant> due_;
    std::optional<double> latest_seconds_;
};

} // namespace feedlog::http
