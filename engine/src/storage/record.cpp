#include "storage/record.hpp"

#include "storage/keys.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <xxhash.h>

// This header points the XXH3 calls at the widest vectors that the processor has.
#ifdef FEEDLOG_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include <algorithm>

namespace feedlog {

namespace {

/// These bytes with one bit flipped, if that makes them fit.
std::optional<std::string> with_one_flip(std::string_view bytes, const auto& fits) {
    std::string flipped{bytes};
    for (char& byte : flipped) {
        const char stored = byte;
        for (int bit = 0; bit < 8; ++bit) {
            byte = static_cast<char>(stored ^ (1 << bit));
            if (fits(flipped)) {
                return flipped;
            }
        }
        byte = stored;
    }
    return std::nullopt;
}

/// Whether a damaged record in the place of `key` may be that key's. Garbage keeps a key's size.
/// The size itself can be wrong by one, since records are padded to an even length.
bool may_have_been(Record found, std::string_view key) {
    if (found.key.size() == key.size()) {
        return keys::is_named(key) && is_garbled(found);
    }
    const auto shortened = [](std::string_view text) { return text.substr(0, text.size() - 1); };
    return (shortened(found.key) == key || shortened(key) == found.key) && is_garbled(found);
}

} // namespace

std::uint64_t checksum(std::string_view key, std::string_view bytes) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), XXH3_64bits(key.data(), key.size()));
}

std::uint64_t digest_of(std::string_view bytes) {
    return XXH3_64bits(bytes.data(), bytes.size());
}

void seal(std::string_view key, std::span<char> value) {
    const std::size_t size = value.size() - checksum_bytes;
    const std::uint64_t sum = checksum(key, {value.data(), size});
    std::memcpy(value.data() + size, &sum, sizeof sum);
}

void FieldWriter::grow(std::size_t more_bytes) {
    std::string larger(2 * (size_ + more_bytes), '\0');
    bytes().copy(larger.data(), size_);
    large_ = std::move(larger);
    buffer_ = large_;
}

void save_bytes(Txn& transaction, std::string_view key, std::string_view bytes) {
    const auto value = transaction.put(key, bytes.size() + checksum_bytes);
    bytes.copy(value.data(), bytes.size());
    seal(key, value);
}

std::optional<std::string_view> unseal(Record record) {
    if (record.value.size() < checksum_bytes) {
        return std::nullopt;
    }
    const auto bytes = record.value.substr(0, record.value.size() - checksum_bytes);
    std::uint64_t sum = 0;
    std::memcpy(&sum, record.value.data() + bytes.size(), sizeof sum);
    return sum == checksum(record.key, bytes) ? std::optional{bytes} : std::nullopt;
}

bool belongs_to_key(Record record) {
    return unseal({record.key, record.value.substr(0, segment_head_bytes)}) || unseal(record);
}

std::optional<std::string> true_key_of(Record record) {
    if (record.key == keys::rings || record.value.size() < checksum_bytes ||
        belongs_to_key(record)) {
        return std::nullopt;
    }
    return with_one_flip(record.key,
                         [&](std::string_view key) { return belongs_to_key({key, record.value}); });
}

bool is_garbled(Record record) {
    const auto is_sound = [&](std::string_view value) { return unseal({record.key, value}); };
    return record.value.data() == record.key.data() + record.key.size() && !unseal(record) &&
           !true_key_of(record) && !with_one_flip(record.value, is_sound);
}

std::string describe_record(std::string_view key) {
    std::string subject = "the record " + quote(key);
    const auto rest = keys::text_in(key, 0);
    if (key.starts_with(keys::marker_table)) {
        subject = "the tip marker of feed " + quote(rest);
    } else if (const auto end = rest.find('\0');
               key.starts_with(keys::cursor_table) && end != std::string_view::npos) {
        subject =
            "the cursor " + quote(rest.substr(end + 1)) + " of feed " + quote(rest.substr(0, end));
    } else if (key.starts_with(keys::lease_table)) {
        subject = "the lease " + quote(rest);
    } else if (key.starts_with(keys::group_table) || key.starts_with(keys::group_settings_table)) {
        subject = "the group " + quote(keys::name_in_group(key));
    } else if (key.starts_with(keys::pending_table)) {
        subject = "a group's record of the event " + to_string(keys::id_in(key));
    } else if (key.starts_with(keys::pending_due_table) || key.starts_with(keys::claim_table)) {
        subject = "a group's record of the event " + to_string(keys::id_in_pending_index(key));
    } else if (key.starts_with(keys::dedup_table)) {
        subject = "a feed's record of deduplication keys";
    } else if (key.starts_with(keys::lane_table)) {
        subject = "a group's record of a subject";
    } else if (key.starts_with(keys::erasure_table)) {
        subject = "a feed's list of erased events";
    } else if (key.starts_with(keys::request_table)) {
        subject = "the scheduled request " + quote(keys::key_in_request(key));
    } else if (key.starts_with(keys::subscription_table)) {
        subject = std::string{keys::is_activity(key) ? "the activity of " : ""} +
                  "the subscription " + quote(keys::name_in_subscription(key));
    } else if (key.starts_with(keys::mirror_table)) {
        subject = "the mirror mark of feed " + quote(rest);
    } else if (key.starts_with(keys::due_table)) {
        subject = "the next due time of feed " + quote(keys::feed_in_due(key));
    } else if (key.starts_with(keys::request_index_table)) {
        subject = "the label of the scheduled request " + quote(keys::key_in_request_index(key));
    }
    return subject;
}

Error damaged_record(std::string_view key) {
    if (key == keys::file || key == keys::counters) {
        return noted_damage(describe_record(key) + " is damaged: " + salvage_advice);
    }
    return noted_damage(keys::is_in_index(key)
                            ? "a feed's subject index is damaged, which costs no event: it is "
                              "rebuilt when it is next used, and by `feedlog verify --repair`"
                            : describe_record(key) + " is damaged");
}

std::optional<Record> find_record(const Txn& transaction, std::string_view key) {
    const auto next = transaction.first_in(key);
    if (next && next->key == key) {
        return next;
    }
    // A search that a damaged key has misled ends beside that key, within a page of its goal.
    constexpr std::size_t records_per_page = 256;
    const auto is_sound = [](Record record) { return unseal(record).has_value(); };
    const auto is_goal = [&](Record record) {
        return record.key == key || unseal({key, record.value});
    };
    const std::vector<Record> neighbours = transaction.around(key, 1);
    if (std::ranges::all_of(neighbours, is_sound)) {
        return std::nullopt;
    }
    if (std::ranges::any_of(transaction.around(key, records_per_page), is_goal)) {
        throw damaged_record(key);
    }
    for (const Record neighbour : neighbours) {
        if (may_have_been(neighbour, key)) {
            throw noted_damage(fmt::format("{} is damaged, and may really be {}: {}",
                                           describe_record(neighbour.key), describe_record(key),
                                           salvage_advice));
        }
    }
    return std::nullopt;
}

} // namespace feedlog
