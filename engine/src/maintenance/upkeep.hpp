#pragma once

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
