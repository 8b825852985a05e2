#include "storage/hidden_records.hpp"

#include "base/unicode.hpp"
#include "storage/keys.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

/// Whether a key has the form of its table's keys, which garbage seldom has.
bool looks_right(std::string_view key) {
    const auto is_name = [](std::string_view name) {
        return !name.empty() && is_utf8(name) && !has_control_character(name);
    };
    const bool has_number = keys::number_in(key, 0) <= UINT32_MAX;
    const std::string_view table = key.substr(0, 1);
    if (table == keys::cursor_table) {
        const std::size_t end = key.find('\0');
        return end != std::string_view::npos && is_name(key.substr(1, end - 1)) &&
               is_name(key.substr(end + 1));
    }
    if (table == keys::group_table) {
        return has_number && is_name(keys::name_in_group(key));
    }
    if (table == keys::dedup_table || table == keys::request_table ||
        table == keys::pending_table) {
        const bool has_time = keys::number_in(key, 1) >> 48U == 0;
        return has_number && has_time;
    }
    // Nothing tells a digest from garbage, and a mirror must miss no erasure.
    return table != keys::erasure_table;
}

/// A bad checksum alone is no reason: it is far likelier that another range has a damaged value.
bool may_have_had_prefix(Record record, std::string_view prefix, bool is_out_of_order) {
    if (record.key.size() < prefix.size() || record.value == removal_mark ||
        belongs_to_key(record)) {
        return false;
    }
    const std::string mended = std::string{prefix}.append(record.key.substr(prefix.size()));
    return unseal({mended, record.value}) ||
           ((is_out_of_order || !looks_right(record.key)) && may_have_wrong_key(record));
}

} // namespace

void check_none_is_hidden(const Txn& transaction, std::string_view prefix, std::string_view from,
                          std::optional<std::string_view> through) {
    const auto& stored = transaction.tree().stored();
    if (!stored) {
        return;
    }
    const auto check = [&](const StoredTree::Cursor& cursor, const std::optional<Record>& record) {
        if (!record || !may_have_had_prefix(*record, prefix, cursor.leaf_is_disordered())) {
            return;
        }
        // A repair may have removed it since the last checkpoint.
        if (const auto* change = transaction.overlay().find(record->key);
            change == nullptr || change->value) {
            throw noted_damage(fmt::format("{} has a damaged key, so a list may lack it: {}",
                                           describe_record(record->key), salvage_advice));
        }
    };
    StoredTree::Cursor cursor{*stored, prefix};
    auto record = cursor.seek(from);
    StoredTree::Cursor before = cursor;
    const auto previous = before.previous();
    check(before, previous);
    for (; record && record->key.starts_with(prefix); record = cursor.next()) {
        // Its key may now be that of a record in the journal, which the walk saw in its place.
        if (cursor.leaf_is_disordered()) {
            check(cursor, record);
        }
        if (through && record->key >= *through) {
            return;
        }
    }
    check(cursor, record);
}

} // namespace feedlog
