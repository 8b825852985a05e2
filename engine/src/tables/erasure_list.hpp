#pragma once

// The list of a feed's erased ids, which its mirrors follow. It is kept for as long as the feed.

#include "tables/write_context.hpp"

#include <span>

namespace feedlog {

/// Adds ids to the end of the list.
void list_erased(WriteContext& write, TipMarker& marker, std::span<const Id> ids, Time now);

/// As `Feed::erasures`.
ErasurePage read_erasures(const Txn& transaction, const TipMarker& marker, std::uint64_t after);

/// Those of `ids`, which are sorted, that the list lacks.
std::vector<Id> unlisted(const Txn& transaction, const TipMarker& marker, std::span<const Id> ids);

} // namespace feedlog
