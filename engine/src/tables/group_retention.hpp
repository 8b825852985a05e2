#pragma once

// Keeps groups consistent with their feed. When events are removed, each group counts those that it
// has not acked as lost. In turn, the groups' positions limit retention under `keep_unconsumed`.

#include "tables/tip_marker.hpp"

#include <map>
#include <span>
#include <string>
#include <string_view>

namespace feedlog {

class WriteContext;
struct GroupState;

/// The new tips of groups whose waiting claims should look again, by topic.
using WokenGroups = std::map<std::string, Tip>;

// The next two functions count the lost events. Call them before the events are removed. They
// return whether any group has changed, and skip damaged groups.

/// `trimmed` is the marker as it will be after the trim.
bool lose_trimmed(Txn& transaction, const TipMarker& marker, const TipMarker& trimmed,
                  WokenGroups& woken);

/// `ids` are sorted.
bool lose_removed(Txn& transaction, const TipMarker& marker, std::span<const Id> ids,
                  WokenGroups& woken);

/// Call it once a damaged range is rewritten. Pending events that it no longer has count as lost.
bool lose_missing(Txn& transaction, const TipMarker& marker, Id after, Id through,
                  WokenGroups& woken);

/// Counts a gap that ends at `through` as one lost event, since nobody knows how many it stands
/// for, in each group that has not passed it.
void count_gap_as_lost(Txn& transaction, const TipMarker& marker, Id through);

/// The id up to which every group of the feed is done.
Id acked_through(const Txn& transaction, const TipMarker& marker);

/// Removes a group, even a damaged one, and leaves its pending entries to garbage collection.
/// Returns false if there is none.
bool discard_group(Txn& transaction, std::uint64_t feed_number, const std::string& name);
void discard_groups(Txn& transaction, std::uint64_t feed_number);

/// The name under which `Waiters` knows a group. No feed's name holds a zero byte.
inline std::string group_topic(std::string_view feed, std::string_view group) {
    return std::string{feed}.append(1, '\0').append(group);
}

/// The group's number and its revision, as a tip. Nothing if `topic` is not a group's.
std::optional<Tip> tip_of_group(const Txn& transaction, std::string_view topic);

/// Gives the group a new revision, of which waiting claims are told after the commit.
void wake_claims(WriteContext& write, std::string_view feed, GroupState& state, Time now);

} // namespace feedlog
