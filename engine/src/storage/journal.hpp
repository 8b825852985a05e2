#pragma once

// The journal, which lets a small commit cost one sync where LMDB's own commit costs two.
//
// The file has two rings, in the pages of one large LMDB value that is overwritten in place. Each
// LMDB commit is a checkpoint: it holds all earlier changes, and starts a new, random generation in
// the other ring. A small commit writes one record there, syncs it, and only then publishes the
// ring's new end in the lock file. Every process replays the published records into an overlay.
// docs/durability.md says why this is safe at each point of failure.
//
// Any thread may call `published` and `load`. The calls for writers need LMDB's write lock. The
// mutex guards only the process's replayed view, and is never held across a write or a sync.

#include "storage/data_file.hpp"
#include "storage/journal_record.hpp"
#include "storage/txn.hpp"

#include <feedlog/log.hpp>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace feedlog {

/// What the openers of a file share about its journal, in the lock file. The first opener sets it.
struct JournalState {
    /// The low 40 bits of an LMDB commit's number, and below them 24 bits for the end of its ring.
    std::atomic<std::uint64_t> published;

    /// The low 31 bits of the number of the next LMDB commit, if no record may be written before
    /// it. The top bit is set if that is because an unpublished record may be on the disk.
    std::atomic<std::uint32_t> required_commit;

    /// Those of an LMDB commit that was begun and is not known to have ended well, or 0. The
    /// headers on the disk may then differ from those that readers see.
    std::atomic<std::uint32_t> unsettled_commit;
};

/// Writing or syncing a record has failed. Until a checkpoint follows, a crash may bring it back.
class RecordInDoubt : public Error {
public:
    explicit RecordInDoubt(const Error& cause) : Error{cause} {}
};

class Journal {
public:
    Journal(const DataFile& file, JournalState& state) : file_{file}, state_{state} {}

    /// Finds the ring's end, syncs the records before it, and publishes it. The first opener calls
    /// this, since the lock file may hold anything.
    void recover(const Tree& snapshot, Durability durability);

    /// Read this before beginning a snapshot, and pass it to `load`.
    std::uint64_t published() const { return state_.published; }

    /// Whether a value of `published` names records that this snapshot's tree lacks.
    static bool has_records(const Tree& snapshot, std::uint64_t published);

    /// Whether a record after this LMDB commit was begun and not published. Under the write lock,
    /// that means that its writer has failed or died.
    bool has_record_in_doubt(std::uint64_t commit) const;

    /// Lays the published records over a snapshot. Returns false if later commits have overwritten
    /// them, so that it takes a newer snapshot. Throws `damaged`, with the sound ones laid over.
    [[nodiscard]] bool load(Txn& snapshot, std::uint64_t published);

    /// The same, but reads every record from the file, and not from this process's memory.
    [[nodiscard]] bool reload(Txn& snapshot, std::uint64_t published) const;

    /// Loads for a writer, and tells its transaction how much room the ring has.
    void begin_write(Txn& transaction);

    /// Commits a transaction that has not spilled as one record, unless that does not fit. Throws
    /// `RecordInDoubt`.
    [[nodiscard]] bool append(const Txn& transaction, Durability durability);

    /// The size of one ring as of `begin_write`, or 0 if the file has none.
    std::uint32_t ring_bytes() const { return writing_.ring_bytes; }

    /// Whether the last commit has left under an eighth of the ring.
    bool is_nearly_full() const { return writing_.end > ring_bytes() - ring_bytes() / 8; }

    /// The size that suits a file, or 0 if its cap leaves no room for rings.
    static std::uint32_t fitting_ring_bytes(std::uint64_t data_bytes,
                                            std::optional<std::uint64_t> cap);

    /// Overwrites what earlier generations have left in the current ring.
    void clear_rest_of_ring() const;

    /// Has a transaction that has spilled start the next generation, with rings of this size.
    void start_generation(Txn& transaction, std::uint32_t ring_bytes) const;

private:
    /// A generation, and its records up to `end`.
    struct View {
        std::uint64_t commit = UINT64_MAX;
        std::uint64_t generation = 0;
        std::uint64_t rings_page = 0;
        std::uint64_t file_offset = 0; ///< Of the ring.
        std::uint32_t ring_bytes = 0;
        std::uint32_t end = 0;
        Overlay overlay{};
    };

    View locate(const Tree& tree, std::uint64_t commit) const;
    bool catch_up(Txn& transaction, View& view, std::uint64_t published) const;
    bool load(Txn& transaction, std::uint64_t commit, std::uint64_t published, View* copy);
    Error damage(std::string_view problem) const;

    const DataFile& file_;
    JournalState& state_;
    View writing_; ///< Belongs to the thread that has the write lock.

    std::mutex mutex_;
    View replayed_;
};

} // namespace feedlog
