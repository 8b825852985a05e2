#pragma once

// The changes that are in the journal and not yet in LMDB's tree, in key order.
//
// An overlay is a value. It is a persistent treap: a change copies the path to one node and shares
// the rest, so a copy costs one pointer and never changes. Readers therefore need no lock, and a
// writer that fails has nothing to undo. One object is for one thread at a time.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog {

class Overlay {
public:
    struct Entry {
        std::string key;
        std::optional<std::string> value; ///< None for a tombstone, which hides the tree's record.
        std::optional<std::size_t> replaced_bytes; ///< Of the tree's value, if it has this key.
    };

    /// Sums over all entries, from which the room for a checkpoint is worked out.
    struct Totals {
        std::int64_t keys = 0;
        std::int64_t tombstones = 0;
        std::int64_t leaf_bytes = 0;     ///< What the entries take in leaf pages.
        std::int64_t overflow_bytes = 0; ///< The pages of values that are too large for a leaf.
        std::int64_t replaced_bytes = 0;
    };

    const Totals& totals() const { return totals_; }

    // Each of these returns null if there is none. An entry lasts as long as an overlay has it.

    const Entry* find(std::string_view key) const;
    const Entry* first_from(std::string_view key) const { return first(key, true); }
    const Entry* first_after(std::string_view key) const { return first(key, false); }

    /// Adds the entry, in place of any with its key. A tombstone that would hide nothing only
    /// removes that one.
    void set(std::shared_ptr<const Entry> entry);

private:
    struct Node;
    using Tree = std::shared_ptr<const Node>;

    static Tree with(const Tree& tree, std::shared_ptr<const Entry> entry);
    static Tree without(const Tree& tree, std::string_view key);
    static Tree joined(const Tree& low, const Tree& high);

    const Entry* first(std::string_view key, bool inclusive) const;
    void count(const Entry& entry, std::int64_t sign);

    Tree root_;
    Totals totals_;
};

} // namespace feedlog
