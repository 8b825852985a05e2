#pragma once

#include "store/open_log.hpp"

#include <optional>
#include <stop_token>

// A request leaves the file in the commit that appends its events. That alone makes it enter once,
// so delivery takes no lock and has no leader whose death would hold it up.

namespace feedlog {

/// Delivers as `Log::deliver` describes.
std::optional<Time> deliver_due(const OpenLog& log);

/// Delivers as much as one commit takes. A failure is left for `keep_delivering` to report.
void deliver_first_step(const OpenLog& log);

/// The delivery thread: sleeps until a request is due, and delivers it.
void keep_delivering(const OpenLog& log, const std::stop_token& stop);

} // namespace feedlog
