#pragma once

// Named leases. Each is one record with an owner, a fencing token and an expiry time, and has an
// entry in an index by expiry. A lease ends when the log's clock passes its expiry, whether or not
// its record is still there: the sweep below only frees space.
//
// Every change is a commit, so the write lock decides between processes. Waiters sleep on a signal
// in the lock file. `KeptLease` adds a thread that renews one lease.

#include "store/open_log.hpp"

#include <optional>
#include <stop_token>

namespace feedlog {

/// When the first lease of the file expires, or did.
std::optional<Time> first_lease_expiry(const OpenLog& log);

/// Removes the records of expired leases, in short commits.
void sweep_leases(const OpenLog& log, const std::stop_token& stop);

} // namespace feedlog
