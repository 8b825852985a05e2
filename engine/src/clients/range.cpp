#include "event/batch_builder.hpp"
#include "internal/id_order.hpp"

#include <feedlog/error.hpp>
#include <feedlog/range.hpp>
#include <feedlog/text.hpp>

#include <algorithm>
#include <deque>
#include <utility>

namespace feedlog {
namespace {

constexpr Duration longest_wait{30'000};

Id id_of(const Event& event) {
    if (const auto id = event.position().id()) {
        return *id;
    }
    throw Error{ErrorCode::invalid_argument,
                "through and until need ids of the form <ms>-<seq>, but this feed has " +
                    quote(to_string(event.position()))};
}

/// A feed lets `after` win over `since`, while a range starts at the later of the two.
Position start_of(const Range& range) {
    const auto after = range.after.id();
    return after && range.since && *after < just_before(*range.since) ? Position{} : range.after;
}

} // namespace

RangeReader::RangeReader(const Readable& feed, Range range, RangeOptions options)
    : feed_{&feed}, range_{std::move(range)}, options_{std::move(options)},
      position_{start_of(range_)}, tombstones_expired_through_{options_.tombstones_expired_through},
      end_{range_.through}, to_give_{range_.limit.value_or(UINT64_MAX)} {}

std::optional<Batch> RangeReader::next() {
    if (is_over()) {
        return std::nullopt;
    }
    const bool overdue = is_overdue();
    try {
        return advance(started_ ? read() : read_first(), overdue);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::cancelled || !options_.stop.stop_requested()) {
            throw;
        }
        return std::nullopt;
    }
}

bool RangeReader::is_over() const {
    return ended_ || options_.stop.stop_requested();
}

/// Whether no event that is yet to be appended can belong to the range.
bool RangeReader::is_overdue() const {
    return !options_.follow || (range_.until && options_.clock() >= *range_.until);
}

Batch RangeReader::read() const {
    ReadOptions wanted{
        .after = position_, .filter = range_.filter, .partial = true, .stop = options_.stop};
    wanted.limit = std::clamp<std::uint64_t>(std::max(to_give_, to_skip_), 1, options_.batch_limit);
    wanted.tombstones_expired_through = tombstones_expired_through_;
    if (position_.is_oldest()) {
        wanted.since = range_.since;
        wanted.last = range_.last;
    }
    if (started_ && options_.follow) {
        wanted.wait = range_.until
                          ? std::clamp(*range_.until - options_.clock(), Duration{}, longest_wait)
                          : longest_wait;
    }
    return feed_->read(wanted);
}

Batch RangeReader::read_first() {
    // After a wrong clock, an id does not tell whether its event came before `since`.
    if (range_.since && position_.id()) {
        const auto next = first_id({.after = position_});
        if (next && *next < first_id({.since = range_.since}).value_or(greatest_id)) {
            position_ = {};
        }
    }
    if (range_.last && (end_ || range_.until || !position_.is_oldest())) {
        seek_last();
    }
    Batch batch = read();
    if (!options_.follow) {
        // A cacheable response has no tip. A read from the oldest event always has one, so make
        // that read to learn it.
        end_at(batch.tip() || position_.is_oldest() ? batch.tip()
                                                    : feed_->read({.limit = 1}).tip());
    }
    started_ = true;
    return batch;
}

/// Counts through the range, and remembers where each batch that may hold the last events starts.
void RangeReader::seek_last() {
    Range whole = range_;
    whole.last = whole.limit = std::nullopt;
    RangeReader counter{*feed_, whole, {.stop = options_.stop}};
    std::deque<std::pair<Position, std::size_t>> starts;
    std::uint64_t count = 0;
    for (Position start = position_; !counter.is_over(); start = counter.position_) {
        const Batch batch =
            counter.advance(counter.started_ ? counter.read() : counter.read_first(), true);
        if (!batch.empty()) {
            starts.emplace_back(start, batch.size());
            count += batch.size();
        }
        while (starts.size() > 1 && count - starts.front().second >= *range_.last) {
            count -= starts.front().second;
            starts.pop_front();
        }
    }
    position_ = starts.empty() ? position_ : starts.front().first;
    tombstones_expired_through_ = counter.tombstones_expired_through_;
    to_skip_ = count - std::min(count, *range_.last);
    range_.last.reset();
    end_at(options_.follow ? std::nullopt : counter.end_);
}

void RangeReader::end_at(std::optional<Id> id) {
    if (id) {
        end_ = std::min(*id, end_.value_or(*id));
    }
}

std::optional<Id> RangeReader::first_id(ReadOptions options) const {
    options.limit = 1;
    options.stop = options_.stop;
    const Batch batch = feed_->read(options);
    return batch.empty() ? std::nullopt : std::optional{id_of(batch[0])};
}

/// Turns `until` into an id once the batch reaches an event that was appended from then on. Ids can
/// be ahead of their append times, so only the feed knows which event that is.
void RangeReader::find_until(const Batch& batch) {
    Id end = just_before(*range_.until);
    const Id reached = batch.position().id().value_or(greatest_id);
    if (reached <= end) {
        return;
    }
    const auto beyond = first_id({.since = range_.until});
    if (!beyond || reached < *beyond) {
        return;
    }
    for (const Event& event : batch) {
        end = id_of(event) < *beyond ? std::max(end, id_of(event)) : end;
    }
    end_at(end);
}

std::size_t RangeReader::count_within(const Batch& batch) const {
    std::size_t count = batch.size();
    while (end_ && count > 0 && id_of(batch[count - 1]) > *end_) {
        --count;
    }
    return count;
}

/// Cuts a batch to the range, and moves past what is left of it.
Batch RangeReader::advance(const Batch& batch, bool overdue) {
    if (range_.until) {
        find_until(batch);
    }
    if (const auto shared = batch.rewound()) {
        if (const auto& told = options_.on_rewind ? options_.on_rewind : options_.on_gap) {
            told(*shared, position_.id().value_or(Id{}));
        }
        position_ = *shared;
    }
    const std::size_t within = count_within(batch);
    const std::size_t first = std::min<std::uint64_t>(to_skip_, within);
    const std::size_t end = first + std::min<std::uint64_t>(to_give_, within - first);

    tombstones_expired_through_ = batch.tombstones_expired_through();
    std::optional<Id> gap;
    if (batch.gap() && to_give_ > 0 && (!end_ || position_.id() < end_)) {
        gap = std::min(*batch.gap(), end_.value_or(greatest_id));
        if (options_.on_gap) {
            options_.on_gap(position_, *gap);
        }
    }
    to_skip_ -= first;
    to_give_ -= end - first;
    const bool caught_up = !batch.cut() && (batch.empty() || batch.tip());
    ended_ = to_give_ == 0 || (overdue && caught_up) || (end_ && batch.position().id() >= end_);

    const bool whole = end == batch.size() && !(end_ && batch.position().id() > end_);
    if (whole) {
        position_ = batch.position();
    } else if (end > 0) {
        position_ = batch[end - 1].position();
    } else if (gap) {
        position_ = *gap;
    }
    if (whole && first == 0 && gap == batch.gap()) {
        return batch;
    }
    Batch::Contents contents{.position = position_,
                             .tip = batch.tip(),
                             .gap = gap,
                             .tombstones_expired_through = tombstones_expired_through_,
                             .rewound = batch.rewound()};
    for (std::size_t index = first; index < end; ++index) {
        add_event(contents, batch[index].json());
    }
    return Batch{std::move(contents)};
}

} // namespace feedlog
