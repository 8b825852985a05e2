#include "store/store.hpp"

#include "base/errors.hpp"
#include "tables/group_retention.hpp"

namespace feedlog {

namespace {

constexpr std::chrono::milliseconds usual_checkpoint_time{1};

/// Runs a job. If it throws before its first edit, the rest of the group goes on without it. After
/// an edit the transaction must be rolled back, so the exception passes through.
void apply(Job& job, WriteContext& write) {
    const std::uint64_t edits = write.edits();
    job.failure = nullptr;
    try {
        job.apply(write);
    } catch (...) {
        if (write.edits() != edits) {
            throw;
        }
        job.failure = std::current_exception();
    }
}

bool is_lack_of_space(const std::exception_ptr& failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const Error& error) {
        return error.code() == ErrorCode::no_space;
    } catch (...) {
        return false;
    }
}

} // namespace

Store::Store(const DataFile& file, bool must_write)
    : file_{file}, environment_{file,
                                must_write,
                                {[this](const Damage& damage) { known_damage_.note(damage); },
                                 [this](std::string_view message) { note_mended(message); }}},
      waiters_{environment_.signals(), [this](const auto& feed) { return tip_of(feed); }},
      commits_{[this](auto jobs) { commit(jobs); }} {
    known_damage_.start(environment_.signals().damage_met);
    // This reads the list's revision. A file that cannot be read is open only to be verified.
    ignore_failure<Error>([&] { known_damage_.list(environment_.read()); });
}

void Store::note_mended(std::string_view message) {
    warnings_.warn(std::string{message});
    const std::scoped_lock lock{mended_mutex_};
    mended_.emplace(message);
}

std::vector<std::string> Store::take_mended() {
    const std::scoped_lock lock{mended_mutex_};
    const auto mended = std::exchange(mended_, {});
    return {mended.begin(), mended.end()};
}

void Store::commit(std::span<Job* const> jobs) {
    bool committing = false;
    std::exception_ptr failure;
    try {
        commit_together(jobs, committing);
        return;
    } catch (...) {
        failure = std::current_exception();
    }
    // One job may have caused the failure, or there may be room for some, so each is tried alone.
    // A failing disk fails them all.
    const bool try_alone = jobs.size() > 1 && (!committing || is_lack_of_space(failure));
    for (Job* const& job : jobs) {
        if (try_alone) {
            commit({&job, 1});
        } else {
            job->failure = failure;
            meter_.note_failed_commit();
        }
    }
}

void Store::commit_together(std::span<Job* const> jobs, bool& committing) {
    const auto start = std::chrono::steady_clock::now();
    std::size_t bytes = 0;
    for (const Job* job : jobs) {
        bytes += job->bytes;
    }
    bool wrote = false;
    CommitEffects effects;
    environment_.write([&](Txn& transaction, Space& space) {
        committing = false;
        transaction.expect(bytes);
        WriteContext write{transaction, space, dedup_caches_};
        for (Job* job : jobs) {
            apply(*job, write);
        }
        effects = write.finish();
        wrote = transaction.writes() > 0;
        committing = true;
    });
    const auto end = std::chrono::steady_clock::now();
    const auto pause = start - std::exchange(last_commit_end_, end);
    if (wrote) {
        meter_.note_commit(end - start, jobs.size(), effects.appended);
    }
    for (const auto& [number, dedup_index] : effects.dedup_index) {
        dedup_index.confirm();
    }
    for (const auto& [feed, tip] : effects.tips) {
        waiters_.wake(feed, tip);
    }
    for (const auto& [feed, tip] : effects.all_aged) {
        warnings_.note_all_aged(feed, tip);
    }
    if (!effects.tips.empty()) {
        waiters_.announce();
    }
    // Where commits leave time between them, upkeep makes the checkpoint, so that none waits for
    // it.
    if (effects.upkeep_sooner ||
        (pause >= usual_checkpoint_time && environment_.journal_is_nearly_full())) {
        environment_.signals().work_due.raise();
    }
}

Tip Store::tip_of(const std::string& feed) {
    const Txn transaction = environment_.read();
    if (const auto tip = tip_of_group(transaction, feed)) {
        return *tip;
    }
    const auto marker = TipMarker::find(transaction, feed);
    return marker ? Tip{marker->number, marker->tip} : Tip{};
}

} // namespace feedlog
