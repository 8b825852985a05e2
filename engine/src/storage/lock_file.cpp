#include "storage/lock_file.hpp"

#include "internal/forking.hpp"
#include "storage/record.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <set>

namespace feedlog {

namespace {

// LMDB fills an existing lock file with as many 64-byte reader slots as fit, here about a thousand,
// and leaves a shorter remainder alone. It unmaps the slots only, so the remainder must share the
// last slot's page, or each open would leak a mapping.
constexpr off_t page_offset = 65536;
constexpr off_t slot_bytes = page_offset + 64;
constexpr off_t signal_bytes = 48;
constexpr off_t file_bytes_of_0_1 = page_offset + 32;
static_assert(sizeof(Signals) <= signal_bytes);

/// The lock files in use by this process. Closing any descriptor of one would drop LMDB's locks on
/// it, so these must not even be opened.
class InUse {
public:
    bool contains(FileIdentity identity) {
        const std::scoped_lock lock{mutex_};
        return files_.contains({this_process(), identity});
    }
    void insert(FileIdentity identity) {
        const std::scoped_lock lock{mutex_};
        files_.emplace(this_process(), identity);
    }
    void erase(FileIdentity identity) {
        const std::scoped_lock lock{mutex_};
        files_.erase({this_process(), identity});
    }

private:
    std::mutex& mutex_ = process_mutex<InUse>();
    std::set<std::pair<ProcessId, FileIdentity>> files_;
};

InUse& in_use() {
    return process_wide<InUse>();
}

Error serves_another_file(const std::filesystem::path& path) {
    return file_failure(ErrorCode::busy, path,
                        "is in use for a log that was moved, replaced or deleted while open, or by "
                        "another LMDB program: close that first");
}

} // namespace

LockFile::LockFile(const DataFile& data, bool must_write)
    : data_{data}, path_{data.path().native() + "-lock"} {
    try {
        join(must_write);
    } catch (...) {
        leave();
        throw;
    }
}

LockFile::~LockFile() {
    leave();
}

Descriptor LockFile::open_or_create() {
    constexpr int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    Descriptor descriptor{::open(path_.c_str(), flags | O_CREAT | O_EXCL, 0600)};
    if (!descriptor) {
        return errno == EEXIST ? Descriptor{::open(path_.c_str(), flags)} : Descriptor{};
    }
    remove_at_close_ = true;
    // A lock file that root's `feedlog dump` leaves must not shut out the log's owner.
    if (struct stat data{}; ::fstat(data_.descriptor().get(), &data) == 0) {
        const uid_t owner = ::geteuid() == 0 ? data.st_uid : ::geteuid();
        std::ignore = ::fchown(descriptor.get(), owner, data.st_gid);
        ::fchmod(descriptor.get(), (data.st_mode & 0666) | 0600);
    }
    return descriptor;
}

void LockFile::join(bool must_write) {
    if (const auto identity = identity_of(path_); identity && in_use().contains(*identity)) {
        throw serves_another_file(path_);
    }
    const bool alone = !data_.has_other_openers();
    // Someone who may only read the log does not get to create its lock file and own it.
    const Descriptor descriptor =
        data_.writable() || identity_of(path_) ? open_or_create() : Descriptor{};
    int failure = descriptor ? 0 : errno;
    if (descriptor && alone) {
        if (is_locked(descriptor, 0, 0)) {
            throw serves_another_file(path_);
        }
        // Real blocks, since touching a hole through a map raises SIGBUS on a full disk.
        failure = ::ftruncate(descriptor.get(), slot_bytes + signal_bytes) != 0
                      ? errno
                      : ::posix_fallocate(descriptor.get(), 0, slot_bytes + signal_bytes);
    }
    if (descriptor && failure == 0) {
        identity_ = descriptor.identity();
        in_use().insert(*identity_);
    } else if (must_write) {
        throw system_failure(failure, "open", path_);
    }
    declare_traits();
    if (usable()) {
        map_signals(descriptor);
    }
    if (alone) {
        signals_->listeners = 0;
    }
}

void LockFile::declare_traits() const {
    FieldWriter identity;
    identity(identity_);
    if (!data_.declare(DataFile::Trait::lock_file, checksum("", identity.bytes()))) {
        throw file_failure(
            ErrorCode::busy, data_.path(),
            "is open in a process that does not share our -lock file. One of us reaches the log "
            "through a hard link or a mount of the file alone, or may not write the -lock file, or "
            "it was deleted. Use the same folder and user, or the server's URL, or stop that "
            "process");
    }
    const auto pid_namespace = identity_of("/proc/self/ns/pid").value_or(FileIdentity{});
    if (usable() && !data_.declare(DataFile::Trait::pid_namespace, pid_namespace.inode)) {
        throw file_failure(ErrorCode::busy, data_.path(),
                           "is open in another PID namespace, such as another container, where "
                           "LMDB's locks do not reach. Use that server's URL, or share one PID "
                           "namespace");
    }
}

void LockFile::map_signals(const Descriptor& descriptor) {
    // A process of release 0.1 that has the log open has made the file shorter. Only readers join
    // it, and they need no more.
    const auto size = static_cast<off_t>(descriptor.size());
    const off_t signals_at = size == file_bytes_of_0_1 ? page_offset : slot_bytes;
    if (size != file_bytes_of_0_1 && size != slot_bytes + signal_bytes) {
        throw file_failure(ErrorCode::busy, path_,
                           "was changed while the log is open: stop the log's other users");
    }
    constexpr std::size_t mapped_bytes = slot_bytes + signal_bytes - page_offset;
    void* const address = ::mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                                 descriptor.get(), page_offset);
    if (address == MAP_FAILED) {
        throw system_failure(errno, "map", path_);
    }
    void* const signals = static_cast<char*>(address) + (signals_at - page_offset);
    signals_ = {static_cast<Signals*>(signals),
                [address](Signals*) { ::munmap(address, mapped_bytes); }};
}

void LockFile::leave() noexcept {
    data_.withdraw();
    if (identity_) {
        in_use().erase(*identity_);
    }
    if (remove_at_close_) {
        ::unlink(path_.c_str());
    }
}

} // namespace feedlog
