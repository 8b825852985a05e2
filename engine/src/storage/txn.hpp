#pragma once

#include <feedlog/error.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string_view>
#include <vector>

struct MDB_txn;

namespace feedlog {

/// A key and its value, in the map. They last until their transaction ends or writes.
struct Record {
    std::string_view key;
    std::string_view value;
};

/// A write needs more pages than the memory map has.
class MapFull : public Error {
public:
    MapFull() : Error{ErrorCode::no_space, "the file has outgrown its memory map"} {}
};

/// Throws the `Error` for an LMDB status other than success.
void check_lmdb(int status, std::string_view action);

/// One LMDB transaction, which is rolled back unless it is committed. One that writes stays on the
/// thread that began it.
class Txn {
public:
    /// Takes over `handle`. `map_in_use` keeps the map in place for as long as it lives.
    explicit Txn(MDB_txn* handle, std::shared_lock<std::shared_mutex> map_in_use = {});

    /// The first record at or above `key`, if its key starts with `prefix`.
    std::optional<Record> first_from(std::string_view key, std::string_view prefix) const;
    std::optional<Record> first_in(std::string_view prefix) const {
        return first_from(prefix, prefix);
    }

    /// Visits records in the order they lie in, from the first at or above `key`, for as long as
    /// `visit` returns true. Unlike seeking from key to key, it is not led astray by a damaged one.
    void walk(std::string_view key, const std::function<bool(Record)>& visit) const;

    /// Up to `distance` records on each side of where a search for `key` ends.
    std::vector<Record> around(std::string_view key, std::size_t distance) const;

    /// Makes a record and returns its value, which the caller fills before any other call.
    std::span<char> put(std::string_view key, std::size_t value_bytes);
    void erase(std::string_view key);

    /// Fills pages to the brim where keys are put in order.
    void expect_rising_keys() { rising_keys_ = true; }

    /// The size of the pages that hold records.
    std::uint64_t live_bytes() const;

    MDB_txn* handle() const { return handle_.get(); }
    std::uint64_t writes() const { return writes_; }
    std::uint64_t bytes_put() const { return bytes_put_; }

    /// Returns LMDB's status, since what a failure means depends on the state of the file.
    [[nodiscard]] int commit();

private:
    std::shared_lock<std::shared_mutex> map_in_use_;
    std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> handle_;
    unsigned tree_ = 0;
    bool rising_keys_ = false;
    std::uint64_t writes_ = 0;
    std::uint64_t bytes_put_ = 0;
};

} // namespace feedlog
