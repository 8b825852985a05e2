#pragma once

#include "base/progress_reporter.hpp"
#include "storage/new_file.hpp"

#include <feedlog/files.hpp>

#include <set>

namespace feedlog {

struct Staged {
    Verdict verdict; ///< Without counts, and without what the verifier will find.

    /// The numbers of the feeds that may have lost their newest events.
    std::set<std::uint64_t> open_ended;
};

/// Writes the best version of each record that a damaged file still has. Records that are damaged
/// go along, but for segments. `pinned` is as in `FoundTree`.
Staged stage_remains(std::string_view file, const std::optional<LmdbHeader>& pinned,
                     NewFile& staging, const ProgressReporter& progress);

} // namespace feedlog
