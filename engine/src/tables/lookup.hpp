#pragma once

// Ways to look up records that several tables share.

#include "storage/hidden_records.hpp"
#include "storage/record.hpp"

#include <algorithm>

namespace feedlog {

/// Visits the records under `prefix`, from the key `from` on, while `visit` returns true.
void walk_prefix(const Txn& transaction, std::string_view prefix, std::string_view from,
                 const auto& visit) {
    transaction.walk(
        from, [&](Record record) { return record.key.starts_with(prefix) && visit(record); },
        prefix);
}

/// The same, but it throws rather than leave out a record whose key is damaged.
void walk_all(const Txn& transaction, std::string_view prefix, std::string_view from,
              const auto& visit) {
    std::optional<std::string_view> stopped_at;
    walk_prefix(transaction, prefix, from, [&](Record record) {
        stopped_at = visit(record) ? std::nullopt : std::optional{record.key};
        return !stopped_at;
    });
    check_none_is_hidden(transaction, prefix, from, stopped_at);
}

/// As `walk_prefix`, but it passes over bad pages.
void walk_readable(const Txn& transaction, std::string_view prefix, std::string from,
                   const auto& visit) {
    for (;;) {
        try {
            walk_prefix(transaction, prefix, from, visit);
            return;
        } catch (const DamagedPage& damage) {
            if (damage.next_key() <= from || !damage.next_key()->starts_with(prefix)) {
                return;
            }
            from = *damage.next_key();
        }
    }
}

/// The key of the first record that `walk_readable` finds.
inline std::optional<std::string> first_readable_key(const Txn& transaction,
                                                     std::string_view prefix, std::string from) {
    std::optional<std::string> key;
    walk_readable(transaction, prefix, std::move(from), [&](Record record) {
        key = record.key;
        return false;
    });
    return key;
}

/// The number of records under `prefix`, or `most` if that is less.
inline std::uint64_t count_keys(const Txn& transaction, std::string_view prefix,
                                std::uint64_t most) {
    std::uint64_t count = 0;
    walk_prefix(transaction, prefix, prefix, [&](Record) { return ++count < most; });
    return std::min(count, most);
}

/// The record with this key, unchecked. Unlike `find_record`, this throws only for a bad page.
inline std::optional<Record> find_unchecked(const Txn& transaction, std::string_view key) {
    const auto record = transaction.first_in(key);
    return record && record->key == key ? record : std::nullopt;
}

/// Loads a record that another record refers to, so that its absence is damage.
template <class T>
T load_existing(const Txn& transaction, std::string_view key) {
    const auto record = find_record(transaction, key);
    return record ? decode<T>(*record) : throw damaged_record(key);
}

/// Returns the optional that `find` returns, or nothing if it throws `damaged`.
auto nothing_if_damaged(const auto& find) -> decltype(find()) try {
    return find();
} catch (const LmdbFailure&) {
    throw;
} catch (const Error& error) {
    if (error.code() != ErrorCode::damaged) {
        throw;
    }
    return std::nullopt;
}

} // namespace feedlog
