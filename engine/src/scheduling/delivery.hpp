#pragma once

#include "store/open_log.hpp"

#include <optional>
#include <stop_token>

// Delivers scheduled requests that are due. The commit that appends a request's events also deletes
// the request, so each is delivered exactly once. Delivery therefore needs no lock of its own and
// no leader, and any number of processes may run it.

namespace feedlog {

/// Delivers as `Log::deliver` describes.
std::optional<Time> deliver_due(const OpenLog& log);

/// Delivers as much as one commit takes. A failure is left for `keep_delivering` to report.
void deliver_first_step(const OpenLog& log);

/// The delivery thread: sleeps until a request is due, and delivers it.
void keep_delivering(const OpenLog& log, const std::stop_token& stop);

} // namespace feedlog
