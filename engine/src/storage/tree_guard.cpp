#include "storage/tree_guard.hpp"

#include "storage/free_list.hpp"
#include "storage/record.hpp"

namespace feedlog {

void TreeGuard::begin() {
    // LMDB takes pages from the start of the list, which is seldom this long.
    constexpr std::uint64_t checked_list_bytes = 256 << 10;
    if (!pages_->health().is_audited || !free_list_fits(tree_, checked_list_bytes)) {
        audit();
    }
}

void TreeGuard::audit() {
    if (std::exchange(has_audited_, true)) {
        return;
    }
    const PageAudit audit{tree_};
    FilePages::Health& health = pages_->health();
    // The pages below a bad one are unknown, and must not pass for free.
    if (audit.conflict() || (audit.has_bad_free_list() && audit.has_bad_pages())) {
        refuse(audit.conflict().value_or(audit.damage().front().message));
    }
    for (const KeyMending& mending : audit.mendings()) {
        write(mending);
    }
    if (const auto leaf = audit.disordered_leaf(); leaf && audit.mendings().empty()) {
        refuse(DamagedPage{*leaf}.what());
    }
    if (audit.has_bad_free_list()) {
        replace_free_list(pages_->file(), tree_.header(), audit.used_pages());
        pages_->listeners().on_mended("the file's list of free pages was damaged, and is rebuilt");
    }
    const bool has_begun_unsafely =
        health.is_audited && audit.has_bad_pages() && !health.has_bad_pages;
    if (audit.has_bad_free_list() || !audit.mendings().empty() || has_begun_unsafely) {
        restart(audit.has_bad_pages());
    }
    health.is_audited = true;
    health.has_bad_pages = health.has_bad_pages || audit.has_bad_pages();
}

void TreeGuard::write(const KeyMending& mending) const {
    pages_->file().write(mending.file_offset, mending.key);
    pages_->file().sync();
    pages_->listeners().on_mended("a key had a flipped bit, and is restored");
}

void TreeGuard::mend_key(std::string_view key) {
    const StoredTree::Cursor cursor = descend(key);
    const auto node = cursor.node();
    if (const auto mending = node && node->key == key
                                 ? KeyMending::find(tree_, cursor.leaf(), cursor.index_in_leaf(),
                                                    cursor.leaf_range())
                                 : std::nullopt) {
        write(*mending);
        restart(false);
    }
}

void TreeGuard::refuse(const std::string& reason) {
    pages_->health().refusal = reason;
    throw LmdbFailure{noted_damage(reason)};
}

/// LMDB may have made changes that the next transaction, after an audit, makes in a safer way.
void TreeGuard::restart(bool has_met_bad_page) {
    FilePages::Health& health = pages_->health();
    health.is_audited = false;
    health.has_bad_pages = health.has_bad_pages || has_met_bad_page;
    asks_for_restart_ = true;
    throw LmdbFailure{Error{ErrorCode::damaged, "the file's tree is damaged"}};
}

StoredTree::Cursor TreeGuard::descend(std::string_view key) try {
    StoredTree::Cursor cursor{tree_};
    cursor.descend(key);
    if (cursor.leaf_is_disordered()) {
        restart(false);
    }
    return cursor;
} catch (const DamagedPage&) {
    if (has_bad_pages()) {
        throw;
    }
    restart(true);
}

void TreeGuard::check(std::string_view key, Access access) {
    if (checked_access_ != Access::path && access <= checked_access_ &&
        checked_range_.contains(key)) {
        return;
    }
    const StoredTree::Cursor cursor = descend(key);
    if (access == Access::path) {
        return;
    }
    // A leaf that has merged with its neighbour has a new one.
    const bool is_sound = access == Access::step ? cursor.has_sound_neighbours(1)
                                                 : cursor.has_sound_neighbours(2) &&
                                                       cursor.has_sound_branch_siblings();
    if (!is_sound) {
        restart(true);
    }
    checked_range_ = cursor.leaf_range();
    checked_access_ = access;
}

void TreeGuard::check_change(std::string_view key, Access access) {
    if (access != Access::path) {
        check(key, access);
    }
    const StoredTree::Cursor cursor = descend(key);
    const auto node = cursor.node();
    if (!node || node->key != key) {
        return;
    }
    const bool is_own_value = belongs_to_key(tree_.record(cursor.leaf(), cursor.index_in_leaf()));
    if (!is_own_value) {
        // The change would destroy the record of another key.
        mend_key(key);
    }
    if (!node->overflow_page) {
        return;
    }
    // LMDB frees the pages that the value's first one names. The leaf knows them too, and if the
    // value is not this key's, an audit shows that they have no other use.
    const std::uint64_t first = *node->overflow_page;
    const std::uint64_t page_bytes = tree_.header().page_bytes();
    const std::string header =
        overflow_header(first, overflow_pages_for(node->value_bytes, page_bytes));
    const bool has_header = tree_.page(first).bytes().starts_with(header);
    if (!has_header || !is_own_value) {
        audit();
    }
    if (!has_header) {
        pages_->file().write(first * page_bytes, header);
    }
}

} // namespace feedlog
