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

/// Puts the next background compaction a pause away. Each reads the whole feed, so the pause grows
/// with the feed.
void postpone_compaction(Marker& marker, Time now);

/// When background compaction will next have something to do, if no event is appended.
std::optional<std::uint64_t> compaction_due_ms(const Marker& marker);

} // namespace feedlog
