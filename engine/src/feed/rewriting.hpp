#pragma once

#include "feed/marker.hpp"

#include <span>

namespace feedlog {

/// Rewrites the segments that hold `ids`, which are sorted, without those events. What is left is
/// merged with small neighbours. It keeps the marker's counts right, but not its `first`.
void rewrite_without(Txn& transaction, Marker& marker, std::span<const Id> ids);

} // namespace feedlog
