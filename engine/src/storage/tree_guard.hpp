#pragma once

// Keeps LMDB's writes off damaged pages, which would crash it or have it overwrite sound ones.
//
// A process audits the whole tree before its first change. Pages can go bad after that too, so each
// transaction checks again those that LMDB will read for it: the start of the free list, the path
// to each key, and for a removal the pages that it may merge with.
//
// While the tree has bad pages, LMDB only puts records. That touches nothing off the key's path.

#include "storage/file_pages.hpp"
#include "storage/page_audit.hpp"

namespace feedlog {

/// It belongs to one write transaction.
class TreeGuard {
public:
    /// What LMDB is about to do with a key. Each reaches further than the one before.
    enum class Access { path, step, removal };

    TreeGuard(FilePages& pages, const StoredTree& tree)
        : pages_{&pages}, tree_{tree.in_epoch(pages.new_epoch())} {}

    /// Call it before the first change. Throws `damaged` if no change is safe.
    void begin();

    bool has_bad_pages() const { return pages_->health().has_bad_pages; }

    /// Whether it has thrown for something that another transaction can get past.
    bool asks_for_restart() const { return asks_for_restart_; }

    /// Throws unless the pages for this access are sound.
    void check(std::string_view key, Access access);

    /// The same before a put or a removal, which frees the pages of the key's old value.
    void check_change(std::string_view key, Access access);

    /// If this stored key has a flipped bit, flips it back and asks for a restart.
    void mend_key(std::string_view key);

private:
    void audit();
    void write(const KeyMending& mending) const;
    [[noreturn]] void refuse(const std::string& reason);
    StoredTree::Cursor descend(std::string_view key);
    [[noreturn]] void restart(bool has_met_bad_page);

    FilePages* pages_;
    StoredTree tree_;
    bool asks_for_restart_ = false;
    bool has_audited_ = false;

    /// The leaf whose surroundings were last checked, and for what.
    KeyRange checked_range_;
    Access checked_access_ = Access::path;
};

} // namespace feedlog
