#pragma once

// One LMDB transaction on the file's one tree, without the journal's changes. Code above `storage`
// uses `Txn` instead.
//
// Until it has changed something, it reads the file's pages itself, as a `StoredTree`. From then on
// LMDB does all the work, behind a `TreeGuard`.

#include "storage/tree_guard.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <shared_mutex>
#include <span>
#include <string_view>
#include <vector>

struct MDB_txn;
struct MDB_cursor;

namespace feedlog {

/// A write needs more pages than the memory map has.
class MapFull : public Error {
public:
    MapFull() : Error{ErrorCode::no_space, "the file has outgrown its memory map"} {}
};

/// Throws the `Error` for an LMDB status other than success.
void check_lmdb(int status, std::string_view action);

using LmdbTxn = std::unique_ptr<MDB_txn, void (*)(MDB_txn*)>;

/// It is rolled back unless it is committed. One that writes stays on the thread that began it.
class Tree {
public:
    /// Each call returns the record that it moves to, or nothing at the end.
    class Cursor {
    public:
        /// Damage does not count where no key can start with `prefix`.
        Cursor(const Tree& tree, std::string_view prefix);

        /// Moves to the first record at or above `key`.
        std::optional<Record> seek(std::string_view key);
        std::optional<Record> next();

    private:
        std::optional<Record> step();
        std::optional<Record> move(int operation, std::string_view key);
        std::optional<Record> skip_hidden(std::optional<Record> record);

        const Tree& tree_;
        std::optional<StoredTree::Cursor> stored_;
        std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> handle_;
        std::string_view key_;
    };

    /// What a transaction on an open log holds.
    struct Hold {
        DamageCollector collector;
        std::shared_lock<std::shared_mutex> map_in_use;
        LmdbTxn handle{nullptr, nullptr};
        FilePages* pages = nullptr;
    };

    /// A transaction on an open log, which starts from `stored`.
    Tree(Hold hold, const StoredTree& stored, bool writes);

    /// One that writes a new file, whose pages need no check.
    explicit Tree(LmdbTxn handle);

    /// One that only reads these pages, which the caller keeps in place.
    explicit Tree(const StoredTree& stored) : stored_{stored}, commit_{stored.header().commit} {}

    std::optional<std::string_view> get(std::string_view key) const;

    /// Up to `distance` of the stored records on each side of where a search for `key` ends.
    std::vector<Record> around(std::string_view key, std::size_t distance) const;

    /// Call it before the first change. Returns false if the tree has bad pages. It then cannot be
    /// read once it has changed.
    [[nodiscard]] bool begin_changes();

    /// Makes a record and returns its value, which the caller fills before any other call. Both
    /// throw `DamagedPage`, with nothing changed, if the key's leaf is bad.
    std::span<char> put(std::string_view key, std::size_t value_bytes);
    void erase(std::string_view key);

    /// As `TreeGuard::mend_key`, once changes have begun.
    void mend_key(std::string_view key) { guard_.value().mend_key(key); }

    /// Writes the number of the coming commit in the stamps.
    void stamp();

    /// Whether a call has thrown for something that another transaction can get past.
    bool asks_for_restart() const { return guard_ && guard_->asks_for_restart(); }

    /// Fills pages to the brim where keys are put in order.
    void expect_rising_keys() { rising_keys_ = true; }

    /// Its depth and its counts of pages.
    TreeRoot shape() const;

    /// The commit that it starts from, unless it writes a new file.
    const std::optional<StoredTree>& stored() const { return stored_; }

    /// Null unless it belongs to an open log.
    FilePages* pages() const { return hold_.pages; }

    /// As `StoredTree::ask_disk_first`.
    void ask_disk_first() { stored_.value().ask_disk_first(); }

    /// The sizes of the keys and values that were put.
    std::uint64_t bytes_put() const { return bytes_put_; }

    /// The number of the LMDB commit that a reader sees, or that a writer would make.
    std::uint64_t commit_number() const { return commit_; }

    /// Returns LMDB's status, since what a failure means depends on the state of the file.
    [[nodiscard]] int commit();

private:
    MDB_txn* handle() const { return hold_.handle.get(); }
    void open_database();
    void remove(std::string_view key);

    Hold hold_;
    std::optional<StoredTree> stored_;
    mutable std::optional<TreeGuard> guard_;
    std::uint64_t commit_ = 0;
    unsigned database_ = 0;
    bool is_changed_ = false;
    bool rising_keys_ = false;
    std::uint64_t bytes_put_ = 0;
    std::set<std::string, std::less<>> long_values_; ///< The keys of those put, of several pages.
};

} // namespace feedlog
