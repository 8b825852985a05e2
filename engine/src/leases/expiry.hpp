#pragma once

#include "store/open_log.hpp"

#include <optional>
#include <stop_token>

namespace feedlog {

/// When the first lease of the file expires, or did.
std::optional<Time> first_lease_expiry(const OpenLog& log);

/// The key of the entry in the index by expiry that a lease's record calls for.
std::string expiry_key_of(Record lease);

/// Removes the records of expired leases, in short commits.
void sweep_leases(const OpenLog& log, const std::stop_token& stop);

} // namespace feedlog
