#pragma once

#include "storage/txn.hpp"

#include <feedlog/id.hpp>
#include <feedlog/log.hpp>

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace feedlog {

inline constexpr std::uint32_t format_version = 2;

/// What every opener of the file obeys.
struct FileRecord {
    std::uint32_t version = format_version;
    Durability durability = Durability::disk;
    std::array<std::uint8_t, 16> uuid{};
    std::optional<std::uint64_t> max_file_bytes;

    static void fields(auto& self, auto& visit) {
        visit(self.version, self.durability, self.uuid, self.max_file_bytes);
    }

    /// A record with a new UUID.
    static FileRecord fresh(Durability durability);

    /// Throws `unsupported_format` for another program's database or a newer format.
    static FileRecord read(const Txn& transaction, const std::filesystem::path& path);

    std::string uuid_text() const;
};

/// The numbers that the feeds of a file share, and that only rise.
struct Counters {
    Id clock;                  ///< The greatest id that any feed has had.
    std::uint64_t serial = 0;  ///< The last number given to a feed or a group.
    std::uint64_t version = 0; ///< The last cursor's version, request's serial or lease's fence.
    std::uint64_t token_revision = 0;
    std::uint64_t delivery_bytes = 0; ///< No pending request takes more room to enter its feed.
    std::uint64_t timed_seq = 0;      ///< The last `seq` that was minted while `clock` was ahead.
    std::uint64_t restores = 0;       ///< A backup has one more than its original.

    static void fields(auto& self, auto& visit) {
        visit(self.clock, self.serial, self.version, self.token_revision, self.delivery_bytes);
        visit.tail(self.timed_seq, self.restores);
    }

    static Counters read(const Txn& transaction);

    bool operator==(const Counters&) const = default;
};

/// What is still to be done for removed events' bytes to leave the file. store/scrubbing.hpp
/// describes that work.
struct ScrubRecord {
    std::uint64_t requested = 0; ///< Rises with each commit that erases or drops.
    std::uint64_t finished = 0;  ///< A `requested` whose bytes are gone.
    std::uint64_t begun_at = 0;  ///< The LMDB commit with which the last scrub began.
    bool has_plain_keys = false; ///< Whether deduplication keys of format 1 may be left.

    static void fields(auto& self, auto& visit) {
        visit(self.requested, self.finished, self.begun_at, self.has_plain_keys);
    }

    /// If the record is damaged, everything counts as still to be done.
    static ScrubRecord read(const Txn& transaction);

    /// Call it in the commit that removes the events, so that no crash can lose the request.
    static void request(Txn& transaction);

    bool is_due() const { return requested > finished; }
};

} // namespace feedlog
