#pragma once

#include "tables/tip_marker.hpp"

#include <feedlog/group.hpp>

#include <optional>
#include <string>
#include <string_view>

// The records of a consumer group. A group is a position in its feed, and a pending entry for each
// event up to that position that was claimed and not yet acked. Two indexes find pending entries by
// due time and by claim, so that no call has to scan them all.
//
// No timer ends a claim. Its entries become due when its lease ends, and the next claim takes them.

namespace feedlog {

struct GroupState {
    std::uint64_t feed_number = 0; ///< From the key.
    std::string name;              ///< From the key.

    /// Identifies the group in the keys of its pending entries. No other group or feed ever has it.
    std::uint64_t number = 0;

    Id position;
    std::uint64_t pending = 0;
    std::uint64_t parked = 0;
    std::uint64_t lost = 0;
    std::uint64_t revision = 0;         ///< Rises whenever a waiting claim should look again.
    std::uint64_t settings_version = 0; ///< Rises whenever the settings change.
    std::uint64_t latest_start_ms = 0;  ///< The latest `start_ms` that an entry was given.
    std::uint64_t waiting = 0;          ///< The events that wait in its lanes.

    static void fields(auto& self, auto& visit) {
        visit(self.number, self.position, self.pending, self.parked, self.lost, self.revision,
              self.settings_version);
        visit.tail(self.latest_start_ms, self.waiting);
    }

    bool operator==(const GroupState&) const = default;

    static GroupState decode(Record record);
    static std::optional<GroupState> find(const Txn& transaction, const TipMarker& marker,
                                          std::string_view name);

    /// Throws `not_found`.
    static GroupState read(const Txn& transaction, const TipMarker& marker, std::string_view name);

    void save(Txn& transaction) const;
};

/// A group's settings. They are stored apart from its state, because every claim rewrites that.
struct GroupSettingsRecord {
    std::uint64_t number = 0; ///< As in `GroupState`, so that either record can free the entries.
    std::uint32_t max_attempts = GroupSettings{}.max_attempts;
    std::string dead_letter;
    std::string filter = "[]";
    bool ordered = false;

    static void fields(auto& self, auto& visit) {
        visit(self.number, self.max_attempts, self.dead_letter, self.filter);
        visit.tail(self.ordered);
    }

    static GroupSettingsRecord read(const Txn& transaction, const GroupState& state);

    GroupSettings settings() const;
};

/// The due time of a parked event. It sorts parked events last in the index, in the order of their
/// ids.
inline constexpr std::uint64_t never_ms = UINT64_MAX;

/// The state of an event that was claimed and is not yet acked.
struct PendingEntry {
    std::uint64_t due_ms = 0; ///< When the next claim may take it.
    std::uint64_t claim = 0;  ///< The claim that holds it, or 0.
    std::uint32_t attempts = 0;

    /// The event was removed from the feed and counted as lost. The entry stays so that its claim's
    /// ack, which may cover other events too, still succeeds.
    bool gone = false;

    /// How many claims in a row have expired while they held the event. A nack of a whole claim of
    /// several events sets it to 1, so that each of them gets its last attempt in a claim of its
    /// own.
    std::uint32_t expiries = 0;

    /// How many of `attempts` were in claims that expired while they held other events too, any of
    /// which may have been the cause.
    std::uint32_t shared_expiries = 0;

    std::uint64_t start_ms = 0; ///< When the wait for `due_ms` began.
    std::uint64_t lane = 0;     ///< The lane that it is the head of, if any.

    /// The event is done with, and the entry stays only until a claim takes the next event of its
    /// lane. It is then `gone` too.
    bool done = false;

    std::string reason{}; ///< Why it is parked.

    static void fields(auto& self, auto& visit) {
        visit(self.due_ms, self.claim, self.attempts, self.gone);
        visit.tail(self.expiries, self.shared_expiries, self.start_ms, self.lane, self.done,
                   self.reason);
    }

    bool is_parked() const { return due_ms == never_ms; }

    /// Reads an entry that an index refers to. Throws `damaged` if there is none.
    static PendingEntry read(const Txn& transaction, const GroupState& state, Id id);
};

/// An entry of the index by due time.
struct DueEntry {
    std::uint64_t due_ms = 0;
    Id id;

    /// The first entry from `lowest` on.
    static std::optional<DueEntry> first_from(const Txn& transaction, const GroupState& state,
                                              DueEntry lowest);

    std::optional<DueEntry> next(const Txn& transaction, const GroupState& state) const {
        return first_from(transaction, state, {due_ms, successor(id)});
    }
};

} // namespace feedlog
