#pragma once

// LMDB's list of free pages. It is a tree that maps the number of a commit to the pages which that
// commit freed: a `u64` count, and then their numbers.

#include "storage/stored_tree.hpp"

#include <functional>
#include <vector>

namespace feedlog {

/// One record of the list.
struct FreedPages {
    std::uint64_t commit = 0;
    Page::Node node;
    std::string_view value; ///< LMDB may have reserved more of it than it has used.

    std::uint64_t size() const { return number_at<std::uint64_t>(value, 0); }
    std::size_t used_bytes() const { return (size() + 1) * sizeof(std::uint64_t); }

    std::uint64_t operator[](std::uint64_t index) const {
        return number_at<std::uint64_t>(value, (index + 1) * sizeof(std::uint64_t));
    }
};

/// Shows `visit` each branch and leaf of the list, oldest first, for as long as it returns true.
/// A branch has no records. Throws `DamagedPage` before it shows anything that would mislead LMDB.
void walk_free_list(const StoredTree& tree,
                    const std::function<bool(const Page&, const std::vector<FreedPages>&)>& visit);

/// Whether the list is well formed and fits its commit, as far as about `most_bytes` of it tell.
/// `visit` sees each record that is read.
bool free_list_fits(const StoredTree& tree, std::uint64_t most_bytes,
                    const std::function<void(const FreedPages&)>& visit = {});

/// Gives the newest commit a new list, behind its last page, with all pages that its records do not
/// use. Hold the write lock, and begin any write transaction again.
void replace_free_list(const DataFile& file, LmdbHeader header, const std::vector<bool>& is_used);

} // namespace feedlog
