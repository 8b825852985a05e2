#pragma once

#include "groups/claim_scan.hpp"
#include "tables/write_context.hpp"

namespace feedlog {

/// Makes a claim within a write transaction, looking at no more than `max_due` of the entries that
/// are due. `scan` is a copy, because the transaction may be rolled back and run again.
Claim commit_claim(WriteContext& write, const Group& group, ClaimScan scan,
                   const ClaimOptions& options, std::size_t max_due);

} // namespace feedlog
