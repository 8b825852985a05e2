#pragma once

#include "storage/stored_tree.hpp"

#include <optional>
#include <string>
#include <vector>

namespace feedlog {

/// A check of LMDB's own bookkeeping, which no checksum covers. It reads all branches and leaves of
/// a commit, and no value outside them.
class PageAudit {
public:
    explicit PageAudit(const StoredTree& tree);

    /// Whether the tree has pages that cannot be followed. Changes elsewhere do no harm.
    bool has_bad_pages() const { return has_bad_pages_; }

    /// Whether the list of free pages cannot be followed, or does not fit its commit.
    bool has_bad_free_list() const { return has_bad_free_list_; }

    /// What does not add up, though each page is well formed. Any change may then destroy records.
    const std::optional<std::string>& conflict() const { return conflict_; }

    /// The leaves in which a damaged key is out of order. Reads get past that, but LMDB does not.
    const std::vector<std::uint64_t>& disordered_leaves() const { return disordered_leaves_; }

    /// All that is wrong with the pages.
    const std::vector<Damage>& damage() const { return damage_; }

    /// For each page, whether a header or the records use it.
    const std::vector<bool>& used_pages() const { return used_; }

private:
    void walk(std::uint64_t number, std::size_t height, const KeyRange& range);
    void audit_free_list();
    bool claim(std::vector<bool>& pages, std::uint64_t first, std::uint64_t count);
    void note_conflict(const std::string& problem);

    const StoredTree& tree_;
    std::vector<bool> used_;
    std::uint64_t records_ = 0;
    bool has_bad_pages_ = false;
    bool has_bad_free_list_ = false;
    std::optional<std::string> conflict_;
    std::vector<std::uint64_t> disordered_leaves_;
    std::vector<Damage> damage_;
};

} // namespace feedlog
