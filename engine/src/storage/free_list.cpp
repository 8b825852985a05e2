#include "storage/free_list.hpp"

#include "storage/record.hpp"

namespace feedlog {

namespace {

class FreeListWalk {
public:
    using Visit = std::function<bool(const Page&, const std::vector<FreedPages>&)>;

    FreeListWalk(const StoredTree& tree, const Visit& visit) : tree_{tree}, visit_{visit} {}

    bool walk(std::uint64_t number, std::size_t height) {
        const Page page = tree_.page(number);
        if (!page.is(number, height) || !page.is_well_formed()) {
            throw DamagedPage{number};
        }
        std::vector<FreedPages> records;
        for (std::size_t index = 0; height == 0 && index < page.size(); ++index) {
            records.push_back(record_in(page, index));
        }
        bool goes_on = visit_(page, records);
        for (std::size_t index = 0; goes_on && height > 0 && index < page.size(); ++index) {
            const std::string_view key = page.key(index);
            if (index > 0) {
                require_rise(page, key);
                lowest_commit_ = number_at<std::uint64_t>(key, 0);
            }
            goes_on = walk(page.child(index), height - 1);
        }
        return goes_on;
    }

private:
    void require_rise(const Page& page, std::string_view key) const {
        const auto commit = number_at<std::uint64_t>(key, 0);
        if (key.size() != sizeof commit || commit < lowest_commit_ ||
            commit > tree_.header().commit) {
            throw DamagedPage{page.number()};
        }
    }

    FreedPages record_in(const Page& leaf, std::size_t index) {
        const LmdbHeader& header = tree_.header();
        const Page::Node node = leaf.node(index);
        require_rise(leaf, node.key);
        const FreedPages record{number_at<std::uint64_t>(node.key, 0), node,
                                tree_.record(leaf, index).value};
        lowest_commit_ = record.commit + 1;
        bool is_sound = record.value.size() == node.value_bytes &&
                        record.size() < record.value.size() / sizeof(std::uint64_t);
        if (is_sound && node.overflow_page) {
            const Page first = tree_.page(*node.overflow_page);
            const auto count = number_at<std::uint32_t>(first.bytes(), 12);
            is_sound = first.bytes().starts_with(overflow_header(*node.overflow_page, count)) &&
                       count >= overflow_pages_for(node.value_bytes, header.page_bytes()) &&
                       *node.overflow_page + count <= header.last_page + 1;
        }
        // LMDB keeps the numbers in falling order.
        std::uint64_t above = header.last_page + 1;
        for (std::uint64_t at = 0, size = record.size(); is_sound && at < size; ++at) {
            is_sound = record[at] >= 2 && record[at] < std::exchange(above, record[at]);
        }
        if (!is_sound) {
            throw DamagedPage{node.overflow_page.value_or(leaf.number())};
        }
        return record;
    }

    const StoredTree& tree_;
    const Visit& visit_;
    std::uint64_t lowest_commit_ = 0;
};

} // namespace

void walk_free_list(const StoredTree& tree,
                    const std::function<bool(const Page&, const std::vector<FreedPages>&)>& visit) {
    if (const TreeRoot& root = tree.header().free_list; root.depth > 0) {
        FreeListWalk{tree, visit}.walk(root.page, root.depth - 1U);
    }
}

bool free_list_fits(const StoredTree& tree, std::uint64_t most_bytes,
                    const std::function<void(const FreedPages&)>& visit) try {
    std::uint64_t bytes = 0;
    std::uint64_t pages = 0;
    std::uint64_t newest = tree.header().commit;
    walk_free_list(tree, [&](const Page& page, const std::vector<FreedPages>& records) {
        bytes += page.bytes().size();
        for (const FreedPages& record : records) {
            bytes += record.value.size();
            pages += record.size();
            newest = record.commit;
            if (visit) {
                visit(record);
            }
        }
        return bytes < most_bytes;
    });
    // Every commit frees its old root.
    return bytes >= most_bytes ||
           (pages == tree.header().free_pages() && newest == tree.header().commit);
} catch (const DamagedPage&) {
    forget_damage();
    return false;
}

// The pages count as freed by the newest commit, so no older reader or header loses one.
void replace_free_list(const DataFile& file, LmdbHeader header, const std::vector<bool>& is_used) {
    const auto used = static_cast<std::uint64_t>(std::count(is_used.begin(), is_used.end(), true));
    FieldWriter list;
    list(is_used.size() - used);
    for (std::uint64_t page = is_used.size(); page-- > 0;) {
        if (!is_used[page]) {
            list(page);
        }
    }
    FieldWriter key;
    key(header.commit);
    const std::uint64_t leaf = header.last_page + 1;
    const std::uint64_t overflow = overflow_pages_for(list.bytes().size(), header.page_bytes());
    std::string pages =
        Page::leaf_of(leaf, header.page_bytes(),
                      {key.bytes(), static_cast<std::uint32_t>(list.bytes().size()), leaf + 1});
    pages.append(overflow_header(leaf + 1, overflow)).append(list.bytes());
    pages.resize((1 + overflow) * header.page_bytes());
    file.write(leaf * header.page_bytes(), pages);
    file.sync();

    header.free_list = {
        header.free_list.page_bytes, header.free_list.flags, 1, 0, 1, overflow, 1, leaf};
    header.records.overflow_pages =
        used - 2 - header.records.branch_pages - header.records.leaf_pages;
    header.last_page = leaf + overflow;
    // The copy outranks the header of its commit, so a crash from here on finishes the work.
    if (!HeaderPages::write_copy(file.descriptor(), header)) {
        throw system_failure(errno, "mend", file.path());
    }
    HeaderPages::read(file.descriptor()).mend(file);
}

} // namespace feedlog
