// What an operator does with parked events.

#include "base/errors.hpp"
#include "groups/group_editor.hpp"
#include "storage/keys.hpp"

#include <algorithm>
#include <set>

namespace feedlog {

namespace {

/// How many parked events one commit changes. A full file may have room for only a few changed
/// pages.
constexpr std::uint64_t parked_per_step = 256;

/// The first parked event after an id, and among `ids` if there are any.
std::optional<PendingEvent> parked_after(GroupEditor& editor, Id after,
                                         const std::optional<std::set<Id>>& ids) {
    const Txn& transaction = editor.transaction();
    if (!ids) {
        const auto due = DueEntry{never_ms, after}.next(transaction, editor.state());
        return due ? std::optional{PendingEvent{
                         due->id, PendingEntry::read(transaction, editor.state(), due->id)}}
                   : std::nullopt;
    }
    for (auto id = ids->upper_bound(after); id != ids->end(); ++id) {
        const auto entry =
            load<PendingEntry>(transaction, keys::pending_entry(editor.state().number, *id));
        if (entry && entry->is_parked()) {
            return PendingEvent{*id, *entry};
        }
    }
    return std::nullopt;
}

/// This goes in the order of ids, so an event that is parked again meanwhile is not changed twice.
std::uint64_t change_parked(const Group& group, const ParkedChoice& choice,
                            const std::function<void(PendingTable&, const PendingEvent&)>& change) {
    require(!choice.ids || choice.ids->size() <= max_claim_events, "give at most 1000 ids at once");
    const OpenLog& log = OpenLog::of(group.feed());
    const auto ids = choice.ids
                         ? std::optional{std::set<Id>{choice.ids->begin(), choice.ids->end()}}
                         : std::nullopt;
    const std::uint64_t limit = std::min(
        choice.limit.value_or(UINT64_MAX),
        log.write([&](WriteContext& write) { return GroupEditor{write, group}.state().parked; }));
    std::uint64_t total = 0;
    Id last;
    const auto step = [&](WriteContext& write) {
        GroupEditor editor{write, group};
        std::uint64_t count = 0;
        Id reached = last;
        for (; count < std::min(limit - total, parked_per_step); ++count) {
            const auto parked = parked_after(editor, reached, ids);
            if (!parked) {
                break;
            }
            reached = parked->id;
            change(editor.pending_table(), *parked);
        }
        editor.wake();
        editor.save();
        return std::pair{count, reached};
    };
    for (std::uint64_t count = 1; count > 0 && total < limit; total += count) {
        std::tie(count, last) = log.write(step);
    }
    return total;
}

} // namespace

std::uint64_t Group::retry(const ParkedChoice& choice) const {
    return change_parked(*this, choice, [](PendingTable& table, const PendingEvent& parked) {
        table.replace(parked, {});
    });
}

std::uint64_t Group::discard(const ParkedChoice& choice) const {
    require(choice.ids || choice.limit, R"(say which events to discard, with "ids" or "limit")");
    return change_parked(*this, choice, [](PendingTable& table, const PendingEvent& parked) {
        table.finish(parked);
    });
}

} // namespace feedlog
