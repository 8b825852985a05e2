#pragma once

#include "store/open_log.hpp"

namespace feedlog {

/// Compresses the segments that are due under `Settings::compress_after`, in short commits.
void compress_feed(const OpenLog& log, const std::string& feed, const std::stop_token& stop);

} // namespace feedlog
