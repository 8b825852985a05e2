#pragma once

#include <feedlog/feed.hpp>

#include <cstdint>

namespace feedlog {

/// Compacts as `Feed::compact` describes. With `background`, it throws `conflict` if the `compact`
/// setting is turned off meanwhile.
std::uint64_t compact_feed(const OpenLog& log, const std::string& feed,
                           const CompactOptions& options, const Control& control,
                           bool background = false);

} // namespace feedlog
