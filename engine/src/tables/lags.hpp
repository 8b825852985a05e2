#pragma once

#include "tables/tip_marker.hpp"

#include <feedlog/cursors.hpp>

#include <span>

namespace feedlog {

struct LagCount {
    Id back_to; ///< Lags are too low for cursors between the oldest event and this id.
    std::uint64_t segments = 0;
};

/// Sets the lag of a feed's cursors. It goes from the tip back, so that any number of them take one
/// pass over the feed.
LagCount count_lags(const Txn& transaction, const TipMarker& marker, std::span<Cursor> cursors,
                    std::uint64_t max_segments = UINT64_MAX);

} // namespace feedlog
