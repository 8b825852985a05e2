#include "store/scrubbing.hpp"

#include "base/progress_reporter.hpp"
#include "internal/pausing.hpp"
#include "storage/keys.hpp"
#include "store/garbage.hpp"

#include <set>

namespace feedlog {

namespace {

constexpr std::chrono::milliseconds slice_time{5};

class Scrubber {
public:
    Scrubber(const OpenLog& log, Duration patience, std::stop_token stop)
        : log_{log}, environment_{log.store().environment()}, patience_{patience},
          stop_{std::move(stop)} {}

    bool scrub() const {
        const ScrubRecord start = ScrubRecord::read(log_.read());
        if (!start.is_due()) {
            return true;
        }
        if (!environment_.is_at_path()) {
            throw file_failure(ErrorCode::io, log_.store().file().path(),
                               "or its -lock file was moved while open, so erased events stay in "
                               "it until every process has opened it again");
        }
        collect_garbage(log_, stop_);
        if (start.has_plain_keys) {
            repeat(std::string{keys::dedup_table}, digest_plain_keys);
        }
        if (!await_readers(checkpoint(true))) {
            return false;
        }
        repeat(std::string{}, [&](const Txn& transaction, std::string_view from) {
            return PageSweep{log_.store().file(), transaction.tree(), slice_time}.clear_gaps(from);
        });
        clear_rings();
        if (!await_readers(checkpoint(false))) {
            return false;
        }
        const bool has_reached_all = punch_free_pages();
        log_.write([&](WriteContext& write) {
            ScrubRecord record = ScrubRecord::read(write.transaction());
            record.finished = std::max(record.finished, start.requested);
            record.has_plain_keys = false;
            save(write.transaction(), keys::scrub, record);
        });
        if (!has_reached_all) {
            throw Error{ErrorCode::damaged,
                        std::string{"old bytes may lie below the damaged pages of the tree. "} +
                            salvage_advice};
        }
        return true;
    }

    bool release_free_pages() const {
        bool is_whole = true;
        try {
            // The first takes in the journal, and the second puts what that has freed out of reach.
            checkpoint(false);
            is_whole = await_readers(checkpoint(false));
        } catch (const Error& error) {
            if (error.code() != ErrorCode::no_space) {
                throw;
            }
        }
        punch_free_pages();
        return is_whole;
    }

private:
    void check_not_stopped() const { ProgressReporter{{.stop = stop_}}.advance(0); }

    /// Runs `step` in a transaction of its own, and again from the place that it returns, if any.
    template <class Place, class Step>
    void repeat(Place from, const Step& step) const {
        for (std::optional<Place> next = std::move(from); next;) {
            check_not_stopped();
            const Place place = *next;
            log_.commits().run(
                {.apply = [&](WriteContext& write) { next = step(write.transaction(), place); },
                 .is_alone = true});
            // The write lock is not fair, so other processes need a moment to take it.
            pause_for(std::chrono::milliseconds{next ? 1 : 0}, stop_);
        }
    }

    /// Returns the number of the LMDB commit.
    std::uint64_t checkpoint(bool begins_scrub) const {
        check_not_stopped();
        return log_.write([&](WriteContext& write) {
            Txn& transaction = write.transaction();
            transaction.spill();
            ScrubRecord record = ScrubRecord::read(transaction);
            const std::uint64_t commit = transaction.tree().commit_number();
            record.begun_at = begins_scrub ? commit : record.begun_at;
            save(transaction, keys::scrub, record);
            return commit;
        });
    }

    /// Waits until no snapshot is older than this commit. LMDB gives no signal for that.
    bool await_readers(std::uint64_t commit) const {
        const auto deadline = std::chrono::steady_clock::now() + patience_;
        while (environment_.oldest_snapshot() < commit) {
            if (std::chrono::steady_clock::now() >= deadline) {
                return false;
            }
            pause_for(std::chrono::milliseconds{1}, stop_);
            check_not_stopped();
        }
        return true;
    }

    /// Only the current ring can be cleared, since the older header needs the other.
    void clear_rings() const {
        std::set<std::uint64_t> cleared;
        while (cleared.size() < 2) {
            if (!cleared.empty()) {
                checkpoint(false);
            }
            log_.write([&](WriteContext& write) {
                environment_.clear_rest_of_ring();
                cleared.insert(write.transaction().tree().commit_number() % 2);
            });
        }
    }

    /// Returns false if the tree has bad pages.
    bool punch_free_pages() const {
        const bool is_sound = environment_.audit_free_pages();
        repeat(std::uint64_t{}, [&](const Txn& transaction, std::uint64_t from) {
            return environment_.punch_free_pages(transaction, from, slice_time);
        });
        // A failed write is reported to one sync only, so this must not run beside a commit's.
        log_.write([&](WriteContext&) { log_.store().file().sync(); });
        return is_sound;
    }

    const OpenLog& log_;
    Environment& environment_;
    const Duration patience_;
    const std::stop_token stop_;
};

} // namespace

bool scrub(const OpenLog& log, Duration patience, const std::stop_token& stop) {
    return Scrubber{log, patience, stop}.scrub();
}

bool release_free_pages(const OpenLog& log, Duration patience, const std::stop_token& stop) {
    return Scrubber{log, patience, stop}.release_free_pages();
}

} // namespace feedlog
