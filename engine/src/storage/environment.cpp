#include "storage/environment.hpp"

#include "base/errors.hpp"
#include "base/invariant.hpp"
#include "internal/held_locks.hpp"
#include "storage/keys.hpp"
#include "storage/page_audit.hpp"
#include "storage/record.hpp"

#include <fmt/format.h>
#include <lmdb.h>
#include <unistd.h>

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

/// Runs a step, and keeps its error if that is the first about damage.
void keep_damage(std::optional<Error>& damage, const auto& step) {
    try {
        step();
    } catch (const Error& error) {
        if (error.code() != ErrorCode::damaged) {
            throw;
        }
        damage = damage.value_or(error);
    }
}

/// Under `process`, a power cut may take back the last checkpoint. The one before is then whole.
unsigned sync_flags(Durability durability) {
    return durability == Durability::process ? MDB_NOMETASYNC : 0;
}

} // namespace

Environment::Environment(const DataFile& file, bool must_write, FilePages::Listeners listeners)
    : file_{file}, opener_{this_process()}, lock_file_{file, must_write},
      pages_{file, std::move(listeners)}, space_{file, signals().punches},
      journal_{file, signals().journal}, write_lock_{file, signals().writer} {
    check_headers();
    open();
    // The format comes first, since a later one may have another journal.
    keep_damage(opening_damage_,
                [&] { record_ = FileRecord::read(Txn{begin(MDB_RDONLY)}, file_.path()); });
    keep_damage(opening_damage_, [&] {
        if (!file_.has_other_openers() || !lock_file_.usable()) {
            journal_.recover(begin(MDB_RDONLY), record_.durability);
        }
        read();
    });
    lock_file_.keep();
    mdb_env_set_flags(lmdb_.get(), sync_flags(record_.durability), 1);
}

const FileRecord& Environment::file_record() const {
    if (opening_damage_) {
        throw Error{*opening_damage_};
    }
    return record_;
}

/// LMDB opens no file with a bad header, and may take the older one for the newer.
void Environment::check_headers() {
    const auto headers = [&] { return HeaderPages::read(file_.descriptor()); };
    if (headers().need_mending() && writable()) {
        const HoldingLock holding;
        const std::scoped_lock lock{write_lock_};
        pages_.mend_headers(headers());
    }
    // Another opener has checked them, and may be writing one now.
    if (file_.has_other_openers()) {
        return;
    }
    if (!headers().are_certain() || headers().need_mending()) {
        throw file_failure(
            ErrorCode::damaged, file_.path(),
            headers().are_certain()
                ? "has a damaged header, which the next opener that may write restores"
                : fmt::format("has a damaged header, which may hide its last commit: {}",
                              salvage_advice));
    }
}

void Environment::open() {
    // LMDB opens both files by name, and would create them anew.
    if (!is_at_path()) {
        throw file_failure(ErrorCode::io, file_.path(),
                           "or its -lock file was moved or deleted while open");
    }
    unsigned flags = sync_flags(record_.durability);
    flags |= writable() ? 0U : MDB_RDONLY;
    flags |= lock_file_.usable() ? 0U : MDB_NOLOCK;
    map_bytes_ = fitting_map_bytes(0);
    auto lmdb = open_lmdb(file_.path(), flags, map_bytes_);

    const std::uint64_t used = used_bytes(lmdb);
    if (const std::uint64_t size = file_.descriptor().size(); size < used) {
        throw file_failure(ErrorCode::damaged, file_.path(),
                           fmt::format("is truncated: it has {} of at least {} bytes. {}", size,
                                       used, salvage_advice));
    }
    pages_.map(map_bytes_);
    lmdb_ = std::move(lmdb);
    buffers_since_ = UINT64_MAX;
    free_dead_readers();
}

void Environment::convert(Durability durability) {
    // The change itself is synced in either direction, and with it all that came before.
    mdb_env_set_flags(lmdb_.get(), MDB_NOMETASYNC, 0);
    record_.durability = Durability::disk;
    for (int header = 0; header < 2; ++header) {
        write([&](Txn& transaction, Space&) {
            transaction.spill();
            auto record = FileRecord::read(transaction, file_.path());
            if (std::exchange(record.version, format_version) != format_version) {
                save(transaction, keys::upkeep_after_upgrade(), NoFields{});
                save(transaction, keys::scrub, ScrubRecord{.requested = 1, .has_plain_keys = true});
            }
            record.durability = durability;
            save(transaction, keys::file, record);
        });
    }
    record_.version = format_version;
    record_.durability = durability;
    mdb_env_set_flags(lmdb_.get(), sync_flags(durability), 1);
}

Txn Environment::read() {
    for (;;) {
        const std::uint64_t published = journal_.published();
        if (Txn snapshot{begin(MDB_RDONLY)}; journal_.load(snapshot, published)) {
            return snapshot;
        }
    }
}

Txn Environment::long_read(std::optional<Error>& journal_damage) {
    refuse_if_forked();
    if (fitting_map_bytes(0) > map_bytes_ + map_bytes_ / 2) {
        remap(0);
    }
    for (;;) {
        const std::uint64_t published = journal_.published();
        pages_.forget_tree();
        std::optional<Txn> snapshot{begin(MDB_RDONLY)};
        snapshot->tree().ask_disk_first();
        // Once this snapshot is held, the process could not drop its buffers until it ends.
        if (has_old_buffers(*snapshot)) {
            const bool can_drop = can_drop_buffers(*snapshot);
            snapshot.reset();
            can_drop ? reopen(true) : std::this_thread::sleep_for(std::chrono::milliseconds{10});
            continue;
        }
        bool loaded = true;
        keep_damage(journal_damage, [&] { loaded = journal_.reload(*snapshot, published); });
        if (loaded) {
            return std::move(*snapshot);
        }
    }
}

/// A file that was moved cannot be opened again, and is not scrubbed.
bool Environment::has_old_buffers(const Txn& transaction) const {
    return buffers_since_ != UINT64_MAX &&
           buffers_since_ <= ScrubRecord::read(transaction).begun_at && is_at_path();
}

/// Reopening waits for all of the process's snapshots, and one from before the scrub may be a long
/// one. The old buffers do no harm while that lasts, since the scrub waits for it too.
bool Environment::can_drop_buffers(const Txn& transaction) const {
    return feedlog::oldest_snapshot(lmdb_, ::getpid()) >= ScrubRecord::read(transaction).begun_at;
}

std::uint64_t Environment::oldest_snapshot() {
    const Tree keeps_lmdb_open = begin(MDB_RDONLY);
    free_dead_readers();
    return std::min(feedlog::oldest_snapshot(lmdb_), keeps_lmdb_open.commit_number());
}

bool Environment::audit_free_pages() {
    const Tree snapshot = begin(MDB_RDONLY);
    const PageAudit audit{snapshot.stored().value()};
    if (audit.conflict() || audit.has_bad_free_list()) {
        throw noted_damage(audit.conflict().value_or(audit.damage().back().message));
    }
    return !audit.has_bad_pages();
}

std::optional<std::uint64_t>
Environment::punch_free_pages(const Txn& transaction, std::uint64_t from, PageSweep::Time slice) {
    const auto rest = PageSweep{file_, transaction.tree(), slice}.punch_free_pages(
        from, feedlog::oldest_snapshot(lmdb_), space_);
    const std::uint64_t live = transaction.live_bytes();
    space_.keeps_end(used_bytes(lmdb_), room_to_commit(transaction));
    space_.keeps_blocks(live + reserve_bytes(live));
    return rest;
}

std::optional<std::uint64_t> Environment::journal_position() {
    const std::uint64_t published = journal_.published();
    const Tree snapshot = begin(MDB_RDONLY);
    const bool needs_checkpoint = Journal::has_records(snapshot, published) ||
                                  journal_.has_record_in_doubt(snapshot.commit_number());
    return needs_checkpoint ? std::optional{published} : std::nullopt;
}

bool Environment::is_forked() const {
    return this_process() != opener_;
}

void Environment::refuse_if_forked() const {
    if (is_forked()) {
        throw Error{ErrorCode::invalid_argument,
                    "the log was opened before a fork: open it again in the child"};
    }
}

Tree Environment::begin(unsigned flags) {
    refuse_if_forked();
    const HoldingLock table_of_readers;
    for (;;) {
        std::unique_lock turnstile{turnstile_};
        Tree::Hold hold{DamageCollector{pages_.listeners().on_damage},
                        std::shared_lock{map_mutex_},
                        {nullptr, mdb_txn_abort},
                        &pages_};
        turnstile.unlock();

        const bool writes = flags != MDB_RDONLY;
        const auto headers = writes && lmdb_ ? std::optional{pages_.headers()} : std::nullopt;
        if (headers) {
            pages_.mend_headers(*headers);
        }
        MDB_txn* handle = nullptr;
        int status = lmdb_ ? mdb_txn_begin(lmdb_.get(), nullptr, flags, &handle) : MDB_PANIC;
        if (status == MDB_READERS_FULL) {
            free_dead_readers();
            status = mdb_txn_begin(lmdb_.get(), nullptr, flags, &handle);
        }
        if (status != MDB_MAP_RESIZED && status != MDB_PANIC) {
            check_lmdb(status, "begin a transaction");
            hold.handle.reset(handle);
            const auto stored = headers
                                    ? pages_.open_tree(headers->of_commit(mdb_txn_id(handle) - 1))
                                    : find_tree(handle);
            if (stored) {
                return Tree{std::move(hold), *stored, writes};
            }
            continue;
        }
        if (status == MDB_MAP_RESIZED && map_bytes_ >= file_.descriptor().size()) {
            throw noted_damage("the file has a damaged header, which counts more pages than there "
                               "are. The next write restores it if it can");
        }
        hold.map_in_use.unlock();
        if (status == MDB_PANIC) {
            reopen(false);
        } else {
            remap(0);
        }
    }
}

/// The tree of a reader's commit, or nothing if a later commit may have overwritten its header.
std::optional<StoredTree> Environment::find_tree(MDB_txn* reader) {
    const std::uint64_t commit = mdb_txn_id(reader);
    if (auto known = pages_.known_tree(commit)) {
        return known;
    }
    const auto header = pages_.headers().of_commit(commit);
    mdb_txn_reset(reader);
    if (mdb_txn_renew(reader) != MDB_SUCCESS || mdb_txn_id(reader) != commit) {
        return std::nullopt;
    }
    return pages_.open_tree(header);
}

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
    const bool needs_checkpoint =
        transaction.has_spilled() || (transaction.writes() > 0 && !try_journal(transaction));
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

bool Environment::has_panicked() const {
    MDB_txn* handle = nullptr;
    const int status = lmdb_ ? mdb_txn_begin(lmdb_.get(), nullptr, MDB_RDONLY, &handle) : MDB_PANIC;
    mdb_txn_abort(handle);
    return status == MDB_PANIC;
}

void Environment::reopen(bool even_if_sound) {
    const auto alone = exclude_transactions();
    if (even_if_sound || has_panicked()) {
        const DataFile::OpenLock open_lock{file_};
        lmdb_.reset();
        open();
    }
}

std::uint64_t Environment::fitting_map_bytes(std::uint64_t at_least) const {
    const std::uint64_t file_bytes = file_.descriptor().size();
    const std::uint64_t roomy = roomy_map_bytes(std::max(file_bytes, at_least));
    const std::uint64_t cap = cap_;
    return cap == 0 ? roomy : std::min(roomy, std::max(cap, file_bytes));
}

void Environment::remap(std::uint64_t at_least) {
    const auto alone = exclude_transactions();
    resize_map(fitting_map_bytes(at_least));
}

void Environment::resize_map(std::uint64_t bytes) {
    if (!lmdb_) {
        return;
    }
    map_bytes_ = bytes;
    if (const int status = mdb_env_set_mapsize(lmdb_.get(), map_bytes_); status != MDB_SUCCESS) {
        // LMDB has let go of the old map. The next transaction opens the file again.
        lmdb_.reset();
        check_lmdb(status, "map the log into memory");
    }
    try {
        pages_.map(map_bytes_);
    } catch (const Error&) {
        lmdb_.reset();
        throw;
    }
}

std::unique_lock<std::shared_mutex> Environment::exclude_transactions() {
    const std::scoped_lock turnstile{turnstile_};
    return std::unique_lock{map_mutex_};
}

void Environment::free_dead_readers() {
    mdb_reader_check(lmdb_.get(), nullptr);
}

} // namespace feedlog
