#include "storage/data_file.hpp"

#include "internal/forking.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <set>
#include <thread>
#include <vector>

namespace feedlog {

namespace {

using namespace std::chrono_literals;

// Each trait has a region of lock offsets, and an opener read-locks the byte for its value.
constexpr std::int64_t region_bytes = std::int64_t{1} << 60;
constexpr std::int64_t upkeep_byte = 3 * region_bytes;

constexpr off_t commit_number_offset = 144; // In each of LMDB's header pages.

constexpr auto longest_open_lock_wait = 5s;

std::int64_t region_of(DataFile::Trait trait) {
    return static_cast<std::int64_t>(trait) * region_bytes;
}

struct flock byte_range(short type, std::int64_t start, std::int64_t length) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
}

/// The descriptors that carry this process's locks. A forked child closes its copies of them.
class LockHolders {
public:
    LockHolders() {
        ::pthread_atfork(nullptr, nullptr, [] { process_wide<LockHolders>().disown(); });
    }

    // O_NONBLOCK does nothing to a regular file, and keeps a named pipe from hanging the call.
    Descriptor open(const std::filesystem::path& path, bool must_write, bool& writable) {
        const std::scoped_lock lock{mutex_};
        Descriptor descriptor{::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK)};
        writable = static_cast<bool>(descriptor);
        if (!descriptor && !must_write) {
            descriptor = Descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
        }
        if (!descriptor) {
            throw system_failure(errno, "open", path);
        }
        struct stat status{};
        if (::fstat(descriptor.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
            throw file_failure(ErrorCode::unsupported_format, path, "is not a regular file");
        }
        numbers_.insert(descriptor.get());
        return descriptor;
    }

    void close(Descriptor& descriptor) {
        const std::scoped_lock lock{mutex_};
        numbers_.erase(descriptor.get());
        descriptor = Descriptor{};
    }

private:
    /// The numbers stay taken, since the child still has objects that own them. Closing comes
    /// first, since the child may have no descriptor to spare.
    void disown() {
        for (const int number : std::exchange(numbers_, {})) {
            ::close(number);
            if (const int nothing = ::open("/", O_PATH | O_CLOEXEC); nothing != number) {
                ::dup3(nothing, number, O_CLOEXEC);
                ::close(nothing);
            }
        }
    }

    std::mutex& mutex_ = process_mutex<LockHolders>();
    std::set<int> numbers_;
};

} // namespace

bool set_lock(const Descriptor& descriptor, short type, std::int64_t start, std::int64_t length) {
    auto range = byte_range(type, start, length);
    return ::fcntl(descriptor.get(), F_OFD_SETLK, &range) == 0;
}

bool is_locked(const Descriptor& descriptor, std::int64_t start, std::int64_t length) {
    auto range = byte_range(F_WRLCK, start, length);
    if (::fcntl(descriptor.get(), F_OFD_GETLK, &range) != 0) {
        throw system_failure(errno, "test the locks of", "the log's file");
    }
    return range.l_type != F_UNLCK;
}

DataFile::OpenLock::OpenLock(const Descriptor& descriptor, const std::filesystem::path& path)
    : descriptor_{descriptor.get()} {
    const auto deadline = std::chrono::steady_clock::now() + longest_open_lock_wait;
    while (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) {
            throw system_failure(errno, "lock", path);
        }
        if (std::chrono::steady_clock::now() >= deadline) {
            throw file_failure(ErrorCode::busy, path,
                               "is locked by a process that is rewriting it or has stalled while "
                               "opening it: try again when that is done");
        }
        std::this_thread::sleep_for(1ms);
    }
}

DataFile::OpenLock::~OpenLock() {
    if (descriptor_ >= 0) {
        ::flock(descriptor_, LOCK_UN);
    }
}

DataFile::DataFile(std::filesystem::path path, bool must_write) : path_{std::move(path)} {
    descriptor_ = process_wide<LockHolders>().open(path_, must_write, writable_);
}

DataFile::~DataFile() {
    if (descriptor_) {
        process_wide<LockHolders>().close(descriptor_);
    }
}

bool DataFile::is_at_path() const {
    return identity_of(path_) == descriptor_.identity();
}

void DataFile::check_not_deleted() const {
    struct statx status{};
    if (::statx(descriptor_.get(), "", AT_EMPTY_PATH, STATX_NLINK, &status) == 0 &&
        status.stx_nlink == 0) {
        throw file_failure(ErrorCode::io, path_,
                           "was deleted or replaced while open, so changes to it would be lost: "
                           "close the log and open it again");
    }
}

std::string DataFile::read(std::uint64_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    errno = EIO; // A short read sets none.
    if (::pread(descriptor_.get(), bytes.data(), size, static_cast<off_t>(offset)) !=
        std::ssize(bytes)) {
        throw system_failure(errno, "read", path_);
    }
    return bytes;
}

void DataFile::write(std::uint64_t offset, std::string_view bytes) const {
    errno = EIO; // A short write sets none.
    if (::pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) !=
        std::ssize(bytes)) {
        throw system_failure(errno, "mend", path_);
    }
}

void DataFile::write_zeros(std::uint64_t offset, std::uint64_t size) const {
    const std::string zeros(std::min<std::uint64_t>(size, 1 << 20), '\0');
    for (const std::uint64_t end = offset + size; offset < end;) {
        const ssize_t written = ::pwrite(descriptor_.get(), zeros.data(),
                                         std::min<std::uint64_t>(zeros.size(), end - offset),
                                         static_cast<off_t>(offset));
        if (written <= 0) {
            throw system_failure(errno, "clear a part of", path_);
        }
        offset += static_cast<std::uint64_t>(written);
    }
}

void DataFile::sync() const {
    if (::fdatasync(descriptor_.get()) != 0) {
        throw system_failure(errno, "sync", path_);
    }
}

void DataFile::rewrite_headers(std::size_t page_bytes, std::uint64_t next_commit) const {
    std::vector<std::uint64_t> words(2 * page_bytes / sizeof next_commit);
    const auto size = static_cast<ssize_t>(2 * page_bytes);
    errno = EIO; // A short transfer sets none.
    const bool was_read = ::pread(descriptor_.get(), words.data(), 2 * page_bytes, 0) == size;
    std::uint64_t& commit =
        words[(next_commit % 2 * page_bytes + commit_number_offset) / sizeof next_commit];
    commit -= commit == next_commit ? 2 : 0;
    if (!was_read || ::pwrite(descriptor_.get(), words.data(), 2 * page_bytes, 0) != size ||
        ::fdatasync(descriptor_.get()) != 0) {
        throw system_failure(errno, "recover from a failed commit to", path_);
    }
}

bool DataFile::declare(Trait trait, std::uint64_t value) const {
    const std::int64_t start = region_of(trait);
    const std::int64_t own = start + 1 + static_cast<std::int64_t>(value % (region_bytes - 2));
    if (is_locked(descriptor_, start, own - start) ||
        is_locked(descriptor_, own + 1, start + region_bytes - own - 1)) {
        return false;
    }
    if (!set_lock(descriptor_, F_RDLCK, own, 1)) {
        throw system_failure(errno, "lock", path_);
    }
    return true;
}

void DataFile::withdraw() const noexcept {
    set_lock(descriptor_, F_UNLCK, 0, 0);
}

bool DataFile::has_other_openers() const {
    return is_locked(descriptor_, region_of(Trait::lock_file), region_bytes);
}

bool DataFile::try_lock_upkeep() const {
    return set_lock(descriptor_, F_WRLCK, upkeep_byte, 1);
}

void DataFile::unlock_upkeep() const noexcept {
    set_lock(descriptor_, F_UNLCK, upkeep_byte, 1);
}

} // namespace feedlog
