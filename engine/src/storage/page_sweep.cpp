#include "storage/page_sweep.hpp"

#include "storage/free_list.hpp"
#include "storage/record.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// It bounds the time that one call of the file system takes.
constexpr std::uint64_t largest_hole_bytes = 4 << 20;

} // namespace

PageSweep::PageSweep(const DataFile& file, const Tree& writer, Time slice)
    : file_{file}, tree_{writer.stored().value()}, header_{tree_.header()}, slice_{slice} {}

/// Most gaps hold only zeros, and cost no write.
void PageSweep::clear(const Page& page, std::size_t start, std::size_t end) const {
    if (page.bytes().substr(0, end).find_first_not_of('\0', start) != std::string_view::npos) {
        file_.write_zeros(page.number() * header_.page_bytes() + start, end - start);
    }
}

/// It passes over bad pages, whose gaps are unknown.
std::optional<std::string> PageSweep::clear_gaps_below(std::uint64_t number, std::size_t height,
                                                       const KeyRange& range,
                                                       std::string_view from) const {
    if (tree_.check(number, height, range) == StoredTree::State::bad) {
        return std::nullopt;
    }
    const Page page = tree_.page(number);
    clear(page, page.gap_start(), page.gap_end());
    if (height == 0) {
        clear_gaps_of_records(page);
        return std::nullopt;
    }
    for (std::size_t index = page.search(from); index < page.size(); ++index) {
        if (auto rest = clear_gaps_below(page.child(index), height - 1, range.of_child(page, index),
                                         from)) {
            return rest;
        }
        if (index + 1 < page.size() && std::chrono::steady_clock::now() - start_ > slice_) {
            return std::string{page.key(index + 1)};
        }
    }
    return std::nullopt;
}

/// A value of several pages gets a buffer of its own, whose last page LMDB has zeroed.
void PageSweep::clear_gaps_of_records(const Page& leaf) const {
    for (std::size_t index = 0; index < leaf.size(); ++index) {
        const Page::Node node = leaf.node(index);
        const std::size_t end = node.value_at + node.value_bytes;
        if (!node.overflow_page || end >= header_.page_bytes()) {
            continue;
        }
        // If the checksum fails, the page may belong to another record, with a longer value.
        if (const Page page = tree_.page(*node.overflow_page);
            page.number() == node.overflow_page && unseal(tree_.record(leaf, index))) {
            clear(page, end, page.bytes().size());
        }
    }
}

void PageSweep::clear_gaps_of_free_list() const {
    walk_free_list(tree_, [&](const Page& page, const std::vector<FreedPages>& records) {
        clear(page, page.gap_start(), page.gap_end());
        for (const FreedPages& record : records) {
            const Page::Node& node = record.node;
            const std::size_t start = node.value_at + record.used_bytes();
            if (node.overflow_page) {
                clear(tree_.page(*node.overflow_page), start, header_.page_bytes());
            } else {
                clear(page, start, node.value_at + node.value_bytes);
            }
        }
        return true;
    });
}

std::optional<std::string> PageSweep::clear_gaps(std::string_view from) const {
    auto rest = clear_gaps_below(header_.records.page, header_.records.depth - 1U, {}, from);
    if (!rest) {
        clear_gaps_of_free_list();
    }
    return rest;
}

/// This is LMDB's own rule: no reader's snapshot reaches such a page, and neither does a header.
std::vector<bool> PageSweep::usable_pages(std::uint64_t oldest_snapshot) const {
    std::vector<bool> usable(header_.last_page + 1);
    walk_free_list(tree_, [&](const Page&, const std::vector<FreedPages>& records) {
        for (const FreedPages& record : records) {
            if (record.commit >= std::min(oldest_snapshot, header_.commit)) {
                return false;
            }
            for (std::uint64_t index = 0; index < record.size(); ++index) {
                usable[record[index]] = true;
            }
        }
        return true;
    });
    return usable;
}

std::optional<std::uint64_t>
PageSweep::punch_free_pages(std::uint64_t from, std::uint64_t oldest_snapshot, Space& space) const {
    const std::vector<bool> usable = usable_pages(oldest_snapshot);
    // Each slice lists the pages anew. Punching for longer than that keeps the whole time linear.
    const auto listed_at = std::chrono::steady_clock::now();
    const Time allowed = std::max(slice_, 2 * (listed_at - start_));
    for (std::uint64_t page = from; page < usable.size(); ++page) {
        const std::uint64_t first = page;
        while (page < usable.size() && usable[page] &&
               (page - first) * header_.page_bytes() < largest_hole_bytes) {
            ++page;
        }
        if (page > first) {
            space.punch(first * header_.page_bytes(), (page - first) * header_.page_bytes());
            if (std::chrono::steady_clock::now() - listed_at > allowed) {
                return page;
            }
            --page;
        }
    }
    const std::uint64_t end = header_.used_bytes();
    if (const std::uint64_t size = file_.descriptor().size(); size > end) {
        space.punch(end, size - end);
    }
    return std::nullopt;
}

} // namespace feedlog
