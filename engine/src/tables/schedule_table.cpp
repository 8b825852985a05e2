#include "tables/schedule_table.hpp"

#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

/// Stands for the slot of a damaged request, which cannot be trusted. It is due at once, so that
/// the damage is reported and no false time keeps the requests behind it waiting.
constexpr Slot slot_of_damage{0, 1};

} // namespace

void Timetable::add(std::string_view key, Slot slot, const Request& request) {
    Txn& transaction = changes_.transaction();
    const RequestLabel label{slot, request.count()};
    save(transaction, keys::request(marker_.number, slot, key), request);
    save(transaction, keys::label(marker_.number, key), label);
    marker_.scheduled += label.count;
    if (!marker_.first_slot || slot < marker_.first_slot || marker_.first_slot == slot_of_damage) {
        follow_first();
        changes_.note_due_sooner();
    }
}

void Timetable::remove(std::string_view key, const RequestLabel& label) {
    changes_.transaction().erase(keys::request(marker_.number, label.slot, key));
    changes_.transaction().erase(keys::label(marker_.number, key));
    marker_.scheduled -= label.count;
    if (marker_.first_slot == label.slot || marker_.first_slot == slot_of_damage) {
        follow_first();
    }
}

void Timetable::follow_first() {
    Txn& transaction = changes_.transaction();
    if (marker_.first_slot) {
        transaction.erase(keys::due(*marker_.first_slot, marker_.name));
    }
    marker_.first_slot.reset();
    if (const auto first = transaction.first_in(keys::requests(marker_.number))) {
        marker_.first_slot = unseal(*first) ? keys::slot_in_request(first->key) : slot_of_damage;
        save(transaction, keys::due(*marker_.first_slot, marker_.name), NoFields{});
    }
}

std::optional<RequestLabel> find_label(const Txn& transaction, const Marker& marker,
                                       std::string_view key) {
    return load<RequestLabel>(transaction, keys::label(marker.number, key));
}

Request decode_request(Record record, const Marker& marker) try {
    return decode<Request>(record);
} catch (const Error&) {
    throw Error{ErrorCode::damaged,
                fmt::format("the scheduled request {} of feed {} is damaged: cancel it, or use "
                            "`feedlog verify --salvage`",
                            quote(keys::key_in_request(record.key)), quote(marker.name))};
}

} // namespace feedlog
