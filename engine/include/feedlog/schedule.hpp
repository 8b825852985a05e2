#pragma once

// A scheduled request is a batch of events that is stored in the file until it is due.
// `Feed::schedule` creates one.

#include <feedlog/units.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace feedlog {

/// When a batch is due. Exactly one of the first two members is set.
struct ScheduleOptions {
    std::optional<Time> at{};     ///< A time in the past is due at once.
    std::optional<Duration> in{}; ///< From now, on the log's clock.

    /// Names the request within its feed, and follows the rules for a feed's name. A pending
    /// request with this key is replaced. By default the request gets a new key.
    std::optional<std::string> key{};

    /// Throws `invalid_argument` unless the options name one valid time, and a valid key if any.
    void check() const;
};

/// A request that is pending.
struct Scheduled {
    std::string key{};
    Time at{};
    std::uint64_t count = 0; ///< Of its events.

    bool operator==(const Scheduled&) const = default;
};

/// The JSON object of the HTTP API.
std::string to_json(const Scheduled& scheduled);

/// Pending requests, in the order in which they will enter their feed.
struct SchedulePage {
    std::vector<Scheduled> requests{};
    std::optional<std::string> next{}; ///< If more follow, the `after` of the next page.
};

} // namespace feedlog
