#include "storage/page_audit.hpp"

#include "storage/free_list.hpp"
#include "storage/record.hpp"

#include <fmt/format.h>

namespace feedlog {

std::optional<KeyMending> KeyMending::find(const StoredTree& tree, const Page& leaf,
                                           std::size_t index, const KeyRange& range) {
    const Record record = tree.record(leaf, index);
    auto key = true_key_of(record);
    if (!key || !range.contains(*key) || (index > 0 && leaf.key(index - 1) >= *key) ||
        (index + 1 < leaf.size() && leaf.key(index + 1) <= *key)) {
        return std::nullopt;
    }
    const auto in_leaf = static_cast<std::uint64_t>(record.key.data() - leaf.bytes().data());
    return KeyMending{leaf.number() * leaf.bytes().size() + in_leaf, std::move(*key)};
}

PageAudit::PageAudit(const StoredTree& tree)
    : tree_{tree}, used_(std::max<std::size_t>(tree.header().last_page + 1, 2)) {
    used_[0] = used_[1] = true;
    const TreeRoot& root = tree.header().records;
    if (root.depth > 0) {
        walk(root.page, root.depth - 1U, {});
    }
    if (!has_bad_pages_ && records_ != root.records) {
        note_conflict(
            fmt::format("it should hold {} records, and {} were found", root.records, records_));
    }
    audit_free_list();
}

void PageAudit::note_conflict(const std::string& problem) {
    if (!conflict_) {
        conflict_ = fmt::format("the file's tree is damaged, so a write may destroy events: {}. {}",
                                problem, salvage_advice);
        damage_.push_back({*conflict_});
    }
}

/// Returns false if one of the pages was claimed before, or lies outside the file.
bool PageAudit::claim(std::vector<bool>& pages, std::uint64_t first, std::uint64_t count) {
    for (std::uint64_t page = first; page - first < count; ++page) {
        if (page >= pages.size() || pages[page]) {
            note_conflict(page >= pages.size() ? "it points past its end" : "a page has two uses");
            return false;
        }
        pages[page] = true;
    }
    return true;
}

void PageAudit::walk(std::uint64_t number, std::size_t height, const KeyRange& range) {
    const Page page = tree_.page(number);
    const auto state =
        claim(used_, number, 1) ? tree_.check(number, height, range) : StoredTree::State::bad;
    if (state == StoredTree::State::bad) {
        has_bad_pages_ = true;
        damage_.push_back({DamagedPage{number}.what()});
    } else if (height == 0) {
        visit_leaf(page, range, state == StoredTree::State::disordered);
    } else {
        for (std::size_t index = 0; index < page.size(); ++index) {
            walk(page.child(index), height - 1, range.of_child(page, index));
        }
    }
}

void PageAudit::visit_leaf(const Page& leaf, const KeyRange& range, bool is_disordered) {
    const std::size_t mendings_before = mendings_.size();
    records_ += leaf.size();
    for (std::size_t index = 0; index < leaf.size(); ++index) {
        const Page::Node node = leaf.node(index);
        if (node.overflow_page) {
            claim(used_, *node.overflow_page,
                  overflow_pages_for(node.value_bytes, tree_.header().page_bytes()));
        }
        if (node.overflow_page && !is_disordered) {
            continue;
        }
        if (auto mending = KeyMending::find(tree_, leaf, index, range)) {
            mendings_.push_back(std::move(*mending));
        }
    }
    if (is_disordered) {
        disordered_leaf_ = leaf.number();
    }
    if (is_disordered || mendings_.size() > mendings_before) {
        damage_.push_back({fmt::format("a key in page {} is damaged", leaf.number())});
    }
}

void PageAudit::audit_free_list() {
    if (!free_list_fits(tree_, UINT64_MAX)) {
        has_bad_free_list_ = true;
        damage_.push_back({"the file's list of free pages is damaged, which costs no event: "
                           "`feedlog verify --repair` rebuilds it"});
        return;
    }
    std::vector<bool> claimed = used_;
    walk_free_list(tree_, [&](const Page& page, const std::vector<FreedPages>& records) {
        claim(claimed, page.number(), 1);
        for (const FreedPages& record : records) {
            if (const auto first = record.node.overflow_page) {
                claim(claimed, *first, number_at<std::uint32_t>(tree_.page(*first).bytes(), 12));
            }
            for (std::uint64_t index = 0; index < record.size(); ++index) {
                claim(claimed, record[index], 1);
            }
        }
        return true;
    });
}

} // namespace feedlog
