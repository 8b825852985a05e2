#pragma once

#include "access/token_json.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// The tokens in a file that an operator maintains. While the file is unreadable or malformed, none
/// of them is valid, since the edit that broke it may have been meant to revoke one. It is
/// thread-safe.
class TokensFile {
public:
    using Report = std::function<void(std::string_view message)>;

    /// Throws `invalid_argument` if the file cannot be used. A later fault goes to `report`, once.
    TokensFile(const std::filesystem::path& path, Report report);

    /// Reads the file again if it has changed, and returns a number that rises with each change.
    std::uint64_t refresh();

    /// As of the last `refresh`. Throws an `HttpError` while the file cannot be used.
    std::optional<Token> find(const Digest& digest) const;

    std::vector<Token> list() const;

private:
    /// The file's device, inode, size and ctime. It changes when the file is written or replaced,
    /// or when a symbolic link in its path is.
    using Stamp = std::array<std::int64_t, 5>;

    Stamp stamp() const;
    void load();

    const std::filesystem::path path_;
    Report report_;

    mutable std::mutex mutex_;
    Stamp stamp_{};
    std::chrono::steady_clock::time_point stamped_at_;
    bool settled_ = false; ///< Any further write will change the stamp.
    std::optional<Digest> contents_;
    std::vector<FileToken> tokens_;
    std::string error_;
    std::uint64_t revision_ = 0;
};

} // namespace feedlog::http
