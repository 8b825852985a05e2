#pragma once

#include "storage/file_map.hpp"
#include "storage/stored_tree.hpp"

#include <mutex>

namespace feedlog {

/// What one process knows of the pages of an open file. It has a memory map of its own, since LMDB
/// does not tell where its map is.
class FilePages {
public:
    /// What the last audit has found. Only the thread that holds the write lock uses it.
    struct Health {
        bool is_audited = false;
        bool has_bad_pages = false;
        std::optional<std::string> refusal; ///< Why nothing may be written.
    };

    struct Listeners {
        DamageListener on_damage;
        std::function<void(std::string_view)> on_mended;
    };

    FilePages(const DataFile& file, Listeners listeners)
        : file_{file}, listeners_{std::move(listeners)} {}

    const DataFile& file() const { return file_; }
    const Listeners& listeners() const { return listeners_; }
    Health& health() { return health_; }

    /// Maps at least the whole file, or nothing for 0. No transaction may be under way.
    void map(std::uint64_t bytes);

    HeaderPages headers() const { return HeaderPages{map_.bytes()}; }

    /// The tree that was last opened, if it is that of this commit.
    std::optional<StoredTree> known_tree(std::uint64_t commit);

    /// Has the next transaction read the header and check each page anew.
    void forget_tree();

    /// Writes a damaged header again from its copy. Hold the write lock.
    void mend_headers(const HeaderPages& headers) const;

    /// Throws `damaged` if the header is unknown, or does not fit the file.
    StoredTree open_tree(const std::optional<LmdbHeader>& header);

    /// A number that no tree has had as its epoch.
    std::uint64_t new_epoch() { return ++epochs_; }

    /// Whether no lost write is known to hide a feed. tables/tip_marker.cpp checks that once.
    std::atomic<bool>& feeds_are_complete() { return feeds_are_complete_; }

private:
    const DataFile& file_;
    const Listeners listeners_;
    FileMap map_;
    const std::unique_ptr<CheckedPages> checked_ = std::make_unique<CheckedPages>();
    std::atomic<std::uint64_t> epochs_ = 0;
    std::atomic<bool> feeds_are_complete_ = false;
    Health health_;

    std::mutex mutex_;
    std::optional<StoredTree> last_tree_;
};

} // namespace feedlog
