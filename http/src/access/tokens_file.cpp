#include "access/tokens_file.hpp"

#include "access/secret.hpp"

#include <feedlog/text.hpp>

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace feedlog::http {
namespace {

constexpr std::uintmax_t max_file_bytes = std::uintmax_t{1} << 20;

/// File systems keep coarse times, so a second write this soon may leave the stamp as it was.
constexpr std::chrono::seconds stamp_granularity{2};

std::string read(const std::filesystem::path& path) {
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (error) {
        throw bad_request(error.message());
    }
    // A pipe could block the server, and could not be read again.
    if (!is_regular_file(status) || std::filesystem::file_size(path, error) > max_file_bytes) {
        throw bad_request("it must be a regular file of at most " + format_size(max_file_bytes));
    }
    const std::ifstream file{path, std::ios::binary};
    if (!file) {
        throw bad_request(std::generic_category().message(errno));
    }
    std::ostringstream text;
    text << file.rdbuf();
    return std::move(text).str();
}

} // namespace

TokensFile::TokensFile(const std::filesystem::path& path, Report report)
    : path_{std::filesystem::absolute(path)} {
    refresh();
    if (!error_.empty()) {
        throw Error{ErrorCode::invalid_argument, error_};
    }
    report_ = std::move(report);
}

TokensFile::Stamp TokensFile::stamp() const {
    struct stat status{};
    if (::stat(path_.c_str(), &status) != 0) {
        return {};
    }
    return {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino),
            status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

std::uint64_t TokensFile::refresh() {
    const std::scoped_lock lock{mutex_};
    const Stamp current = stamp();
    if (current == stamp_ && settled_) {
        return revision_;
    }
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(stamp_, current) != current) {
        stamped_at_ = now;
    }
    load();
    // Keep reloading after an error, which may clear with no change to the file (as EMFILE does).
    settled_ = error_.empty() && now - stamped_at_ >= stamp_granularity;
    return revision_;
}

void TokensFile::load() {
    std::optional<Digest> contents;
    try {
        const std::string text = read(path_);
        contents = digest_of(text);
        if (contents == contents_) {
            return;
        }
        tokens_ = parse_tokens_file(text);
        error_.clear();
    } catch (const Error& error) {
        tokens_.clear();
        const std::string message =
            "the tokens file " + quote(path_.string()) + " cannot be used: " + error.what();
        if (std::exchange(error_, message) != message && report_) {
            report_(message + "; none of its tokens holds until it is mended");
        }
    }
    if (std::exchange(contents_, contents) != contents) {
        ++revision_;
    }
}

std::optional<Token> TokensFile::find(const Digest& digest) const {
    const std::scoped_lock lock{mutex_};
    // The file may be in the middle of being written. Clients try again after 503, not after 401.
    if (!error_.empty()) {
        throw HttpError{503, "tokens_unreadable", "the server cannot read its tokens file"};
    }
    const auto found = std::ranges::find(tokens_, digest, &FileToken::digest);
    return found == tokens_.end() ? std::nullopt : std::optional{found->token};
}

std::vector<Token> TokensFile::list() const {
    const std::scoped_lock lock{mutex_};
    std::vector<Token> tokens;
    std::ranges::transform(tokens_, std::back_inserter(tokens), &FileToken::token);
    return tokens;
}

} // namespace feedlog::http
