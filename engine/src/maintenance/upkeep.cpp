#include "maintenance/upkeep.hpp"

#include "base/errors.hpp"
#include "feeds/compaction.hpp"
#include "feeds/compression.hpp"
#include "internal/held_locks.hpp"
#include "internal/id_order.hpp"
#include "internal/pausing.hpp"
#include "leases/expiry.hpp"
#include "storage/keys.hpp"
#include "store/garbage.hpp"
#include "store/indexing.hpp"
#include "store/scrubbing.hpp"
#include "tables/lookup.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog {

namespace {

using namespace std::chrono_literals;

/// In a busy feed with `maxAge`, some event expires at every moment. The pause lets one commit trim
/// many.
constexpr Duration pause_after_work = 100ms;
constexpr Duration pause_after_failure = 5s;

/// Covers a clock that jumps, and a writer that died between its commit and its signal.
constexpr Duration recheck_interval = 5s;

/// A journal that nobody has written to for this long gets its checkpoint.
constexpr Duration idle_time = 1s;

/// Makes a checkpoint when the journal is nearly full, or when writes have stopped. It tells that
/// from the journal's position at each call.
class Checkpointer {
public:
    /// Returns how long to wait before the next call.
    Duration checkpoint_if_due(const OpenLog& log) {
        Environment& environment = log.store().environment();
        const auto position = environment.journal_position();
        const auto now = std::chrono::steady_clock::now();
        if (std::exchange(position_, position) != position) {
            since_ = now;
        }
        if (position && (now - since_ >= idle_time || environment.journal_is_nearly_full())) {
            log.checkpoint();
        }
        return position ? idle_time : recheck_interval;
    }

private:
    std::optional<std::uint64_t> position_;
    std::chrono::steady_clock::time_point since_;
};

/// Reports steps of the log's clock, which it compares with the steady one at each call.
class ClockWatch {
public:
    explicit ClockWatch(const OpenLog& log) : log_{log}, offset_{offset()} {}

    void check() {
        const Duration before = std::exchange(offset_, offset());
        const Duration step = std::chrono::round<std::chrono::seconds>(offset_ - before);
        if (std::chrono::abs(step) > 1s && log_.options().on_warning) {
            log_.options().on_warning(
                fmt::format("the clock has stepped {} by {}, to {}", step < 0s ? "back" : "forward",
                            format_duration(std::chrono::abs(step)), format_time(log_.now())));
        }
    }

private:
    Duration offset() const {
        return log_.now().time_since_epoch() -
               std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch());
    }

    const OpenLog& log_;
    Duration offset_;
};

/// The key of the first sound entry in the upkeep queue from `key` on.
std::optional<std::string> upkeep_entry_from(const OpenLog& log, std::string_view key) {
    std::optional<std::string> found;
    walk_readable(log.read(), keys::upkeep_table, std::string{key}, [&](Record entry) {
        if (unseal(entry)) {
            found = entry.key;
        } else {
            // Making the error is what reports the damage.
            damaged_record(entry.key);
        }
        return !found;
    });
    return found;
}

Time due_time(std::string_view upkeep_key) {
    return to_time(keys::number_in(upkeep_key, 0));
}

bool has_garbage(const OpenLog& log) {
    return first_readable_key(log.read(), keys::garbage_table, std::string{keys::garbage_table})
        .has_value();
}

/// A scrub would only wait for a reader that is behind, so it is tried again later.
std::optional<Time> scrub_due(const OpenLog& log) {
    std::uint64_t last_commit = 0;
    if (const Txn snapshot = log.read(); ScrubRecord::read(snapshot).is_due()) {
        last_commit = snapshot.tree().commit_number();
    } else {
        return std::nullopt;
    }
    return log.store().environment().oldest_snapshot() < last_commit ? log.now() + idle_time
                                                                     : Time{};
}

std::optional<Time> next_due(const OpenLog& log) {
    if (has_garbage(log)) {
        return Time{};
    }
    const auto entry = upkeep_entry_from(log, keys::upkeep_table);
    std::optional<Time> due = entry ? std::optional{due_time(*entry)} : std::nullopt;
    for (const auto other :
         {nothing_if_damaged([&] { return first_lease_expiry(log); }), scrub_due(log)}) {
        due = other && (!due || other < due) ? other : due;
    }
    return due;
}

void maintain_feed(const OpenLog& log, const std::string& feed, Time now,
                   const std::stop_token& stop) {
    const auto step = [&](WriteContext& write) {
        return !write.find(feed) || write.edit(feed).apply_retention(now);
    };
    while (!log.write(step) && !stop.stop_requested()) {
    }
    finish_index(log, feed, stop);
    const auto marker = TipMarker::find(log.read(), feed);
    if (marker && compaction_due_ms(*marker, now).value_or(UINT64_MAX) <= to_ms(now)) {
        try {
            compact_feed(log, feed, {}, {.stop = stop}, true);
        } catch (const DamagedRange&) {
            // Nobody knows which events the damaged ones replace, so it waits for a repair.
            log.write([&](WriteContext& write) {
                postpone_compaction(write.edit(feed).marker(), log.now());
                write.edit(feed).replan();
            });
        }
    }
    compress_feed(log, feed, stop);
}

/// Maintains the log unless another thread or process is doing so.
void try_maintain(const OpenLog& log, const std::stop_token& stop) {
    const std::unique_lock turn{log.store().upkeep_mutex(), std::try_to_lock};
    const DataFile& file = log.store().file();
    const HoldingLock holding;
    if (turn && file.try_lock_upkeep()) {
        const std::shared_ptr<const DataFile> unlock{&file, std::mem_fn(&DataFile::unlock_upkeep)};
        maintain(log, stop);
    }
}

void report(const OpenLog& log, const Error& error, Duration pause, const std::stop_token& stop) {
    if (log.options().on_upkeep_error) {
        log.options().on_upkeep_error(error);
    }
    pause_for(pause, stop);
}

} // namespace

std::optional<Time> maintain(const OpenLog& log, const std::stop_token& stop) {
    std::exception_ptr first_failure;
    const auto attempt = [&](const auto& work) {
        try {
            work();
        } catch (const Error& error) {
            // A feed that was dropped or rewound meanwhile is tried again in the next round, and a
            // request to stop is no failure.
            const bool passing = error.code() == ErrorCode::not_found ||
                                 error.code() == ErrorCode::conflict ||
                                 error.code() == ErrorCode::cancelled;
            if (!passing && !first_failure) {
                first_failure = std::current_exception();
            }
        }
    };
    attempt([&] { collect_garbage(log, stop); });
    attempt([&] { sweep_leases(log, stop); });
    const Time now = log.now();
    for (auto entry = upkeep_entry_from(log, keys::upkeep_table);
         entry && due_time(*entry) <= now && !stop.stop_requested();
         entry = upkeep_entry_from(log, keys::just_after(*entry))) {
        attempt([&] {
            if (entry == keys::upkeep_after_upgrade()) {
                index_upgraded_feeds(log, stop);
            } else {
                maintain_feed(log, std::string{keys::feed_in_upkeep_entry(*entry)}, now, stop);
            }
        });
    }
    attempt([&] {
        if (scrub_due(log) == Time{}) {
            std::ignore = scrub(log, idle_time, stop);
        }
    });
    if (first_failure) {
        std::rethrow_exception(first_failure);
    }
    return next_due(log);
}

void keep_up(const OpenLog& log, const std::stop_token& stop) {
    Signal& work_due = log.store().environment().signals().work_due;
    const std::stop_callback wake{stop, [&] { work_due.raise(); }};
    Checkpointer checkpointer;
    ClockWatch clock{log};
    std::string last_damage;
    for (auto seen = work_due.count(); !stop.stop_requested(); seen = work_due.count()) {
        try {
            clock.check();
            const auto due = next_due(log);
            const Time now = log.now();
            if (due && *due <= now) {
                try_maintain(log, stop);
                pause_for(pause_after_work, stop);
            } else {
                const Duration longest = checkpointer.checkpoint_if_due(log);
                work_due.wait(seen, due ? std::min(*due - now, longest) : longest);
            }
        } catch (const Error& error) {
            if (error.code() != ErrorCode::damaged) {
                report(log, error, pause_after_failure, stop);
                continue;
            }
            // Damage lasts, and must not hold up the other feeds or the checkpoints.
            ignore_failure<std::exception>([&] { checkpointer.checkpoint_if_due(log); });
            if (std::exchange(last_damage, error.what()) != error.what()) {
                report(log, error, {}, stop);
            }
            pause_for(idle_time, stop);
        } catch (const std::exception& error) {
            report(log, {ErrorCode::io, error.what()}, pause_after_failure, stop);
        }
    }
}

} // namespace feedlog
