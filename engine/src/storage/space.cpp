#include "storage/space.hpp"

#include <feedlog/units.hpp>

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>

namespace feedlog {

namespace {

constexpr std::uint64_t kib = 1024;
constexpr std::uint64_t mib = 1024 * kib;

/// A file of this size takes this much more than it needs, so that it seldom has to ask.
std::uint64_t growth_step(std::uint64_t bytes) {
    return std::clamp(bytes / 32, 64 * kib, 16 * mib);
}

std::uint64_t hole_bytes_of(const Descriptor& file) {
    const std::uint64_t size = file.size();
    return size - std::min(size, file.disk_bytes());
}

} // namespace

std::uint64_t reserve_bytes(std::uint64_t live_bytes) {
    return std::clamp(live_bytes / 64, 128 * kib, 16 * mib);
}

void Space::begin(std::uint64_t live_bytes, std::optional<std::uint64_t> cap) {
    cap_ = next_cap_ = cap;
    growth_failure_ = 0;
    claimed_bytes_ = live_bytes + reserve_bytes(live_bytes);
}

void Space::admit(std::uint64_t bytes, std::uint64_t headroom) {
    refused_ = true;
    // An eighth more covers indexes and pages that are not full.
    const std::uint64_t needed = claimed_bytes_ + bytes + bytes / 8;
    require(needed + headroom);
    claimed_bytes_ = needed;
    refused_ = false;
}

bool Space::try_admit(std::uint64_t bytes) {
    const std::uint64_t needed = claimed_bytes_ + bytes;
    const bool fits =
        needed <= cap_.value_or(UINT64_MAX) && reaches(needed) && keeps_blocks(needed);
    claimed_bytes_ = fits ? needed : claimed_bytes_;
    return fits;
}

void Space::admit_to_reserve(std::uint64_t bytes, std::uint64_t parts) {
    require(claimed_bytes_ + bytes - reserve_bytes(claimed_bytes_) / parts);
    claimed_bytes_ += bytes;
}

void Space::require(std::uint64_t file_bytes) {
    if (cap_ && file_bytes > *cap_) {
        throw cap_reached();
    }
    if (!reaches(file_bytes) || !keeps_blocks(file_bytes)) {
        throw growth_refused();
    }
}

bool Space::reaches(std::uint64_t bytes) {
    extend_to(bytes);
    return file_bytes_ >= bytes || file_.descriptor().size() >= bytes;
}

void Space::check_room() {
    admit(refused_ ? std::min(mib, cap_.value_or(file_.descriptor().size()) / 4) : 4 * kib);
}

void Space::extend_to(std::uint64_t bytes) {
    const std::uint64_t limit = cap_.value_or(UINT64_MAX);
    bytes = std::min(bytes, limit);
    if (bytes > file_bytes_) {
        file_bytes_ = file_.descriptor().size();
    }
    if (bytes <= file_bytes_ || ballast_is_spent_) {
        return;
    }
    const std::uint64_t step = growth_step(bytes);
    for (const std::uint64_t size :
         {std::min((bytes + step) / (4 * kib) * 4 * kib, limit), bytes}) {
        growth_failure_ =
            ::posix_fallocate(file_.descriptor().get(), static_cast<off_t>(file_bytes_),
                              static_cast<off_t>(size - file_bytes_));
        if (growth_failure_ == 0) {
            file_bytes_ = size;
            break;
        }
        last_growth_failure_ = growth_failure_;
    }
}

void Space::follow_punches() {
    if (const std::uint32_t punches = punches_; std::exchange(punches_seen_, punches) != punches) {
        hole_bytes_ = hole_bytes_of(file_.descriptor());
        filled_through_ = end_filled_ = 0;
    }
}

bool Space::keeps_end(std::uint64_t used_bytes, std::uint64_t end) {
    follow_punches();
    if (hole_bytes_ == 0 || end <= end_filled_) {
        return true;
    }
    const std::uint64_t goal = std::min(end + 64 * kib, file_.descriptor().size());
    const bool filled = !ballast_is_spent_ && goal > used_bytes &&
                        (::fallocate(file_.descriptor().get(), 0, static_cast<off_t>(used_bytes),
                                     static_cast<off_t>(goal - used_bytes)) == 0 ||
                         errno == EOPNOTSUPP);
    end_filled_ = filled ? goal : end_filled_;
    return end <= end_filled_;
}

bool Space::keeps_blocks(std::uint64_t bytes) {
    follow_punches();
    return hole_bytes_ == 0 || bytes + hole_bytes_ <= file_bytes_ || ballast_is_spent_ ||
           fill_holes(bytes);
}

// LMDB prefers the first free pages, so those are filled first.
bool Space::fill_holes(std::uint64_t bytes) {
    file_bytes_ = file_.descriptor().size();
    for (std::uint64_t step = growth_step(bytes); filled_through_ < file_bytes_;) {
        hole_bytes_ = hole_bytes_of(file_.descriptor());
        if (bytes + hole_bytes_ <= file_bytes_) {
            return true;
        }
        step = std::min(step, file_bytes_ - filled_through_);
        if (::fallocate(file_.descriptor().get(), 0, static_cast<off_t>(filled_through_),
                        static_cast<off_t>(step)) == 0) {
            filled_through_ += step;
        } else if (errno == EOPNOTSUPP) {
            break;
        } else if (step /= 2; step < 4 * kib) {
            growth_failure_ = last_growth_failure_ = errno;
            return false;
        }
    }
    // What is still missing is no hole: the file system compresses.
    hole_bytes_ = 0;
    return true;
}

void Space::punch(std::uint64_t offset, std::uint64_t bytes) {
    ++punches_;
    if (::fallocate(file_.descriptor().get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                    static_cast<off_t>(offset), static_cast<off_t>(bytes)) == 0) {
        return;
    }
    if (errno != EOPNOTSUPP) {
        throw system_failure(errno, "clear the free pages of", file_.path());
    }
    file_.write_zeros(offset, bytes);
}

bool Space::has_holes() const {
    return hole_bytes_of(file_.descriptor()) > 0;
}

bool Space::is_exhausted() const {
    struct statvfs disk{};
    return means_no_space(growth_failure_) || (::fstatvfs(file_.descriptor().get(), &disk) == 0 &&
                                               disk.f_bavail * disk.f_frsize < mib);
}

Error Space::growth_refused() const {
    return system_failure(last_growth_failure_, "grow", file_.path());
}

Error Space::cap_reached() const {
    return {ErrorCode::no_space, "there is no room under the file's size cap of " +
                                     format_size(cap_.value_or(0)) +
                                     ": trim or drop a feed, or raise the cap"};
}

} // namespace feedlog
