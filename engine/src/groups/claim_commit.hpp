#pragma once

#include "groups/claim_scan.hpp"
#include "tables/write_context.hpp"

namespace feedlog {

/// The commit of a claim. It takes its own `search`, since what it sees may be rolled back.
/// It deals with at most `max_due` of the flights that are due.
Claim take_events(Changes& changes, const Group& group, Search search, const ClaimOptions& options,
                  std::size_t max_due);

} // namespace feedlog
