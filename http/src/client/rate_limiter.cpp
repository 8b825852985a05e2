#include "client/rate_limiter.hpp"

#include "internal/id_order.hpp"

#include <feedlog/error.hpp>

#include <algorithm>
#include <cmath>

namespace feedlog::http {
namespace {

using Seconds = std::chrono::duration<double>;

/// How far in the past an event may be due. This lets the events that fell due during one round
/// trip share a batch.
constexpr Duration slack{100};

/// Keeps the clock from overflowing.
constexpr Seconds longest_step = std::chrono::days{365};

std::optional<double> checked(std::optional<double> number, const std::string& name) {
    if (number && (!std::isfinite(*number) || *number <= 0)) {
        throw Error{ErrorCode::invalid_argument, "the " + name + " must be a number above zero"};
    }
    return number;
}

/// Nothing for an event that was appended under a clock that was ahead.
std::optional<double> seconds_of(const Event& event) {
    if (const auto id = event.position().id()) {
        const std::uint64_t ms = has_time_in_seq(*id) ? ms_in_seq(id->seq) : id->ms;
        return is_ahead(ms, system_time()) ? std::nullopt
                                           : std::optional{static_cast<double>(ms) / 1000};
    }
    try {
        return Seconds{parse_time(event.attribute("time").value_or("")).time_since_epoch()}.count();
    } catch (const Error& error) {
        throw Error{ErrorCode::invalid_event,
                    std::string{"keeping the pace needs the time of each event: "} + error.what()};
    }
}

} // namespace

RateLimiter::RateLimiter(std::optional<double> rate, std::optional<double> speed)
    : rate_{checked(rate, "rate")}, speed_{checked(speed, "speed")} {}

RateLimiter::Instant RateLimiter::due(const Event& event, Instant now) {
    const auto step = std::chrono::round<Instant::duration>(
        std::min(Seconds{seconds_before(event)}, longest_step));
    due_ = due_ ? std::max(*due_ + step, now - slack) : now;
    return *due_;
}

double RateLimiter::seconds_before(const Event& event) {
    double seconds = rate_ ? 1 / *rate_ : 0;
    if (const auto time = speed_ ? seconds_of(event) : std::nullopt) {
        const double at = *time;
        const double latest = latest_seconds_.value_or(at);
        latest_seconds_ = std::max(at, latest);
        seconds = std::max(seconds, (at - latest) / *speed_);
    }
    return seconds;
}

} // namespace feedlog::http
