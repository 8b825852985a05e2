#pragma once

#include <feedlog/error.hpp>

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>

namespace feedlog {

/// Identifies a file, whichever path or link leads to it.
struct FileIdentity {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;

    friend auto operator<=>(const FileIdentity&, const FileIdentity&) = default;
};

/// Owns a file descriptor, or none if it is negative.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_{number} {}
    Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    explicit operator bool() const { return number_ >= 0; }
    int get() const { return number_; }
    FileIdentity identity() const;
    std::uint64_t size() const;

    /// What the file takes on its disk. That is less than its size if it has holes.
    std::uint64_t disk_bytes() const;

private:
    int number_;
};

std::optional<FileIdentity> identity_of(const std::filesystem::path& path);

/// The absolute path with no link in it. LMDB names the lock file after the path it is given, and
/// a link must not get one of its own.
std::filesystem::path resolve(const std::filesystem::path& path);

bool means_no_space(int error_number);

/// "cannot <action> <path>: <reason>", with the code that fits the `errno` value.
Error system_failure(int error_number, std::string_view action, const std::filesystem::path& path);

/// "<path> <predicate>".
Error file_failure(ErrorCode code, const std::filesystem::path& path, std::string_view predicate);

/// Opens /dev/null on any closed standard stream. Otherwise a log could get that descriptor, and a
/// stray message would overwrite its first page.
void occupy_standard_descriptors();

/// Makes the name of `file` survive a power cut.
void sync_directory_of(const std::filesystem::path& file);

} // namespace feedlog
