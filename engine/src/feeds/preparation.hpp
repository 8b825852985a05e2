#pragma once

#include "store/open_log.hpp"

namespace feedlog {

/// The context for an append, with its condition searched for in snapshots. That leaves little to
/// do under the write lock. Throws `cancelled` if the options' token stops a long search.
AppendContext prepare_append(const OpenLog& log, const std::string& feed,
                             const AppendOptions& options);

} // namespace feedlog
