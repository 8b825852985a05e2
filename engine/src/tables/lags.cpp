#include "tables/lags.hpp"

#include "tables/reading.hpp"

#include <map>

namespace feedlog {

LagCount count_lags(const Txn& transaction, const TipMarker& marker, std::span<Cursor> cursors,
                    std::uint64_t max_segments) {
    std::multimap<Id, Cursor*, std::greater<>> by_position;
    for (Cursor& cursor : cursors) {
        by_position.emplace(cursor.position.id().value_or(Id{}), &cursor);
    }
    LagCount counted{.back_to = marker.tip};
    std::uint64_t lag = 0;
    for (const auto& [position, cursor] : by_position) {
        if (position < marker.first) {
            lag = marker.count;
        } else if (position < counted.back_to && counted.segments < max_segments) {
            const Tally tally = tally_between(transaction, marker, position, counted.back_to,
                                              max_segments - counted.segments);
            lag += tally.events;
            counted.segments += tally.segments;
            counted.back_to = tally.complete ? position : counted.back_to;
        }
        cursor->lag = lag;
    }
    return counted;
}

} // namespace feedlog
