#include "tables/producers.hpp"

#include "base/errors.hpp"
#include "storage/keys.hpp"
#include "tables/lookup.hpp"

#include <feedlog/text.hpp>

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <fmt/format.h>
#include <xxhash.h>

namespace feedlog {

namespace {

constexpr std::uint64_t minute_ms = 60'000;
constexpr std::uint64_t week_ms = minute_ms * 60 * 24 * 7;
constexpr std::uint64_t max_producers = 10'000;
constexpr std::size_t max_owner_bytes = 128;
constexpr std::size_t expiries_per_step = 256;

/// A producer takes about 256 bytes, so those of a feed fill a 64th of a cap at most.
constexpr std::uint64_t cap_bytes_per_producer = std::uint64_t{64} * 256;

/// What follows the numbers in both of a producer's keys.
std::string label_of(const Producer& producer) {
    check_name("producer", producer.name);
    require(producer.owner.size() <= max_owner_bytes, "a producer's owner has at most 128 bytes");
    return producer.name + '\0' + producer.owner;
}

std::string record_key(const TipMarker& marker, std::string_view label) {
    return keys::producers(marker.number).append(label);
}

std::string use_key(const TipMarker& marker, std::uint64_t used_ms, std::string_view label) {
    return keys::with_number(keys::producer_uses(marker.number), used_ms / minute_ms).append(label);
}

std::vector<Id> ids_in(const ProducerRecord& record) {
    std::vector<Id> ids;
    for (FieldReader runs{record.ids}; !runs.fitted() && !runs.overran();) {
        Id id;
        std::uint32_t count = 0;
        for (runs(id, count); count > 0; --count) {
            ids.push_back(std::exchange(id, successor(id)));
        }
    }
    return ids;
}

bool forget_labelled(Txn& transaction, TipMarker& marker, std::string_view label) {
    const std::string key = record_key(marker, label);
    const auto record = find_unchecked(transaction, key);
    if (!record) {
        return false;
    }
    // The index entry of a damaged record goes when it falls due.
    if (unseal(*record)) {
        transaction.erase(use_key(marker, decode<ProducerRecord>(*record).used_ms, label));
    }
    transaction.erase(key);
    marker.producers -= marker.producers > 0 ? 1U : 0U;
    return true;
}

/// Forgets the producer that has been unused longest, unless it was used after `used_by_ms`.
bool forget_oldest(Txn& transaction, TipMarker& marker, std::uint64_t used_by_ms) {
    const auto entry = transaction.first_in(keys::producer_uses(marker.number));
    if (!entry) {
        marker.producers = marker.oldest_producer_ms = 0;
        return false;
    }
    const std::string key{entry->key};
    marker.oldest_producer_ms = (keys::number_in(key, 1) + 1) * minute_ms;
    if (marker.oldest_producer_ms > used_by_ms) {
        return false;
    }
    forget_labelled(transaction, marker, keys::text_in(key, 2));
    transaction.erase(key);
    return true;
}

} // namespace

std::string use_key_of(Record producer) {
    TipMarker marker;
    marker.number = keys::number_in(producer.key, 0);
    return use_key(marker, decode<ProducerRecord>(producer).used_ms,
                   keys::text_in(producer.key, 1));
}

Producer Producer::random() {
    return {.name = to_string(boost::uuids::random_generator{}())};
}

void ProducerState::add(const Draft& event) {
    const std::uint64_t seed = XXH3_64bits_withSeed(&event.kept_id, sizeof event.kept_id, digest);
    digest = XXH3_64bits_withSeed(event.members.data(), event.members.size(), seed);
    ++events;
}

std::optional<ProducerRecord> ProducerRecord::find(const Txn& transaction, const TipMarker& marker,
                                                   const Producer& producer, Time now) {
    auto record = load<ProducerRecord>(transaction, record_key(marker, label_of(producer)));
    return record && record->used_ms + week_ms > to_ms(now) ? record : std::nullopt;
}

AppendResult ProducerRecord::repeat(const Producer& producer, const Drafts& drafts) const {
    if (producer.sequence < state.sequence) {
        throw Error{ErrorCode::sequence_conflict,
                    fmt::format("the producer {} is at the sequence {}, so {} is too low",
                                quote(producer.name), state.sequence, producer.sequence)};
    }
    ProducerState again{.digest = digest_before};
    for (std::size_t index = 0; index < drafts.size(); ++index) {
        again.add(drafts[index]);
    }
    if (again.digest != state.digest) {
        throw Error{ErrorCode::sequence_conflict,
                    fmt::format("the producer {} has used the sequence {} for other events: give "
                                "new events a higher one",
                                quote(producer.name), state.sequence)};
    }
    return {.ids = ids_in(*this), .duplicates = drafts.size() - skipped, .skipped = skipped};
}

ProducerRecord ProducerRecord::next(const Producer& producer, const Drafts& drafts,
                                    const AppendResult& result, Time now) const {
    ProducerRecord after{state, state.digest, to_ms(now), result.skipped, ""};
    after.state.sequence = producer.sequence;
    FieldWriter runs;
    std::uint32_t count = 0;
    for (std::size_t index = 0; index < drafts.size(); ++index) {
        after.state.add(drafts[index]);
        ++count;
        if (index + 1 == drafts.size() || result.ids[index + 1] != successor(result.ids[index])) {
            runs(result.ids[index + 1 - count], count);
            count = 0;
        }
    }
    after.ids = runs.bytes();
    return after;
}

void ProducerRecord::store(Txn& transaction, TipMarker& marker, const Producer& producer,
                           std::optional<std::uint64_t> file_cap) const {
    const std::string label = label_of(producer);
    const auto before = load<ProducerRecord>(transaction, record_key(marker, label));
    if (!before || before->used_ms / minute_ms != used_ms / minute_ms) {
        forget_labelled(transaction, marker, label);
        const std::uint64_t most =
            std::min(max_producers, file_cap.value_or(UINT64_MAX) / cap_bytes_per_producer);
        while (marker.producers >= most && forget_oldest(transaction, marker, UINT64_MAX)) {
        }
        marker.oldest_producer_ms =
            marker.producers++ == 0 ? used_ms : std::min(marker.oldest_producer_ms, used_ms);
        save(transaction, use_key(marker, used_ms, label), NoFields{});
    }
    save(transaction, record_key(marker, label), *this);
}

bool forget_producer(Txn& transaction, TipMarker& marker, const Producer& producer) {
    return forget_labelled(transaction, marker, label_of(producer));
}

void cut_producers(Txn& transaction, TipMarker& marker) {
    const std::string prefix = keys::producers(marker.number);
    std::string key = prefix;
    while (const auto record = transaction.first_from(keys::just_after(key), prefix)) {
        key = record->key;
        if (std::ranges::max(ids_in(decode<ProducerRecord>(*record))) > marker.tip) {
            forget_labelled(transaction, marker, keys::text_in(key, 1));
        }
    }
}

std::optional<std::uint64_t> producers_due_ms(const TipMarker& marker) {
    return marker.producers > 0 ? std::optional{marker.oldest_producer_ms + week_ms} : std::nullopt;
}

bool expire_producers(Txn& transaction, TipMarker& marker, Time now) {
    for (std::size_t step = 0; step < expiries_per_step; ++step) {
        if (producers_due_ms(marker).value_or(UINT64_MAX) > to_ms(now) ||
            !forget_oldest(transaction, marker, to_ms(now) - week_ms)) {
            return true;
        }
    }
    return false;
}

} // namespace feedlog
