#pragma once

// One LMDB transaction on the file's one tree, as LMDB has it: without the journal's changes.
// Code above `storage` uses `Txn` instead.

#include <feedlog/error.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string_view>

struct MDB_txn;
struct MDB_cursor;

namespace feedlog {

/// Views of a key and its value. They last until their transaction ends or writes.
struct Record {
    std::string_view key;
    std::string_view value;
};

/// A write needs more pages than the memory map has.
class MapFull : public Error {
public:
    MapFull() : Error{ErrorCode::no_space, "the file has outgrown its memory map"} {}
};

/// LMDB has refused a call. That may have ended the transaction, so it must not be used further.
class LmdbFailure : public Error {
public:
    using Error::Error;
};

/// Throws the `Error` for an LMDB status other than success.
void check_lmdb(int status, std::string_view action);

/// It is rolled back unless it is committed. One that writes stays on the thread that began it.
class Tree {
public:
    /// Each call returns the record that it moves to, or nothing at either end.
    class Cursor {
    public:
        explicit Cursor(const Tree& tree);

        /// Moves to the first record at or above `key`.
        std::optional<Record> seek(std::string_view key);
        std::optional<Record> next();
        std::optional<Record> previous();
        std::optional<Record> last();

    private:
        std::optional<Record> move(int operation, std::string_view key = {});

        std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> handle_;
    };

    struct Shape {
        std::uint64_t page_bytes = 0;
        std::uint64_t depth = 0;
        std::uint64_t branch_pages = 0;
        std::uint64_t leaf_pages = 0;
        std::uint64_t overflow_pages = 0;
    };

    /// Takes over `handle`. `map_in_use` keeps the memory map in place for as long as this lives.
    explicit Tree(MDB_txn* handle, std::shared_lock<std::shared_mutex> map_in_use = {});

    std::optional<std::string_view> get(std::string_view key) const;

    /// Makes a record and returns its value, which the caller fills before any other call.
    std::span<char> put(std::string_view key, std::size_t value_bytes);
    void erase(std::string_view key);

    /// Fills pages to the brim where keys are put in order.
    void expect_rising_keys() { rising_keys_ = true; }

    Shape shape() const;

    /// The sizes of the keys and values that were put.
    std::uint64_t bytes_put() const { return bytes_put_; }

    /// The number of the LMDB commit that a reader sees, or that a writer would make.
    std::uint64_t commit_number() const;

    MDB_txn* handle() const { return handle_.get(); }

    /// Returns LMDB's status, since what a failure means depends on the state of the file.
    [[nodiscard]] int commit();

private:
    std::shared_lock<std::shared_mutex> map_in_use_;
    std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> handle_;
    unsigned database_ = 0;
    bool rising_keys_ = false;
    std::uint64_t bytes_put_ = 0;
};

} // namespace feedlog
