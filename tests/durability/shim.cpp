#include "durability/shim.hpp"

#include "storage/record.hpp"
#include "support/scratch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

namespace feedlog::test {

namespace {

namespace fs = std::filesystem;
using Kind = Call::Kind;

thread_local Shim* shim = nullptr;

bool is_watched(const fs::path& path) {
    return shim != nullptr && (path == shim->folder || path.parent_path() == shim->folder);
}

fs::path path_of(int descriptor) {
    std::error_code ignored;
    return shim ? fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored) : "";
}

std::uint64_t inode_of(int descriptor) {
    struct stat status{};
    ::fstat(descriptor, &status);
    return status.st_ino;
}

/// The file in which a child leaves what its shim saw.
std::string child_report;

void visit_call(auto& call, auto& visit) {
    visit(call.kind, call.inode, call.offset, call.bytes, call.new_name, call.old_name);
}

[[noreturn]] void end_child(const std::optional<Error>& error) {
    FieldWriter report;
    report(shim->failures, shim->failed_last_step, error ? error->code() : ErrorCode{},
           std::string{error ? error->what() : ""});
    for (const Call& call : shim->calls) {
        visit_call(call, report);
    }
    shim = nullptr;
    write_file(child_report, report.bytes());
    ::_exit(0);
}

/// Counts a call, and says how it is to fail.
std::optional<Failure> failure_of(Kind kind) {
    auto& fault = shim->fault;
    if (!fault || (fault->only_allocations && kind != Kind::grow) ||
        (fault->failure == Failure::short_write && kind != Kind::write)) {
        return std::nullopt;
    }
    if (fault->spared_calls > 0) {
        --fault->spared_calls;
        return std::nullopt;
    }
    ++shim->failures;
    const Failure failure = fault->failure;
    if (failure == Failure::death) {
        end_child(Error{ErrorCode::outcome_unknown, "the process died"});
    }
    if (!fault->lasting) {
        fault.reset();
    }
    return failure;
}

int fail(Failure failure) {
    errno = failure == Failure::no_space ? ENOSPC : EIO;
    return -1;
}

int sync_as(Kind kind, int descriptor) {
    if (shim->before_sync) {
        shim->before_sync();
    }
    const auto failure = failure_of(kind);
    if (!failure || failure == Failure::late_error) {
        shim->calls.push_back({kind, inode_of(descriptor)});
    } else if (kind != Kind::sync_folder) {
        shim->calls.push_back({Kind::failed_sync, inode_of(descriptor)});
    }
    return failure ? fail(*failure) : 0;
}

int sync(long number, int descriptor) {
    const fs::path path = path_of(descriptor);
    if (!is_watched(path)) {
        return static_cast<int>(::syscall(number, descriptor));
    }
    return sync_as(path == shim->folder ? Kind::sync_folder : Kind::sync, descriptor);
}

ssize_t write_at(int descriptor, std::string bytes, off_t offset) {
    const auto failure = failure_of(Kind::write);
    const bool synchronous = (::fcntl(descriptor, F_GETFL) & O_DSYNC) != 0;
    shim->failed_last_step |= synchronous && failure;
    if (failure == Failure::io_error || failure == Failure::no_space) {
        return fail(*failure);
    }
    if (failure == Failure::short_write) {
        bytes.resize(bytes.size() / 2);
    }
    const ssize_t size = ::syscall(SYS_pwrite64, descriptor, bytes.data(), bytes.size(), offset);
    shim->calls.push_back(
        {Kind::write, inode_of(descriptor), static_cast<std::size_t>(offset), std::move(bytes)});
    if (synchronous && sync_as(Kind::sync_last_write, descriptor) != 0) {
        shim->failed_last_step = true;
        return -1;
    }
    return failure == Failure::late_error ? fail(*failure) : size;
}

/// Makes a call that either happens whole or fails, and records it unless it is for a lock file.
template <class... Arguments>
int change(const fs::path& path, const Call& call, long number, Arguments... arguments) {
    const bool watched = is_watched(path);
    if (watched && call.kind != Kind::unlink) {
        if (const auto failure = failure_of(call.kind)) {
            return fail(*failure);
        }
    }
    const auto result = static_cast<int>(::syscall(number, arguments...));
    if (watched && result == 0 && !path.native().ends_with("-lock")) {
        shim->calls.push_back(call);
    }
    return result;
}

} // namespace

Shim::Shim(fs::path watched) : folder{std::move(watched)} {
    shim = this;
}

Shim::~Shim() {
    shim = nullptr;
}

Shim& Shim::active() {
    return *shim;
}

std::optional<Error> Shim::run_in_child(const std::function<void()>& work) {
    const Scratch scratch;
    child_report = scratch / "report";
    const pid_t child = ::fork();
    if (child == 0) {
        calls.clear();
        try {
            work();
        } catch (const Error& error) {
            end_child(error);
        }
        end_child(std::nullopt);
    }
    ::waitpid(child, nullptr, 0);

    const std::string bytes = read_file(child_report);
    FieldReader report{bytes};
    ErrorCode code{};
    std::string message;
    report(failures, failed_last_step, code, message);
    while (!report.fitted() && !report.overran()) {
        visit_call(calls.emplace_back(), report);
    }
    return message.empty() ? std::nullopt : std::optional{Error{code, message}};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
    if (!is_watched(path_of(descriptor))) {
        return ::syscall(SYS_pwrite64, descriptor, bytes, size, offset);
    }
    return write_at(descriptor, {static_cast<const char*>(bytes), size}, offset);
}

/// LMDB seeks before each of these, so the file's position need not move.
ssize_t writev(int descriptor, const iovec* parts, int count) {
    if (!is_watched(path_of(descriptor))) {
        return ::syscall(SYS_writev, descriptor, parts, count);
    }
    std::string bytes;
    for (const iovec& part : std::span{parts, static_cast<std::size_t>(count)}) {
        bytes.append(static_cast<const char*>(part.iov_base), part.iov_len);
    }
    return write_at(descriptor, std::move(bytes), ::lseek(descriptor, 0, SEEK_CUR));
}

int fsync(int descriptor) {
    return sync(SYS_fsync, descriptor);
}

int fdatasync(int descriptor) {
    return sync(SYS_fdatasync, descriptor);
}

int posix_fallocate(int descriptor, off_t offset, off_t size) {
    const Call call{Kind::grow, inode_of(descriptor), static_cast<std::size_t>(offset + size)};
    const int result =
        change(path_of(descriptor), call, SYS_fallocate, descriptor, 0, offset, size);
    return result == 0 ? 0 : errno;
}

// A hole reads as zeros, and reaches the disk no sooner than a write does.
int fallocate(int descriptor, int mode, off_t offset, off_t size) {
    const bool punches = (mode & FALLOC_FL_PUNCH_HOLE) != 0;
    const fs::path path = path_of(descriptor);
    const Call call{
        punches ? Kind::write : Kind::grow, inode_of(descriptor),
        static_cast<std::size_t>(punches ? offset : offset + size),
        std::string(punches && is_watched(path) ? static_cast<std::size_t>(size) : 0, '\0')};
    return change(path, call, SYS_fallocate, descriptor, mode, offset, size);
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
    struct stat status{};
    ::fstatat(from_folder, from, &status, 0);
    const Call call{
        .kind = Kind::link, .inode = status.st_ino, .new_name = fs::path{to}.filename()};
    return change(to, call, SYS_linkat, from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) noexcept {
    struct stat status{};
    ::stat(from, &status);
    const Call call{.kind = Kind::rename,
                    .inode = status.st_ino,
                    .new_name = fs::path{to}.filename(),
                    .old_name = fs::path{from}.filename()};
    return change(to, call, SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char* path) noexcept {
    const Call call{.kind = Kind::unlink, .old_name = fs::path{path}.filename()};
    return change(path, call, SYS_unlinkat, AT_FDCWD, path, 0);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace feedlog::test
