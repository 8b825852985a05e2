#pragma once

// Where the parts of a segment lie in its value. docs/format.md has the same as a table.

#include "storage/record.hpp"
#include "tables/segment.hpp"

#include <array>

namespace feedlog::layout {

inline constexpr std::size_t cell_bytes = sizeof(std::uint32_t);

/// The feature of having the columns of checksums and of hashes.
inline constexpr std::uint16_t all_columns = 1;

/// The feature of being compressed, which leaves out the column of checksums.
inline constexpr std::uint16_t compressed_events = 2;

/// Starts a segment. It lets a scan of pages find one, and tell what it is without its key.
struct SegmentLabel {
    std::array<char, 6> magic{'f', 'e', 'e', 'd', 's', 'g'};
    std::uint16_t features = all_columns; ///< A bit for each optional section or encoding.
    std::uint64_t feed_number = 0;
    Id through{};

    /// The LMDB commit that first holds it. Of two copies, the later wins.
    std::uint64_t commit = 0;
};

inline constexpr std::string_view magic = "feedsg";

/// A segment of format 1 has no label. It starts with a time, which is never as large as the magic.
inline std::size_t label_bytes(std::string_view value) {
    return value.starts_with(magic) ? sizeof(SegmentLabel) : 0;
}

inline constexpr std::size_t unlabelled_head_bytes =
    3 * sizeof(Id) + 2 * sizeof(std::uint32_t) + checksum_bytes;
static_assert(segment_head_bytes == sizeof(SegmentLabel) + unlabelled_head_bytes);

/// An event's comma and its cells.
inline constexpr std::size_t overhead_per_event = 1 + 3 * cell_bytes;

/// The size of all but the events' JSON. The hashes have a checksum of their own.
inline std::size_t overhead(bool is_labelled, std::size_t count) {
    return is_labelled ? segment_head_bytes + count * overhead_per_event + 2 * checksum_bytes
                       : unlabelled_head_bytes + count * (1 + cell_bytes) + checksum_bytes;
}

/// A compressed segment's frame starts here, behind its own checksum.
inline constexpr std::size_t frame_offset = segment_head_bytes + checksum_bytes;

/// The size of a compressed segment but for its frame.
inline std::size_t overhead_of_frame(std::size_t count) {
    return frame_offset + count * cell_bytes + 2 * checksum_bytes;
}

inline std::size_t decompressed_bytes(const SegmentHead& head) {
    return head.bytes + head.count * (1 + cell_bytes);
}

inline std::uint32_t cell(std::string_view column, std::size_t place) {
    std::uint32_t value = 0;
    std::memcpy(&value, column.data() + place * cell_bytes, cell_bytes);
    return value;
}

/// With the feed's number in it, an event that is found out of place cannot pass for another
/// feed's.
inline std::uint32_t event_checksum(std::uint64_t feed_number, std::string_view with_comma) {
    return static_cast<std::uint32_t>(digest_of(with_comma) ^ feed_number);
}

} // namespace feedlog::layout
