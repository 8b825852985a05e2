#pragma once

#include "base/progress_reporter.hpp"
#include "store/open_log.hpp"

#include <feedlog/filter.hpp>

namespace feedlog {

struct ErasedRequests {
    std::uint64_t events = 0;

    /// The error of the first request that could not be changed, because of damage or lack of
    /// space.
    std::optional<Error> failure{};
};

/// Removes the scheduled events that match from the marker's feed, in short commits. The other
/// events of a request keep its key and its place.
ErasedRequests erase_scheduled(const OpenLog& log, const TipMarker& marker, const Filter& filter,
                               const ProgressReporter& progress, bool dry_run);

} // namespace feedlog
