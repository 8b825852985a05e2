#pragma once

// LMDB's pages as they lie in the file. This is the layout of LMDB 0.9 on a 64-bit machine, which
// CMake insists on.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog {

inline constexpr std::size_t page_header_bytes = 16;
inline constexpr std::size_t longest_key_bytes = 511;

/// The number at this offset, or 0 if that is past the end.
template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
    Number number = 0;
    if (offset + sizeof number <= bytes.size()) {
        std::memcpy(&number, bytes.data() + offset, sizeof number);
    }
    return number;
}

/// The part of these bytes that exists.
inline std::string_view part_of(std::string_view bytes, std::size_t offset, std::size_t size) {
    return bytes.substr(std::min(offset, bytes.size()), size);
}

/// How many pages a value takes that lies outside its leaf.
inline std::uint64_t overflow_pages_for(std::uint64_t value_bytes, std::uint64_t page_bytes) {
    return (page_header_bytes + value_bytes - 1) / page_bytes + 1;
}

/// The bytes with which the first of those pages starts.
std::string overflow_header(std::uint64_t page, std::uint64_t count);

/// A view of one page. Whatever its bytes are, no call reads outside them.
class Page {
public:
    enum class Kind : std::uint16_t { branch = 1, leaf = 2, overflow = 4, header = 8 };

    struct Node {
        std::string_view key;
        std::uint32_t value_bytes = 0;
        std::optional<std::uint64_t> overflow_page; ///< Where the value is, unless it is here.
        std::size_t value_at = 0;                   ///< Its offset in whichever page has it.
    };

    Page() = default;
    explicit Page(std::string_view bytes) : bytes_{bytes} {}

    /// The bytes of a leaf with one record, whose value lies outside it.
    static std::string leaf_of(std::uint64_t number, std::uint64_t page_bytes, const Node& node);

    std::string_view bytes() const { return bytes_; }
    std::uint64_t number() const { return number_at<std::uint64_t>(bytes_, 0); }
    Kind kind() const { return Kind{number_at<std::uint16_t>(bytes_, 10)}; }

    /// Whether it says that it is this page, at this height above the leaves.
    bool is(std::uint64_t page, std::size_t height) const {
        return !bytes_.empty() && number() == page &&
               kind() == (height == 0 ? Kind::leaf : Kind::branch);
    }

    // The rest is for a branch or a leaf.

    /// Whether it has nodes, and they fill the space behind the gap exactly.
    bool is_well_formed() const;

    /// The unused bytes, between the list of nodes and the nodes.
    std::size_t gap_start() const { return number_at<std::uint16_t>(bytes_, 12); }
    std::size_t gap_end() const { return number_at<std::uint16_t>(bytes_, 14); }

    std::size_t size() const {
        return (std::max(std::min(gap_start(), bytes_.size()), page_header_bytes) -
                page_header_bytes) /
               sizeof(std::uint16_t);
    }

    /// A branch's first key means nothing.
    std::string_view key(std::size_t index) const {
        const std::size_t at = offset(index);
        return part_of(bytes_, at + node_header_bytes, number_at<std::uint16_t>(bytes_, at + 6));
    }

    /// The page that a branch's node points to.
    std::uint64_t child(std::size_t index) const {
        return number_at<std::uint64_t>(bytes_, offset(index)) & (UINT64_MAX >> 16U);
    }

    /// A leaf's record.
    Node node(std::size_t index) const;

    /// In a leaf, the place of the first key at or above this one. In a branch, that of the child
    /// which covers it.
    std::size_t search(std::string_view sought) const;

private:
    static constexpr std::size_t node_header_bytes = 8;

    std::size_t offset(std::size_t index) const {
        return number_at<std::uint16_t>(bytes_, page_header_bytes + index * sizeof(std::uint16_t));
    }

    std::string_view bytes_;
};

} // namespace feedlog
