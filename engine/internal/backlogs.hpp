#pragma once

// Counts for metrics. No call here takes a time that grows without bound with the log.

#include <feedlog/log.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace feedlog {

/// How many feeds there are, or `most` if that is less.
std::uint64_t count_feeds(const Log& log, std::uint64_t most);

/// How many cursors a feed has in its own file, or `most` if that is less.
std::uint64_t count_cursors(const Feed& feed, std::uint64_t most);

/// How far a consumer is behind.
struct Backlog {
    Cursor cursor{};
    bool exact = true;            ///< If not, the cursor's lag is only as much as was counted.
    std::optional<Time> oldest{}; ///< When the first retained event after it was appended.

    // For a group only. They mean the same as in `GroupInfo`.
    std::uint64_t pending = 0;
    std::uint64_t parked = 0;
    std::uint64_t lost = 0;
    std::string dead_letter{};
};

struct Backlogs {
    std::vector<Backlog> consumers{};
    std::uint64_t segments_counted = 0;
};

/// As `Cursors::list` for a feed's own file, but counts lags in at most `max_segments` segments.
/// Finding `oldest` reads one more for each cursor.
Backlogs backlogs(const Feed& feed, const ListOptions& options, std::uint64_t max_segments);

/// The same for the cursors of these names that exist.
Backlogs backlogs_of(const Feed& feed, std::span<const std::string> names,
                     std::uint64_t max_segments);

/// The same for a feed's first groups, each as a cursor with its name, position and lag.
Backlogs group_backlogs(const Feed& feed, std::size_t limit, std::uint64_t max_segments);

std::uint64_t count_groups(const Feed& feed);

} // namespace feedlog
