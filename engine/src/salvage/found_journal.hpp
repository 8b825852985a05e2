#pragma once

// What is left of a damaged file's journal.

#include "storage/journal_record.hpp"
#include "tables/rescue.hpp"

#include <map>

namespace feedlog {

struct FoundJournal {
    /// The sound records, in order.
    std::vector<JournalRecord> records;

    /// How many of them come before the last commit that is known to be lost, if any is.
    std::optional<std::size_t> lost_after;

    /// Whether a ring is of a later commit than the tree, as in a copy that was torn.
    bool has_later_ring = false;

    /// The events outside sound records, each with its comma. Earlier generations have left most.
    std::vector<std::string_view> loose_events;

    /// Those of them whose checksums follow them, by the feed number that the checksums give.
    std::multimap<std::uint64_t, RescuedRun> loose_runs;

    /// The same from the other ring. The tree has taken those in, and may have lost them since.
    std::multimap<std::uint64_t, RescuedRun> earlier_runs;

    /// `generation` is the tree's record, if that is sound. Otherwise the ring is found by a scan.
    /// `commit` is the tree's. Feed numbers go up to `last_number`.
    static FoundJournal find(std::string_view file, std::uint64_t page_bytes,
                             std::optional<GenerationRecord> generation,
                             std::optional<std::uint64_t> commit, std::uint64_t last_number);
};

} // namespace feedlog
