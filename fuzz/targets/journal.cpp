#include "storage/journal_record.hpp"
#include "storage/record.hpp"
#include "store/open_log.hpp"
#include "target.hpp"

namespace feedlog::fuzz {
namespace {

constexpr JournalPlace place{.generation = 7, .offset = 100};

/// Gives the input a header and a checksum, at which nearly every input would be refused.
std::string as_record(std::string_view changes) {
    FieldWriter header;
    header(place.generation, static_cast<std::uint32_t>(JournalRecord::header_bytes +
                                                        changes.size() + checksum_bytes));
    FieldWriter seed;
    seed(place.generation, place.offset);
    std::string record =
        std::string{header.bytes()} + std::string{changes} + std::string(checksum_bytes, '\0');
    seal(seed.bytes(), record);
    return record;
}

void check_replay(const JournalRecord& record) {
    static const Log log = Log::temporary({.upkeep = false});
    Txn snapshot = OpenLog::of(log).read();
    record.apply(snapshot);
    const JournalChange& last = record.changes.back();
    const Overlay::Entry* const entry = snapshot.overlay().find(last.key);
    const bool has_value = entry != nullptr && entry->value;
    require(has_value == (last.is_put == 1), "the last change decides whether its key is there");
    require(!has_value || entry->value->size() == last.bytes.size() + last.shared.size,
            "a value has its own bytes and the shared ones");
}

} // namespace

void journal(std::string_view input) {
    std::string bytes = as_record(input);
    const auto record = JournalRecord::decode(bytes, place);
    if (!record || record->changes.empty()) {
        return;
    }
    check_replay(*record);
    FieldWriter changes;
    for (const JournalChange& change : record->changes) {
        JournalChange::fields(change, changes);
    }
    require(changes.bytes() == input, "a record has one encoding");
    require(!JournalRecord::decode(bytes, {place.generation + 2, place.offset}) &&
                !JournalRecord::decode(bytes, {place.generation, place.offset + 1}),
            "a record is sound in one place only");
    bytes[std::hash<std::string_view>{}(input) % bytes.size()] ^= 1;
    require(!JournalRecord::decode(bytes, place), "a flipped bit is noticed");
}

} // namespace feedlog::fuzz
