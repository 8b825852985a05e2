#include "storage/hidden_records.hpp"

#include "base/unicode.hpp"
#include "storage/keys.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

namespace {

/// Whether a key starts as those of its table do, which garbage seldom does.
bool looks_right(std::string_view key) {
    const auto is_name = [](std::string_view name) {
        return !name.empty() && is_utf8(name) && !has_control_character(name);
    };
    const bool has_number = keys::number_in(key, 0) <= UINT32_MAX;
    const std::string_view table = key.substr(0, 1);
    if (table == keys::cursor_table) {
        const std::size_t end = key.find('\0');
        return end != std::string_view::npos && is_name(key.substr(1, end - 1));
    }
    if (table == keys::group_table) {
        return has_number && is_name(keys::name_in_group(key));
    }
    if (table == keys::dedup_table || table == keys::request_table ||
        table == keys::pending_table) {
        const bool has_time = keys::number_in(key, 1) >> 48U == 0;
        return has_number && has_time;
    }
    return true;
}

/// Whether a record may have had a key under `prefix`, from `from` on. That takes a sign of damage
/// to the key itself, since a damaged value in one feed must not stop the feeds beside it.
bool may_belong(Record record, std::string_view prefix, std::string_view from,
                bool leaf_is_disordered) {
    if (record.value == removal_mark || belongs_to_key(record)) {
        return false;
    }
    if (const auto key = true_key_of(record)) {
        return key->starts_with(prefix) && *key >= from;
    }
    if (record.key.size() < prefix.size()) {
        return false;
    }
    const std::string with_prefix = std::string{prefix}.append(record.key.substr(prefix.size()));
    // Nothing tells the digest in an erasure's key from garbage, and a mirror must miss none.
    return leaf_is_disordered || belongs_to_key({with_prefix, record.value}) ||
           !looks_right(record.key) ||
           (prefix.starts_with(keys::erasure_table) && is_garbled(record));
}

} // namespace

std::optional<std::string> find_hidden(const Txn& transaction, std::string_view prefix,
                                       std::string_view from,
                                       std::optional<std::string_view> through) {
    const auto& stored = transaction.tree().stored();
    if (!stored) {
        return std::nullopt;
    }
    std::optional<std::string> hidden;
    const auto look_at = [&](const StoredTree::Cursor& place, const std::optional<Record>& record) {
        // The stored tree still has what a repair has removed since the last checkpoint.
        if (const bool is_disordered = place.leaf_is_disordered();
            record && may_belong(*record, prefix, from, is_disordered) &&
            (is_disordered || transaction.first_in(record->key))) {
            hidden = record->key;
        }
    };
    StoredTree::Cursor cursor{*stored, prefix};
    auto record = cursor.seek(from);
    StoredTree::Cursor before = cursor;
    const auto previous = before.previous();
    look_at(before, previous);
    for (; record && record->key.starts_with(prefix); record = cursor.next()) {
        // If a damaged key equals one in the journal, the walk has seen only the journal's record.
        if (cursor.leaf_is_disordered()) {
            look_at(cursor, record);
        }
        if (through && record->key >= *through) {
            return hidden;
        }
    }
    look_at(cursor, record);
    return hidden;
}

void check_none_is_hidden(const Txn& transaction, std::string_view prefix, std::string_view from,
                          std::optional<std::string_view> through) {
    if (const auto key = find_hidden(transaction, prefix, from, through)) {
        throw noted_damage(describe_record(*key) +
                           " has a damaged key, so a list may lack it: run `feedlog verify "
                           "--repair`, or --salvage");
    }
}

} // namespace feedlog
