#pragma once

#include "service/call.hpp"

#include <cstddef>
#include <cstdint>

namespace feedlog::http {

/// What bounds the series and the work of one scrape.
struct ScrapeLimits {
    std::size_t feeds = 1000;
    std::size_t cursors = 2000; ///< This and the next hold for groups too.
    std::size_t cursors_per_feed = 100;

    /// For counting the lags of cursors, and again for those of subscriptions. Each feed
    /// may use half of what those before it have left, and always a few.
    std::uint64_t segments = 32'768;
    std::uint64_t min_segments_per_feed = 8;

    /// What is left out is counted up to here.
    std::uint64_t counted_feeds = 1'000'000;
    std::uint64_t counted_cursors_per_feed = 1000;
};

/// The metrics that the call's pass may see.
Response scrape(const Call& call, const ScrapeLimits& limits);

Outcome get_metrics(Call& call);

} // namespace feedlog::http
