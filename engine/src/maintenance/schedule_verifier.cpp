#include "maintenance/schedule_verifier.hpp"

#include "storage/keys.hpp"
#include "tables/lookup.hpp"
#include "tables/scheduled_request.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

bool holds_index_entry(const std::optional<Record>& record, const RequestIndexEntry& index_entry) {
    return record && unseal(*record) && decode<RequestIndexEntry>(*record) == index_entry;
}

} // namespace

bool ScheduleVerifier::visit(Record record) {
    if (record.key.starts_with(keys::request_index_table)) {
        return has_request(record);
    }
    take_request(record);
    return true;
}

// An entry that does not match its feed's marker would make every delivery fail.
void ScheduleVerifier::visit_due(Record entry) const {
    const std::string feed{keys::feed_in_due(entry.key)};
    const auto marker = find_unchecked(context_.transaction, keys::marker(feed));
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

bool ScheduleVerifier::has_request(Record index_entry) const {
    const auto key = keys::key_in_request_index(index_entry.key);
    const auto request = find_unchecked(
        context_.transaction, keys::request(keys::number_in(index_entry.key, 0),
                                            decode<RequestIndexEntry>(index_entry).slot, key));
    if (!request) {
        context_.report({"the scheduled request " + quote(key) + " is lost"});
    }
    return request && unseal(*request);
}

void ScheduleVerifier::take_request(Record record) {
    const std::uint64_t number = keys::number_in(record.key, 0);
    const RequestIndexEntry index_entry{keys::slot_in_request(record.key),
                                        decode<ScheduledRequest>(record).count()};
    Tally& tally = tallies_[number];
    tally.events += index_entry.count;
    tally.first_slot = tally.first_slot.value_or(index_entry.slot);

    const auto key = keys::key_in_request(record.key);
    const std::string index_key = keys::request_index_entry(number, key);
    if (!holds_index_entry(find_unchecked(context_.transaction, index_key), index_entry)) {
        context_.report({"the scheduled request " + quote(key) +
                         " has no label that fits it: a salvage makes one"});
    }
    // Index entries sort before requests and were copied already, since writing in key order fills
    // the copy's pages. Only a missing or wrong one is written here.
    if (context_.copy &&
        !holds_index_entry(find_unchecked(context_.copy->transaction(), index_key), index_entry)) {
        save(context_.copy->transaction(), index_key, index_entry);
    }
}

void ScheduleVerifier::finish_feed(TipMarker& marker, bool adopted) {
    const auto entry = tallies_.extract(marker.number);
    const Tally found = entry ? entry.mapped() : Tally{};
    const bool is_listed =
        !marker.first_slot ||
        find_unchecked(context_.transaction, keys::due(*marker.first_slot, marker.name));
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
