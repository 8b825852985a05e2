#pragma once

#include "tables/subscription_records.hpp"

namespace feedlog {

/// Throws `conflict` unless a subscription can exist beside those of other names.
void check_fits_in(const Changes& changes, const Intent& intent);

} // namespace feedlog
