#pragma once

// The stored side of subscriptions. The network side is `http::SubscriptionRunner`.
// subscriptions.cpp has the operator's calls, which any thread may make, and rules.cpp validates
// them.
//
// run.cpp has the runner's calls. A runner holds a lock on the file for its subscription, so that
// only one process runs it. It commits pulled events, dead letters and the cursor in one
// transaction, which takes effect only if the subscription's revision and the cursor's version are
// unchanged.

#include "tables/subscription_records.hpp"

namespace feedlog {

/// Throws `conflict` if a subscription is incompatible with the others in the log, or is one too
/// many.
void check_fits_in(const WriteContext& write, const SubscriptionRecord& record);

} // namespace feedlog
