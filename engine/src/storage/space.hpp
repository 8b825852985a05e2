#pragma once

#include "storage/data_file.hpp"

#include <cerrno>
#include <cstdint>
#include <optional>

namespace feedlog {

inline constexpr std::uint64_t least_file_cap_bytes = 256 << 10;

/// The part of a file that appends leave alone, so that trims and drops can commit when there is no
/// other room. LMDB needs free pages even to delete.
std::uint64_t reserve_bytes(std::uint64_t live_bytes);

/// Grows a file ahead of LMDB's writes. That secures the reserve, and it keeps the file at least as
/// long as its last page number says, so that a shorter file is known to be truncated.
/// Only the thread that holds the write transaction uses it.
class Space {
public:
    explicit Space(const DataFile& file) : file_{file} {}

    /// Starts counting the room that a transaction claims.
    void begin(std::uint64_t live_bytes, std::optional<std::uint64_t> cap);

    /// The cap that holds once this transaction has committed.
    std::optional<std::uint64_t> next_cap() const { return next_cap_; }
    void set_next_cap(std::optional<std::uint64_t> cap) { next_cap_ = cap; }

    /// Claims room for new data, or throws `no_space` if that would touch the reserve.
    /// `headroom` must be there too, but is left for others.
    void admit(std::uint64_t bytes, std::uint64_t headroom = 0);

    /// The same for data that can wait. Returns false if there is no room.
    bool try_admit(std::uint64_t bytes);

    /// As `admit`, for a small record that a full file needs to be drained. It may take one of
    /// `parts` parts of the reserve.
    void admit_to_reserve(std::uint64_t bytes, std::uint64_t parts = 2);

    /// Throws unless appends have room. After a refusal that takes room for a large one, since
    /// small ones may go on fitting a file that is as good as full.
    void check_room();
    void note_refusal() { refused_ = true; }

    /// Makes the file this long if the cap and the disk allow.
    void extend_to(std::uint64_t bytes);

    /// The same, but returns whether the file is this long.
    bool reaches(std::uint64_t bytes);

    /// Whether a write that failed with no cause given will have failed for want of room.
    bool is_exhausted() const;

    Error growth_refused() const;
    Error cap_reached() const;

private:
    void require(std::uint64_t file_bytes);

    const DataFile& file_;
    std::optional<std::uint64_t> cap_;
    std::optional<std::uint64_t> next_cap_;
    std::uint64_t claimed_bytes_ = 0;
    std::uint64_t file_bytes_ = 0; ///< As last seen. An open file never shrinks.
    bool refused_ = false;
    int growth_failure_ = 0; ///< In this transaction.
    int last_growth_failure_ = ENOSPC;
};

} // namespace feedlog
