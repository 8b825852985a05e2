#include "storage/txn.hpp"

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

class Seeker {
public:
    Seeker(MDB_txn* transaction, MDB_dbi tree) {
        MDB_cursor* cursor = nullptr;
        check_lmdb(mdb_cursor_open(transaction, tree, &cursor), "read the log");
        cursor_.reset(cursor);
    }

    std::optional<Record> seek(std::string_view key) {
        return move(key.empty() ? MDB_FIRST : MDB_SET_RANGE, key);
    }

    std::optional<Record> move(MDB_cursor_op operation, std::string_view key = {}) {
        MDB_val found = to_lmdb(key);
        MDB_val value{};
        const int status = mdb_cursor_get(cursor_.get(), &found, &value, operation);
        if (status == MDB_NOTFOUND) {
            return std::nullopt;
        }
        check_lmdb(status, "read the log");
        return Record{from_lmdb(found), from_lmdb(value)};
    }

private:
    std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> cursor_{nullptr, mdb_cursor_close};
};

} // namespace

void check_lmdb(int status, std::string_view action) {
    if (status == MDB_MAP_FULL) {
        throw MapFull{};
    }
    if (status != MDB_SUCCESS) {
        throw Error{code_for(status), fmt::format("cannot {}: {}", action, mdb_strerror(status))};
    }
}

Txn::Txn(MDB_txn* handle, std::shared_lock<std::shared_mutex> map_in_use)
    : map_in_use_{std::move(map_in_use)}, handle_{handle, mdb_txn_abort} {
    check_lmdb(mdb_dbi_open(handle, nullptr, 0, &tree_), "read the log");
}

std::optional<Record> Txn::first_from(std::string_view key, std::string_view prefix) const {
    const auto record = Seeker{handle_.get(), tree_}.seek(key);
    return record && record->key.starts_with(prefix) ? record : std::nullopt;
}

void Txn::walk(std::string_view key, const std::function<bool(Record)>& visit) const {
    Seeker seeker{handle_.get(), tree_};
    for (auto record = seeker.seek(key); record && visit(*record);) {
        record = seeker.move(MDB_NEXT);
    }
}

std::vector<Record> Txn::around(std::string_view key, std::size_t distance) const {
    std::vector<Record> records;
    walk(key, [&](Record record) {
        records.push_back(record);
        return records.size() < distance;
    });
    Seeker seeker{handle_.get(), tree_};
    auto record = seeker.move(seeker.seek(key) ? MDB_PREV : MDB_LAST);
    for (; record && distance > 0; --distance, record = seeker.move(MDB_PREV)) {
        records.push_back(*record);
    }
    return records;
}

std::span<char> Txn::put(std::string_view key, std::size_t value_bytes) {
    ++writes_;
    bytes_put_ += key.size() + value_bytes;
    MDB_val lmdb_key = to_lmdb(key);
    MDB_val value{value_bytes, nullptr};
    int status = MDB_KEYEXIST;
    if (rising_keys_) {
        status = mdb_put(handle_.get(), tree_, &lmdb_key, &value, MDB_RESERVE | MDB_APPEND);
    }
    if (status == MDB_KEYEXIST) {
        value = {value_bytes, nullptr};
        status = mdb_put(handle_.get(), tree_, &lmdb_key, &value, MDB_RESERVE);
    }
    check_lmdb(status, "write to the log");
    return {static_cast<char*>(value.mv_data), value_bytes};
}

void Txn::erase(std::string_view key) {
    ++writes_;
    // The key may lie in a page that the deletion changes.
    const std::string copy{key};
    MDB_val lmdb_key = to_lmdb(copy);
    if (const int status = mdb_del(handle_.get(), tree_, &lmdb_key, nullptr);
        status != MDB_NOTFOUND) {
        check_lmdb(status, "write to the log");
    }
}

std::uint64_t Txn::live_bytes() const {
    MDB_stat stat{};
    check_lmdb(mdb_stat(handle_.get(), tree_, &stat), "read the log");
    return (stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages) * stat.ms_psize;
}

int Txn::commit() {
    // If a failed assertion unwinds out of LMDB, the transaction is still ours to roll back.
    const int status = mdb_txn_commit(handle_.get());
    std::ignore = handle_.release();
    return status;
}

} // namespace feedlog
