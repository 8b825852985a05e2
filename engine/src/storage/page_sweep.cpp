#include "storage/page_sweep.hpp"

#include "storage/record.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// It bounds the time that one call of the file system takes.
constexpr std::uint64_t largest_hole_bytes = 4 << 20;

/// A value of several pages gets a buffer of its own, whose last page LMDB has zeroed.
bool has_one_overflow_page(const Page::Node& node, const LmdbHeader& header) {
    return node.overflow_page && page_header_bytes + node.value_bytes < header.page_bytes;
}

/// The size of a record of the free list, less what LMDB has reserved in it and not used.
std::size_t used_list_bytes(std::string_view list) {
    const std::uint64_t most = list.size() / sizeof most;
    return (std::min(number_at<std::uint64_t>(list, 0), most) + 1) * sizeof most;
}

} // namespace

PageSweep::PageSweep(const DataFile& file, const Tree& writer, Time slice)
    : file_{file}, last_commit_{writer.commit_number() - 1},
      header_{LmdbHeader::read(file, writer.shape().page_bytes, last_commit_)}, slice_{slice} {}

/// Visits the pages below `place` that may have keys from `from` on.
std::optional<std::string> PageSweep::walk(TreeRoot place, std::string_view from, bool may_stop,
                                           const VisitPage& visit) const {
    if (place.depth == 0) {
        return std::nullopt;
    }
    const Page page{file_, header_, place};
    visit(page, place);
    for (std::size_t index = 0; place.depth > 1 && index < page.size(); ++index) {
        const auto next =
            index + 1 < page.size() ? std::optional{page[index + 1].key} : std::nullopt;
        if (next && *next <= from) {
            continue;
        }
        const TreeRoot child{static_cast<std::uint16_t>(place.depth - 1), page[index].child};
        if (auto rest = walk(child, from, may_stop, visit)) {
            return rest;
        }
        if (next && may_stop && std::chrono::steady_clock::now() - start_ > slice_) {
            return std::string{*next};
        }
    }
    return std::nullopt;
}

/// `bytes` are those of the page. Most gaps hold only zeros, and cost no write.
void PageSweep::clear(std::uint64_t page, std::string_view bytes, std::size_t start,
                      std::size_t end) const {
    if (bytes.substr(0, end).find_first_not_of('\0', start) != std::string_view::npos) {
        file_.write_zeros(page * header_.page_bytes + start, end - start);
    }
}

void PageSweep::clear_gaps_of_records(const Page& leaf) const {
    for (std::size_t index = 0; index < leaf.size(); ++index) {
        const Page::Node node = leaf[index];
        if (!has_one_overflow_page(node, header_)) {
            continue;
        }
        const std::string page = read_overflow(file_, header_, node);
        // If the checksum fails, the page may belong to another record, with a longer value.
        if (unseal({node.key, std::string_view{page}.substr(node.value_at, node.value_bytes)})) {
            clear(*node.overflow_page, page, node.value_at + node.value_bytes, page.size());
        }
    }
}

void PageSweep::clear_gaps_of_free_list(const Page& leaf, std::uint64_t number) const {
    for (std::size_t index = 0; index < leaf.size(); ++index) {
        const Page::Node node = leaf[index];
        const std::string page =
            node.overflow_page ? read_overflow(file_, header_, node) : std::string{leaf.bytes()};
        const auto list = std::string_view{page}.substr(node.value_at, node.value_bytes);
        clear(node.overflow_page.value_or(number), page, node.value_at + used_list_bytes(list),
              node.overflow_page ? page.size() : node.value_at + list.size());
    }
}

std::optional<std::string> PageSweep::clear_gaps(std::string_view from) const {
    auto rest = walk(header_.records, from, true, [&](const Page& page, TreeRoot place) {
        clear(place.page, page.bytes(), page.gap_start(), page.gap_end());
        if (place.depth == 1) {
            clear_gaps_of_records(page);
        }
    });
    if (!rest) {
        walk(header_.free_list, "", false, [&](const Page& page, TreeRoot place) {
            clear(place.page, page.bytes(), page.gap_start(), page.gap_end());
            if (place.depth == 1) {
                clear_gaps_of_free_list(page, place.page);
            }
        });
    }
    return rest;
}

/// This is LMDB's own rule: no reader's snapshot reaches such a page, and neither does a header.
std::vector<bool> PageSweep::usable_pages(std::uint64_t oldest_snapshot) const {
    std::vector<bool> usable(header_.pages);
    walk(header_.free_list, "", false, [&](const Page& page, TreeRoot place) {
        for (std::size_t index = 0; place.depth == 1 && index < page.size(); ++index) {
            const Page::Node node = page[index];
            if (number_at<std::uint64_t>(node.key, 0) >= std::min(oldest_snapshot, last_commit_)) {
                return;
            }
            const std::string outside =
                node.overflow_page ? read_overflow(file_, header_, node) : "";
            const auto list = (node.overflow_page ? std::string_view{outside} : page.bytes())
                                  .substr(node.value_at, node.value_bytes);
            for (std::size_t at = sizeof(std::uint64_t); at < used_list_bytes(list);
                 at += sizeof(std::uint64_t)) {
                const auto number = number_at<std::uint64_t>(list, at);
                if (number < 2 || number >= usable.size()) {
                    throw damaged_page(file_, place.page);
                }
                usable[number] = true;
            }
        }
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
               (page - first) * header_.page_bytes < largest_hole_bytes) {
            ++page;
        }
        if (page > first) {
            space.punch(first * header_.page_bytes, (page - first) * header_.page_bytes);
            if (std::chrono::steady_clock::now() - listed_at > allowed) {
                return page;
            }
            --page;
        }
    }
    const std::uint64_t end = header_.pages * header_.page_bytes;
    if (const std::uint64_t size = file_.descriptor().size(); size > end) {
        space.punch(end, size - end);
    }
    return std::nullopt;
}

} // namespace feedlog
