#include "storage/journal_record.hpp"

#include "storage/record.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// Only segments share bytes, and one that is extended is no larger than this.
constexpr std::uint32_t max_shared_bytes = 64 << 10;

std::string seed_of(JournalPlace place) {
    FieldWriter seed;
    seed(place.generation, place.offset);
    return std::string{seed.bytes()};
}

std::string_view older_value(const Txn& transaction, const SharedBytes& shared) {
    return shared.size == 0 ? "" : transaction.original(shared.key).value_or("");
}

bool is_well_formed(const JournalChange& change) {
    const auto is_key = [](const std::string& key) {
        return !key.empty() && key.size() <= longest_key_bytes;
    };
    return is_key(change.key) && change.is_put <= 1 &&
           change.shared.offset <= change.bytes.size() && change.shared.size <= max_shared_bytes &&
           (change.shared.size == 0 || is_key(change.shared.key));
}

} // namespace

void JournalRecord::encode(const Txn& transaction, JournalPlace place, FieldWriter& writer) {
    static const SharedBytes nothing_shared;
    writer(place.generation, std::uint32_t{});
    for (const auto& [entry, hint] : transaction.changes()) {
        const std::string_view value = entry->value ? std::string_view{*entry->value} : "";
        const bool holds = hint.size <= max_shared_bytes &&
                           value.substr(hint.offset, hint.size) ==
                               part_of(older_value(transaction, hint), hint.offset, hint.size);
        const SharedBytes& shared = holds ? hint : nothing_shared;
        // These are the fields of a `JournalChange`, with its bytes in two parts.
        writer(entry->key, std::uint8_t{entry->value.has_value()}, shared.key, shared.offset,
               shared.size, static_cast<std::uint32_t>(value.size() - shared.size));
        for (const auto part :
             {value.substr(0, shared.offset), value.substr(shared.offset + shared.size)}) {
            writer.append(part.data(), part.size());
        }
    }
    writer(std::uint64_t{}); // The checksum's place.
    const std::span<char> bytes = writer.span();
    const auto size = static_cast<std::uint32_t>(bytes.size());
    std::memcpy(bytes.data() + sizeof place.generation, &size, sizeof size);
    seal(seed_of(place), bytes);
}

std::optional<std::uint32_t> JournalRecord::size_in(std::string_view bytes,
                                                    std::uint64_t generation) {
    std::uint64_t found = 0;
    std::uint32_t size = 0;
    FieldReader{bytes}(found, size);
    return found == generation && size >= header_bytes + checksum_bytes ? std::optional{size}
                                                                        : std::nullopt;
}

std::optional<JournalRecord> JournalRecord::decode(std::string_view bytes, JournalPlace place) {
    const auto size = size_in(bytes, place.generation);
    const auto sound = size && *size <= bytes.size()
                           ? unseal({seed_of(place), bytes.substr(0, *size)})
                           : std::nullopt;
    if (!sound) {
        return std::nullopt;
    }
    JournalRecord record;
    for (FieldReader reader{sound->substr(header_bytes)}; !reader.fitted();) {
        JournalChange& change = record.changes.emplace_back();
        JournalChange::fields(change, reader);
        if (reader.overran() || !is_well_formed(change)) {
            return std::nullopt;
        }
    }
    return record;
}

void JournalRecord::find_all(
    std::string_view ring, std::uint64_t generation,
    const std::function<void(const JournalRecord&, std::uint32_t, std::uint32_t)>& visit) {
    const std::string_view opening{reinterpret_cast<const char*>(&generation), sizeof generation};
    for (std::size_t at = ring.find(opening); at < ring.size(); at = ring.find(opening, at)) {
        const auto start = static_cast<std::uint32_t>(at++);
        if (const auto record = decode(ring.substr(start), {generation, start})) {
            at = start + *size_in(ring.substr(start), generation);
            visit(*record, start, static_cast<std::uint32_t>(at));
        }
    }
}

void JournalChange::fill(std::span<char> value, std::string_view older) const {
    bytes.copy(value.data(), shared.offset);
    part_of(older, shared.offset, shared.size).copy(value.data() + shared.offset, shared.size);
    bytes.copy(value.data() + shared.offset + shared.size, std::string::npos, shared.offset);
}

void JournalRecord::apply(Txn& transaction) const {
    for (const JournalChange& change : changes) {
        if (change.is_put == 0) {
            transaction.erase(change.key);
        } else {
            change.fill(transaction.put(change.key, change.bytes.size() + change.shared.size),
                        older_value(transaction, change.shared));
        }
    }
}

} // namespace feedlog
