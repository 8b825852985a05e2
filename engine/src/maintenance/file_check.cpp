#include "maintenance/file_check.hpp"

#include "base/errors.hpp"
#include "base/progress_reporter.hpp"
#include "internal/pausing.hpp"
#include "storage/keys.hpp"
#include "storage/page_audit.hpp"
#include "tables/lookup.hpp"

namespace feedlog {

namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t checked_slice_bytes = 1 << 20;
constexpr std::uint64_t background_bytes_per_ms = 10'000;

/// It keeps a check out of a server's start, and is how often the count of damage is read.
constexpr Duration pause_before_check = 2s;

class FileCheck {
public:
    FileCheck(Environment& environment, const std::function<void(std::uint64_t)>& after_slice)
        : environment_{environment}, after_slice_{after_slice} {}

    Verdict run() && {
        attempt([&] {
            audit_pages();
            // Segments are checked as the chains of their feeds.
            check_records("", keys::segment_table);
            check_records(keys::token_table, std::nullopt);
            in_slices([&](const Txn& snapshot) { return check_next_segment(snapshot); });
        });
        return std::move(verdict_);
    }

private:
    void attempt(const auto& step) try { step(); } catch (const Error& error) {
        if (error.code() != ErrorCode::damaged) {
            throw;
        }
        add_once(verdict_.damage, {error.what()});
    }

    void audit_pages() {
        std::optional<Error> journal_damage;
        const Txn snapshot = environment_.long_read(journal_damage);
        const PageAudit audit{snapshot.tree().stored().value()};
        verdict_.damage = audit.damage();
        if (!verdict_.damage.empty()) {
            environment_.request_audit();
        }
        attempt([&] { check_no_feed_is_hidden(snapshot); });
        if (journal_damage) {
            add_once(verdict_.damage, {journal_damage->what()});
        }
    }

    /// Runs `step` until it returns false.
    void in_slices(const auto& step) {
        for (bool goes_on = true; goes_on; after_slice_(std::exchange(bytes_, 0))) {
            Txn snapshot = environment_.read();
            snapshot.tree().ask_disk_first();
            while (goes_on && bytes_ < checked_slice_bytes) {
                goes_on = step(snapshot);
            }
        }
    }

    void check_records(std::string_view low, std::optional<std::string_view> high) {
        std::string next{low};
        in_slices([&](const Txn& snapshot) {
            bool has_paused = false;
            walk_readable(snapshot, "", next, [&](Record record) {
                bytes_ += record.key.size() + record.value.size();
                if (high && record.key >= *high && belongs_to_key(record)) {
                    return false;
                }
                if (!unseal(record)) {
                    verdict_.damage.push_back({damaged_record(record.key).what()});
                    return true;
                }
                next = keys::just_after(record.key);
                has_paused = bytes_ >= checked_slice_bytes;
                return !has_paused;
            });
            return has_paused;
        });
    }

    bool check_next_segment(const Txn& snapshot) {
        if (position_) {
            attempt(
                [&] { position_ = check_segment_after(snapshot, *std::exchange(position_, {})); });
            return true;
        }
        const auto key =
            first_readable_key(snapshot, keys::marker_table, keys::just_after(keys::marker(feed_)));
        if (!key || *key <= keys::marker(feed_)) {
            return false;
        }
        feed_ = keys::text_in(*key, 0);
        position_ = Id{};
        verdict_.feeds += 1;
        bytes_ += sizeof(TipMarker);
        return true;
    }

    /// Returns where to go on, or nothing at the feed's end.
    std::optional<Id> check_segment_after(const Txn& snapshot, Id position) try {
        const auto marker = TipMarker::find(snapshot, feed_);
        const auto ref = marker ? SegmentRef::after(snapshot, *marker, position) : std::nullopt;
        if (!ref) {
            return std::nullopt;
        }
        bytes_ += ref->stored_bytes();
        const Segment segment = ref->segment();
        verdict_.events +=
            segment.size() - segment.first_after(std::max(position, marker->horizon));
        return ref->head().through;
    } catch (const DamagedRange& damage) {
        verdict_.damage.push_back({damage.what(), feed_, damage.after(), damage.through()});
        return damage.through();
    }

    Environment& environment_;
    const std::function<void(std::uint64_t)>& after_slice_;
    Verdict verdict_;
    std::uint64_t bytes_ = 0;
    std::string feed_;
    std::optional<Id> position_; ///< In `feed_`, until that is done.
};

/// If the file takes no more writes, this process still knows the damage.
void store_damage(const OpenLog& log, const std::vector<Damage>& damage) {
    ignore_failure<Error>([&] {
        log.write([&](WriteContext& write) { KnownDamage::store(write.transaction(), damage); });
    });
}

/// Returns whether the file is sound.
bool check_gently(const OpenLog& log, bool was_signalled, const std::stop_token& stop) {
    std::vector<Damage> stored;
    ignore_failure<Error>([&] {
        // Any write restores a damaged header.
        log.write([](WriteContext&) {});
        stored = KnownDamage::stored(log.read());
        // A large file takes long, and others should hear now of what this process has met.
        if (auto known = log.store().known_damage().list(log.read()); known != stored) {
            store_damage(log, stored = std::move(known));
        }
    });
    const Verdict verdict = check_file(log.store().environment(), [&](std::uint64_t bytes) {
        pause_for(Duration{bytes / background_bytes_per_ms}, stop);
        ProgressReporter{{.stop = stop}}.advance(0);
    });
    if (was_signalled || verdict.damage != stored) {
        publish_damage(log, verdict.damage);
    } else {
        log.store().known_damage().keep_only(verdict.damage);
    }
    return verdict.damage.empty();
}

} // namespace

Verdict check_file(Environment& environment,
                   const std::function<void(std::uint64_t)>& after_slice) {
    return FileCheck{environment, after_slice}.run();
}

void publish_damage(const OpenLog& log, const std::vector<Damage>& found) {
    store_damage(log, found);
    log.store().known_damage().keep_only(found);
}

void keep_checking(const OpenLog& log, const std::stop_token& stop) {
    const auto& damage_met = log.store().environment().signals().damage_met;
    std::uint32_t seen = damage_met;
    auto due = std::chrono::steady_clock::now();
    while (pause_for(pause_before_check, stop)) {
        const std::uint32_t before = std::exchange(seen, damage_met.load());
        const bool was_signalled = seen != before;
        if (!was_signalled && std::chrono::steady_clock::now() < due) {
            continue;
        }
        // Retention may remove damage, and a check that has failed is tried again.
        due = std::chrono::steady_clock::now() + 1h;
        ignore_failure<std::exception>(
            [&] { due += check_gently(log, was_signalled, stop) ? 23h : 0h; });
    }
}

} // namespace feedlog
