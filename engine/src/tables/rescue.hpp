#pragma once

// Takes the intact events out of a damaged segment. Each event has a checksum of its own, so a bad
// page costs only the events that lie in it.

#include "tables/segment.hpp"

#include <set>
#include <span>
#include <string>
#include <vector>

namespace feedlog {

/// Events that are known to be all of a feed's in `(after, through]`.
struct RescuedRun {
    struct Event {
        Id id;
        std::string json;
    };

    Id after;
    Id through;
    std::vector<Event> events{};

    /// False if the checksums were on the bad page, so that only the events' syntax was checked.
    bool is_confirmed = true;
};

/// A segment as its own head describes it, whatever the tree says.
struct SegmentCopy {
    std::uint64_t feed_number = 0;
    std::uint64_t commit = 0;
    Id after;
    Id through;
    std::string_view value; ///< It may be cut short.
    std::size_t value_bytes = 0;

    /// The one that these bytes start with, if its head is sound.
    static std::optional<SegmentCopy> at_start(std::string_view bytes);
};

/// `record` has the bytes that are left of a value of `value_bytes`. `after` is where the segment's
/// range starts, if that is known without its head. The runs are in order. `spares` are events from
/// elsewhere, each with its comma, which fill in for lost ones with the same checksum.
std::vector<RescuedRun> rescue_events(Record record, std::size_t value_bytes,
                                      std::optional<Id> after,
                                      std::span<const std::string_view> spares = {});

/// The event and the comma at the start of these bytes, or nothing if that is no whole event.
std::string_view event_at_start(std::string_view bytes);

/// Stores the part of a run that lies in `(after, through]` as segments, without the erased events.
void store_run(Txn& transaction, std::uint64_t feed_number, const RescuedRun& run, Id after,
               Id through, const std::set<Id>& erased);

} // namespace feedlog
