#pragma once

// The work on subject indexes that appends do not get to.

#include "store/open_log.hpp"

namespace feedlog {

/// Does all that is due on the feed's index, in short commits.
void finish_index(const OpenLog& log, const std::string& feed, const std::stop_token& stop = {});

/// Has upkeep rebuild an index that a reader has found damaged, if this handle may write. It does
/// not wait.
void report_damaged_index(const OpenLog& log, const TipMarker& marker);

/// Indexes the feeds that a file had before its upgrade from format 1.
void index_upgraded_feeds(const OpenLog& log, const std::stop_token& stop);

} // namespace feedlog
