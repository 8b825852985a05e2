#pragma once

#include "storage/data_file.hpp"

#include <atomic>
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
///
/// A file with holes is longer than what it has of the disk, and LMDB may choose a hole for any
/// write. So such a file also keeps as many blocks as its data and the room that it has promised.
/// Those that hold no data are *ballast*, which is given up when a write into a hole finds the disk
/// full.
///
/// Only the thread that holds the write transaction uses it.
class Space {
public:
    /// `punches` is shared by all processes.
    Space(const DataFile& file, std::atomic<std::uint32_t>& punches)
        : file_{file}, punches_{punches} {}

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

    /// Fills holes until the file has this much of the disk, or has no hole left. Returns false if
    /// the disk refuses.
    bool keeps_blocks(std::uint64_t bytes);

    /// The same for the part from LMDB's last page to `end`. Unlike those of free pages, which a
    /// reader or a header may still reach, its blocks can always be given up.
    bool keeps_end(std::uint64_t used_bytes, std::uint64_t end);

    /// Zeroes a part of the file, and returns its blocks to the disk if the file system can.
    void punch(std::uint64_t offset, std::uint64_t bytes);

    bool has_holes() const;

    /// While this is set, the disk's free blocks are left to LMDB's writes.
    void set_ballast_spent(bool spent) { ballast_is_spent_ = spent; }
    bool ballast_is_spent() const { return ballast_is_spent_; }

    /// Whether a write that failed with no cause given will have failed for want of room.
    bool is_exhausted() const;

    Error growth_refused() const;
    Error cap_reached() const;

private:
    void require(std::uint64_t file_bytes);
    void follow_punches();
    bool fill_holes(std::uint64_t bytes);

    const DataFile& file_;
    std::atomic<std::uint32_t>& punches_;
    std::optional<std::uint32_t> punches_seen_;
    std::uint64_t hole_bytes_ = 0;     ///< As last seen. Writes may have filled some since.
    std::uint64_t filled_through_ = 0; ///< There is no hole before this offset.
    std::uint64_t end_filled_ = 0;     ///< Nor between LMDB's last page and this one.
    bool ballast_is_spent_ = false;
    std::optional<std::uint64_t> cap_;
    std::optional<std::uint64_t> next_cap_;
    std::uint64_t claimed_bytes_ = 0;
    std::uint64_t file_bytes_ = 0; ///< As last seen. An open file never shrinks.
    bool refused_ = false;
    int growth_failure_ = 0; ///< In this transaction.
    int last_growth_failure_ = ENOSPC;
};

} // namespace feedlog
