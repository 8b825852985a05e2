#include "storage/txn.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <algorithm>
#include <utility>

namespace feedlog {

namespace {

/// The journal's own records have keys below this, and are not shown.
constexpr std::string_view lowest_shown_key = "#";

/// A seek steps over tombstones one by one, so a loop that erases a table's first record again and
/// again would take quadratic time without this bound.
constexpr std::int64_t max_tombstones = 256;

/// About what a change takes in a journal record, besides its keys and its value.
constexpr std::size_t change_overhead = 17;

/// A change in the tree copies its leaf, and may split it or join it with another.
constexpr std::uint64_t bytes_per_tree_change = 8192;

} // namespace

template <class Visit>
void Txn::merge(std::string_view key, std::string_view prefix, const Visit& visit) const {
    key = std::max(key, lowest_shown_key);
    Tree::Cursor cursor{tree_, prefix};
    auto record = cursor.seek(key);
    for (const Overlay::Entry* entry = overlay_.first_from(key); record || entry != nullptr;) {
        if (entry != nullptr && (!record || entry->key <= record->key)) {
            if (entry->value && !visit(Record{entry->key, *entry->value})) {
                return;
            }
            entry = overlay_.first_after(entry->key);
        } else if (overlay_.find(record->key) != nullptr || visit(*record)) {
            record = cursor.next();
        } else {
            return;
        }
    }
}

std::optional<Record> Txn::first_from(std::string_view key, std::string_view prefix) const {
    // Most lookups of a small commit are for records that the one before has written.
    if (const Overlay::Entry* const entry = overlay_.find(key);
        entry != nullptr && entry->value && key.starts_with(prefix)) {
        return Record{entry->key, *entry->value};
    }
    std::optional<Record> found;
    merge(key, prefix, [&](Record record) {
        found = record;
        return false;
    });
    return found && found->key.starts_with(prefix) ? found : std::nullopt;
}

void Txn::walk(std::string_view key, const std::function<bool(Record)>& visit,
               std::string_view prefix) const {
    const std::uint64_t writes_at_start = writes_;
    merge(key, prefix, [&](Record record) {
        const bool goes_on = visit(record);
        FEEDLOG_ASSERT(!goes_on || writes_ == writes_at_start);
        return goes_on;
    });
}

std::vector<Record> Txn::around(std::string_view key, std::size_t distance) const {
    return overlay_.find(key) == nullptr ? tree_.around(key, distance) : std::vector<Record>{};
}

std::span<char> Txn::put(std::string_view key, std::size_t value_bytes, SharedBytes shared) {
    FEEDLOG_ASSERT(std::size_t{shared.offset} + shared.size <= value_bytes);
    if (stays_in_overlay(key.size() + shared.key.size() + value_bytes - shared.size)) {
        return add(key, std::string(value_bytes, '\0'), std::move(shared));
    }
    spilled_bytes_ += key.size() + value_bytes + bytes_per_tree_change;
    return tree_.put(key, value_bytes);
}

void Txn::erase(std::string_view key) {
    if (stays_in_overlay(key.size())) {
        add(key, std::nullopt, {});
    } else {
        spilled_bytes_ += bytes_per_tree_change;
        tree_.erase(key);
    }
}

/// Counts a change, and spills if the journal has no room for it.
bool Txn::stays_in_overlay(std::size_t journal_bytes) {
    ++writes_;
    if (!room_ || room_ == SIZE_MAX) {
        return room_.has_value();
    }
    journal_bytes += change_overhead;
    if (journal_bytes > *room_ || overlay_.totals().tombstones >= max_tombstones) {
        spill();
        return spills_at_commit_;
    }
    *room_ -= journal_bytes;
    return true;
}

std::span<char> Txn::add(std::string_view key, std::optional<std::string> value,
                         SharedBytes shared) {
    const auto entry = std::make_shared<Overlay::Entry>(
        Overlay::Entry{std::string{key}, std::move(value), std::nullopt});
    if (const Overlay::Entry* const before = overlay_.find(key)) {
        entry->replaced_bytes = before->replaced_bytes;
    } else if (const auto stored = value_in_tree(key)) {
        entry->replaced_bytes = stored->size();
        has_met_flipped_key_ = has_met_flipped_key_ || true_key_of({key, *stored});
    }
    changes_.push_back({entry, std::move(shared)});
    overlay_.set(entry);
    return entry->value ? std::span<char>{*entry->value} : std::span<char>{};
}

void Txn::lay_over(Overlay overlay, std::size_t room) {
    original_ = overlay_ = std::move(overlay);
    changes_.clear();
    has_met_flipped_key_ = false;
    room_ = room;
}

std::optional<std::string_view> Txn::original(std::string_view key) const {
    FEEDLOG_ASSERT(!has_spilled());
    if (const Overlay::Entry* const entry = original_.find(key)) {
        return entry->value;
    }
    return value_in_tree(key);
}

/// A leaf can go bad after the journal has taken a change to it. A replay then gets an empty value.
std::optional<std::string_view> Txn::value_in_tree(std::string_view key) const try {
    return tree_.get(key);
} catch (const DamagedPage&) {
    if ((room_ != SIZE_MAX || spills_at_commit_) && !keys::may_be_parked(key)) {
        throw;
    }
    return "";
}

void Txn::spill() {
    if (tree_.begin_changes()) {
        move_to_tree();
    } else if (room_) {
        spills_at_commit_ = true;
        room_ = SIZE_MAX;
    }
}

void Txn::move_to_tree() {
    spilled_bytes_ = checkpoint_bytes();
    room_.reset();
    const Overlay moved = std::exchange(overlay_, {});
    const auto make = [&](std::string_view key, const std::optional<std::string>& value) {
        if (value) {
            value->copy(tree_.put(key, value->size()).data(), value->size());
        } else {
            tree_.erase(key);
        }
    };
    for (const auto* entry = moved.first_from(""); entry != nullptr;
         entry = moved.first_after(entry->key)) {
        try {
            make(entry->key, entry->value);
        } catch (const DamagedPage&) {
            make(std::string{keys::parked} + entry->key, entry->value);
        }
    }
}

std::uint64_t Txn::checkpoint_bytes() const {
    if (!room_) {
        return spilled_bytes_;
    }
    const TreeRoot tree = tree_.shape();
    const auto keys = static_cast<std::uint64_t>(overlay_.totals().keys) + keys::stamps.size();
    // A key changes at most two pages on each level, and no page is copied twice. New leaves are at
    // least a third full.
    const std::uint64_t new_leaves =
        3 * static_cast<std::uint64_t>(overlay_.totals().leaf_bytes) / tree.page_bytes + 1;
    const std::uint64_t pages = std::min(2 * keys, tree.leaf_pages) + 2 * new_leaves +
                                std::min(2 * keys * tree.depth, tree.branch_pages);
    // The overlay counts pages of 4 KiB.
    return pages * tree.page_bytes +
           static_cast<std::uint64_t>(overlay_.totals().overflow_bytes) * (tree.page_bytes / 4096);
}

std::uint64_t Txn::live_bytes() const {
    const TreeRoot tree = tree_.shape();
    const Overlay::Totals& added = overlay_.totals();
    return tree.pages() * tree.page_bytes +
           static_cast<std::uint64_t>(added.leaf_bytes + added.overflow_bytes -
                                      added.replaced_bytes);
}

} // namespace feedlog
