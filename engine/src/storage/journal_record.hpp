#pragma once

// The records of the journal, as bytes. Each holds the changes of one commit. docs/format.md has
// the layout. These functions touch no file and hold no state.

#include "storage/record.hpp"
#include "storage/txn.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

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

    /// Makes the changes in a transaction that has made none since `Txn::lay_over`.
    void apply(Txn& transaction) const;

    std::vector<JournalChange> changes;
};

} // namespace feedlog
