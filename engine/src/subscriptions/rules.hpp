#pragma once

#include "tables/subscription_records.hpp"

namespace feedlog {

/// Throws `conflict` unless a subscription can exist beside those of other names.
void check_fits_in(const WriteContext& write, const SubscriptionRecord& intent);

} // namespace feedlog
