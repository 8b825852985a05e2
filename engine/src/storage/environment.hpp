#pragma once

// The entry point of the storage layer: transactions on one open file.
//
// The file is one LMDB tree, and a journal of the changes since that tree's last commit. Readers
// get snapshots, which never block a writer. There is one writer at a time among all processes,
// since each takes the `WriteLock` and then LMDB's, which are in the shared `-lock` file. A small
// commit becomes a record in the journal. Any other is a checkpoint: an LMDB commit that takes in
// the journal's changes too.
//
// Every transaction holds `map_mutex_` shared, so that the memory map cannot move under the views
// that it hands out. Growing the map takes that mutex exclusively. A thread that already has a
// transaction would deadlock there, so each thread has at most one.

#include "internal/forking.hpp"
#include "storage/data_file.hpp"
#include "storage/file_record.hpp"
#include "storage/journal.hpp"
#include "storage/lmdb_handle.hpp"
#include "storage/lock_file.hpp"
#include "storage/page_sweep.hpp"
#include "storage/space.hpp"
#include "storage/txn.hpp"

#include <functional>
#include <mutex>
#include <shared_mutex>

namespace feedlog {

/// A log file open in LMDB. It grows the memory map when the file needs it, and reopens the file
/// after a failed commit. A process must have only one for each file; construct and destroy it
/// while holding the file's `OpenLock`.
class Environment {
public:
    using Body = std::function<void(Txn&, Space&)>;

    Environment(const DataFile& file, bool must_write, FilePages::Listeners listeners);

    bool writable() const { return file_.writable() && lock_file_.usable(); }
    Signals& signals() const { return lock_file_.signals(); }

    /// False once the file or its lock file has been moved, replaced or deleted.
    bool is_at_path() const { return file_.is_at_path() && lock_file_.is_at_path(); }

    /// Whether this is a child of the process that opened the file. It has none of the locks.
    bool is_forked() const;
    void refuse_if_forked() const;

    /// The file's record as of the last checkpoint before opening. Its size cap may be out of date.
    /// Throws if it or the journal is damaged, in which case the file is open only to be verified.
    const FileRecord& file_record() const;

    /// Moves the file to the current format and to this mode, under both of LMDB's headers. Call it
    /// only as the sole opener, while no other thread writes.
    void convert(Durability durability);

    /// A snapshot. A thread holds one transaction at a time, and never across a wait.
    Txn read();

    /// A snapshot that will be held for long. It first gives the map room, which cannot grow then.
    /// It reads the journal from the file. If that is damaged, it shows the commits before the
    /// damage. It takes no earlier check of a page for done, and asks the disk first.
    Txn long_read(std::optional<Error>& journal_damage);

    /// Has the next checkpoint start with an audit, which mends what it can.
    void request_audit() { audit_is_due_ = true; }

    /// A number that changes with each commit to the journal, or nothing if the journal is empty
    /// and has no record in doubt.
    std::optional<std::uint64_t> journal_position();

    /// Whether a checkpoint will soon be needed, as of this process's last write.
    bool journal_is_nearly_full() const { return journal_is_nearly_full_; }

    /// Commits what `body` writes. `body` runs again, on a new transaction, if room had to be made.
    /// One thread of the process at a time may call this.
    void write(const Body& body);

    /// The commit number of the oldest snapshot that a living process holds, or of the last commit.
    /// Pages that earlier commits have freed are out of every reader's reach.
    std::uint64_t oldest_snapshot();

    // These two are for a `body` whose transaction has changed nothing.

    /// As `Journal::clear_rest_of_ring`.
    void clear_rest_of_ring() const { journal_.clear_rest_of_ring(); }

    /// As `PageSweep::punch_free_pages`. The file keeps its ballast.
    std::optional<std::uint64_t> punch_free_pages(const Txn& transaction, std::uint64_t from,
                                                  PageSweep::Time slice);

    /// Throws `damaged` if the list of free pages cannot be trusted. Returns false if the tree has
    /// bad pages, which hide others that are not free.
    bool audit_free_pages();

private:
    void check_headers();
    void open();
    Tree begin(unsigned flags);
    std::optional<StoredTree> find_tree(MDB_txn* reader);
    void force_checkpoint();
    Error discard(const RecordInDoubt& failure);
    bool release_freed_pages();
    void wait_for_old_readers();
    void write_growing(const Body& body);
    void write_with_ballast(const Body& body);
    bool has_old_buffers(const Txn& transaction) const;
    bool can_drop_buffers(const Txn& transaction) const;
    bool try_write(const Body& body);
    bool try_commit(Txn& transaction, const Body& body);
    bool try_journal(const Txn& transaction);
    void checkpoint(Txn& transaction);
    std::uint32_t next_ring_bytes(const Txn& transaction);
    std::uint64_t room_to_commit(const Txn& transaction) const;
    void settle(const Tree& writer);
    void try_to_settle();
    bool has_panicked() const;
    void reopen(bool even_if_sound);
    std::uint64_t fitting_map_bytes(std::uint64_t at_least) const;
    void remap(std::uint64_t at_least);
    void resize_map(std::uint64_t bytes);
    std::unique_lock<std::shared_mutex> exclude_transactions();
    void free_dead_readers();

    const DataFile& file_;
    const ProcessId opener_;
    LockFile lock_file_;
    FilePages pages_;
    std::atomic<bool> audit_is_due_ = false;
    Space space_;
    Journal journal_;
    WriteLock write_lock_;
    std::atomic<bool> journal_is_nearly_full_ = false;
    FileRecord record_;
    std::optional<Error> opening_damage_; ///< In the file's record or in the journal.

    /// The commit number of a snapshot whose reader was waited for in vain.
    std::optional<std::uint64_t> lasting_snapshot_;

    /// Transactions share `map_mutex_`. They pass `turnstile_` first, so that they cannot starve a
    /// thread that needs the members below for itself.
    std::mutex turnstile_;
    std::shared_mutex map_mutex_;
    LmdbHandle lmdb_{nullptr, nullptr};
    std::atomic<std::uint64_t> map_bytes_ = 0;

    /// LMDB keeps the buffers of the pages that it writes, and uses them again uncleared. This is
    /// the number of the first commit that may have left bytes in them.
    std::atomic<std::uint64_t> buffers_since_ = UINT64_MAX;

    /// The size cap that the map enforces, or 0.
    std::atomic<std::uint64_t> cap_ = 0;

    /// The commit at which the cap and the start of the last scrub were read. Only a checkpoint
    /// changes them.
    std::uint64_t checked_at_ = 0;
};

} // namespace feedlog
