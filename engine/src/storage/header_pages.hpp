#pragma once

// LMDB's two header pages. Commit `c` writes page `c` modulo 2, and LMDB opens the later of the
// two. It has no checksum for them, so after each commit a checksummed copy of the new header goes
// into the unused half of the other page. One lost page then costs nothing.

#include "storage/data_file.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace feedlog {

/// What a header says of one of its two trees.
struct TreeRoot {
    std::uint32_t page_bytes = 0; ///< Only the free list's is set.
    std::uint16_t flags = 0;
    std::uint16_t depth = 0; ///< 0 if the tree is empty.
    std::uint64_t branch_pages = 0;
    std::uint64_t leaf_pages = 0;
    std::uint64_t overflow_pages = 0;
    std::uint64_t records = 0;
    std::uint64_t page = 0;

    std::uint64_t pages() const { return branch_pages + leaf_pages + overflow_pages; }
    bool operator==(const TreeRoot&) const = default;
};

/// The start of a header page, byte for byte.
struct LmdbHeader {
    static constexpr std::size_t max_depth = 32;

    std::uint64_t page = 0;
    std::uint16_t unused = 0;
    std::uint16_t kind = 0;
    std::uint32_t also_unused = 0;
    std::uint32_t magic = 0;
    std::uint32_t version = 0;
    std::uint64_t map_address = 0;
    std::uint64_t map_bytes = 0;
    TreeRoot free_list; ///< Maps the number of a commit to the pages that it freed.
    TreeRoot records;
    std::uint64_t last_page = 0; ///< Of those in use or on the free list.
    std::uint64_t commit = 0;

    std::uint64_t page_bytes() const { return free_list.page_bytes; }
    std::uint64_t used_bytes() const { return (last_page + 1) * page_bytes(); }
    std::uint64_t free_pages() const { return last_page - 1 - records.pages() - free_list.pages(); }
    bool operator==(const LmdbHeader&) const = default;
};

/// Both headers at one moment, each taken from its copy if it is damaged.
class HeaderPages {
public:
    /// `start` is the file, or its first 64 KiB.
    explicit HeaderPages(std::string_view start);
    static HeaderPages read(const Descriptor& file);

    /// Whether both are known, and are those of consecutive commits. If not, a commit may be lost.
    bool are_certain() const;

    std::optional<LmdbHeader> of_commit(std::uint64_t commit) const;
    const std::optional<LmdbHeader>& newest() const { return best_[newest_page()]; }

    /// Whether LMDB would be misled unless a header is written again from its copy.
    bool need_mending() const;

    /// Does that, and syncs. Hold the write lock.
    void mend(const DataFile& file) const;

    /// Writes the copy of a header. Returns false if that fails, which leaves an older copy or
    /// none.
    static bool write_copy(const Descriptor& file, const LmdbHeader& header);

private:
    std::size_t newest_page() const;

    std::array<std::optional<LmdbHeader>, 2> stored_;
    std::array<std::optional<LmdbHeader>, 2> best_;
};

/// Throws unless the file starts as a log does. LMDB would take over an empty one.
void check_is_log(const DataFile& file);

} // namespace feedlog
