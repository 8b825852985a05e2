#pragma once

// Clears the bytes of the file that belong to no record: the unused parts of pages in use, and the
// pages that are free. Neither kind is read by LMDB, so a crash at any point harms nothing.

#include "storage/space.hpp"
#include "storage/tree.hpp"

#include <chrono>
#include <vector>

namespace feedlog {

/// One slice of that work. It needs the write lock, and a transaction that has changed nothing.
/// Each call does some work, and stops at the first chance after `slice` has passed.
class PageSweep {
public:
    using Time = std::chrono::steady_clock::duration;

    PageSweep(const DataFile& file, const Tree& writer, Time slice);

    /// Zeroes what is unused in the pages of the records from this key on. Returns the key to go on
    /// from, or nothing when it has done the last.
    std::optional<std::string> clear_gaps(std::string_view from) const;

    /// Punches out the pages from this one on that LMDB could use now, and the file's end behind
    /// all pages. Returns the page to go on from, or nothing when it is done.
    std::optional<std::uint64_t> punch_free_pages(std::uint64_t from, std::uint64_t oldest_snapshot,
                                                  Space& space) const;

private:
    std::optional<std::string> clear_gaps_below(std::uint64_t number, std::size_t height,
                                                const KeyRange& range, std::string_view from) const;
    void clear(const Page& page, std::size_t start, std::size_t end) const;
    void clear_gaps_of_records(const Page& leaf) const;
    void clear_gaps_of_free_list() const;
    std::vector<bool> usable_pages(std::uint64_t oldest_snapshot) const;

    const DataFile& file_;
    const StoredTree& tree_;
    const LmdbHeader& header_;
    const Time slice_;
    const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

} // namespace feedlog
