#pragma once

#include "storage/stored_tree.hpp"

#include <optional>
#include <string>
#include <vector>

namespace feedlog {

/// What to write over a key that has a flipped bit.
struct KeyMending {
    std::uint64_t file_offset = 0;
    std::string key;

    /// Nothing unless this record of a leaf has such a key, and the true one fits in its place.
    static std::optional<KeyMending> find(const StoredTree& tree, const Page& leaf,
                                          std::size_t index, const KeyRange& range);
};

/// A check of LMDB's own bookkeeping, which no checksum covers. It reads all branches and leaves of
/// a commit, and no value outside them unless its leaf is out of order.
class PageAudit {
public:
    explicit PageAudit(const StoredTree& tree);

    /// Whether the tree has pages that cannot be followed. Changes elsewhere do no harm.
    bool has_bad_pages() const { return has_bad_pages_; }

    /// Whether the list of free pages cannot be followed, or does not fit its commit.
    bool has_bad_free_list() const { return has_bad_free_list_; }

    /// What does not add up, though each page is well formed. Any change may then destroy records.
    const std::optional<std::string>& conflict() const { return conflict_; }

    /// A leaf in which a damaged key is out of order. Reads get past that, but LMDB does not.
    std::optional<std::uint64_t> disordered_leaf() const { return disordered_leaf_; }

    /// The keys with a flipped bit, of those that are out of order or have their value beside them.
    const std::vector<KeyMending>& mendings() const { return mendings_; }

    /// All that is wrong with the pages.
    const std::vector<Damage>& damage() const { return damage_; }

    /// For each page, whether a header or the records use it.
    const std::vector<bool>& used_pages() const { return used_; }

private:
    void walk(std::uint64_t number, std::size_t height, const KeyRange& range);
    void visit_leaf(const Page& leaf, const KeyRange& range, bool is_disordered);
    void audit_free_list();
    bool claim(std::vector<bool>& pages, std::uint64_t first, std::uint64_t count);
    void note_conflict(const std::string& problem);

    const StoredTree& tree_;
    std::vector<bool> used_;
    std::uint64_t records_ = 0;
    bool has_bad_pages_ = false;
    bool has_bad_free_list_ = false;
    std::optional<std::string> conflict_;
    std::optional<std::uint64_t> disordered_leaf_;
    std::vector<KeyMending> mendings_;
    std::vector<Damage> damage_;
};

} // namespace feedlog
