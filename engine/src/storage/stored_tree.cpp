#include "storage/stored_tree.hpp"

#include "storage/file_map.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

namespace feedlog {

namespace {

/// Whether a record's key is known to be right.
bool is_in_place(Record record) {
    return record.key == keys::rings || record.value == removal_mark || belongs_to_key(record);
}

/// Whether the keys for which `counts` is true rise, and lie in the range.
bool keys_fit(const Page& page, const KeyRange& range, const auto& counts) {
    std::optional<std::string_view> last;
    for (std::size_t index = 0, size = page.size(); index < size; ++index) {
        if (counts(index)) {
            const std::string_view key = page.key(index);
            if (last ? key <= *last : key < range.low) {
                return false;
            }
            last = key;
        }
    }
    return !last || range.contains(*last);
}

} // namespace

Record StoredTree::record(const Page& leaf, std::size_t index) const {
    const Page::Node node = leaf.node(index);
    return {node.key, node.overflow_page ? value(node)
                                         : part_of(leaf.bytes(), node.value_at, node.value_bytes)};
}

std::string_view StoredTree::value(const Page::Node& node) const {
    const std::uint64_t first = std::min(node.overflow_page.value(), header_.last_page + 1);
    const auto bytes =
        part_of(file_, first * header_.page_bytes() + node.value_at, node.value_bytes);
    return asks_disk_ ? if_readable(bytes) : bytes;
}

std::string_view StoredTree::if_readable(std::string_view bytes) const {
    // A search comes back to the same few pages again and again.
    thread_local std::array<std::uint64_t, 251> readable{};
    const std::uint64_t digest =
        reinterpret_cast<std::uintptr_t>(bytes.data()) + (epoch_ << 40U) + bytes.size();
    std::uint64_t& slot = readable.at(digest % readable.size());
    if (slot != digest && !is_readable(bytes)) {
        return "";
    }
    slot = digest;
    return bytes;
}

StoredTree::State StoredTree::check(std::uint64_t number, std::size_t height,
                                    const KeyRange& range) const {
    const Page found = page(number);
    if (!found.is(number, height) || !found.is_well_formed()) {
        return State::bad;
    }
    if (keys_fit(found, range, [&](std::size_t index) { return index > 0 || height == 0; })) {
        return State::sound;
    }
    // One bad key need not cost its neighbours. More suggest another leaf, whose values are gone.
    std::vector<Record> bad;
    const bool others_fit = height == 0 && keys_fit(found, range, [&](std::size_t index) {
                                const Record held = record(found, index);
                                const bool is_sound = is_in_place(held);
                                if (!is_sound) {
                                    bad.push_back(held);
                                }
                                return is_sound;
                            });
    const auto has_flipped_key = [&] {
        const auto key = bad.size() == 1 ? true_key_of(bad.front()) : std::nullopt;
        return key && range.contains(*key);
    };
    return others_fit && (2 * bad.size() < found.size() || has_flipped_key()) ? State::disordered
                                                                              : State::bad;
}

std::optional<std::string_view> StoredTree::get(std::string_view key) const {
    const auto found = Cursor{*this, key}.seek(key);
    return found && found->key == key ? std::optional{found->value} : std::nullopt;
}

bool StoredTree::has_right_stamps() const {
    std::size_t missing = 0;
    std::size_t right = 0;
    for (const std::string_view key : keys::stamps) {
        try {
            const auto value = get(key);
            // One with a bad checksum says nothing, and the next commit replaces it.
            const auto stamp = value ? unseal({key, *value}) : std::nullopt;
            if (stamp && number_at<std::uint64_t>(*stamp, 0) != header_.commit) {
                return false;
            }
            missing += value ? 0U : 1U;
            right += stamp ? 1U : 0U;
        } catch (const DamagedPage&) {
            continue;
        }
    }
    return missing == 0 || right == 0;
}

KeyRange StoredTree::Cursor::range_at(std::size_t level) const {
    KeyRange range;
    for (std::size_t above = 0; above < level; ++above) {
        range = range.of_child(page_at(above), path_[above].index);
    }
    return range;
}

/// Puts on the path the page that the level above points to. Returns whether it passes its check.
bool StoredTree::Cursor::enter(std::size_t level) {
    const Step parent = level == 0 ? Step{} : path_[level - 1];
    const std::uint64_t number =
        level == 0 ? tree_->header_.records.page : page_at(level - 1).child(parent.index);
    path_[level] = {number, 0};
    failed_level_ = level;
    leaf_is_disordered_ = false;
    const Page page = page_at(level);
    const std::size_t height = depth() - 1 - level;
    if (!page.is(number, height)) {
        return false;
    }
    std::uint64_t digest = tree_->epoch_;
    for (const std::uint64_t part :
         {number, parent.page << 16U | parent.index, number_at<std::uint64_t>(page.bytes(), 8)}) {
        digest = (digest ^ digest >> 32U) * 0x9E37'79B9'7F4A'7C15 + part;
    }
    auto* const checked = tree_->checked_;
    auto* const slot = checked == nullptr ? nullptr : &(*checked)[number % checked->size()];
    if (slot != nullptr && slot->load(std::memory_order_relaxed) == digest) {
        return true;
    }
    const State state = tree_->check(number, height, range_at(level));
    if (slot != nullptr && state == State::sound) {
        slot->store(digest, std::memory_order_relaxed);
    }
    leaf_is_disordered_ = state == State::disordered;
    return state != State::bad;
}

/// Goes down from this level to the record that a move in this direction meets first.
bool StoredTree::Cursor::enter_edge(std::size_t level, Way way) {
    for (; level < depth(); ++level) {
        if (!enter(level)) {
            return false;
        }
        if (way == Way::backward) {
            path_[level].index = static_cast<std::uint32_t>(page_at(level).size() - 1);
        }
    }
    return true;
}

/// Moves to the neighbouring leaf.
StoredTree::Cursor::Crossing StoredTree::Cursor::cross(Way way) {
    for (std::size_t level = depth(); level > 1; --level) {
        Step& parent = path_[level - 2];
        if (way == Way::forward ? parent.index + 1 < page_at(level - 2).size() : parent.index > 0) {
            parent.index = way == Way::forward ? parent.index + 1 : parent.index - 1;
            return enter_edge(level - 1, way) ? Crossing::done : Crossing::failed;
        }
    }
    return Crossing::at_end;
}

DamagedPage StoredTree::Cursor::failure() const {
    const auto high = range_at(failed_level_).high;
    return DamagedPage{path_[failed_level_].page,
                       high ? std::optional{std::string{*high}} : std::nullopt};
}

/// A damaged key in a branch sends a search to the leaf beside the right one. That one then fails
/// its check, by having keys outside its range.
bool StoredTree::Cursor::failed_page_has(std::string_view from) const {
    const Page page = page_at(failed_level_);
    const std::size_t height = depth() - 1 - failed_level_;
    if (!page.is(path_[failed_level_].page, height)) {
        return false;
    }
    const std::size_t index = page.search(from);
    return height > 0 || (index < page.size() && page.key(index).starts_with(prefix_));
}

std::size_t StoredTree::Cursor::search_past_disorder(std::string_view key) const {
    const Page leaf = page_at(depth() - 1);
    std::size_t index = 0;
    while (index < leaf.size() &&
           (leaf.key(index) < key || !is_in_place(tree_->record(leaf, index)))) {
        ++index;
    }
    return index;
}

void StoredTree::Cursor::descend(std::string_view key) {
    for (std::size_t level = 0; level < depth(); ++level) {
        if (!enter(level)) {
            throw failure();
        }
        path_[level].index = static_cast<std::uint32_t>(
            leaf_is_disordered_ ? search_past_disorder(key) : page_at(level).search(key));
    }
}

std::optional<Record> StoredTree::Cursor::seek(std::string_view key) {
    if (depth() == 0) {
        return std::nullopt;
    }
    descend(key);
    if (path_[depth() - 1].index == 0 && page_at(depth() - 1).key(0) != key) {
        if (Cursor before = *this;
            before.cross(Way::backward) == Crossing::failed && before.failed_page_has(key)) {
            // The records from `key` on may be in either leaf.
            throw DamagedPage{before.path_[before.failed_level_].page,
                              std::string{page_at(depth() - 1).key(0)}};
        }
    }
    return record_or_next_leaf(key);
}

std::optional<Record> StoredTree::Cursor::next() {
    const std::uint32_t index = path_[depth() - 1].index++;
    return record_or_next_leaf(page_at(depth() - 1).key(index));
}

std::optional<Record> StoredTree::Cursor::record_or_next_leaf(std::string_view from) {
    if (path_[depth() - 1].index >= page_at(depth() - 1).size()) {
        Cursor after = *this;
        const Crossing crossing = after.cross(Way::forward);
        if (crossing == Crossing::failed &&
            (after.range_at(after.failed_level_).low.substr(0, prefix_.size()) <= prefix_ ||
             after.failed_page_has(from))) {
            throw after.failure();
        }
        if (crossing != Crossing::done) {
            return std::nullopt;
        }
        *this = after;
    }
    return tree_->record(page_at(depth() - 1), path_[depth() - 1].index);
}

std::optional<Record> StoredTree::Cursor::previous() {
    if (depth() == 0) {
        return std::nullopt;
    }
    if (path_[depth() - 1].index > 0) {
        --path_[depth() - 1].index;
    } else if (cross(Way::backward) != Crossing::done) {
        return std::nullopt;
    }
    return tree_->record(page_at(depth() - 1), path_[depth() - 1].index);
}

std::optional<Page::Node> StoredTree::Cursor::node() const {
    if (depth() == 0 || path_[depth() - 1].index >= page_at(depth() - 1).size()) {
        return std::nullopt;
    }
    return page_at(depth() - 1).node(path_[depth() - 1].index);
}

bool StoredTree::Cursor::has_sound_neighbours(std::size_t count) const {
    for (const Way way : {Way::backward, Way::forward}) {
        Cursor other = *this;
        for (std::size_t step = 0; step < count; ++step) {
            if (other.cross(way) == Crossing::failed) {
                return false;
            }
        }
    }
    return true;
}

bool StoredTree::Cursor::has_sound_branch_siblings() const {
    for (std::size_t level = 1; level + 1 < depth(); ++level) {
        const std::uint32_t own = path_[level - 1].index;
        for (std::uint32_t index = std::max(own, 1U) - 1;
             index <= own + 1 && index < page_at(level - 1).size(); ++index) {
            Cursor other = *this;
            other.path_[level - 1].index = index;
            if (!other.enter_edge(level, Way::forward)) {
                return false;
            }
        }
    }
    return true;
}

} // namespace feedlog
