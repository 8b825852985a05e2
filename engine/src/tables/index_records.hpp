#pragma once

// The records of a feed's subject index.
//
// The index divides a feed's ids into numbered *stretches*. Each was one segment when it was
// indexed, and stays valid however that is rewritten. An *entry* says that a stretch had an event
// whose subject has a certain hash. A *run* has the sorted entries of consecutive stretches, in
// *chunks* of one page. subject_index.hpp writes runs, and segment_search.hpp reads them.
//
// Removing an event leaves its entry, so the index may name too many stretches but never too few.
// Whatever is missing or fails its checksum throws `damaged`.

#include "storage/txn.hpp"
#include "tables/subjects.hpp"

#include <feedlog/id.hpp>

#include <array>
#include <span>
#include <vector>

namespace feedlog {

inline constexpr std::uint32_t stretches_per_new_run = 16;

/// A hash above a stretch's number, so that entries sort as numbers.
using IndexEntry = std::uint64_t;

constexpr IndexEntry index_entry(SubjectHash hash, std::uint32_t stretch) {
    return IndexEntry{hash} << 32U | stretch;
}

constexpr std::uint32_t stretch_in(IndexEntry entry) {
    return static_cast<std::uint32_t>(entry);
}

struct IndexRun {
    std::uint32_t first = 0; ///< It covers the stretches `[first, end)`.
    std::uint32_t end = 0;
    Id through_id; ///< Where the last of them ends.
    std::uint64_t events = 0;
    std::uint64_t losses = 0; ///< Its entries of `unknown_subjects`.

    /// It has the entries in `(after, through]`. That is all of them, unless it is being merged.
    /// Then the new run has those up to some entry, and the old runs have the rest.
    IndexEntry after = 0;
    IndexEntry through = UINT64_MAX;

    std::uint32_t stretches() const { return end - first; }
};

/// A feed's runs, oldest first. A run that is being made by a merge stands before its sources.
struct IndexRuns {
    std::vector<IndexRun> runs;

    static void fields(auto& self, auto& visit) { visit(self.runs); }
};

/// Where the stretches of one new run start and end.
struct StretchBounds {
    std::array<Id, stretches_per_new_run + 1> ids{};

    static void fields(auto& self, auto& visit) { visit(self.ids); }
};

/// A view of all of a run's entries in `(after, through]`.
class IndexChunk {
public:
    /// As many as fill a page.
    static constexpr std::size_t max_entries = 677;
    static constexpr std::size_t entry_bytes = 6;

    /// The chunk whose range has `entry`.
    IndexChunk(const Txn& transaction, std::uint64_t feed_number, const IndexRun& run,
               IndexEntry entry);

    /// Stores sorted entries as the run's next chunks, and moves the run's `through` up.
    static void store(Txn& transaction, std::uint64_t feed_number, IndexRun& run,
                      std::span<const IndexEntry> entries, IndexEntry through);

    /// Deletes the chunks that lie wholly at or below the run's `after`.
    static void erase_passed(Txn& transaction, std::uint64_t feed_number, const IndexRun& run);

    IndexEntry after() const { return after_; }
    IndexEntry through() const { return through_; }
    std::size_t size() const { return cells_.size() / entry_bytes; }
    IndexEntry operator[](std::size_t index) const;

    /// The index of the first entry above `entry`, or `size()`.
    std::size_t first_after(IndexEntry entry) const;

private:
    std::uint32_t first_stretch_;
    IndexEntry after_ = 0;
    IndexEntry through_ = 0;
    std::string_view cells_;
};

} // namespace feedlog
