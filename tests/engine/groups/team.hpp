#pragma once

#include "engine/scheduling.hpp"
#include "store/opening.hpp"
#include "support/failure.hpp"

namespace feedlog::test {

using namespace std::chrono_literals;
using Ids = std::vector<Id>;
using Attempts = std::vector<std::uint32_t>;
using Counts = std::array<std::uint64_t, 4>;

/// The group "g" of the feed "f", on a clock that stands still.
struct Team : Planner {
    Team() { group.configure(); }

    Group group = feed.group("g");

    Ids add(std::size_t count, std::size_t data_bytes = 8) const {
        return feed.append(sample_events(count, data_bytes)).ids;
    }

    /// Lag, pending, parked and lost.
    Counts counts() const {
        const GroupInfo info = group.info();
        return {info.lag, info.pending, info.parked, info.lost};
    }

    /// How many records the file has of events in flight.
    std::size_t pending_records() const {
        std::size_t count = 0;
        open_store(path, {})->environment().read().walk("v", [&](Record record) {
            count += record.key.starts_with("x") ? 0U : 1U;
            return true;
        });
        return count;
    }
};

} // namespace feedlog::test
