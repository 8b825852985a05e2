#pragma once

// Upkeep: the work that no request asks for. It applies retention by age, compacts, compresses,
// finishes drops and erasures, and removes expired leases.
//
// The file has a queue of feeds, ordered by the time that each needs work. Every writing handle has
// a thread that sleeps until the first of those times. A lock on the file gives the work to one of
// them, which does it in short commits, so that other writers are not held up.

#include "store/open_log.hpp"

#include <optional>
#include <stop_token>

namespace feedlog {

/// Does the upkeep of `Log::maintain`. A feed that fails does not hold up the others: the
/// first failure is thrown at the end.
std::optional<Time> maintain(const OpenLog& log, const std::stop_token& stop = {});

/// The upkeep thread: sleeps until work is due, and does it unless another opener is at it.
void keep_up(const OpenLog& log, const std::stop_token& stop);

} // namespace feedlog
