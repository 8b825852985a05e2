#include "storage/transaction.hpp"

#include "storage/descriptor.hpp"

#include <fmt/core.h>
#include <lmdb.h>

namespace feedlog {

namespace {

MDB_val to_lmdb(std::string_view bytes) {
    return {bytes.size(), const_cast<char*>(bytes.data())};
}

std::string_view from_lmdb(MDB_val bytes) {
    return {static_cast<const char*>(bytes.mv_data), bytes.mv_size};
}

ErrorCode code_for(int status) {
    switch (status) {
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
    case MDB_CURSOR_FULL:
    case MDB_INVALID:
    case MDB_INCOMPATIBLE:
        return ErrorCode::damaged;
    case MDB_VERSION_MISMATCH:
        return ErrorCode::unsupported_format;
    case MDB_READERS_FULL:
        return ErrorCode::busy;
    default:
        return means_no_space(status) ? ErrorCode::no_space : ErrorCode::io;
    }
}

} // namespace

void check_lmdb(int status, std::string_view action) {
    if (status == MDB_MAP_FULL) {
        throw MapFull{};
    }
    if (status != MDB_SUCCESS) {
        throw Error{code_for(status), fmt::format("cannot {}: {}", action, mdb_strerror(status))};
    }
}

Transaction::Transaction(MDB_txn* handle, std::shared_lock<std::shared_mutex> map_in_use)
    : map_in_use_{std::move(map_in_use)}, handle_{handle, mdb_txn_abort} {
    check_lmdb(mdb_dbi_open(handle, nullptr, 0, &tree_), "read the log");
}

std::optional<Record> Transaction::find(std::string_view key) const {
    const auto record = first_from(key, key);
    return record && record->key.size() == key.size() ? record : std::nullopt;
}

std::optional<Record> Transaction::first_from(std::string_view key, std::string_view prefix) const {
    MDB_cursor* cursor = nullptr;
    check_lmdb(mdb_cursor_open(handle_.get(), tree_, &cursor), "read the log");
    const std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> owner{cursor, mdb_cursor_close};
    MDB_val found = to_lmdb(key);
    MDB_val value{};
    const int status = mdb_cursor_get(cursor, &found, &value, MDB_SET_RANGE);
    if (status == MDB_NOTFOUND) {
        return std::nullopt;
    }
    check_lmdb(status, "read the log");
    if (!from_lmdb(found).starts_with(prefix)) {
        return std::nullopt;
    }
    return Record{from_lmdb(found), from_lmdb(value)};
}

std::span<char> Transaction::put(std::string_view key, std::size_t value_bytes) {
    ++writes_;
    bytes_put_ += key.size() + value_bytes;
    MDB_val lmdb_key = to_lmdb(key);
    MDB_val value{value_bytes, nullptr};
    check_lmdb(mdb_put(handle_.get(), tree_, &lmdb_key, &value, MDB_RESERVE), "write to the log");
    return {static_cast<char*>(value.mv_data), value_bytes};
}

void Transaction::erase(std::string_view key) {
    ++writes_;
    // The key may lie in a page that the deletion changes.
    const std::string copy{key};
    MDB_val lmdb_key = to_lmdb(copy);
    if (const int status = mdb_del(handle_.get(), tree_, &lmdb_key, nullptr);
        status != MDB_NOTFOUND) {
        check_lmdb(status, "write to the log");
    }
}

std::uint64_t Transaction::live_bytes() const {
    MDB_stat stat{};
    check_lmdb(mdb_stat(handle_.get(), tree_, &stat), "read the log");
    return (stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages) * stat.ms_psize;
}

int Transaction::commit() {
    return mdb_txn_commit(handle_.release());
}

} // namespace feedlog
