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

/// What keeps one commit of a file in place while others use it. Its free pages and its rings go on
/// changing, and are not read.
struct PinnedCommit {
    LmdbHeader header;
    Overlay journal;
    bool journal_is_damaged = false;
};

/// Writes the best version of each record that a damaged file still has. Records that are damaged
/// go along, but for segments.
Staged stage_remains(std::string_view file, const std::optional<PinnedCommit>& pinned,
                     NewFile& staging, const ProgressReporter& progress);

} // namespace feedlog
