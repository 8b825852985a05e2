#pragma once

// The list of a feed's erased ids, which its mirrors follow. It belongs to the feed's name and
// outlasts a drop, since a mirror that was offline still holds those events.

#include "tables/write_context.hpp"

#include <span>

namespace feedlog {

/// Adds ids to the end of the list.
void list_erased(WriteContext& write, const TipMarker& marker, std::span<const Id> ids, Time now);

/// As `Feed::erasures`.
ErasurePage read_erasures(const Txn& transaction, std::string_view feed, std::uint64_t after);

/// The ids in a record of any feed's list, with the feed's number. An end has none.
std::pair<std::uint64_t, std::vector<Id>> erased_in(Record record);

/// Those of `ids`, which are sorted, that the list lacks.
std::vector<Id> unlisted(const Txn& transaction, std::string_view feed, std::span<const Id> ids);

} // namespace feedlog
