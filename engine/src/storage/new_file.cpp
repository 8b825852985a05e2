#include "storage/new_file.hpp"

#include "storage/space.hpp"

#include <feedlog/units.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <lmdb.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>

namespace feedlog {

namespace {

constexpr std::uint64_t bytes_per_commit = 4 << 20;

} // namespace

NewFile::NewFile(std::filesystem::path destination)
    : destination_{std::move(destination)},
      descriptor_{
          ::open(destination_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)} {
    if (!descriptor_ || !identity_of(current_path())) {
        std::string name = destination_.native() + "-new-XXXXXX";
        descriptor_ = Descriptor{::mkostemp(name.data(), O_CLOEXEC)};
        if (!descriptor_) {
            throw system_failure(errno, "create", destination_);
        }
        temporary_name_ = name;
    }
}

NewFile::~NewFile() {
    if (!temporary_name_.empty()) {
        ::unlink(temporary_name_.c_str());
    }
}

std::string NewFile::current_path() const {
    return temporary_name_.empty() ? fmt::format("/proc/self/fd/{}", descriptor_.get())
                                   : temporary_name_;
}

void NewFile::take_owner_and_mode_of(const Descriptor& original) const {
    struct stat status{};
    if (::fstat(original.get(), &status) != 0 ||
        ::fchown(descriptor_.get(), status.st_uid, status.st_gid) != 0 ||
        ::fchmod(descriptor_.get(), status.st_mode & 07777) != 0) {
        throw system_failure(errno, "keep the owner and the mode of", destination_);
    }
}

void NewFile::start(std::uint64_t expected_bytes) {
    const std::uint64_t needed = expected_bytes + reserve_bytes(expected_bytes);
    // Root may use the blocks that the file system holds back from others.
    if (struct statvfs disk{}; ::fstatvfs(descriptor_.get(), &disk) == 0 && disk.f_blocks > 0) {
        const std::uint64_t room =
            (::geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
        if (room < needed) {
            throw file_failure(ErrorCode::no_space, destination_.parent_path(),
                               fmt::format("has {} free, and the new file needs about {}",
                                           format_size(room), format_size(needed)));
        }
    }
    lmdb_ = open_lmdb(current_path(), MDB_NOLOCK | MDB_NOSYNC, roomy_map_bytes(needed));
}

Txn& NewFile::transaction() {
    if (transaction_ && transaction_->tree().bytes_put() >= bytes_per_commit) {
        commit();
    }
    if (!transaction_) {
        MDB_txn* handle = nullptr;
        check_lmdb(mdb_txn_begin(lmdb_.get(), nullptr, 0, &handle), "write the new file");
        transaction_.emplace(Tree{LmdbTxn{handle, mdb_txn_abort}});
        transaction_->tree().expect_rising_keys();
    }
    return *transaction_;
}

void NewFile::append(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_.get(), bytes.data(), bytes.size());
        if (written < 0) {
            throw system_failure(errno, "write", destination_);
        }
        bytes.remove_prefix(static_cast<std::size_t>(written));
    }
}

void NewFile::commit() {
    const int status = transaction_->tree().commit();
    transaction_.reset();
    check_lmdb(status, "write the new file");
}

void NewFile::finish() {
    if (!lmdb_) {
        return;
    }
    transaction().tree().stamp();
    const std::uint64_t last_commit = transaction_->tree().commit_number();
    commit();
    const std::uint64_t used = used_bytes(lmdb_);
    lmdb_.reset();
    const HeaderPages headers = HeaderPages::read(descriptor_);
    for (const std::uint64_t number : {last_commit - 1, last_commit}) {
        errno = EIO; // A short write sets none.
        const auto header = headers.of_commit(number);
        if (!header || !HeaderPages::write_copy(descriptor_, *header)) {
            throw system_failure(errno, "write", destination_);
        }
    }
    const auto size = static_cast<off_t>(used + reserve_bytes(used));
    if (const int failure = ::posix_fallocate(descriptor_.get(), 0, size); failure != 0) {
        throw system_failure(failure, "create", destination_);
    }
}

void NewFile::sync() const {
    if (::fsync(descriptor_.get()) != 0) {
        throw system_failure(errno, "sync", destination_);
    }
}

/// Unlike rename, link never replaces a file that another process made meanwhile.
bool NewFile::link_as(const std::string& name) const {
    if (::linkat(AT_FDCWD, current_path().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) ==
        0) {
        return true;
    }
    if (errno != EEXIST) {
        throw system_failure(errno, "create", name);
    }
    return false;
}

bool NewFile::publish() {
    finish();
    sync();
    // Nobody may open the file while a failed sync could still remove its name.
    const DataFile::OpenLock open_lock{descriptor_, destination_};
    if (!link_as(destination_)) {
        return false;
    }
    try {
        // On a file system with no journal, the new link count is not synced along with the folder.
        sync();
        sync_directory_of(destination_);
    } catch (const Error&) {
        ::unlink(destination_.c_str());
        throw;
    }
    return true;
}

void NewFile::replace() {
    finish();
    sync();
    if (temporary_name_.empty()) {
        // Only a rename replaces a file in one step, and that takes a name. This one says which
        // file it is to replace, so it is nobody else's, and a second try clears up after a crash.
        const std::string name =
            fmt::format("{}-new-{}", destination_.native(),
                        identity_of(destination_).value_or(FileIdentity{}).inode);
        ::unlink(name.c_str());
        if (!link_as(name)) {
            throw system_failure(EEXIST, "create", name);
        }
        temporary_name_ = name;
        sync();
    }
    if (::rename(temporary_name_.c_str(), destination_.c_str()) != 0) {
        throw system_failure(errno, "replace", destination_);
    }
    temporary_name_.clear();
    sync_directory_of(destination_);
}

Descriptor NewFile::keep_nameless() {
    finish();
    return std::move(descriptor_);
}

void create_file(const std::filesystem::path& destination,
                 const std::function<void(NewFile&)>& fill) {
    const auto path = resolve(destination);
    if (!identity_of(path)) {
        NewFile file{path};
        fill(file);
        if (file.publish()) {
            return;
        }
    }
    throw file_failure(ErrorCode::conflict, path,
                       "already exists: remove it or choose another name");
}

} // namespace feedlog
