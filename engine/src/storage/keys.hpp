#pragma once

#include "storage/record.hpp"
#include "storage/slot.hpp"

#include <feedlog/id.hpp>

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>

/// The keys of the file's one tree. A key's first byte is its table, and numbers are big-endian so
/// that keys sort as the numbers do. docs/format.md describes the values.
namespace feedlog::keys {

// The journal's own records, which `Txn` does not show.
inline constexpr std::string_view generation = "!generation";
inline constexpr std::string_view rings = "!rings";

/// Each checkpoint writes its number in both. They lie on either side of the tip markers, so a
/// stale page that holds a marker along with its segments holds one of them too.
inline constexpr std::array<std::string_view, 2> stamps{"!commit", "n"};

/// Starts the key of a change whose own leaf is damaged. Only a salvage reads it.
inline constexpr std::string_view parked = "!!";

inline constexpr std::string_view damage = "#damage";
inline constexpr std::string_view file = "#feedlog";
inline constexpr std::string_view counters = "#next";
inline constexpr std::string_view scrub = "#scrub";

inline constexpr std::string_view upkeep_table = "a";
inline constexpr std::string_view mirror_table = "b";
inline constexpr std::string_view cursor_table = "c";
inline constexpr std::string_view due_table = "d";
inline constexpr std::string_view expiry_table = "e";
inline constexpr std::string_view foreign_cursor_table = "f";
inline constexpr std::string_view garbage_table = "g";
inline constexpr std::string_view lane_table = "h";
inline constexpr std::string_view index_table = "i";
inline constexpr std::string_view producer_use_table = "j";
inline constexpr std::string_view dedup_table = "k";
inline constexpr std::string_view lease_table = "l";
inline constexpr std::string_view marker_table = "m";
inline constexpr std::string_view request_index_table = "n";
inline constexpr std::string_view producer_table = "o";
inline constexpr std::string_view request_table = "p";
inline constexpr std::string_view group_table = "q";
inline constexpr std::string_view group_settings_table = "r";
inline constexpr std::string_view segment_table = "s";
inline constexpr std::string_view token_table = "t";
inline constexpr std::string_view subscription_table = "u";
inline constexpr std::string_view pending_table = "v";
inline constexpr std::string_view pending_due_table = "w";
inline constexpr std::string_view dropped_table = "x";
inline constexpr std::string_view claim_table = "y";
inline constexpr std::string_view discarded_table = "z";
inline constexpr std::string_view erasure_table = "~";

/// Whether the key ends in a name that users choose, and so may ask for.
inline bool is_named(std::string_view key) {
    constexpr std::array tables{mirror_table,      cursor_table, foreign_cursor_table,
                                lease_table,       marker_table, request_index_table,
                                producer_table,    group_table,  group_settings_table,
                                subscription_table};
    return std::ranges::count(tables, key.substr(0, 1)) > 0;
}

/// Whether a change to this key only accompanies another, and can wait for a salvage to read it.
inline bool may_be_parked(std::string_view key) {
    return key.starts_with(upkeep_table) || key.starts_with(erasure_table);
}

inline std::string with_number(std::string key, std::uint64_t number) {
    const std::uint64_t big_endian = htobe64(number);
    // A key that outgrows the string's own buffer then takes one allocation.
    if (key.size() + sizeof big_endian > key.capacity()) {
        key.reserve(key.size() + 4 * sizeof big_endian);
    }
    key.append(reinterpret_cast<const char*>(&big_endian), sizeof big_endian);
    return key;
}

inline std::string with_id(std::string key, Id id) {
    return with_number(with_number(std::move(key), id.ms), id.seq);
}

inline std::string with_digest(std::string key, std::string_view text) {
    return with_number(with_number(std::move(key), checksum("1", text)), checksum("2", text));
}

/// The `index`th number after the table's byte, or 0 if a damaged key is too short to have it.
inline std::uint64_t number_in(std::string_view key, std::size_t index) {
    std::uint64_t big_endian = 0;
    const std::size_t offset = 1 + index * sizeof big_endian;
    if (key.size() >= offset + sizeof big_endian) {
        std::memcpy(&big_endian, key.data() + offset, sizeof big_endian);
    }
    return be64toh(big_endian);
}

inline std::string upkeep_entry(std::uint64_t due_ms, std::string_view feed) {
    return with_number(std::string{upkeep_table}, due_ms).append(feed);
}

/// An upgrade leaves this entry, so that upkeep indexes the feeds that the file already has.
inline std::string upkeep_after_upgrade() {
    return upkeep_entry(1, "");
}

inline std::string_view feed_in_upkeep_entry(std::string_view key) {
    return key.substr(upkeep_entry(0, "").size());
}

/// What the keys of one feed's cursors start with. No name holds a zero byte.
inline std::string cursors(std::string_view feed) {
    return std::string{cursor_table}.append(feed) + '\0';
}

/// The same for a feed elsewhere, whose URL may be longer than a key can be.
inline std::string foreign_cursors(std::string_view feed) {
    return with_digest(std::string{foreign_cursor_table}, feed);
}

inline std::string garbage(std::uint64_t feed_number) {
    return with_number(std::string{garbage_table}, feed_number);
}

inline std::string marker(std::string_view feed) {
    return std::string{marker_table}.append(feed);
}

inline std::string token(std::string_view id) {
    return std::string{token_table}.append(id);
}

inline std::string mirror(std::string_view feed) {
    return std::string{mirror_table}.append(feed);
}

inline std::string subscription(std::string_view name) {
    return std::string{subscription_table}.append(name);
}

/// The key sorts right after its subscription's, since no name holds a zero byte.
inline std::string activity(std::string_view name) {
    return subscription(name) + '\0';
}

inline bool is_activity(std::string_view key) {
    return key.ends_with('\0');
}

/// The name in the key of a subscription or of its activity record.
inline std::string_view name_in_subscription(std::string_view key) {
    return key.substr(1, key.size() - (is_activity(key) ? 2 : 1));
}

/// Names share a fixed number of these records, so that dropped feeds cannot fill a file. A tip
/// that is ahead of the clock gets a record of its own, with the name after this key.
inline std::string dropped(std::string_view feed) {
    return with_number(std::string{dropped_table}, checksum("", feed) % 1024);
}

/// What the keys of one feed's segments start with.
inline std::string segments(std::uint64_t feed_number) {
    return with_number(std::string{segment_table}, feed_number);
}

inline std::string segment(std::uint64_t feed_number, Id through) {
    return with_id(segments(feed_number), through);
}

inline std::string dedup_records(std::uint64_t feed_number) {
    return with_number(std::string{dedup_table}, feed_number);
}

inline std::string dedup_records(std::uint64_t feed_number, Id through) {
    return with_id(dedup_records(feed_number), through);
}

/// The key of the list of a feed's index runs, with which all keys of its index start.
inline std::string index(std::uint64_t feed_number) {
    return with_number(std::string{index_table}, feed_number);
}

/// What the keys of the chunks start with, for the run of the stretches `[first, end)`.
inline std::string index_chunks(std::uint64_t feed_number, std::uint64_t first, std::uint64_t end) {
    return with_number(with_number(index(feed_number), first), end);
}

/// The key of the id ranges of the stretches from `first` on.
inline std::string index_bounds(std::uint64_t feed_number, std::uint64_t first) {
    return with_number(index_chunks(feed_number, first, 0), 0);
}

inline bool is_in_index(std::string_view key) {
    return key.starts_with(index_table) &&
           (key.size() == index(0).size() || key.size() == index_bounds(0, 0).size());
}

inline std::string discarded_ranges(std::uint64_t feed_number) {
    return with_number(std::string{discarded_table}, feed_number);
}

inline std::string discarded_range(std::uint64_t feed_number, Id through) {
    return with_id(discarded_ranges(feed_number), through);
}

/// The key of the end of a feed's list of erasures, with which all keys of the list start. It
/// outlasts a drop, so it does not spell out the name.
inline std::string erasures(std::string_view feed) {
    return with_digest(std::string{erasure_table}, feed);
}

inline std::string producers(std::uint64_t feed_number) {
    return with_number(std::string{producer_table}, feed_number);
}

inline std::string producer_uses(std::uint64_t feed_number) {
    return with_number(std::string{producer_use_table}, feed_number);
}

/// The id in the key of a segment, of a deduplication record or of a pending entry.
inline Id id_in(std::string_view key) {
    return {number_in(key, 1), number_in(key, 2)};
}

/// What follows the table's byte and this many numbers, as far as a damaged key has it.
inline std::string_view text_in(std::string_view key, std::size_t numbers) {
    return key.substr(std::min(key.size(), 1 + numbers * sizeof(std::uint64_t)));
}

inline std::string lease(std::string_view name) {
    return std::string{lease_table}.append(name);
}

inline std::string expiry(std::uint64_t expires_ms, std::string_view lease_name) {
    return with_number(std::string{expiry_table}, expires_ms).append(lease_name);
}

inline std::string due(Slot slot, std::string_view feed) {
    return with_number(with_number(std::string{due_table}, slot.due_ms), slot.serial).append(feed);
}

inline std::string_view feed_in_due(std::string_view key) {
    return text_in(key, 2);
}

inline std::string groups(std::uint64_t feed_number) {
    return with_number(std::string{group_table}, feed_number);
}

inline std::string group(std::uint64_t feed_number, std::string_view name) {
    return groups(feed_number).append(name);
}

inline std::string group_settings(std::uint64_t feed_number, std::string_view group_name) {
    return with_number(std::string{group_settings_table}, feed_number).append(group_name);
}

/// The name in the key of a group or of its settings.
inline std::string_view name_in_group(std::string_view key) {
    return text_in(key, 1);
}

inline std::string pending_entries(std::uint64_t group_number) {
    return with_number(std::string{pending_table}, group_number);
}

inline std::string pending_entry(std::uint64_t group_number, Id id) {
    return with_id(pending_entries(group_number), id);
}

inline std::string pending_due_entries(std::uint64_t group_number) {
    return with_number(std::string{pending_due_table}, group_number);
}

inline std::string pending_due(std::uint64_t group_number, std::uint64_t due_ms, Id id) {
    return with_id(with_number(pending_due_entries(group_number), due_ms), id);
}

inline std::string lanes(std::uint64_t group_number) {
    return with_number(std::string{lane_table}, group_number);
}

inline std::string lane(std::uint64_t group_number, std::uint64_t subject_digest) {
    return with_number(lanes(group_number), subject_digest);
}

inline std::string claims(std::uint64_t group_number) {
    return with_number(std::string{claim_table}, group_number);
}

inline std::string claim(std::uint64_t group_number, std::uint64_t claim_number) {
    return with_number(claims(group_number), claim_number);
}

inline std::string claimed(std::uint64_t group_number, std::uint64_t claim_number, Id id) {
    return with_id(claim(group_number, claim_number), id);
}

/// The id in a key of `pending_due` or of `claimed`.
inline Id id_in_pending_index(std::string_view key) {
    return {number_in(key, 2), number_in(key, 3)};
}

inline std::string request_index(std::uint64_t feed_number) {
    return with_number(std::string{request_index_table}, feed_number);
}

inline std::string request_index_entry(std::uint64_t feed_number, std::string_view request_key) {
    return request_index(feed_number).append(request_key);
}

inline std::string_view key_in_request_index(std::string_view key) {
    return text_in(key, 1);
}

inline std::string requests(std::uint64_t feed_number) {
    return with_number(std::string{request_table}, feed_number);
}

inline std::string request(std::uint64_t feed_number, Slot slot, std::string_view request_key) {
    return with_number(with_number(requests(feed_number), slot.due_ms), slot.serial)
        .append(request_key);
}

inline Slot slot_in_request(std::string_view key) {
    return {number_in(key, 1), number_in(key, 2)};
}

inline std::string_view key_in_request(std::string_view key) {
    return text_in(key, 3);
}

/// The lowest key above `key`.
inline std::string just_after(std::string_view key) {
    return std::string{key} + '\0';
}

} // namespace feedlog::keys
