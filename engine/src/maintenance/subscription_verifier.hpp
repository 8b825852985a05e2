#pragma once

#include "maintenance/feed_verifier.hpp"

namespace feedlog {

/// Checks a sound record of a subscription or of a mirror against the others, and returns whether
/// a copy takes it as it is. With `keep_running` false, the copy gets the subscription stopped.
bool verify_subscription(const VerifyContext& context, Record record, bool keep_running);

} // namespace feedlog
