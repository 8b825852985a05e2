#pragma once

#include "groups/claim_scan.hpp"
#include "tables/write_context.hpp"

namespace feedlog {

/// The commit of a claim. It takes its own `search`, since what it sees may be rolled back.
/// It deals with at most `max_due` of the flights that are due.
Claim commit_claim(WriteContext& write, const Group& group, ClaimScan search,
                   const ClaimOptions& options, std::size_t max_due);

} // namespace feedlog
