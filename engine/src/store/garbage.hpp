#pragma once

#include "store/open_log.hpp"

namespace feedlog {

/// Frees the records of dropped feeds, in short commits.
void collect_garbage(const OpenLog& log, const std::stop_token& stop = {});

} // namespace feedlog
