#pragma once

// The records of the journal, as bytes. Each holds the changes of one commit. docs/format.md has
// the layout. These functions touch no file and hold no state.

#include "storage/record.hpp"
#include "storage/txn.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

inline constexpr std::uint64_t largest_ring_bytes = 512 << 10;

/// These bits of a generation are those of its commit's number, so that a salvage can date a ring.
inline constexpr std::uint64_t generation_commit_mask = (1 << 24) - 1;

/// The value of `keys::generation`.
struct GenerationRecord {
    std::uint64_t generation = 0;
    std::uint32_t ring_bytes = 0;
    std::uint64_t rings_page = 0; ///< The first of the value that holds the rings, which follow it.

    static void fields(auto& self, auto& visit) {
        visit(self.generation, self.ring_bytes, self.rings_page);
    }

    bool is_of(std::uint64_t commit) const {
        return ((generation ^ commit) & generation_commit_mask) == 0;
    }

    /// Where the generation's ring starts in the file.
    std::uint64_t ring_offset(std::uint64_t page_bytes) const {
        return (rings_page + 1) * page_bytes + generation % 2 * ring_bytes;
    }
};

/// Where a record belongs. Its checksum covers both members, so it is sound in no other place.
struct JournalPlace {
    std::uint64_t generation = 0;
    std::uint32_t offset = 0; ///< In the ring.
};

/// A change as a record holds it. The value is `bytes`, with the shared ones put in at their
/// offset.
struct JournalChange {
    std::string key;
    std::uint8_t is_put = 0;
    SharedBytes shared;
    std::string bytes;

    static void fields(auto& self, auto& visit) {
        visit(self.key, self.is_put, self.shared.key, self.shared.offset, self.shared.size,
              self.bytes);
    }

    /// `older` is the value of `shared.key`. If shared bytes are lost to damage, zeros take their
    /// place, and the value's own checksum fails.
    void fill(std::span<char> value, std::string_view older) const;
};

struct JournalRecord {
    /// The generation and the size, which come first.
    static constexpr std::size_t header_bytes = 12;

    /// Fills `writer` with the record of the changes that a transaction has made to its overlay.
    static void encode(const Txn& transaction, JournalPlace place, FieldWriter& writer);

    /// The size that the record at the start of `bytes` claims, if it is of this generation.
    static std::optional<std::uint32_t> size_in(std::string_view bytes, std::uint64_t generation);

    /// The record at the start of `bytes`, if it is sound and belongs in this place.
    static std::optional<JournalRecord> decode(std::string_view bytes, JournalPlace place);

    /// Shows `visit` each sound record of a generation anywhere in a ring, with its start and end.
    static void
    find_all(std::string_view ring, std::uint64_t generation,
             const std::function<void(const JournalRecord&, std::uint32_t, std::uint32_t)>& visit);

    /// Makes the changes in a transaction that has made none since `Txn::lay_over`.
    void apply(Txn& transaction) const;

    std::vector<JournalChange> changes;
};

} // namespace feedlog
