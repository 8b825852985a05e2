#include "salvage/found_tree.hpp"

#include "storage/free_list.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <fmt/format.h>

#include <set>

namespace feedlog {

namespace {

/// The size at which the most pages start with their own number.
std::uint32_t guess_page_bytes(std::string_view file) {
    std::pair<std::uint64_t, std::uint32_t> best{0, 4096};
    for (std::uint32_t size = 4096; size <= 32768; size *= 2) {
        std::uint64_t hits = 0;
        for (std::uint64_t page = 2; page * size < file.size(); ++page) {
            hits += number_at<std::uint64_t>(file, page * size) == page ? 1U : 0U;
        }
        best = hits > best.first ? std::pair{hits, size} : best;
    }
    return best.second;
}

std::optional<std::uint64_t> commit_in_stamp(Record record) {
    const bool is_stamp = std::ranges::count(keys::stamps, record.key) > 0;
    const auto bytes = is_stamp ? unseal(record) : std::nullopt;
    return bytes ? std::optional{number_at<std::uint64_t>(*bytes, 0)} : std::nullopt;
}

} // namespace

/// What can be reached from one root.
struct FoundTree::Walk {
    StoredTree tree;
    const std::vector<bool>& free;
    std::vector<std::uint64_t> leaves{};
    std::set<std::uint64_t> seen{};
    std::set<std::uint64_t> bad{};
    std::vector<Hole> holes{};
    std::uint64_t records = 0;

    /// A leaf with another commit's stamp is stale, or from a copy that was torn.
    bool has_wrong_stamp(const Page& leaf) const {
        return std::ranges::any_of(keys::stamps, [&](std::string_view key) {
            const auto commit = commit_in_stamp(tree.record(leaf, leaf.search(key)));
            return commit && commit != tree.header().commit;
        });
    }

    void visit(std::uint64_t number, std::size_t height, const KeyRange& range) {
        const Page page = tree.page(number);
        if (!seen.insert(number).second || (number < free.size() && free[number]) ||
            tree.check(number, height, range) == StoredTree::State::bad ||
            (height == 0 && has_wrong_stamp(page))) {
            bad.insert(number);
            holes.push_back({std::string{range.low},
                             range.high ? std::optional<std::string>{*range.high} : std::nullopt});
        } else if (height == 0) {
            leaves.push_back(number);
            records += page.size();
        } else {
            for (std::size_t index = 0; index < page.size(); ++index) {
                visit(page.child(index), height - 1, range.of_child(page, index));
            }
        }
    }
};

FoundTree::FoundTree(std::string_view file, const std::optional<LmdbHeader>& pinned) : file_{file} {
    choose_root(pinned);
    read_free_list();
    sort_leaves(walk(header_));
}

/// All of the file's pages. A copy that was torn has some beyond its header's last.
StoredTree FoundTree::pages_under(const TreeRoot& root) const {
    LmdbHeader header = header_;
    header.records = root;
    header.last_page = pages_;
    return {file_, header};
}

void FoundTree::choose_root(const std::optional<LmdbHeader>& pinned) {
    const HeaderPages headers{file_};
    header_ = pinned.value_or(headers.newest().value_or(LmdbHeader{}));
    if (page_bytes() == 0) {
        header_.free_list.page_bytes = guess_page_bytes(file_);
    }
    pages_ = (file_.size() + page_bytes() - 1) / page_bytes();
    if (!pinned && headers.newest() && header_.used_bytes() > file_.size()) {
        damage_.push_back({"the file is cut short"});
    }
    if (pinned || (headers.are_certain() && !headers.need_mending())) {
        return;
    }
    damage_.push_back({headers.newest() ? "a header of the file is damaged"
                                        : "both headers of the file are damaged"});
    if (headers.are_certain()) {
        return;
    }
    const auto guess = guess_root();
    may_be_outdated_ = !guess || guess->commit < header_.commit;
    if (guess && guess->commit > header_.commit) {
        header_ = *guess;
        is_guessed_ = true;
    }
}

/// A root is a page from which both stamps can be reached, and they name its commit.
std::optional<LmdbHeader> FoundTree::as_root(std::uint64_t page) const try {
    const StoredTree pages = pages_under({});
    LmdbHeader header = pages.header();
    header.free_list = {.page_bytes = header.free_list.page_bytes};
    header.records = {.depth = 1, .page = page};
    for (; pages.page(page).is(page, 1) && header.records.depth < LmdbHeader::max_depth;
         page = pages.page(page).child(0)) {
        ++header.records.depth;
    }
    if (!pages.page(page).is(page, 0)) {
        return std::nullopt;
    }
    const StoredTree tree{file_, header};
    const auto stamp = [&](std::string_view key) {
        return commit_in_stamp({key, tree.get(key).value_or("")});
    };
    const auto commit = stamp(keys::stamps.front());
    header.commit = commit.value_or(0);
    return commit && commit == stamp(keys::stamps.back()) ? std::optional{header} : std::nullopt;
} catch (const DamagedPage&) {
    return std::nullopt;
}

/// An old root can lead to the newest stamps too, if the pages that it points to were used again.
/// It then leads to bad pages or values as well.
std::optional<LmdbHeader> FoundTree::guess_root() const {
    const auto rank = [](const LmdbHeader& root) {
        return std::pair{root.commit, root.records.depth};
    };
    const auto faults = [&](const LmdbHeader& root) {
        const Walk found = walk(root);
        std::size_t count = found.holes.size();
        for (const std::uint64_t number : found.leaves) {
            const Page leaf = found.tree.page(number);
            for (std::size_t index = 0; index < leaf.size(); ++index) {
                count += belongs_to_key(found.tree.record(leaf, index)) ? 0U : 1U;
            }
        }
        return count;
    };
    std::optional<LmdbHeader> best;
    for (std::uint64_t page = 2; page < pages_; ++page) {
        if (const auto root = as_root(page);
            root && (!best || rank(*root) > rank(*best) ||
                     (rank(*root) == rank(*best) && faults(*root) < faults(*best)))) {
            best = root;
        }
    }
    return best;
}

void FoundTree::read_free_list() {
    if (is_guessed_ || header_.records.depth == 0) {
        return;
    }
    const StoredTree tree{file_, header_};
    if (!free_list_fits(tree, UINT64_MAX)) {
        damage_.push_back({"the file's list of free pages is damaged"});
        return;
    }
    free_.assign(std::min(pages_, header_.last_page + 1), false);
    free_.resize(pages_, true);
    const auto set_free = [&](std::uint64_t page) {
        if (page < pages_) {
            free_[page] = true;
        }
    };
    walk_free_list(tree, [&](const Page& page, const std::vector<FreedPages>& records) {
        set_free(page.number());
        for (const FreedPages& record : records) {
            for (std::uint64_t index = 0; index < record.size(); ++index) {
                set_free(record[index]);
            }
        }
        return true;
    });
}

FoundTree::Walk FoundTree::walk(const LmdbHeader& header) const {
    LmdbHeader widened = header;
    widened.last_page = pages_;
    Walk found{{file_, widened}, free_};
    if (header.records.depth == 0) {
        found.holes.emplace_back();
    } else {
        found.visit(header.records.page, header.records.depth - 1U, {});
    }
    return found;
}

void FoundTree::sort_leaves(Walk found) {
    auto& [reached, orphaned, older] = leaves_;
    reached = std::move(found.leaves);
    const std::set<std::uint64_t> is_reached{reached.begin(), reached.end()};
    std::vector<std::uint64_t> misplaced;
    for (std::uint64_t number = 2; number < pages_; ++number) {
        const Page page = found.tree.page(number);
        if (!page.is(number, 0) || is_reached.contains(number)) {
            continue;
        }
        if (free_.empty() || free_[number] || found.has_wrong_stamp(page)) {
            older.push_back(number);
        } else {
            (found.bad.contains(number) ? misplaced : orphaned).push_back(number);
            found.records += page.is_well_formed() ? page.size() : 0;
        }
    }
    // A leaf that does not fit its branch is stale, unless the count shows that the branch is
    // wrong.
    const bool is_whole = found.records == header_.records.records && !is_guessed_;
    std::ranges::copy(misplaced, std::back_inserter(is_whole ? orphaned : older));
    for (const std::uint64_t page : found.bad) {
        damage_.push_back({fmt::format("the file's tree is damaged at page {}", page)});
    }
    if (!is_whole && !is_guessed_ && found.holes.empty()) {
        damage_.push_back({"the file's tree has a page from an earlier commit, so cursors, groups, "
                           "tokens and settings may be out of date"});
    }
    holes_ = is_whole && header_.records.depth > 0 ? std::vector<Hole>{} : std::move(found.holes);
}

std::optional<std::uint64_t> FoundTree::commit() const {
    return header_.records.depth > 0 ? std::optional{header_.commit} : std::nullopt;
}

void FoundTree::for_each_record(Leaves leaves,
                                const std::function<void(const FoundRecord&)>& visit) const {
    const StoredTree pages = pages_under({});
    for (const std::uint64_t number : leaves_.at(static_cast<std::size_t>(leaves))) {
        const Page leaf = pages.page(number);
        for (std::size_t index = 0; index < leaf.size(); ++index) {
            const Record record = pages.record(leaf, index);
            if (!record.key.empty() && record.key.size() <= longest_key_bytes) {
                visit({record, leaf.node(index).value_bytes});
            }
        }
    }
}

bool FoundTree::lacks(std::string_view prefix, std::string_view from) const {
    const std::string last = std::string{prefix} + std::string(longest_key_bytes, '\xFF');
    return std::ranges::any_of(
        holes_, [&](const Hole& hole) { return hole.overlaps(std::max(prefix, from), last); });
}

bool FoundTree::is_free(std::string_view bytes) const {
    const auto page = static_cast<std::uint64_t>(bytes.data() - file_.data()) / page_bytes();
    return page < free_.size() && free_[page];
}

} // namespace feedlog
