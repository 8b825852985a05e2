#include "tables/index_records.hpp"

#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <utility>

namespace feedlog {

IndexChunk::IndexChunk(const Txn& transaction, std::uint64_t feed_number, const IndexRun& run,
                       IndexEntry entry)
    : first_stretch_{run.first} {
    const std::string prefix = keys::index_chunks(feed_number, run.first, run.end);
    const auto record = transaction.first_from(keys::with_number(prefix, entry), prefix);
    if (const auto bytes = record ? unseal(*record) : std::nullopt;
        bytes && bytes->size() >= sizeof after_) {
        FieldReader{*bytes}(after_);
        through_ = keys::number_in(record->key, 3);
        cells_ = bytes->substr(sizeof after_);
    }
    if (entry <= after_ || entry > through_) {
        throw damaged_record(keys::index(feed_number));
    }
}

IndexEntry IndexChunk::operator[](std::size_t index) const {
    std::uint16_t stretch = 0;
    SubjectHash hash = 0;
    const char* const at = cells_.data() + index * entry_bytes;
    std::memcpy(&stretch, at, sizeof stretch);
    std::memcpy(&hash, at + sizeof stretch, sizeof hash);
    return index_entry(hash, first_stretch_ + stretch);
}

std::size_t IndexChunk::first_after(IndexEntry entry) const {
    std::size_t low = 0;
    for (std::size_t high = size(); low < high;) {
        const std::size_t middle = low + (high - low) / 2;
        if ((*this)[middle] <= entry) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void IndexChunk::store(Txn& transaction, std::uint64_t feed_number, IndexRun& run,
                       std::span<const IndexEntry> entries, IndexEntry through) {
    const std::string prefix = keys::index_chunks(feed_number, run.first, run.end);
    while (run.through < through) {
        const auto part = entries.first(std::min(entries.size(), max_entries));
        entries = entries.subspan(part.size());
        const IndexEntry after =
            std::exchange(run.through, entries.empty() ? through : part.back());
        const std::string key = keys::with_number(prefix, run.through);
        const auto value =
            transaction.put(key, sizeof after + part.size() * entry_bytes + checksum_bytes);
        std::memcpy(value.data(), &after, sizeof after);
        char* out = value.data() + sizeof after;
        for (const IndexEntry entry : part) {
            const std::uint64_t cell = entry >> 32U << 16U | (stretch_in(entry) - run.first);
            std::memcpy(out, &cell, entry_bytes);
            out += entry_bytes;
        }
        seal(key, value);
    }
}

void IndexChunk::erase_passed(Txn& transaction, std::uint64_t feed_number, const IndexRun& run) {
    const std::string prefix = keys::index_chunks(feed_number, run.first, run.end);
    for (auto record = transaction.first_in(prefix);
         record && keys::number_in(record->key, 3) <= run.after;
         record = transaction.first_in(prefix)) {
        // A damaged key may be one that an erasure cannot find.
        if (!unseal(*record)) {
            throw damaged_record(keys::index(feed_number));
        }
        transaction.erase(std::string{record->key});
    }
}

} // namespace feedlog
