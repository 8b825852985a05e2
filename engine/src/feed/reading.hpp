#pragma once

#include "feed/marker.hpp"

#include <feedlog/event.hpp>
#include <feedlog/feed.hpp>

namespace feedlog {

/// Reads what is there now, as `Feed::read` describes. It does not wait.
Batch::Contents read_batch(const Transaction& transaction, const Marker& marker,
                           const ReadOptions& options, Time now);

} // namespace feedlog
