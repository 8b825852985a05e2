#pragma once

#include "tables/subscription_records.hpp"

namespace feedlog {

/// Throws `conflict` if a subscription is incompatible with the others in the log, or is one too
/// many.
void check_fits_in(const WriteContext& write, const SubscriptionRecord& record);

} // namespace feedlog
