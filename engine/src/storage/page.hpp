#pragma once

// LMDB's pages as they lie in the file, for the work that LMDB has no call for. This is the layout
// of LMDB 0.9 on a 64-bit machine, which CMake insists on.

#include "storage/data_file.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog {

inline constexpr std::size_t page_header_bytes = 16;

/// What LMDB's header says of one of its two trees.
struct TreeRoot {
    std::uint16_t depth = 0; ///< 0 if the tree is empty.
    std::uint64_t page = 0;
};

/// One of LMDB's two header pages.
struct LmdbHeader {
    std::uint64_t page_bytes = 0;

    /// Maps the number of a commit to the pages that it freed: a `u64` count, and their numbers.
    TreeRoot free_list;
    TreeRoot records;
    std::uint64_t pages = 0; ///< Those in use or on the free list.

    /// The header of the latest commit, which has this number. Hold the write lock.
    static LmdbHeader read(const DataFile& file, std::uint64_t page_bytes, std::uint64_t commit);
};

/// A copy of a branch or a leaf, whose nodes are known to lie within it.
class Page {
public:
    struct Node {
        std::string_view key;
        std::uint64_t child = 0;                    ///< In a branch.
        std::uint32_t value_bytes = 0;              ///< In a leaf, as are the next two.
        std::optional<std::uint64_t> overflow_page; ///< Where the value is, unless it is here.
        std::size_t value_at = 0;                   ///< Its offset in whichever page has it.
    };

    /// Throws `damaged` unless the page is a well-formed branch, or leaf if `depth` is 1.
    Page(const DataFile& file, const LmdbHeader& header, TreeRoot place);

    std::size_t size() const { return (gap_start_ - page_header_bytes) / sizeof(std::uint16_t); }
    Node operator[](std::size_t index) const;

    std::string_view bytes() const { return bytes_; }

    /// The unused bytes, between the list of nodes and the nodes.
    std::size_t gap_start() const { return gap_start_; }
    std::size_t gap_end() const { return gap_end_; }

private:
    std::optional<Node> node_at(std::size_t index) const;

    std::string bytes_;
    bool is_leaf_;
    std::size_t gap_start_;
    std::size_t gap_end_;
};

/// The first page of a leaf's value that lies outside the leaf, and as many more as it takes.
/// Throws `damaged` unless such a value starts there.
std::string read_overflow(const DataFile& file, const LmdbHeader& header, const Page::Node& node);

Error damaged_page(const DataFile& file, std::uint64_t page);

/// The number at this offset, or 0 if that is past the end.
template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
    Number number = 0;
    if (offset + sizeof number <= bytes.size()) {
        bytes.copy(reinterpret_cast<char*>(&number), sizeof number, offset);
    }
    return number;
}

} // namespace feedlog
