#pragma once

// Reads the records of one LMDB commit straight from the file's pages.
//
// LMDB trusts every byte of a page, so it is not used for that. Here each page on a search's path
// is checked before it is followed: its own number, its kind, the bounds of its nodes, the order of
// its keys, and their range against its parent's. A page that fails throws `DamagedPage`.

#include "storage/damage.hpp"
#include "storage/header_pages.hpp"
#include "storage/page.hpp"

#include <array>
#include <atomic>
#include <optional>
#include <string_view>

namespace feedlog {

/// Views of a key and its value. They last until their transaction ends or writes.
struct Record {
    std::string_view key;
    std::string_view value;
};

/// The value that stands for a removal while the tree has bad pages. Any other has a checksum.
inline constexpr std::string_view removal_mark = "erased!";

/// The keys from `low` up to `high`, which is not among them.
struct KeyRange {
    std::string_view low{};
    std::optional<std::string_view> high{};

    bool contains(std::string_view key) const { return low <= key && (!high || key < *high); }

    /// The part that a child of this range's branch covers.
    KeyRange of_child(const Page& branch, std::size_t index) const {
        return {index == 0 ? low : branch.key(index),
                index + 1 < branch.size() ? branch.key(index + 1) : high};
    }
};

/// Digests of the pages that have lately passed their check. Any thread may use it.
using CheckedPages = std::array<std::atomic<std::uint64_t>, 8192>;

class StoredTree {
public:
    enum class State {
        sound,
        disordered, ///< A leaf that is sound but for the keys of records with a bad checksum.
        bad,
    };

    class Cursor;

    /// `file` may be shorter than the header says. Trees with one `epoch` share their checks.
    StoredTree(std::string_view file, const LmdbHeader& header, CheckedPages* checked = nullptr,
               std::uint64_t epoch = 0)
        : file_{file.substr(0, header.used_bytes())}, header_{header}, checked_{checked},
          epoch_{epoch} {}

    const LmdbHeader& header() const { return header_; }

    /// The same tree, with no check taken for done.
    StoredTree in_epoch(std::uint64_t epoch) const { return {file_, header_, checked_, epoch}; }

    /// From now on, blocks that the disk cannot read count as damaged, and raise no signal. It
    /// costs a system call for each page and each large value.
    void ask_disk_first() { asks_disk_ = true; }

    /// It has no bytes if the commit has no such page.
    Page page(std::uint64_t number) const {
        const std::uint64_t size = header_.page_bytes();
        const auto bytes = number <= header_.last_page ? part_of(file_, number * size, size) : "";
        return Page{asks_disk_ ? if_readable(bytes) : bytes};
    }

    /// Runs `check`, unless it has lately passed for this subject on this tree.
    void check_once(std::uint64_t subject, const auto& check) const {
        const std::uint64_t digest = ~(epoch_ * 0x9E37'79B9'7F4A'7C15 + subject);
        auto* const slot = checked_ == nullptr ? nullptr : &(*checked_)[digest % checked_->size()];
        if (slot == nullptr || slot->load(std::memory_order_relaxed) != digest) {
            check();
        }
        if (slot != nullptr) {
            slot->store(digest, std::memory_order_relaxed);
        }
    }

    /// As much of a value as there is. Only its checksum tells whether it is the right one.
    Record record(const Page& leaf, std::size_t index) const;

    /// The same for a value that lies outside its leaf.
    std::string_view value(const Page::Node& node) const;

    /// The file from the start of a value on, or only that value if it lies elsewhere.
    std::string_view from_start_of(std::string_view value) const {
        const auto offset = reinterpret_cast<std::uintptr_t>(value.data()) -
                            reinterpret_cast<std::uintptr_t>(file_.data());
        return offset < file_.size() ? file_.substr(offset) : value;
    }

    /// Checks a page of the records' tree.
    State check(std::uint64_t number, std::size_t height, const KeyRange& range) const;

    std::optional<std::string_view> get(std::string_view key) const;

    /// Whether its stamps are missing or name its commit. A lost write leaves a page that is well
    /// formed and has an older stamp. Stamps on bad pages are passed over.
    bool has_right_stamps() const;

private:
    std::string_view if_readable(std::string_view bytes) const;

    std::string_view file_;
    LmdbHeader header_;
    CheckedPages* checked_;
    std::uint64_t epoch_;
    bool asks_disk_ = false;
};

/// Each move returns the record that it ends at, or nothing at either end of the tree.
class StoredTree::Cursor {
public:
    /// A bad page with no room for a key that starts with `prefix` counts as the tree's end.
    explicit Cursor(const StoredTree& tree, std::string_view prefix = {})
        : tree_{&tree}, prefix_{prefix} {}

    /// Moves to the first record at or above `key`.
    std::optional<Record> seek(std::string_view key);
    std::optional<Record> next();

    /// It also follows a move that has found nothing. A bad page counts as the tree's start.
    std::optional<Record> previous();

    /// Moves to the place of `key` in the leaf that covers it, and looks at no other leaf.
    void descend(std::string_view key);

    // These are for a cursor that has descended.

    /// The record at its place, if the leaf goes on.
    std::optional<Page::Node> node() const;

    Page leaf() const { return page_at(depth() - 1); }
    std::size_t index_in_leaf() const { return path_[depth() - 1].index; }

    bool leaf_is_disordered() const { return leaf_is_disordered_; }

    KeyRange leaf_range() const { return range_at(std::max<std::size_t>(depth(), 1) - 1); }

    /// Whether this many leaves on each side pass their checks.
    bool has_sound_neighbours(std::size_t count) const;

    /// The same for the siblings of each branch on the path, and the first leaves under all of
    /// them. LMDB reads those when it rebalances a branch.
    bool has_sound_branch_siblings() const;

private:
    enum class Way { backward, forward };
    enum class Crossing { done, at_end, failed };

    struct Step {
        std::uint64_t page = 0;
        std::uint32_t index = 0;
    };

    std::size_t depth() const { return tree_->header_.records.depth; }
    Page page_at(std::size_t level) const { return tree_->page(path_[level].page); }
    KeyRange range_at(std::size_t level) const;
    bool enter(std::size_t level);
    bool enter_edge(std::size_t level, Way way);
    Crossing cross(Way way);
    std::size_t search_past_disorder(std::string_view key) const;
    bool failed_page_has(std::string_view from) const;
    DamagedPage failure() const;
    std::optional<Record> record_or_next_leaf(std::string_view from);

    const StoredTree* tree_;
    std::string_view prefix_;
    std::array<Step, LmdbHeader::max_depth> path_{};
    std::size_t failed_level_ = 0;
    bool leaf_is_disordered_ = false;
};

} // namespace feedlog
