#include "tables/schedule_table.hpp"

#include "storage/hidden_records.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

/// Replaces the slot of a damaged request, which cannot be trusted. It is due at once, so that the
/// damage is reported and a corrupt time does not delay the requests behind it.
constexpr Slot slot_of_damage{0, 1};

} // namespace

void ScheduleTable::add(std::string_view key, Slot slot, const ScheduledRequest& request) {
    Txn& transaction = write_.transaction();
    const RequestIndexEntry index_entry{slot, request.count()};
    save(transaction, keys::request(marker_.number, slot, key), request);
    save(transaction, keys::request_index_entry(marker_.number, key), index_entry);
    marker_.scheduled += index_entry.count;
    if (!marker_.first_slot || slot < marker_.first_slot || marker_.first_slot == slot_of_damage) {
        follow_first();
        write_.note_due_sooner();
    }
}

void ScheduleTable::remove(std::string_view key, const RequestIndexEntry& index_entry) {
    const std::string request_key = keys::request(marker_.number, index_entry.slot, key);
    // A request whose key has a flipped bit would stay, and a repair would bring it back.
    if (const auto hidden = write_.transaction().first_in(request_key)
                                ? std::nullopt
                                : find_hidden(write_.transaction(), request_key, request_key)) {
        write_.transaction().mend_key(*hidden);
    }
    write_.transaction().erase(request_key);
    write_.transaction().erase(keys::request_index_entry(marker_.number, key));
    marker_.scheduled -= index_entry.count;
    if (marker_.first_slot == index_entry.slot || marker_.first_slot == slot_of_damage) {
        follow_first();
    }
}

void ScheduleTable::follow_first() {
    Txn& transaction = write_.transaction();
    if (marker_.first_slot) {
        transaction.erase(keys::due(*marker_.first_slot, marker_.name));
    }
    marker_.first_slot.reset();
    if (const auto first = transaction.first_in(keys::requests(marker_.number))) {
        marker_.first_slot = unseal(*first) ? keys::slot_in_request(first->key) : slot_of_damage;
        save(transaction, keys::due(*marker_.first_slot, marker_.name), NoFields{});
    }
}

std::optional<RequestIndexEntry>
find_request_index_entry(const Txn& transaction, const TipMarker& marker, std::string_view key) {
    return load<RequestIndexEntry>(transaction, keys::request_index_entry(marker.number, key));
}

ScheduledRequest decode_request(Record record, const TipMarker& marker) try {
    return decode<ScheduledRequest>(record);
} catch (const Error&) {
    throw Error{ErrorCode::damaged,
                fmt::format("the scheduled request {} of feed {} is damaged: cancel it, or use "
                            "`feedlog verify --salvage`",
                            quote(keys::key_in_request(record.key)), quote(marker.name))};
}

} // namespace feedlog
