#pragma once

#include "tables/tip_marker.hpp"

#include <feedlog/feed.hpp>

#include <cstdint>
#include <optional>

namespace feedlog {

/// Compacts as `Feed::compact` describes. In the `background`, only while the settings ask for it.
std::uint64_t compact_feed(const OpenLog& log, const std::string& feed,
                           const CompactOptions& options, const Control& control,
                           bool background = false);

} // namespace feedlog
