#include "storage/file_pages.hpp"

#include <fmt/format.h>

namespace feedlog {

void FilePages::map(std::uint64_t bytes) {
    const std::scoped_lock lock{mutex_};
    last_tree_.reset();
    map_ = {};
    if (bytes > 0) {
        map_ = FileMap{file_, std::max(bytes, file_.descriptor().size())};
    }
}

std::optional<StoredTree> FilePages::known_tree(std::uint64_t commit) {
    const std::scoped_lock lock{mutex_};
    return last_tree_ && last_tree_->header().commit == commit ? last_tree_ : std::nullopt;
}

void FilePages::forget_tree() {
    const std::scoped_lock lock{mutex_};
    last_tree_.reset();
    feeds_are_complete_ = false;
}

void FilePages::mend_headers(const HeaderPages& headers) const {
    if (headers.need_mending()) {
        headers.mend(file_);
        listeners_.on_mended("a header of the file was damaged or out of date, and is restored "
                             "from its copy");
    }
}

StoredTree FilePages::open_tree(const std::optional<LmdbHeader>& header) {
    if (const auto known = header ? known_tree(header->commit) : std::nullopt;
        known && known->header() == header) {
        return *known;
    }
    if (!header ||
        header->used_bytes() > std::min(map_.bytes().size(), file_.descriptor().size())) {
        throw noted_damage(
            fmt::format("the file is cut short, or has a damaged header: {}", salvage_advice));
    }
    const StoredTree tree{map_.bytes(), *header, checked_.get(), new_epoch()};
    if (!tree.has_right_stamps()) {
        throw noted_damage(fmt::format(
            "the file's tree is damaged, with a page from an earlier commit: {}", salvage_advice));
    }
    const std::scoped_lock lock{mutex_};
    last_tree_ = tree;
    return tree;
}

} // namespace feedlog
