#pragma once

// An open log file, as one process shares it among all of its handles and threads.
//
// A change is a job in the commit queue. `Store::commit` runs a group of jobs in one write
// transaction, commits it, and only then wakes the readers that wait for those feeds. Reads go
// straight to the environment. `open_store` keeps one store for each file, and the last handle
// closes it.

#include "storage/environment.hpp"
#include "store/claim_lines.hpp"
#include "store/commit_queue.hpp"
#include "store/known_damage.hpp"
#include "store/meter.hpp"
#include "store/runner_locks.hpp"
#include "store/waiters.hpp"
#include "store/warnings.hpp"
#include "tables/write_context.hpp"

#include <mutex>

namespace feedlog {

/// A log file as one process has it open. All of the process's handles to the file share one, which
/// `open_store` sees to.
class Store {
public:
    /// Construct and destroy it while holding the file's `OpenLock`.
    Store(const DataFile& file, bool must_write);

    const DataFile& file() const { return file_; }
    Environment& environment() { return environment_; }
    Warnings& warnings() { return warnings_; }
    KnownDamage& known_damage() { return known_damage_; }

    /// What this process has mended in the file's pages since the last call.
    std::vector<std::string> take_mended();

    Meter& meter() { return meter_; }
    CommitQueue& commits() { return commits_; }
    Waiters& waiters() { return waiters_; }
    ClaimLines& claim_lines() { return claim_lines_; }

    /// Held by the thread that has the file's upkeep lock, which does not tell threads apart.
    std::mutex& upkeep_mutex() { return upkeep_mutex_; }

    RunnerLocks& runner_locks() { return runner_locks_; }

private:
    void commit(std::span<Job* const> jobs);
    void commit_together(std::span<Job* const> jobs, bool& committing);
    void note_mended(std::string_view message);
    Tip tip_of(const std::string& feed);

    const DataFile& file_;
    Meter meter_;
    Warnings warnings_;
    KnownDamage known_damage_{warnings_};
    std::mutex mended_mutex_;
    std::set<std::string> mended_;
    Environment environment_;
    Waiters waiters_;
    ClaimLines claim_lines_;
    std::mutex upkeep_mutex_;
    RunnerLocks runner_locks_{file_.descriptor()};
    DedupCaches dedup_caches_;
    std::chrono::steady_clock::time_point last_commit_end_;
    CommitQueue commits_;
};

} // namespace feedlog
