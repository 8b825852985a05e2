#pragma once

#include <feedlog/endpoint.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>

namespace feedlog {

/// A part of a feed: the events that pass every test that is set. `through`, `since`, `until` and
/// `last` need a feedlog feed, and throw `invalid_argument` on another.
struct Range {
    Position after{};
    std::optional<Id> through{};
    std::optional<Time> since{}; ///< Appended at this time or later.
    std::optional<Time> until{}; ///< Appended before this time.
    Filter filter{};

    /// Keep only the newest `last` of the matching events. Together with `after`, `through` or
    /// `until` this reads the range twice.
    std::optional<std::uint64_t> last{};

    /// Keep only the first `limit` of the remaining events.
    std::optional<std::uint64_t> limit{};
};

struct RangeOptions {
    /// Wait for further events, until the range's own end. Otherwise the range ends at the tip
    /// that the reader sees first.
    bool follow = false;

    std::size_t batch_limit = 1000;

    /// Told that the events in `(after, through]` are lost, before the reader passes them. If it
    /// throws, the reader stays where it was. Otherwise the batch has the gap too.
    std::function<void(const Position& after, Id through)> on_gap{};

    /// Ends the range early, and quietly.
    std::stop_token stop{};

    Clock clock = system_time;

    /// As in `ReadOptions`, for a range that goes on from an earlier one.
    Id tombstones_expired_through{};

    /// Told that a restore has discarded the events in `(shared, position]`, which the reader had
    /// passed, before it goes on from `shared`. If this is not set, `on_gap` is told instead.
    std::function<void(const Position& shared, Id position)> on_rewind{};
};

/// Walks a range of any feed, oldest first, holding one batch at a time. The feed must outlive it.
class RangeReader {
public:
    RangeReader(const Readable& feed, Range range, RangeOptions options = {});

    /// The next events, or nothing at the end. A batch is empty if the reader only passed over
    /// events, or waited in vain. After a read that throws, it may be called again.
    std::optional<Batch> next();

    /// Where to resume once the batches so far are handled. It never lies past the range's end.
    const Position& position() const noexcept { return position_; }

private:
    bool is_over() const;
    bool is_overdue() const;
    Batch read() const;
    Batch read_first();
    Batch advance(const Batch& batch, bool overdue);
    void seek_last();
    std::optional<Id> first_id(ReadOptions options) const;
    void find_until(const Batch& batch);
    void end_at(std::optional<Id> id);
    std::size_t count_within(const Batch& batch) const;

    const Readable* feed_;
    Range range_;
    RangeOptions options_;
    Position position_;
    Id tombstones_expired_through_;
    std::optional<Id> end_;
    std::uint64_t to_skip_ = 0;
    std::uint64_t to_give_;
    bool started_ = false;
    bool ended_ = false;
};

} // namespace feedlog
