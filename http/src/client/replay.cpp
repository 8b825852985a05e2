#include "client/rate_limiter.hpp"
#include "internal/decoding.hpp"
#include "internal/gap_handlers.hpp"
#include "internal/pausing.hpp"

#include <feedlog/http/replay.hpp>
#include <feedlog/text.hpp>
#include <feedlog/transit.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::http {
namespace {

/// Reads a replay's source, and keeps its cursor up to date if there is one.
class ReplayReader {
public:
    ReplayReader(const Readable& source, const ReplayOptions& options, const Control& control)
        : options_{options}, control_{control}, key_{source.key()}, cursor_{load()},
          range_reader_{source, range(),
                        stopping_at_unhandled_gaps(RangeOptions{
                            .on_gap = options.on_gap,
                            .stop = control.stop,
                            .tombstones_expired_through = cursor_.tombstones_expired_through,
                            .on_rewind = options.on_rewind})} {}

    /// Throws on a stop, which must not look like the end of the range.
    std::optional<Batch> next() {
        auto batch = retry([&] { return range_reader_.next(); });
        if (!batch && control_.stop.stop_requested()) {
            throw Error{ErrorCode::cancelled, "the replay was stopped"};
        }
        return batch;
    }

    void count(std::size_t events) {
        count_ += events;
        if (control_.progress) {
            control_.progress->done += events;
        }
    }

    std::uint64_t count() const { return count_; }

    void save(const Position& position) {
        if (options_.cursors == nullptr || (position == cursor_.position && cursor_.version != 0)) {
            return;
        }
        int attempts = 0;
        const auto saved = retry([&] {
            ++attempts;
            return options_.cursors->save(key_, options_.cursor, position, cursor_.version);
        });
        // The version may have been changed by an earlier attempt whose response was lost.
        cursor_ = saved ? *saved : load();
        if (!saved && (attempts == 1 || cursor_.position != position)) {
            throw Error{ErrorCode::conflict,
                        "someone else moved the cursor " + quote(options_.cursor) + " meanwhile"};
        }
    }

    /// Saves the position that `since` or `last` resolved to before anything is sent, because a
    /// later run would resolve them to a later position.
    void pin_start(const Batch& first) {
        // A cursor that starts at the oldest event notes which tombstones had expired by then.
        if (cursor_.version == 0 && options_.range.after.is_oldest() &&
            first.tombstones_expired_through() != Id{}) {
            save({});
        }
        if (cursor_.position.is_oldest() && !first.empty() &&
            (options_.range.last || options_.range.since)) {
            const Id id = first[0].id();
            save(id.seq > 0 ? Id{id.ms, id.seq - 1} : Id{id.ms - 1, UINT64_MAX});
        }
    }

    template <class Attempt>
    std::invoke_result_t<Attempt> retry(const Attempt& attempt) const {
        return with_retries(options_.backoff, control_.stop, attempt);
    }

private:
    Cursor load() const {
        if (options_.cursors == nullptr) {
            return {};
        }
        check_name("consumer", options_.cursor);
        Cursor cursor =
            retry([&] { return options_.cursors->load(key_, options_.cursor); }).value_or(Cursor{});
        cursor.check_not_push();
        return cursor;
    }

    /// Resumes from the cursor. `since` and `last` are dropped then, since they could skip events.
    Range range() const {
        Range range = options_.range;
        if (!cursor_.position.is_oldest()) {
            const bool behind = cursor_.position.id() && cursor_.position.id() < range.after.id();
            range.after = behind ? range.after : cursor_.position;
            range.since.reset();
            range.last.reset();
        }
        return range;
    }

    const ReplayOptions& options_;
    const Control& control_;
    FeedKey key_;
    Cursor cursor_;
    RangeReader range_reader_;
    std::uint64_t count_ = 0;
};

class Replay {
public:
    Replay(const Readable& source, const Receiver& receiver, const ReplayOptions& options,
           const Control& control)
        : limiter_{options.rate, options.speed}, reader_{source, options, control},
          origin_{source.key()}, receiver_{receiver}, options_{options}, stop_{control.stop},
          max_events_{receiver.takes_batches() ? SIZE_MAX : 1} {}

    std::uint64_t run() {
        while (const auto batch = reader_.next()) {
            reader_.pin_start(*batch);
            for (const Event& event : *batch) {
                take(event);
            }
            flush();
            reader_.save(batch->position());
        }
        return reader_.count();
    }

private:
    void take(const Event& event) {
        const auto due = limiter_.due(event, RateLimiter::Instant::clock::now());
        if (due > RateLimiter::Instant::clock::now()) {
            flush();
        }
        if (!pause_for(due - RateLimiter::Instant::clock::now(), stop_)) {
            throw Error{ErrorCode::cancelled, "the replay was stopped"};
        }
        events_.push_back(receiver_.keeps_ids() ? std::string{event.json()} : copy_of(event));
        positions_.push_back(event.position());
        if (events_.size() >= max_events_) {
            flush();
        }
    }

    /// Clears the loop-detection stamps, since a replay sends events along the same path on
    /// purpose.
    std::string copy_of(const Event& event) const {
        const std::string json = origin_.mark(event);
        return event.attribute(via_attribute) ? with_members(json, {{via_attribute, ""}}) : json;
    }

    void flush() {
        for (std::size_t first = 0; first < events_.size();) {
            const std::size_t count = std::min(max_events_, events_.size() - first);
            if (deliver(first, count)) {
                first += count;
                reader_.count(count);
                reader_.save(positions_[first - 1]);
            }
        }
        events_.clear();
        positions_.clear();
    }

    /// Returns false if the receiver wants smaller batches.
    bool deliver(std::size_t first, std::size_t count) {
        ++producer_.sequence;
        try {
            int attempts = 0;
            const auto [skipped, duplicates] = reader_.retry([&] {
                ++attempts;
                return receiver_.deliver_as(producer_, std::span{events_}.subspan(first, count),
                                            stop_);
            });
            if (skipped > 0 && options_.on_skipped) {
                options_.on_skipped(skipped);
            }
            // An attempt whose answer was lost has stored the events itself.
            const bool is_repeat = attempts > 1 && duplicates == count;
            if (duplicates > 0 && !is_repeat && options_.on_duplicates) {
                options_.on_duplicates(duplicates);
            }
            return true;
        } catch (const Error& failure) {
            if (failure.code() == ErrorCode::too_large && !failure.index() && count > 1) {
                max_events_ = count / 2;
                return false;
            }
            throw Error{failure.code(), fmt::format("stopped at {}, with {} delivered: {}",
                                                    describe_failed_events(failure, first, count),
                                                    reader_.count(), failure.what())};
        }
    }

    std::string describe_failed_events(const Error& failure, std::size_t first,
                                       std::size_t count) const {
        const auto id = [&](std::size_t index) {
            return quote(to_string(positions_[first + index]));
        };
        if (count == 1) {
            return "the event " + id(0);
        }
        if (failure.index().value_or(count) < count) {
            return "the event " + id(*failure.index()) + " in the batch from " + id(0);
        }
        return "the events " + id(0) + " through " + id(count - 1);
    }

    RateLimiter limiter_;
    ReplayReader reader_;
    Origin origin_;
    const Receiver& receiver_;
    const ReplayOptions& options_;
    std::stop_token stop_;
    std::size_t max_events_;
    Producer producer_ = Producer::random();
    std::vector<std::string> events_; ///< Those that are due and not yet delivered.
    std::vector<Position> positions_;
};

} // namespace

std::uint64_t replay(const Readable& source, const Receiver& receiver, const ReplayOptions& options,
                     const Control& control) {
    return Replay{source, receiver, options, control}.run();
}

std::uint64_t count_replay(const Readable& source, const ReplayOptions& options,
                           const Control& control) {
    ReplayReader reader{source, options, control};
    while (const auto batch = reader.next()) {
        reader.count(batch->size());
    }
    return reader.count();
}

} // namespace feedlog::http
