#include "storage/tree.hpp"

#include "base/descriptor.hpp"
#include "base/invariant.hpp"
#include "storage/keys.hpp"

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

bool is_hidden(Record record) {
    return record.value == removal_mark || record.key == keys::stamps.back();
}

} // namespace

void check_lmdb(int status, std::string_view action) {
    if (status == MDB_MAP_FULL) {
        throw MapFull{};
    }
    if (status != MDB_SUCCESS) {
        throw LmdbFailure{
            Error{code_for(status), fmt::format("cannot {}: {}", action, mdb_strerror(status))}};
    }
}

Tree::Cursor::Cursor(const Tree& tree, std::string_view prefix)
    : tree_{tree}, handle_{nullptr, mdb_cursor_close} {
    if (!tree.is_changed_) {
        stored_.emplace(tree.stored_.value(), prefix);
        return;
    }
    FEEDLOG_ASSERT(!tree.guard_ || !tree.guard_->has_bad_pages() || tree.asks_for_restart());
    MDB_cursor* cursor = nullptr;
    check_lmdb(mdb_cursor_open(tree.handle(), tree.database_, &cursor), "read the log");
    handle_.reset(cursor);
}

std::optional<Record> Tree::Cursor::seek(std::string_view key) {
    return skip_hidden(stored_ ? stored_->seek(key) : move(MDB_SET_RANGE, key));
}

std::optional<Record> Tree::Cursor::next() {
    return skip_hidden(step());
}

std::optional<Record> Tree::Cursor::step() {
    return stored_ ? stored_->next() : move(MDB_NEXT, key_);
}

std::optional<Record> Tree::Cursor::skip_hidden(std::optional<Record> record) {
    while (record && is_hidden(*record)) {
        record = step();
    }
    return record;
}

std::optional<Record> Tree::Cursor::move(int operation, std::string_view key) {
    if (tree_.guard_) {
        tree_.guard_->check(key, TreeGuard::Access::step);
    }
    MDB_val found = to_lmdb(key);
    MDB_val value{};
    if (!was_found(
            mdb_cursor_get(handle_.get(), &found, &value, static_cast<MDB_cursor_op>(operation)))) {
        return std::nullopt;
    }
    key_ = from_lmdb(found);
    return Record{key_, from_lmdb(value)};
}

Tree::Tree(Hold hold, const StoredTree& stored, bool writes)
    : hold_{std::move(hold)}, stored_{stored}, commit_{mdb_txn_id(handle())} {
    if (writes) {
        open_database();
    }
}

Tree::Tree(LmdbTxn handle)
    : hold_{{}, {}, std::move(handle)}, commit_{mdb_txn_id(hold_.handle.get())}, is_changed_{true} {
    open_database();
}

void Tree::open_database() {
    check_lmdb(mdb_dbi_open(handle(), nullptr, 0, &database_), "read the log");
}

std::optional<std::string_view> Tree::get(std::string_view key) const {
    const auto found = Cursor{*this, key}.seek(key);
    return found && found->key == key ? std::optional{found->value} : std::nullopt;
}

std::vector<Record> Tree::around(std::string_view key, std::size_t distance) const {
    std::vector<Record> records;
    if (!stored_) {
        return records;
    }
    const auto add = [&](Record record) {
        // A tree that has changed may no longer have the key.
        if (!is_hidden(record) && record.key != keys::rings &&
            !(is_changed_ && record.key == key)) {
            records.push_back(record);
        }
    };
    StoredTree::Cursor after{*stored_, key};
    auto record = after.seek(key);
    StoredTree::Cursor before = after;
    for (std::size_t step = 0; record && step < distance;) {
        add(*record);
        record = ++step < distance ? after.next() : std::nullopt;
    }
    for (std::size_t step = 0; step < distance && (record = before.previous()); ++step) {
        add(*record);
    }
    return records;
}

bool Tree::begin_changes() {
    if (hold_.pages != nullptr && !guard_) {
        guard_.emplace(*hold_.pages, stored_.value());
        guard_->begin();
    }
    return !guard_ || !guard_->has_bad_pages();
}

std::span<char> Tree::put(std::string_view key, std::size_t value_bytes) {
    // LMDB would keep all pages of a value that it has just written, and the leaf would then not
    // tell how many there are.
    if (const auto earlier = long_values_.find(key); earlier != long_values_.end()) {
        const auto owned = long_values_.extract(earlier);
        remove(owned.value());
        return put(owned.value(), value_bytes);
    }
    if (guard_) {
        guard_->check_change(key, TreeGuard::Access::path);
    }
    if (page_header_bytes + value_bytes > 4096) {
        long_values_.emplace(key);
    }
    is_changed_ = true;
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

void Tree::erase(std::string_view key) {
    if (guard_ && guard_->has_bad_pages()) {
        removal_mark.copy(put(key, removal_mark.size()).data(), removal_mark.size());
    } else {
        // The key may lie in a page that the deletion changes.
        remove(std::string{key});
    }
}

void Tree::remove(std::string_view key) {
    if (guard_) {
        guard_->check_change(key, TreeGuard::Access::removal);
    }
    is_changed_ = true;
    MDB_val lmdb_key = to_lmdb(key);
    if (const int status = mdb_del(handle(), database_, &lmdb_key, nullptr);
        status != MDB_NOTFOUND) {
        check_lmdb(status, "write to the log");
    }
}

void Tree::stamp() {
    for (const std::string_view key : keys::stamps) {
        try {
            const auto value = put(key, sizeof commit_ + checksum_bytes);
            std::memcpy(value.data(), &commit_, sizeof commit_);
            seal(key, value);
        } catch (const DamagedPage&) {
            continue;
        }
    }
}

TreeRoot Tree::shape() const {
    TreeRoot root;
    if (is_changed_) {
        MDB_stat stat{};
        check_lmdb(mdb_stat(handle(), database_, &stat), "read the log");
        root = {.page_bytes = stat.ms_psize,
                .depth = static_cast<std::uint16_t>(stat.ms_depth),
                .branch_pages = stat.ms_branch_pages,
                .leaf_pages = stat.ms_leaf_pages,
                .overflow_pages = stat.ms_overflow_pages};
    } else {
        root = stored_.value().header().records;
        root.page_bytes = stored_->header().free_list.page_bytes;
    }
    if (stored_) {
        // A damaged header may count more pages than the file has. The file must not grow to fit.
        const LmdbHeader& header = stored_->header();
        for (const auto count :
             {&TreeRoot::branch_pages, &TreeRoot::leaf_pages, &TreeRoot::overflow_pages}) {
            const auto added = static_cast<std::int64_t>(root.*count - header.records.*count);
            const auto before =
                static_cast<std::int64_t>(std::min(header.records.*count, header.last_page));
            root.*count = static_cast<std::uint64_t>(std::max<std::int64_t>(before + added, 0));
        }
    }
    return root;
}

int Tree::commit() {
    // If a failed assertion unwinds out of LMDB, the transaction is still ours to roll back.
    const int status = mdb_txn_commit(handle());
    std::ignore = hold_.handle.release();
    return status;
}

} // namespace feedlog
