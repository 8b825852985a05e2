#pragma once

// How an ordered group keeps a subject's events in order.
//
// A subject that has a pending event has a *lane*, and that event is the lane's *head*. The group's
// position passes over later events of the subject, and the lane only counts them. Once the head is
// done, a claim finds the next by the subject index. So a subject that is held up costs one record,
// however many events wait for it.

#include "tables/group_records.hpp"

#include <map>

namespace feedlog {

/// The lane of an event, which is a digest of its subject, or 0 if it has none. Subjects with the
/// same digest share a lane, which keeps each of them in order too.
std::uint64_t lane_of(std::string_view event_json);

struct Lane {
    Id head;
    Id last; ///< The newest event that the group has passed over for it, or the head.
    std::uint64_t waiting = 0;

    static void fields(auto& self, auto& visit) { visit(self.head, self.last, self.waiting); }

    bool operator==(const Lane&) const = default;
};

struct WaitingEvent {
    Id id;
    std::string json;
};

/// The oldest event of the feed that waits in the lane `number`, given the group's filter.
std::optional<WaitingEvent> next_in_lane(const Txn& transaction, const TipMarker& marker,
                                         const Filter& filter, std::uint64_t number,
                                         const Lane& lane);

/// A group's lanes, with changes held back until `save`.
class Lanes {
public:
    Lanes(const Txn& transaction, const GroupState& state)
        : transaction_{&transaction}, group_number_{state.number} {}

    /// The lane, which may be changed, made or reset.
    std::optional<Lane>& operator[](std::uint64_t number);

    /// Takes an event that is leaving the feed out of its lane. Returns whether it was waiting.
    bool lose(Id id, std::string_view json, const Filter& filter);

    /// Also keeps the state's count right.
    void save(Txn& transaction, GroupState& state) const;

private:
    struct Change {
        std::optional<Lane> before;
        std::optional<Lane> after;
    };

    const Txn* transaction_;
    std::uint64_t group_number_;
    std::map<std::uint64_t, Change> changes_;
};

/// Makes the lanes fit a feed that has lost the events above its tip.
void cut_lanes(Txn& transaction, const TipMarker& marker, GroupState& state);

} // namespace feedlog
