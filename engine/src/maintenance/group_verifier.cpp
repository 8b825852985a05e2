#include "maintenance/group_verifier.hpp"

#include "storage/keys.hpp"
#include "tables/lanes.hpp"
#include "tables/lookup.hpp"
#include "tables/pending_table.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

struct GroupVerifier::Tally {
    std::uint64_t pending = 0;
    std::uint64_t parked = 0;
    std::uint64_t only_indexed = 0; ///< Entries that survive only in the index by due time.
    bool indexes_fit = true;
    bool has_lanes = false;
    Id oldest = greatest_id; ///< Of the entries and the lanes.
};

bool GroupVerifier::covers(std::string_view key) {
    const std::string_view table = key.substr(0, 1);
    return table == keys::group_table || table == keys::group_settings_table ||
           table == keys::pending_table || table == keys::pending_due_table ||
           table == keys::claim_table || table == keys::lane_table;
}

bool GroupVerifier::visit(Record record, const std::set<std::uint64_t>& garbage, bool has_marker) {
    const std::uint64_t number = keys::number_in(record.key, 0);
    const bool is_state = record.key.starts_with(keys::group_table);
    // A lane sorts before its group, and is checked and copied along with that.
    if (garbage.contains(number) || record.key.starts_with(keys::lane_table)) {
        return false;
    }
    if (!is_state && !record.key.starts_with(keys::group_settings_table)) {
        if (numbers_.insert(number).second) {
            context_.report({"there are claimed events of a group that is lost"});
        }
        return intact_.contains(number);
    }
    if (!has_marker && !has_records_of_feed(number)) {
        report(std::string{keys::name_in_group(record.key)}, "has lost its feed");
        return false;
    }
    if (is_state) {
        return visit_state(GroupState::decode(record));
    }
    visit_settings(record);
    return true;
}

/// Whether the feed has segments or requests. If so, a salvage rebuilds its marker with the same
/// number, and its groups can stay.
bool GroupVerifier::has_records_of_feed(std::uint64_t feed_number) const {
    return context_.transaction.first_in(keys::segments(feed_number)) ||
           context_.transaction.first_in(keys::requests(feed_number));
}

bool GroupVerifier::visit_state(const GroupState& state) {
    numbers_.insert(state.number);
    if (const std::string key = keys::group_settings(state.feed_number, state.name);
        !is_sound(key)) {
        report(state.name, "has lost its settings: a salvage gives it the defaults");
        if (context_.copy) {
            GroupSettingsRecord defaults;
            defaults.number = state.number;
            save(context_.copy->transaction(), key, defaults);
        }
    }
    const Tally found = tally(state);
    if (found.indexes_fit && found.pending == state.pending && found.parked == state.parked) {
        intact_.insert(state.number);
        if (context_.copy) {
            each_sound(keys::lanes(state.number), [&](Record record) {
                save(context_.copy->transaction(), record.key, decode<Lane>(record));
            });
        }
        return true;
    }
    const bool all_known =
        found.pending + found.parked + found.only_indexed >= state.pending + state.parked;
    if (all_known && (found.has_lanes || state.waiting > 0)) {
        report(state.name, "does not fit its subjects: a salvage starts it at its oldest claim");
        GroupState earlier = state;
        earlier.position = std::min(state.position, predecessor(found.oldest));
        repair(earlier, true);
        return false;
    }
    report(state.name, all_known ? "does not fit its claimed events: a salvage ends its claims"
                                 : "has lost claimed events: a salvage starts it at the oldest");
    repair(state, all_known);
    return false;
}

void GroupVerifier::visit_settings(Record record) {
    const GroupState state{.feed_number = keys::number_in(record.key, 0),
                           .name = std::string{keys::name_in_group(record.key)},
                           .number = decode<GroupSettingsRecord>(record).number,
                           .position = {},
                           .revision = 1};
    if (!is_sound(keys::group(state.feed_number, state.name))) {
        numbers_.insert(state.number);
        report(state.name, "has lost its position: a salvage starts it at the oldest event");
        repair(state, false);
    }
}

GroupVerifier::Tally GroupVerifier::tally(const GroupState& state) const {
    Tally found;
    // The index entries that the pending entries call for, less those that exist.
    std::int64_t entries = 0;
    each_sound(keys::pending_entries(state.number), [&](Record record) {
        const Id id = keys::id_in(record.key);
        const auto entry = decode<PendingEntry>(record);
        (entry.is_parked() ? found.parked : found.pending) += entry.gone ? 0 : 1;
        entries += (entry.claim == 0 ? 1 : 2) + (entry.lane == 0 ? 0 : 1);
        found.has_lanes = found.has_lanes || entry.lane != 0;
        found.oldest = std::min(found.oldest, id);
        found.indexes_fit =
            found.indexes_fit && id <= state.position &&
            is_sound(keys::pending_due(state.number, entry.due_ms, id)) &&
            (entry.lane == 0 || is_sound(keys::lane(state.number, entry.lane))) &&
            (entry.claim == 0 || is_sound(keys::claimed(state.number, entry.claim, id)));
    });
    each_sound(keys::pending_due_entries(state.number), [&](Record record) {
        --entries;
        const Id id = keys::id_in_pending_index(record.key);
        found.oldest = std::min(found.oldest, id);
        found.only_indexed += is_sound(keys::pending_entry(state.number, id)) ? 0U : 1U;
    });
    each_sound(keys::claims(state.number), [&](Record record) {
        entries -= keys::id_in_pending_index(record.key) == Id{} ? 0 : 1;
    });
    std::uint64_t waiting = 0;
    each_sound(keys::lanes(state.number), [&](Record record) {
        const auto lane = decode<Lane>(record);
        --entries;
        waiting += lane.waiting;
        found.has_lanes = true;
        found.oldest = std::min(found.oldest, lane.head);
    });
    found.indexes_fit = found.indexes_fit && entries == 0 && waiting == state.waiting;
    return found;
}

void GroupVerifier::repair(GroupState state, bool keep_entries) const {
    if (!context_.copy) {
        return;
    }
    state.pending = state.parked = state.waiting = 0;
    state.position = keep_entries ? state.position : Id{};
    // The copy's transaction may be another one after each write.
    const auto add = [&](Id id, const PendingEntry& entry) {
        if (!entry.gone && id <= state.position) {
            PendingTable pending_table{context_.copy->transaction(), state};
            pending_table.add(id, {entry.due_ms, 0, entry.attempts});
            state = pending_table.state();
        }
    };
    each_sound(keys::pending_entries(state.number),
               [&](Record record) { add(keys::id_in(record.key), decode<PendingEntry>(record)); });
    each_sound(keys::pending_due_entries(state.number), [&](Record record) {
        const Id id = keys::id_in_pending_index(record.key);
        if (!is_sound(keys::pending_entry(state.number, id))) {
            add(id, {.due_ms = keys::number_in(record.key, 1)});
        }
    });
    state.save(context_.copy->transaction());
}

bool GroupVerifier::is_sound(const std::string& key) const {
    const auto record = find_unchecked(context_.transaction, key);
    return record && unseal(*record);
}

/// Visits the undamaged records under `prefix`. A damaged record never ends the walk, since its key
/// cannot be trusted either.
void GroupVerifier::each_sound(const std::string& prefix,
                               const std::function<void(Record)>& visit) const {
    context_.transaction.walk(prefix, [&](Record record) {
        if (!unseal(record)) {
            return true;
        }
        if (record.key.starts_with(prefix)) {
            visit(record);
        }
        return record.key.starts_with(prefix);
    });
}

void GroupVerifier::report(const std::string& group, std::string_view problem) const {
    context_.report({fmt::format("the group {} {}", quote(group), problem)});
}

} // namespace feedlog
