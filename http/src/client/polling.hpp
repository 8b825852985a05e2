#pragma once

#include "client/resource.hpp"

namespace feedlog::http {

/// `RemoteFeed::read`: asks as often as it takes to do what the options say, whichever of them the
/// server ignores.
Batch poll_feed(const Resource& feed, const ReadOptions& options);

} // namespace feedlog::http
