#pragma once

// Salvage: copying what is left of a damaged file, without LMDB.
//
// It takes records from the pages that the tree still reaches, and replays the journal over them.
// Only for what those lack does it turn to the other pages, which also hold what was trimmed,
// dropped or never committed. The records go to a staging file, from which the verifier makes a
// sound log.
//
// This header sorts the file's leaves by how far they can be trusted.

#include "storage/stored_tree.hpp"

#include <functional>
#include <vector>

namespace feedlog {

/// A record in the damaged file. Its value may be cut short.
struct FoundRecord : Record {
    std::size_t value_bytes = 0;
};

/// Keys whose leaves are lost: those from `low` up to `high`.
struct Hole {
    std::string low;
    std::optional<std::string> high;

    bool overlaps(std::string_view from, std::string_view through) const {
        return low <= through && (!high || from < *high);
    }
};

class FoundTree {
public:
    enum class Leaves {
        reached,  ///< From the root, over sound pages.
        orphaned, ///< Not reached and not free, so they belong below a bad page.
        older,    ///< All others. Any of their records may have been changed or removed since.
    };

    /// `pinned` is the header of a snapshot that is held, if the file is in use.
    FoundTree(std::string_view file, const std::optional<LmdbHeader>& pinned);

    std::uint64_t page_bytes() const { return header_.page_bytes(); }

    /// Nothing if there is no root.
    std::optional<std::uint64_t> commit() const;

    /// Whether the root was found by a scan, for want of a header.
    bool is_guessed() const { return is_guessed_; }

    /// Whether a later commit may have been made.
    bool may_be_outdated() const { return may_be_outdated_; }

    void for_each_record(Leaves leaves, const std::function<void(const FoundRecord&)>& visit) const;

    /// Whether a hole has room for a key from `from` on that starts with `prefix`.
    bool lacks(std::string_view prefix, std::string_view from = {}) const;

    /// Whether these bytes of the file start in a page that is known to be free.
    bool is_free(std::string_view bytes) const;

    /// What is wrong with the headers and the pages.
    const std::vector<Damage>& damage() const { return damage_; }

private:
    struct Walk;

    StoredTree pages_under(const TreeRoot& root) const;
    void choose_root(const std::optional<LmdbHeader>& pinned);
    std::optional<LmdbHeader> guess_root() const;
    std::optional<LmdbHeader> as_root(std::uint64_t page) const;
    void read_free_list();
    Walk walk(const LmdbHeader& header) const;
    void sort_leaves(Walk found);

    std::string_view file_;
    LmdbHeader header_;
    std::uint64_t pages_ = 0;
    bool is_guessed_ = false;
    bool may_be_outdated_ = false;
    std::vector<bool> free_; ///< With the list's own pages. It is empty if they are unknown.
    std::array<std::vector<std::uint64_t>, 3> leaves_;
    std::vector<Hole> holes_;
    std::vector<Damage> damage_;
};

} // namespace feedlog
