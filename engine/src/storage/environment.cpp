// Opening the file, keeping its memory map, and beginning transactions. The commits of an
// `Environment` are in committing.cpp.

#include "storage/environment.hpp"

#include "base/errors.hpp"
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
