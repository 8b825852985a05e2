#include "tables/group_records.hpp"

#include "filter/cache.hpp"
#include "storage/keys.hpp"
#include "tables/lookup.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

GroupState GroupState::decode(Record record) {
    auto state = feedlog::decode<GroupState>(record);
    state.feed_number = keys::number_in(record.key, 0);
    state.name = keys::name_in_group(record.key);
    return state;
}

std::optional<GroupState> GroupState::find(const Txn& transaction, const TipMarker& marker,
                                           std::string_view name) {
    const auto record = find_record(transaction, keys::group(marker.number, name));
    return record ? std::optional{decode(*record)} : std::nullopt;
}

GroupState GroupState::read(const Txn& transaction, const TipMarker& marker,
                            std::string_view name) {
    auto state = find(transaction, marker, name);
    if (!state) {
        throw Error{ErrorCode::not_found,
                    "the feed " + quote(marker.name) + " has no group " + quote(name)};
    }
    return std::move(*state);
}

void GroupState::save(Txn& transaction) const {
    feedlog::save(transaction, keys::group(feed_number, name), *this);
}

GroupSettingsRecord GroupSettingsRecord::read(const Txn& transaction, const GroupState& state) {
    return load_existing<GroupSettingsRecord>(transaction,
                                              keys::group_settings(state.feed_number, state.name));
}

GroupSettings GroupSettingsRecord::settings() const {
    return {.max_attempts = max_attempts,
            .dead_letter = dead_letter.empty() ? std::nullopt : std::optional{dead_letter},
            .filter = compiled_filter(filter),
            .ordered = ordered};
}

PendingEntry PendingEntry::read(const Txn& transaction, const GroupState& state, Id id) {
    return load_existing<PendingEntry>(transaction, keys::pending_entry(state.number, id));
}

std::optional<DueEntry> DueEntry::first_from(const Txn& transaction, const GroupState& state,
                                             DueEntry lowest) {
    const auto record =
        transaction.first_from(keys::pending_due(state.number, lowest.due_ms, lowest.id),
                               keys::pending_due_entries(state.number));
    if (!record) {
        return std::nullopt;
    }
    decode<NoFields>(*record);
    return DueEntry{keys::number_in(record->key, 1), keys::id_in_pending_index(record->key)};
}

} // namespace feedlog
