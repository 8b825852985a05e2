#pragma once

#include "base/descriptor.hpp"
#include "internal/held_locks.hpp"

#include <cstdint>
#include <filesystem>

namespace feedlog {

/// Our own descriptor of a log's file, and the locks on it that make up for what LMDB's locks miss.
/// They belong to the descriptor, so no other `close` in the process can drop them. A forked child
/// loses its copy, so that it cannot keep the locks of a parent that has died.
class DataFile {
public:
    /// An exclusive lock that a process holds while it opens, closes or replaces the file.
    class OpenLock {
    public:
        /// Throws `busy` if another process keeps it for some seconds.
        explicit OpenLock(const DataFile& file) : OpenLock{file.descriptor_, file.path_} {}
        OpenLock(const Descriptor& descriptor, const std::filesystem::path& path);
        OpenLock(OpenLock&& other) noexcept : descriptor_{std::exchange(other.descriptor_, -1)} {}
        OpenLock& operator=(OpenLock&&) = delete;
        ~OpenLock();

    private:
        HoldingLock holding_;
        int descriptor_;
    };

    /// What LMDB needs all openers of a file to have in common.
    enum class Trait { lock_file = 1, pid_namespace = 2 };

    /// Opens the file for writing if that is allowed. If it is not, and `must_write`, throws.
    DataFile(std::filesystem::path path, bool must_write);
    DataFile(DataFile&&) = default;
    DataFile& operator=(DataFile&&) = delete;
    ~DataFile();

    const std::filesystem::path& path() const { return path_; }
    const Descriptor& descriptor() const { return descriptor_; }
    bool writable() const { return writable_; }

    /// False once the path has been deleted or leads to another file.
    bool is_at_path() const;

    /// Throws if the file has lost its last name, so that what is written to it would vanish.
    void check_not_deleted() const;

    /// Throws unless all these bytes can be read.
    std::string read(std::uint64_t offset, std::size_t size) const;

    void write(std::uint64_t offset, std::string_view bytes) const;
    void write_zeros(std::uint64_t offset, std::uint64_t size) const;
    void sync() const;

    /// Writes LMDB's two header pages again and syncs them. A sync alone would pass over pages
    /// whose last sync failed. A header of `next_commit`, which no reader has seen, is marked as
    /// the older one. Call it only while holding the write transaction.
    void rewrite_headers(std::size_t page_bytes, std::uint64_t next_commit) const;

    /// Tells other openers our value of a trait. Returns false if one of them has another.
    [[nodiscard]] bool declare(Trait trait, std::uint64_t value) const;

    /// Withdraws what `declare` said, even if a forked child still holds a copy of the descriptor.
    void withdraw() const noexcept;

    bool has_other_openers() const;

    /// One process at a time does upkeep.
    [[nodiscard]] bool try_lock_upkeep() const;
    void unlock_upkeep() const noexcept;

private:
    std::filesystem::path path_;
    Descriptor descriptor_;
    bool writable_ = false;
};

/// Takes or releases a lock that belongs to the descriptor, with no wait. Returns whether it did.
bool set_lock(const Descriptor& descriptor, short type, std::int64_t start, std::int64_t length);

/// Whether anyone holds an `fcntl` lock on these bytes, other than through this descriptor.
/// A length of 0 reaches to the end.
bool is_locked(const Descriptor& descriptor, std::int64_t start, std::int64_t length);

} // namespace feedlog
