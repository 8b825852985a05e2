// How an `Environment` commits: to the journal or as a checkpoint. A try that lacks room in the
// map, in the file or on the disk throws, and the change runs again once that room has been made.

#include "base/errors.hpp"
#include "base/invariant.hpp"
#include "internal/held_locks.hpp"
#include "storage/environment.hpp"

#include <fmt/format.h>
#include <lmdb.h>

#include <algorithm>
#include <thread>

namespace feedlog {

namespace {

/// A commit might take pages that the file cannot grow to hold.
struct FileFull {};

/// A commit has found the disk full, and the file has holes.
struct HoleUnfilled {};

/// LMDB's page buffers may hold erased bytes, which a commit would bring back into the file.
struct OldBuffers {};

/// The transaction has met damage that the next one can get past.
struct Restart : Error {
    Restart()
        : Error{ErrorCode::damaged, fmt::format("the file's tree is damaged: {}", salvage_advice)} {
    }
};

constexpr std::chrono::seconds longest_wait_for_readers{5};

Error unknown_outcome(std::string_view cause) {
    return {ErrorCode::outcome_unknown,
            fmt::format("the last write of a commit failed ({}), so the change may or may not have "
                        "happened: read the feed to find out",
                        cause)};
}

} // namespace

void Environment::write(const Body& body) {
    for (bool first_try = true;; first_try = false) {
        try {
            write_growing(body);
            return;
        } catch (const Error& error) {
            if (error.code() == ErrorCode::outcome_unknown) {
                try_to_settle();
            }
            if (error.code() != ErrorCode::no_space) {
                throw;
            }
            space_.note_refusal();
            if (first_try && release_freed_pages()) {
                continue;
            }
            if (lasting_snapshot_) {
                throw Error{ErrorCode::no_space,
                            fmt::format("a long read, such as a backup, keeps free pages from "
                                        "being used until it ends, and {}",
                                        error.what())};
            }
            throw;
        }
    }
}

void Environment::force_checkpoint() {
    write_growing([](Txn& transaction, Space&) { transaction.spill(); });
}

/// A checkpoint without the record ends its generation, so that no crash can bring it back.
Error Environment::discard(const RecordInDoubt& failure) {
    // Linux reports a failed write to each of the file's descriptors once, and LMDB has two.
    constexpr int attempts = 3;
    for (int attempt = 0; attempt < attempts; ++attempt) {
        try {
            force_checkpoint();
            return {failure.code(), failure.what()};
        } catch (const Error&) {
            continue;
        }
    }
    return unknown_outcome(failure.what());
}

/// LMDB uses a page that a commit has freed only once another commit has followed, and no reader
/// has a snapshot from before that one. This brings both about, and returns false if it cannot
/// commit.
bool Environment::release_freed_pages() {
    try {
        wait_for_old_readers();
        force_checkpoint();
        wait_for_old_readers();
        return true;
    } catch (const Error&) {
        // Whatever became of this commit, the caller's change did not happen.
        try_to_settle();
        return false;
    }
}

/// Even the shortest read can lose the CPU for a time in which hundreds of commits fill the file
/// with pages that it holds back. A reader that outlasts the wait is not waited for again.
void Environment::wait_for_old_readers() {
    const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_readers;
    const std::uint64_t last_commit = begin(MDB_RDONLY).commit_number();
    // LMDB gives no signal when a reader leaves.
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
        const std::uint64_t oldest = oldest_snapshot();
        if (oldest >= last_commit) {
            lasting_snapshot_.reset();
            return;
        }
        if (oldest == lasting_snapshot_ || std::chrono::steady_clock::now() >= deadline) {
            lasting_snapshot_ = oldest;
            return;
        }
    }
}

void Environment::write_growing(const Body& body) {
    // A tree that goes on changing under the audits is given up on.
    int restarts_left = 1000;
    for (bool confined = false;;) {
        try {
            if (try_write(body)) {
                return;
            }
            remap(0);
        } catch (const Restart& restart) {
            if (--restarts_left == 0) {
                throw Error{restart};
            }
        } catch (const RecordInDoubt& failure) {
            throw discard(failure);
        } catch (const OldBuffers&) {
            reopen(true);
        } catch (const HoleUnfilled&) {
            write_with_ballast(body);
            return;
        } catch (const FileFull&) {
            // LMDB counts a page that it takes and frees again, but does not write it. Only the
            // map keeps such a page from lying past the end, where the file would seem truncated.
            const auto alone = exclude_transactions();
            resize_map(file_.descriptor().size());
            confined = true;
        } catch (const MapFull&) {
            if (confined) {
                throw space_.growth_refused();
            }
            const std::uint64_t before = map_bytes_;
            if (fitting_map_bytes(before) <= before) {
                throw space_.cap_reached();
            }
            remap(before);
        }
    }
}

/// Gives the disk all blocks that hold no data, so that LMDB can have them for the holes that it
/// has chosen. Afterwards the file takes back what is left of them.
void Environment::write_with_ballast(const Body& body) {
    audit_free_pages();
    const std::uint64_t held = file_.descriptor().disk_bytes();
    space_.set_ballast_spent(true);
    const std::shared_ptr<void> take_back{nullptr, [&](void*) {
                                              space_.set_ballast_spent(false);
                                              ignore_failure<Error>(
                                                  [&] { space_.keeps_blocks(held); });
                                          }};
    {
        const HoldingLock holding;
        const std::scoped_lock lock{write_lock_};
        const Txn transaction{begin(0)};
        settle(transaction.tree());
        punch_free_pages(transaction, 0, PageSweep::Time::max());
    }
    write_growing(body);
}

/// Returns false, with nothing written, if the map must first follow a new size cap.
bool Environment::try_write(const Body& body) {
    const HoldingLock holding;
    const std::scoped_lock lock{write_lock_};
    if (audit_is_due_.exchange(false)) {
        pages_.health() = {};
    }
    if (const auto& refusal = pages_.health().refusal) {
        throw Error{ErrorCode::damaged, *refusal};
    }
    Txn transaction{begin(0)};
    try {
        return try_commit(transaction, body);
    } catch (const Error&) {
        if (transaction.tree().asks_for_restart()) {
            throw Restart{};
        }
        throw;
    }
}

bool Environment::try_commit(Txn& transaction, const Body& body) {
    file_.check_not_deleted();
    settle(transaction.tree());
    journal_.begin_write(transaction);
    if (const std::uint64_t commit = transaction.tree().commit_number(); commit != checked_at_) {
        const bool buffers_are_old = has_old_buffers(transaction);
        if (buffers_are_old && can_drop_buffers(transaction)) {
            throw OldBuffers{};
        }
        const auto cap = FileRecord::read(transaction, file_.path()).max_file_bytes.value_or(0);
        checked_at_ = buffers_are_old ? 0 : commit;
        if (cap_.exchange(cap) != cap) {
            return false;
        }
    }
    buffers_since_ = std::min(buffers_since_.load(), transaction.tree().commit_number());
    space_.begin(transaction.live_bytes(), cap_ == 0 ? std::nullopt : std::optional{cap_.load()});
    body(transaction, space_);
    // The body may have caught these.
    if (const auto& refusal = pages_.health().refusal;
        refusal || transaction.tree().asks_for_restart()) {
        throw Error{ErrorCode::damaged, refusal.value_or("")};
    }
    const bool needs_checkpoint = transaction.has_spilled() || transaction.has_met_flipped_key() ||
                                  (transaction.writes() > 0 && !try_journal(transaction));
    journal_is_nearly_full_ = !needs_checkpoint && journal_.is_nearly_full();
    if (needs_checkpoint) {
        checkpoint(transaction);
    }
    return true;
}

/// The length of file with which a checkpoint succeeds even if it can use no free page.
std::uint64_t Environment::room_to_commit(const Txn& transaction) const {
    const std::uint64_t used = used_bytes(lmdb_);
    return used + transaction.checkpoint_bytes() + reserve_bytes(used);
}

/// A change is acknowledged from the journal only if its checkpoint is sure to fit. The bound on
/// that checkpoint's size also bounds the overlay's memory, and the room that the file keeps spare.
bool Environment::try_journal(const Txn& transaction) {
    const std::uint64_t room = room_to_commit(transaction);
    return transaction.checkpoint_bytes() <=
               4 * std::uint64_t{journal_.ring_bytes()} + (256 << 10) &&
           space_.reaches(room) && space_.keeps_end(used_bytes(lmdb_), room) &&
           journal_.append(transaction, record_.durability);
}

/// Rings follow the size of the data while there is room to replace them, and give way to a size
/// cap at once. They shrink late, so that data of a steady size keeps its rings.
std::uint32_t Environment::next_ring_bytes(const Txn& transaction) {
    const auto cap = space_.next_cap();
    const std::uint32_t present = journal_.ring_bytes();
    const std::uint32_t fitting =
        Journal::fitting_ring_bytes(transaction.live_bytes() - 2 * std::uint64_t{present}, cap);
    const std::uint32_t kept =
        present <= Journal::fitting_ring_bytes(UINT64_MAX, cap) ? present : 0;
    const bool is_due = fitting > kept || fitting <= kept / 4;
    const std::uint64_t more_room = 2 * std::uint64_t{fitting} + (32 << 10);
    return is_due && space_.reaches(room_to_commit(transaction) + more_room) ? fitting : kept;
}

void Environment::checkpoint(Txn& transaction) {
    // A killed reader would keep free pages from being used.
    free_dead_readers();
    transaction.spill();
    transaction.move_to_tree();
    journal_.start_generation(transaction, next_ring_bytes(transaction));
    transaction.tree().stamp();
    const std::uint64_t room = room_to_commit(transaction);
    space_.extend_to(room);
    if (!space_.reaches(std::min<std::uint64_t>(room, map_bytes_))) {
        throw FileFull{};
    }

    auto& unsettled = signals().journal.unsettled_commit;
    auto number = static_cast<std::uint32_t>(transaction.tree().commit_number()) | 1U << 31;
    FEEDLOG_ASSERT(unsettled == 0);
    unsettled = number;
    const int status = transaction.tree().commit();
    if (status != MDB_SUCCESS && has_panicked()) {
        throw unknown_outcome(mdb_strerror(status));
    }
    // The write lock is gone, so the number may be that of the next writer by now.
    unsettled.compare_exchange_strong(number, 0);
    // LMDB reports a short write as EIO.
    const int cause = status == EIO && space_.is_exhausted() ? ENOSPC : status;
    if (means_no_space(cause) && !space_.ballast_is_spent() && space_.has_holes()) {
        throw HoleUnfilled{};
    }
    check_lmdb(cause, "commit to the log");
    // The commit stands without its copy, and the next sync takes that to the disk.
    if (const auto header = pages_.headers().of_commit(transaction.tree().commit_number())) {
        HeaderPages::write_copy(file_.descriptor(), *header);
    }
}

/// After a checkpoint has failed at its last write, the disk and the page cache may disagree on
/// whether it happened. The next one would then overwrite pages that the disk's header points to,
/// and a record could go to a ring that it does not.
void Environment::settle(const Tree& writer) {
    if (auto& unsettled = signals().journal.unsettled_commit; unsettled != 0) {
        file_.rewrite_headers(page_bytes(lmdb_), writer.commit_number());
        unsettled = 0;
    }
}

void Environment::try_to_settle() {
    try {
        const HoldingLock holding;
        const std::scoped_lock lock{write_lock_};
        settle(begin(0));
    } catch (const Error&) {
        // The next write tries again, and is refused until that works.
        return;
    }
}

} // namespace feedlog
