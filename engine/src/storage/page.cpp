#include "storage/page.hpp"

#include <fmt/format.h>

namespace feedlog {

namespace {

constexpr std::uint16_t branch_kind = 1;
constexpr std::uint16_t leaf_kind = 2;
constexpr std::uint16_t overflow_kind = 4;

constexpr std::size_t node_header_bytes = 8;
constexpr std::uint16_t has_overflow = 1;

std::string read_pages(const DataFile& file, const LmdbHeader& header, std::uint64_t first,
                       std::uint64_t count, std::uint16_t kind) {
    if (first >= header.pages || count > header.pages - first) {
        throw damaged_page(file, first);
    }
    std::string bytes = file.read(first * header.page_bytes, count * header.page_bytes);
    if (number_at<std::uint64_t>(bytes, 0) != first ||
        number_at<std::uint16_t>(bytes, 10) != kind) {
        throw damaged_page(file, first);
    }
    return bytes;
}

} // namespace

Error damaged_page(const DataFile& file, std::uint64_t page) {
    return file_failure(
        ErrorCode::damaged, file.path(),
        fmt::format("has a damaged page, number {}: go on with a salvage of the file", page));
}

LmdbHeader LmdbHeader::read(const DataFile& file, std::uint64_t page_bytes, std::uint64_t commit) {
    const std::string bytes = file.read(commit % 2 * page_bytes, page_bytes);
    if (number_at<std::uint64_t>(bytes, 144) != commit) {
        throw damaged_page(file, commit % 2);
    }
    const auto root_at = [&](std::size_t offset) {
        return TreeRoot{number_at<std::uint16_t>(bytes, offset + 6),
                        number_at<std::uint64_t>(bytes, offset + 40)};
    };
    return {page_bytes, root_at(40), root_at(88), number_at<std::uint64_t>(bytes, 136) + 1};
}

Page::Page(const DataFile& file, const LmdbHeader& header, TreeRoot place)
    : bytes_{read_pages(file, header, place.page, 1, place.depth == 1 ? leaf_kind : branch_kind)},
      is_leaf_{place.depth == 1}, gap_start_{number_at<std::uint16_t>(bytes_, 12)},
      gap_end_{number_at<std::uint16_t>(bytes_, 14)} {
    bool is_sound =
        page_header_bytes < gap_start_ && gap_start_ <= gap_end_ && gap_end_ <= bytes_.size();
    for (std::size_t index = 0; is_sound && index < size(); ++index) {
        is_sound = node_at(index).has_value();
    }
    if (!is_sound) {
        throw damaged_page(file, place.page);
    }
}

Page::Node Page::operator[](std::size_t index) const {
    return node_at(index).value();
}

std::optional<Page::Node> Page::node_at(std::size_t index) const {
    const std::size_t at =
        number_at<std::uint16_t>(bytes_, page_header_bytes + index * sizeof(std::uint16_t));
    const auto low = number_at<std::uint32_t>(bytes_, at);
    const auto flags = number_at<std::uint16_t>(bytes_, at + 4);
    const std::size_t key_at = at + node_header_bytes;
    const std::size_t key_end = key_at + number_at<std::uint16_t>(bytes_, at + 6);
    if (at < gap_end_ || key_end > bytes_.size()) {
        return std::nullopt;
    }
    Node node;
    node.key = bytes().substr(key_at, key_end - key_at);
    if (!is_leaf_) {
        node.child = std::uint64_t{flags} << 32U | low;
        return node;
    }
    node.value_bytes = low;
    node.value_at = flags == has_overflow ? page_header_bytes : key_end;
    if (flags == has_overflow) {
        node.overflow_page = number_at<std::uint64_t>(bytes_, key_end);
    }
    const std::size_t end = key_end + (node.overflow_page ? sizeof(std::uint64_t) : low);
    return flags <= has_overflow && end <= bytes_.size() ? std::optional{node} : std::nullopt;
}

std::string read_overflow(const DataFile& file, const LmdbHeader& header, const Page::Node& node) {
    const std::uint64_t count = (page_header_bytes + node.value_bytes - 1) / header.page_bytes + 1;
    return read_pages(file, header, node.overflow_page.value(), count, overflow_kind);
}

} // namespace feedlog
