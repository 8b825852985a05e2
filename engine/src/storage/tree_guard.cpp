#include "storage/tree_guard.hpp"

#include "storage/free_list.hpp"
#include "storage/page_audit.hpp"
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
    for (const std::uint64_t leaf : audit.disordered_leaves()) {
        if (!mend_key(leaf)) {
            refuse(DamagedPage{leaf}.what());
        }
    }
    if (audit.has_bad_free_list()) {
        replace_free_list(pages_->file(), tree_.header(), audit.used_pages());
        pages_->listeners().on_mended("the file's list of free pages was damaged, and is rebuilt");
    }
    const bool has_begun_unsafely =
        health.is_audited && audit.has_bad_pages() && !health.has_bad_pages;
    if (audit.has_bad_free_list() || !audit.disordered_leaves().empty() || has_begun_unsafely) {
        restart(audit.has_bad_pages());
    }
    health.is_audited = true;
    health.has_bad_pages = health.has_bad_pages || audit.has_bad_pages();
}

/// Looks for one flipped bit in a key of this leaf, by the record's checksum, and flips it back.
bool TreeGuard::mend_key(std::uint64_t leaf_number) const {
    const Page leaf = tree_.page(leaf_number);
    for (std::size_t index = 0; index < leaf.size(); ++index) {
        const Record record = tree_.record(leaf, index);
        const std::size_t bits = belongs_to_key(record) ? 0 : 8 * record.key.size();
        for (std::size_t bit = 0; bit < bits; ++bit) {
            std::string key{record.key};
            key[bit / 8] = static_cast<char>(key[bit / 8] ^ (1 << bit % 8));
            if (belongs_to_key({key, record.value})) {
                const auto at = static_cast<std::uint64_t>(record.key.data() - leaf.bytes().data());
                pages_->file().write(leaf_number * leaf.bytes().size() + at, key);
                pages_->file().sync();
                pages_->listeners().on_mended("a key had a flipped bit, and is restored");
                return true;
            }
        }
    }
    return false;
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
    const auto node = descend(key).node();
    if (!node || node->key != key || !node->overflow_page) {
        return;
    }
    // LMDB frees the pages that the value's first one names. The leaf knows them too, and if the
    // value is not this key's, an audit shows that they have no other use.
    const std::uint64_t first = *node->overflow_page;
    const std::uint64_t page_bytes = tree_.header().page_bytes();
    const std::string header =
        overflow_header(first, overflow_pages_for(node->value_bytes, page_bytes));
    const bool has_header = tree_.page(first).bytes().starts_with(header);
    if (!has_header || !belongs_to_key({key, tree_.value(*node)})) {
        audit();
    }
    if (!has_header) {
        pages_->file().write(first * page_bytes, header);
    }
}

} // namespace feedlog
