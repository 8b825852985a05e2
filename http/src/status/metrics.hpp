#pragma once

// `GET /metrics`. A scrape reads the log on the compute pool and keeps no state. Its work is
// bounded, and it reports what it omitted. A token that is limited to some feeds sees only those.

#include "service/call.hpp"

#include <cstddef>
#include <cstdint>

namespace feedlog::http {

/// What bounds the series and the work of one scrape.
struct ScrapeLimits {
    std::size_t feeds = 1000;
    std::size_t cursors = 2000; ///< This limit and the next apply to groups too.
    std::size_t cursors_per_feed = 100;

    /// How many segments may be read to count the lags of cursors, and as many again for
    /// subscriptions. Each feed may use half of what remains, but at least the minimum.
    std::uint64_t segments = 32'768;
    std::uint64_t min_segments_per_feed = 8;

    /// Counting omitted feeds and cursors stops at these limits.
    std::uint64_t counted_feeds = 1'000'000;
    std::uint64_t counted_cursors_per_feed = 1000;
};

/// The metrics that the call's token may see.
Response scrape(const Call& call, const ScrapeLimits& limits);

Outcome get_metrics(Call& call);

} // namespace feedlog::http
