#include "storage/page.hpp"

#include "storage/record.hpp"

#include <bitset>

namespace feedlog {

namespace {

constexpr std::uint16_t has_overflow = 1;
constexpr std::size_t largest_page_bytes = 32 << 10;

} // namespace

std::string overflow_header(std::uint64_t page, std::uint64_t count) {
    FieldWriter header;
    header(page, std::uint16_t{}, Page::Kind::overflow, static_cast<std::uint32_t>(count));
    return std::string{header.bytes()};
}

std::string Page::leaf_of(std::uint64_t number, std::uint64_t page_bytes, const Node& node) {
    FieldWriter record;
    record(node.value_bytes, has_overflow, static_cast<std::uint16_t>(node.key.size()));
    record.append(node.key.data(), node.key.size());
    record(node.overflow_page.value());
    const auto record_at = static_cast<std::uint16_t>(page_bytes - record.bytes().size());
    FieldWriter start;
    start(number, std::uint16_t{}, Kind::leaf, std::uint16_t{page_header_bytes + sizeof record_at},
          record_at, record_at);
    std::string page{start.bytes()};
    page.resize(record_at);
    return page.append(record.bytes());
}

bool Page::is_well_formed() const {
    if (gap_start() <= page_header_bytes || gap_start() % 2 != 0 || gap_start() > gap_end() ||
        bytes_.size() > largest_page_bytes) {
        return false;
    }
    // Nodes lie at even offsets. Each must start where the gap or exactly one other node ends.
    std::bitset<largest_page_bytes / 2 + 1> odd_borders;
    const bool is_leaf = kind() == Kind::leaf;
    for (std::size_t index = 0, count = size(); index < count; ++index) {
        const std::size_t at = offset(index);
        const auto flags = number_at<std::uint16_t>(bytes_, at + 4);
        const std::size_t key_bytes = number_at<std::uint16_t>(bytes_, at + 6);
        std::size_t end = at + node_header_bytes + key_bytes;
        if (is_leaf) {
            end += flags == 0 ? number_at<std::uint32_t>(bytes_, at) : sizeof(std::uint64_t);
        }
        if (at % 2 != 0 || at < gap_end() || end > bytes_.size() || key_bytes > longest_key_bytes ||
            (is_leaf && (flags > has_overflow || key_bytes == 0))) {
            return false;
        }
        odd_borders.flip(at / 2).flip((end + 1) / 2);
    }
    return odd_borders.flip(gap_end() / 2).flip(bytes_.size() / 2).none();
}

Page::Node Page::node(std::size_t index) const {
    const std::size_t at = offset(index);
    Node node{key(index), number_at<std::uint32_t>(bytes_, at), std::nullopt, 0};
    node.value_at = at + node_header_bytes + node.key.size();
    if (number_at<std::uint16_t>(bytes_, at + 4) == has_overflow) {
        node.overflow_page = number_at<std::uint64_t>(bytes_, node.value_at);
        node.value_at = page_header_bytes;
    }
    return node;
}

std::size_t Page::search(std::string_view sought) const {
    const bool is_branch = kind() == Kind::branch;
    std::size_t low = is_branch ? 1 : 0;
    for (std::size_t high = size(); low < high;) {
        const std::size_t middle = low + (high - low) / 2;
        const int order = key(middle).compare(sought);
        if (order == 0) {
            return middle;
        }
        if (order < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return is_branch ? low - 1 : low;
}

} // namespace feedlog
