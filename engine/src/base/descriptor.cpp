#include "base/descriptor.hpp"

#include <feedlog/text.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace feedlog {

namespace {

struct stat status_of(int descriptor) {
    struct stat status{};
    if (::fstat(descriptor, &status) != 0) {
        throw system_failure(errno, "examine", "the log's file");
    }
    return status;
}

} // namespace

Descriptor::~Descriptor() {
    if (number_ >= 0) {
        ::close(number_);
    }
}

FileIdentity Descriptor::identity() const {
    const auto status = status_of(number_);
    return {status.st_dev, status.st_ino};
}

std::uint64_t Descriptor::size() const {
    return static_cast<std::uint64_t>(status_of(number_).st_size);
}

std::uint64_t Descriptor::disk_bytes() const {
    return static_cast<std::uint64_t>(status_of(number_).st_blocks) * S_BLKSIZE;
}

std::optional<FileIdentity> identity_of(const std::filesystem::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
        return std::nullopt;
    }
    return FileIdentity{status.st_dev, status.st_ino};
}

std::filesystem::path resolve(const std::filesystem::path& path) {
    std::error_code failure;
    auto resolved = std::filesystem::absolute(path, failure);
    if (!failure) {
        resolved = std::filesystem::weakly_canonical(resolved, failure);
    }
    if (failure) {
        throw system_failure(failure.value(), "open", path);
    }
    return resolved;
}

bool means_no_space(int error_number) {
    return error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
}

Error system_failure(int error_number, std::string_view action, const std::filesystem::path& path) {
    ErrorCode code = ErrorCode::io;
    if (means_no_space(error_number)) {
        code = ErrorCode::no_space;
    } else if (error_number == ENOENT) {
        code = ErrorCode::not_found;
    } else if (error_number == EROFS) {
        code = ErrorCode::read_only;
    }
    return {code, fmt::format("cannot {} {}: {}", action, printable(path.native()),
                              std::generic_category().message(error_number))};
}

Error file_failure(ErrorCode code, const std::filesystem::path& path, std::string_view predicate) {
    return {code, fmt::format("{} {}", printable(path.native()), predicate)};
}

void occupy_standard_descriptors() {
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; ++standard) {
        if (::fcntl(standard, F_GETFD) < 0 && ::open("/dev/null", O_RDONLY) < 0) {
            throw system_failure(errno, "open", "/dev/null");
        }
    }
}

void sync_directory_of(const std::filesystem::path& file) {
    const Descriptor directory{::open(file.parent_path().c_str(), O_RDONLY | O_CLOEXEC)};
    if (!directory || ::fsync(directory.get()) != 0) {
        throw system_failure(errno, "sync the folder of", file);
    }
}

} // namespace feedlog
