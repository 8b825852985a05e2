#include "tables/dedup_index.hpp"

#include "base/json_scanner.hpp"
#include "internal/id_order.hpp"
#include "internal/uri.hpp"
#include "storage/hidden_records.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/dead_letter.hpp"
#include "tables/repairing.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <xxhash.h>

#include <random>
#include <vector>

namespace feedlog {

using namespace std::chrono_literals;

struct DedupCache {
    boost::unordered_flat_map<std::uint64_t, Id> ids;
    Id through; ///< The table has the keys of all committed events up to here.
    Id floor;   ///< Keys up to here may be missing from it, as expired.
    std::size_t sweep_at_size = 1024;
    Time needed_until;

    /// A random seed, so that a client cannot choose keys that collide.
    const std::uint64_t seed = std::random_device{}();

    std::uint64_t hash(const KeyDigest& digest) const {
        return XXH3_64bits_withSeed(digest.data(), sizeof digest, seed);
    }
};

namespace {

/// Four pages: few records for a batch, and little to check for a duplicate.
constexpr std::size_t max_record_bytes = 4 * 4096 - 16;
constexpr std::size_t records_per_step = 256;

/// Records outlive their window by this much, so that a busy feed deletes many at a time.
constexpr std::uint64_t grace_ms = 1000;

struct EntryHead {
    std::uint64_t ms;
    std::uint64_t seq;
    std::uint32_t size; ///< Of what follows.
} __attribute__((packed));

/// Marks the size of a digest. Format 1 stored the key itself.
constexpr std::uint32_t is_digest = 1U << 31U;

static_assert(sizeof(EntryHead) + sizeof(KeyDigest) == dedup_entry_bytes);

KeyDigest digest_of_key(std::string_view key) {
    const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
    return {hash.low64, hash.high64};
}

/// Release 0.1 stored sources as they were given, and an import still does. So such a key's source
/// is percent-encoded first.
KeyDigest digest_of_raw_key(std::string_view key) {
    const std::string_view source = key.substr(0, key.find('\0'));
    const auto encoded = corrected_uri_reference(source);
    return encoded ? digest_of_key(*encoded + std::string{key.substr(source.size())})
                   : digest_of_key(key);
}

/// Calls `visit` with each id and digest until it returns false.
void each_entry(std::string_view entries, const auto& visit) {
    for (EntryHead head{}; entries.size() >= sizeof head;) {
        std::memcpy(&head, entries.data(), sizeof head);
        const auto stored = entries.substr(sizeof head, head.size & ~is_digest);
        KeyDigest digest{};
        if ((head.size & is_digest) != 0) {
            FieldReader{stored}(digest);
        } else {
            digest = digest_of_raw_key(stored);
        }
        if (!visit(Id{head.ms, head.seq}, digest)) {
            return;
        }
        entries.remove_prefix(sizeof head + stored.size());
    }
}

void add_entry(std::string& entries, Id id, const KeyDigest& digest) {
    const EntryHead head{id.ms, id.seq, is_digest | sizeof digest};
    entries.append(reinterpret_cast<const char*>(&head), sizeof head);
    entries.append(reinterpret_cast<const char*>(digest.data()), sizeof digest);
}

std::string_view entries_of(Record record) {
    const auto entries = unseal(record);
    if (!entries) {
        throw damaged_record(record.key);
    }
    return *entries;
}

/// Hashing all keys first lets the processor overlap the cache misses of their insertions.
void load_entries(std::string_view entries, DedupCache& table) {
    std::vector<std::pair<std::uint64_t, Id>> hashed;
    each_entry(entries, [&](Id id, const KeyDigest& digest) {
        hashed.emplace_back(table.hash(digest), id);
        return true;
    });
    for (const auto& [hash, id] : hashed) {
        table.ids[hash] = id;
    }
}

/// Appends a JSON value as text, so that different escapes of one string give the same key.
void append_text(std::string& out, std::string_view json) {
    const JsonValue value{json, json.size()};
    std::string scratch;
    out += value.is_string() ? value.unescaped(scratch) : json;
}

} // namespace

std::shared_ptr<DedupCache> DedupCaches::of(std::uint64_t feed_number, Time now) {
    if (std::chrono::abs(now - swept_at_) > 1min) {
        std::erase_if(tables_, [&](const auto& entry) { return entry.second->needed_until < now; });
        swept_at_ = now;
    }
    auto& table = tables_[feed_number];
    if (!table) {
        table = std::make_shared<DedupCache>();
    }
    return table;
}

DedupIndex::DedupIndex(Txn& transaction, const TipMarker& marker, std::shared_ptr<DedupCache> table,
                       Time now)
    : transaction_{transaction}, feed_{marker.name}, feed_number_{marker.number},
      table_{std::move(table)} {
    const Duration window = marker.settings.dedup_window_in_force().value();
    const Id expired = marker.ahead.for_queries(now).aged(window, now);
    table_->needed_until = to_time(to_ms(now) + static_cast<std::uint64_t>(window.count()));
    if (marker.ahead.for_queries(now).aged(window, now + Duration{grace_ms}) < table_->floor) {
        // The clock has stepped back, or the window has grown.
        table_->through = table_->floor = {};
    }
    if (table_->through == Id{}) {
        check_none_is_hidden(transaction, keys::dedup_records(feed_number_),
                             keys::dedup_records(feed_number_, expired));
    }
    table_->floor = std::max(table_->floor, expired);
    if (table_->ids.size() >= table_->sweep_at_size) {
        erase_if(table_->ids, [&](const auto& entry) { return entry.second <= expired; });
        table_->sweep_at_size = table_->ids.size() * 3 / 2 + 1024;
    }
    table_->through = std::max(table_->through, std::min(expired, marker.tip));
    while (const auto record =
               transaction.first_from(keys::dedup_records(feed_number_, successor(table_->through)),
                                      keys::dedup_records(feed_number_))) {
        load_entries(entries_of(*record), *table_);
        table_->through = keys::id_in(record->key);
    }
    stored_through_ = newest_ = table_->through;
}

std::optional<Id> DedupIndex::find(const Draft& draft, std::string_view default_source,
                                   Id expired) {
    key_.clear();
    if (draft.origin_id.empty()) {
        return std::nullopt;
    }
    append_text(key_, draft.source.empty() ? default_source : draft.source);
    key_ += '\0';
    append_text(key_, draft.origin_id);
    key_ += dead_letter_key(draft);
    digest_ = draft.kept_id == Id{} ? digest_of_key(key_) : digest_of_raw_key(key_);
    hash_ = table_->hash(digest_);
    const auto entry = table_->ids.find(hash_);
    if (entry == table_->ids.end() || entry->second <= expired || !has_key(entry->second) ||
        is_lost_to_damage(transaction_, feed_, feed_number_, entry->second)) {
        return std::nullopt;
    }
    // An imported event is appended even so, and must not replace the earlier one in the index.
    key_.clear();
    return entry->second;
}

bool DedupIndex::has_key(Id id) {
    std::string_view entries = pending_;
    if (id <= stored_through_) {
        const auto record = transaction_.first_from(keys::dedup_records(feed_number_, id),
                                                    keys::dedup_records(feed_number_));
        entries = record ? entries_of(*record) : "";
    }
    bool same = false;
    each_entry(entries, [&](Id entry, const KeyDigest& digest) {
        same = entry == id && digest == digest_;
        return entry < id;
    });
    return same;
}

void DedupIndex::remember(Id id) {
    if (key_.empty()) {
        return;
    }
    if (pending_.size() + dedup_entry_bytes + checksum_bytes > max_record_bytes) {
        store_pending();
    }
    add_entry(pending_, id, digest_);
    table_->ids[hash_] = newest_ = id;
}

void DedupIndex::store_pending() {
    if (pending_.empty()) {
        return;
    }
    save_bytes(transaction_, keys::dedup_records(feed_number_, newest_), pending_);
    pending_.clear();
    stored_through_ = newest_;
    first_record_ = first_record_.value_or(newest_);
}

void DedupIndex::save(TipMarker& marker) {
    store_pending();
    if (!marker.oldest_dedup_record) {
        marker.oldest_dedup_record = first_record_;
    }
}

void DedupIndex::confirm() const {
    table_->through = stored_through_;
}

std::optional<std::uint64_t> dedup_due_ms(const TipMarker& marker, Time now) {
    if (!marker.oldest_dedup_record) {
        return std::nullopt;
    }
    const auto window = marker.settings.dedup_window_in_force();
    return window ? marker.ahead.for_queries(now).ms_of(*marker.oldest_dedup_record) +
                        static_cast<std::uint64_t>(window->count()) + grace_ms
                  : 1;
}

bool expire_dedup_keys(Txn& transaction, TipMarker& marker, Time now) {
    if (dedup_due_ms(marker, now).value_or(UINT64_MAX) > to_ms(now)) {
        return true;
    }
    const auto window = marker.settings.dedup_window_in_force();
    const Id expired = window ? marker.ahead.for_queries(now).aged(*window, now) : greatest_id;
    for (std::size_t deleted = 0;; ++deleted) {
        const auto oldest = transaction.first_in(keys::dedup_records(marker.number));
        marker.oldest_dedup_record =
            oldest ? std::optional{keys::id_in(oldest->key)} : std::nullopt;
        if (!oldest || *marker.oldest_dedup_record > expired) {
            return true;
        }
        if (deleted == records_per_step) {
            return false;
        }
        transaction.erase(oldest->key);
    }
}

std::string with_digests(std::string_view entries) {
    std::string converted;
    each_entry(entries, [&](Id id, const KeyDigest& digest) {
        add_entry(converted, id, digest);
        return true;
    });
    return converted;
}

std::optional<std::string> digest_plain_keys(Txn& transaction, std::string_view from) {
    // It bounds the room that a commit needs, which a full file takes from its reserve.
    constexpr std::size_t bytes_per_commit = 32 << 10;
    std::string next{from};
    for (std::size_t seen = 0, bytes = 0; seen < records_per_step && bytes < bytes_per_commit;
         ++seen) {
        const auto record = transaction.first_from(next, keys::dedup_table);
        if (!record) {
            return std::nullopt;
        }
        const std::string key{record->key};
        const std::string_view entries = entries_of(*record);
        if (const std::string converted = with_digests(entries); converted != entries) {
            save_bytes(transaction, key, converted);
            bytes += converted.size();
        }
        next = keys::just_after(key);
    }
    return next;
}

void cut_dedup_keys(Txn& transaction, TipMarker& marker) {
    const std::string prefix = keys::dedup_records(marker.number);
    const std::string above = keys::dedup_records(marker.number, successor(marker.tip));
    while (const auto record = transaction.first_from(above, prefix)) {
        const std::string_view entries = entries_of(*record);
        std::string kept;
        Id newest;
        each_entry(entries, [&](Id id, const KeyDigest& digest) {
            if (id <= marker.tip) {
                add_entry(kept, id, digest);
                newest = id;
            }
            return id <= marker.tip;
        });
        transaction.erase(std::string{record->key});
        if (!kept.empty()) {
            save_bytes(transaction, keys::dedup_records(marker.number, newest), kept);
        }
    }
    const auto oldest = transaction.first_in(prefix);
    marker.oldest_dedup_record = oldest ? std::optional{keys::id_in(oldest->key)} : std::nullopt;
}

} // namespace feedlog
