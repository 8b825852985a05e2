#include "maintenance/schedule_verifier.hpp"

#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/scheduled_request.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

/// Unlike `find_record`, this does not throw for damage, which the walk reports in its turn.
std::optional<Record> look_up(const Txn& transaction, std::string_view key) {
    const auto record = transaction.first_in(key);
    return record && record->key == key ? record : std::nullopt;
}

bool holds_label(const std::optional<Record>& record, const RequestIndexEntry& label) {
    return record && unseal(*record) && decode<RequestIndexEntry>(*record) == label;
}

} // namespace

bool ScheduleVerifier::visit(Record record) {
    if (record.key.starts_with(keys::request_index_table)) {
        return has_request(record);
    }
    take_request(record);
    return true;
}

// An entry that its feed does not know of fails at every delivery.
void ScheduleVerifier::visit_due(Record entry) const {
    const std::string feed{keys::feed_in_due(entry.key)};
    const auto marker = look_up(context_.transaction, keys::marker(feed));
    if (marker && !unseal(*marker)) {
        return;
    }
    const auto slot = marker ? TipMarker::decode(*marker).first_slot : std::nullopt;
    if (!slot || keys::due(*slot, feed) != entry.key) {
        context_.report(
            {"the feed " + quote(feed) + " is listed for a time at which it has nothing due",
             feed});
    }
}

bool ScheduleVerifier::has_request(Record label) const {
    const auto key = keys::key_in_request_index(label.key);
    const auto request =
        look_up(context_.transaction, keys::request(keys::number_in(label.key, 0),
                                                    decode<RequestIndexEntry>(label).slot, key));
    if (!request) {
        context_.report({"the scheduled request " + quote(key) + " is lost"});
    }
    return request && unseal(*request);
}

void ScheduleVerifier::take_request(Record record) {
    const std::uint64_t number = keys::number_in(record.key, 0);
    const RequestIndexEntry label{keys::slot_in_request(record.key),
                                  decode<ScheduledRequest>(record).count()};
    Tally& tally = tallies_[number];
    tally.events += label.count;
    tally.first_slot = tally.first_slot.value_or(label.slot);

    const auto key = keys::key_in_request(record.key);
    const std::string label_key = keys::request_index_entry(number, key);
    if (!holds_label(look_up(context_.transaction, label_key), label)) {
        context_.report({"the scheduled request " + quote(key) +
                         " has no label that fits it: a salvage makes one"});
    }
    // Labels come first and are copied as they come, since keys in order fill the copy's pages.
    if (context_.copy && !holds_label(look_up(context_.copy->transaction(), label_key), label)) {
        save(context_.copy->transaction(), label_key, label);
    }
}

void ScheduleVerifier::finish_feed(TipMarker& marker, bool adopted) {
    const auto entry = tallies_.extract(marker.number);
    const Tally found = entry ? entry.mapped() : Tally{};
    const bool is_listed =
        !marker.first_slot ||
        look_up(context_.transaction, keys::due(*marker.first_slot, marker.name));
    if (!adopted && found.events != marker.scheduled) {
        context_.report({fmt::format("the feed {} counts {} scheduled events, and {} are sound",
                                     quote(marker.name), marker.scheduled, found.events),
                         marker.name});
    } else if (!adopted && (found.first_slot != marker.first_slot || !is_listed)) {
        context_.report({"the feed " + quote(marker.name) +
                             " is not listed for the time of its first scheduled event",
                         marker.name});
    }
    marker.scheduled = found.events;
    marker.first_slot = found.first_slot;
    if (context_.copy && marker.first_slot) {
        save(context_.copy->transaction(), keys::due(*marker.first_slot, marker.name), NoFields{});
    }
}

std::optional<std::uint64_t> ScheduleVerifier::unfinished_feed() const {
    return tallies_.empty() ? std::nullopt : std::optional{tallies_.begin()->first};
}

} // namespace feedlog
