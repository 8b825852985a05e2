#pragma once

// A transaction on the file's records: LMDB's tree, with the journal's changes laid over it.
//
// A writer's changes go into its own copy of the overlay, for as long as they fit in one journal
// record. Then the transaction *spills*: it moves the whole overlay into the tree, makes all
// further changes there, and commits as a checkpoint. Callers see no difference. While the tree has
// bad pages, the overlay moves only at the commit.
//
// A `Txn` is for one thread. Its snapshot never changes but by its own writes.

#include "storage/overlay.hpp"
#include "storage/tree.hpp"

#include <functional>
#include <vector>

namespace feedlog {

/// Says that bytes of a new value are the same as those at that place in an older one, which spares
/// the journal a copy of them. A wrong hint costs room and nothing else.
struct SharedBytes {
    std::string key{}; ///< Of the older value, as the transaction first saw it.
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
};

class Txn {
public:
    /// A put or an erasure that has not spilled.
    struct Change {
        std::shared_ptr<const Overlay::Entry> entry;
        SharedBytes shared{};
    };

    /// Until `lay_over` is called, it shows the tree alone, and writes there.
    explicit Txn(Tree tree) : tree_{std::move(tree)} {}

    /// The first record at or above `key`, if its key starts with `prefix`.
    std::optional<Record> first_from(std::string_view key, std::string_view prefix) const;
    std::optional<Record> first_in(std::string_view prefix) const {
        return first_from(prefix, prefix);
    }

    /// Visits records in the order they lie in, from the first at or above `key`, for as long as
    /// `visit` returns true. Unlike seeking from key to key, it is not led astray by a damaged one.
    /// It may end at a bad page where no key can start with `prefix`.
    void walk(std::string_view key, const std::function<bool(Record)>& visit,
              std::string_view prefix = {}) const;

    /// Up to `distance` of the tree's records on each side of where a search for `key` ends. There
    /// are none if the overlay has the key, since the tree then has no say in it.
    std::vector<Record> around(std::string_view key, std::size_t distance) const;

    /// Makes a record and returns its value, which the caller fills before any other call.
    std::span<char> put(std::string_view key, std::size_t value_bytes, SharedBytes shared = {});
    void erase(std::string_view key);

    /// If this stored key has a flipped bit, flips it back. The change then starts over.
    void mend_key(std::string_view key) {
        spill();
        tree_.mend_key(key);
    }

    /// Says that about this much will be put. If the journal has no room for it, the first change
    /// spills, so that nothing is copied twice.
    void expect(std::size_t bytes) {
        if (room_ && bytes > *room_) {
            room_ = 0;
        }
    }

    /// The size of the pages that hold records, or about that once the overlay has joined them.
    std::uint64_t live_bytes() const;

    /// Rises with every change.
    std::uint64_t writes() const { return writes_; }

    // The rest is for the journal and the environment.

    Tree& tree() { return tree_; }
    const Tree& tree() const { return tree_; }

    /// Shows `overlay` over the tree, and takes about `room` bytes of changes before it spills.
    /// With `SIZE_MAX` it never spills.
    void lay_over(Overlay overlay, std::size_t room);

    /// The value that `key` had at `lay_over`.
    std::optional<std::string_view> original(std::string_view key) const;

    const Overlay& overlay() const { return overlay_; }
    const std::vector<Change>& changes() const { return changes_; }

    /// Has the transaction commit as a checkpoint, even if it changes nothing.
    void spill();
    bool has_spilled() const { return !room_ || spills_at_commit_; }

    /// Whether it changes a record whose stored key has a flipped bit. It must then commit as a
    /// checkpoint, which restores the key and has the change start over.
    bool has_met_flipped_key() const { return has_met_flipped_key_; }

    /// Makes all changes in the tree. If that has bad pages, nothing can be read from then on.
    void move_to_tree();

    /// The most new pages, in bytes, that LMDB can take to commit the overlay and all changes.
    std::uint64_t checkpoint_bytes() const;

private:
    template <class Visit>
    void merge(std::string_view key, std::string_view prefix, const Visit& visit) const;

    std::optional<std::string_view> value_in_tree(std::string_view key) const;

    bool stays_in_overlay(std::size_t journal_bytes);
    std::span<char> add(std::string_view key, std::optional<std::string> value, SharedBytes shared);

    Tree tree_;
    Overlay original_; ///< With `changes_`, it also keeps alive all values that were handed out.
    Overlay overlay_;
    std::vector<Change> changes_;
    std::optional<std::size_t> room_; ///< None once it has spilled.
    bool spills_at_commit_ = false;
    bool has_met_flipped_key_ = false;
    std::uint64_t writes_ = 0;
    std::uint64_t spilled_bytes_ = 0; ///< The part of `checkpoint_bytes` that is in the tree.
};

} // namespace feedlog
