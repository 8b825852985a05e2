#include "storage/overlay.hpp"

#include <unistd.h>

#include <random>

namespace feedlog {

/// Keys are in order from left to right. Priorities are random and fall from the root down, which
/// keeps the tree shallow whatever the keys are.
struct Overlay::Node {
    std::shared_ptr<const Entry> entry;
    std::uint64_t priority = 0;
    Tree left{};
    Tree right{};

    Tree with_children(Tree new_left, Tree new_right) const {
        return std::make_shared<Node>(
            Node{entry, priority, std::move(new_left), std::move(new_right)});
    }
};

const Overlay::Entry* Overlay::find(std::string_view key) const {
    const Entry* const entry = first_from(key);
    return entry != nullptr && entry->key == key ? entry : nullptr;
}

const Overlay::Entry* Overlay::first(std::string_view key, bool inclusive) const {
    const Entry* found = nullptr;
    for (const Node* node = root_.get(); node != nullptr;) {
        const int order = node->entry->key.compare(key);
        const bool qualifies = order > 0 || (order == 0 && inclusive);
        found = qualifies ? node->entry.get() : found;
        node = qualifies ? node->left.get() : node->right.get();
    }
    return found;
}

void Overlay::set(std::shared_ptr<const Entry> entry) {
    if (const Entry* const before = find(entry->key)) {
        count(*before, -1);
    }
    if (entry->value || entry->replaced_bytes) {
        count(*entry, 1);
        root_ = with(root_, std::move(entry));
    } else {
        root_ = without(root_, entry->key);
    }
}

void Overlay::count(const Entry& entry, std::int64_t sign) {
    constexpr std::int64_t page = 4096;
    constexpr std::int64_t node_header = 18; // With the number of an overflow page.
    constexpr std::int64_t most_in_leaf = 2000;
    const std::int64_t key = std::ssize(entry.key);
    const std::int64_t value = entry.value ? std::ssize(*entry.value) : 0;
    const bool overflows = key + value > most_in_leaf;
    totals_.keys += sign;
    totals_.tombstones += entry.value ? 0 : sign;
    totals_.leaf_bytes += sign * (node_header + key + (overflows ? 0 : value));
    totals_.overflow_bytes += overflows ? sign * (value + node_header + page - 1) / page * page : 0;
    totals_.replaced_bytes += sign * static_cast<std::int64_t>(entry.replaced_bytes.value_or(0));
}

Overlay::Tree Overlay::with(const Tree& tree, std::shared_ptr<const Entry> entry) {
    if (!tree) {
        thread_local std::minstd_rand priorities{static_cast<unsigned>(::gettid())};
        return std::make_shared<Node>(Node{std::move(entry), priorities()});
    }
    const int order = entry->key.compare(tree->entry->key);
    if (order == 0) {
        return std::make_shared<Node>(
            Node{std::move(entry), tree->priority, tree->left, tree->right});
    }
    if (order < 0) {
        const Tree left = with(tree->left, std::move(entry));
        return left->priority > tree->priority
                   ? left->with_children(left->left, tree->with_children(left->right, tree->right))
                   : tree->with_children(left, tree->right);
    }
    const Tree right = with(tree->right, std::move(entry));
    return right->priority > tree->priority
               ? right->with_children(tree->with_children(tree->left, right->left), right->right)
               : tree->with_children(tree->left, right);
}

Overlay::Tree Overlay::without(const Tree& tree, std::string_view key) {
    if (!tree) {
        return nullptr;
    }
    const int order = key.compare(tree->entry->key);
    if (order == 0) {
        return joined(tree->left, tree->right);
    }
    return order < 0 ? tree->with_children(without(tree->left, key), tree->right)
                     : tree->with_children(tree->left, without(tree->right, key));
}

/// Every key of `low` is below every key of `high`.
Overlay::Tree Overlay::joined(const Tree& low, const Tree& high) {
    if (!low || !high) {
        return low ? low : high;
    }
    return low->priority > high->priority
               ? low->with_children(low->left, joined(low->right, high))
               : high->with_children(joined(low, high->left), high->right);
}

} // namespace feedlog
