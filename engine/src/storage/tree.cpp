#include "storage/tree.hpp"

#include "base/descriptor.hpp"

#include <fmt/format.h>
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

/// Returns false if the read found nothing.
bool was_found(int status) {
    if (status != MDB_NOTFOUND) {
        check_lmdb(status, "read the log");
    }
    return status != MDB_NOTFOUND;
}

} // namespace

void check_lmdb(int status, std::string_view action) {
    if (status == MDB_MAP_FULL) {
        throw MapFull{};
    }
    if (status != MDB_SUCCESS) {
        throw LmdbFailure{code_for(status),
                          fmt::format("cannot {}: {}", action, mdb_strerror(status))};
    }
}

Tree::Cursor::Cursor(const Tree& tree) : handle_{nullptr, mdb_cursor_close} {
    MDB_cursor* cursor = nullptr;
    check_lmdb(mdb_cursor_open(tree.handle(), tree.database_, &cursor), "read the log");
    handle_.reset(cursor);
}

std::optional<Record> Tree::Cursor::seek(std::string_view key) {
    return move(key.empty() ? MDB_FIRST : MDB_SET_RANGE, key);
}

std::optional<Record> Tree::Cursor::next() {
    return move(MDB_NEXT);
}

std::optional<Record> Tree::Cursor::previous() {
    return move(MDB_PREV);
}

std::optional<Record> Tree::Cursor::last() {
    return move(MDB_LAST);
}

std::optional<Record> Tree::Cursor::move(int operation, std::string_view key) {
    MDB_val found = to_lmdb(key);
    MDB_val value{};
    if (!was_found(
            mdb_cursor_get(handle_.get(), &found, &value, static_cast<MDB_cursor_op>(operation)))) {
        return std::nullopt;
    }
    return Record{from_lmdb(found), from_lmdb(value)};
}

Tree::Tree(MDB_txn* handle, std::shared_lock<std::shared_mutex> map_in_use)
    : map_in_use_{std::move(map_in_use)}, handle_{handle, mdb_txn_abort} {
    check_lmdb(mdb_dbi_open(handle, nullptr, 0, &database_), "read the log");
}

std::optional<std::string_view> Tree::get(std::string_view key) const {
    MDB_val lmdb_key = to_lmdb(key);
    MDB_val value{};
    return was_found(mdb_get(handle(), database_, &lmdb_key, &value))
               ? std::optional{from_lmdb(value)}
               : std::nullopt;
}

std::span<char> Tree::put(std::string_view key, std::size_t value_bytes) {
    bytes_put_ += key.size() + value_bytes;
    MDB_val lmdb_key = to_lmdb(key);
    MDB_val value{value_bytes, nullptr};
    int status = MDB_KEYEXIST;
    if (rising_keys_) {
        status = mdb_put(handle(), database_, &lmdb_key, &value, MDB_RESERVE | MDB_APPEND);
    }
    if (status == MDB_KEYEXIST) {
        value = {value_bytes, nullptr};
        status = mdb_put(handle(), database_, &lmdb_key, &value, MDB_RESERVE);
    }
    check_lmdb(status, "write to the log");
    return {static_cast<char*>(value.mv_data), value_bytes};
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the tree behind the handle.
void Tree::erase(std::string_view key) {
    // The key may lie in a page that the deletion changes.
    const std::string copy{key};
    MDB_val lmdb_key = to_lmdb(copy);
    if (const int status = mdb_del(handle(), database_, &lmdb_key, nullptr);
        status != MDB_NOTFOUND) {
        check_lmdb(status, "write to the log");
    }
}

Tree::Shape Tree::shape() const {
    MDB_stat stat{};
    check_lmdb(mdb_stat(handle(), database_, &stat), "read the log");
    return {stat.ms_psize, stat.ms_depth, stat.ms_branch_pages, stat.ms_leaf_pages,
            stat.ms_overflow_pages};
}

std::uint64_t Tree::commit_number() const {
    return mdb_txn_id(handle());
}

int Tree::commit() {
    // If a failed assertion unwinds out of LMDB, the transaction is still ours to roll back.
    const int status = mdb_txn_commit(handle());
    std::ignore = handle_.release();
    return status;
}

} // namespace feedlog
