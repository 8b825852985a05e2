#include "feed/reading.hpp"

#include "event/id_order.hpp"
#include "feed/chain.hpp"

#include <algorithm>
#include <vector>

namespace feedlog {

namespace {

/// The position that has the newest `count` events after it.
Id before_newest(const Transaction& transaction, const Marker& marker, std::uint64_t count) {
    if (count >= marker.count) {
        return {};
    }
    Id position = marker.tip;
    while (count > 0) {
        const Link link = Link::covering(transaction, marker, position);
        if (link.head().count > count) {
            return link.segment().id(link.head().count - count - 1);
        }
        count -= link.head().count;
        position = link.head().after;
    }
    return position;
}

/// Where a reader that gave no id starts.
Id implied_start(const Transaction& transaction, const Marker& marker, const ReadOptions& options,
                 Time now) {
    if (options.after.is_tip()) {
        return marker.tip;
    }
    Id start;
    if (options.since) {
        // For a past time the tip says as much, and is a position that a cursor can hold.
        start = just_before(*options.since);
        start = *options.since > now ? start : std::min(start, marker.tip);
    }
    if (options.last) {
        start = std::max(start, before_newest(transaction, marker, *options.last));
    }
    return start;
}

std::optional<Id> given_id(const Position& position) {
    if (position.is_oldest() || position.is_tip()) {
        return std::nullopt;
    }
    return position.id() ? *position.id() : Id::parse(to_string(position));
}

/// Whether `position` comes from before the feed was dropped. Where old ids were imported again,
/// positions among them are of this life.
bool is_from_earlier_life(const Marker& marker, Id position) {
    return position != Id{} && position <= marker.earlier_tip &&
           (marker.origin == Id{} || position < marker.origin);
}

/// The last id that a reader at `position` has lost.
std::optional<Id> gap_after(const Marker& marker, Id position) {
    if (position < marker.horizon) {
        return marker.horizon;
    }
    if (!is_from_earlier_life(marker, position)) {
        return std::nullopt;
    }
    return marker.origin == Id{} ? marker.earlier_tip
                                 : std::min(marker.earlier_tip, predecessor(marker.origin));
}

/// Gathers runs of stored events, so that the batch's bytes are allocated once and copied once.
class Gatherer {
public:
    Gatherer(const ReadOptions& options, Batch::Contents& batch)
        : options_{options}, batch_{batch} {}

    /// Takes the events above `position` until a limit cuts the batch.
    void take(const Segment& segment, Id position) {
        const std::size_t first = segment.first_after(position);
        std::size_t last = first;
        for (; last < segment.size() && !batch_.cut; ++last) {
            const std::size_t size = bytes_ + segment.offset(last + 1) - segment.offset(last);
            if (size > options_.max_bytes && !batch_.ends.empty()) {
                batch_.cut = true;
                break;
            }
            bytes_ = size;
            batch_.ends.push_back(bytes_ - 1);
            batch_.cut = batch_.ends.size() >= options_.limit;
        }
        if (last > first) {
            runs_.push_back(segment.run(first, last));
            last_id_ = segment.id(last - 1);
        }
    }

    Id last_id() const { return last_id_; }

    void copy_out() {
        if (runs_.empty()) {
            return;
        }
        batch_.json.reserve(bytes_);
        batch_.json = '[';
        for (const auto run : runs_) {
            batch_.json += run;
        }
        batch_.json.back() = ']';
    }

private:
    const ReadOptions& options_;
    Batch::Contents& batch_;
    std::vector<std::string_view> runs_;
    std::size_t bytes_ = 1;
    Id last_id_;
};

} // namespace

Batch::Contents read_batch(const Transaction& transaction, const Marker& marker,
                           const ReadOptions& options, Time now) {
    if (options.limit == 0) {
        throw Error{ErrorCode::invalid_argument, "a read's limit must be at least 1"};
    }
    Batch::Contents batch{.tip = marker.tip};
    const auto given = given_id(options.after);
    Id start = given ? *given : implied_start(transaction, marker, options, now);
    if (given) {
        batch.gap = gap_after(marker, start);
    }
    if (batch.gap && marker.tip == Id{}) {
        // The drop set this id aside, so that a reader is told once and misses no later event.
        start = successor(marker.earlier_tip);
    }
    start = std::max(start, marker.horizon);

    Gatherer gatherer{options, batch};
    for (auto link = Link::after(transaction, marker, start); link; link = link->next()) {
        gatherer.take(link->segment(), start);
        if (batch.cut) {
            break;
        }
    }
    gatherer.copy_out();
    batch.position = batch.cut ? gatherer.last_id() : std::max(start, marker.tip);
    batch.stable = batch.cut && given && !batch.gap;
    return batch;
}

} // namespace feedlog
