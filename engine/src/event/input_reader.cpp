#include "internal/input_reader.hpp"

#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "internal/compression.hpp"

#include <feedlog/text.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace feedlog {
namespace {

constexpr std::size_t piece_bytes = std::size_t{64} << 10;
constexpr std::size_t chunk_bytes = std::size_t{4} << 20;
constexpr int pipe_bytes = 1 << 20;

/// About what an event gains when it is stored. It bounds a chunk of tiny events.
constexpr std::size_t envelope_bytes = 200;

using Commit = std::function<void(const Drafts&)>;

/// One input. It is open only while it is read, so that there may be more than the file limit.
class Input {
public:
    explicit Input(std::filesystem::path path) : path_{std::move(path)} {
        struct stat status{};
        if ((is_standard() ? ::fstat(STDIN_FILENO, &status) : ::stat(path_.c_str(), &status)) < 0) {
            throw system_failure(errno, "read", path_);
        }
        if (S_ISDIR(status.st_mode)) {
            throw system_failure(EISDIR, "read", path_);
        }
        regular_ = S_ISREG(status.st_mode);
        start_ = regular_ && is_standard() ? ::lseek(STDIN_FILENO, 0, SEEK_CUR) : 0;
    }

    bool regular() const { return regular_; }
    std::string name() const { return is_standard() ? "standard input" : printable(path_.c_str()); }

    void open() {
        file_ = Descriptor{is_standard() ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC)};
        if (!file_ || (regular_ && ::lseek(file_.get(), start_, SEEK_SET) < 0)) {
            throw system_failure(errno, "read", path_);
        }
        // A larger pipe lets its writer go on during a commit. If that is refused, nothing is lost.
        ::fcntl(file_.get(), F_SETPIPE_SZ, pipe_bytes);
        bytes_read_ = 0;
        decompressor_.reset();
    }

    bool ready(int timeout_ms = 0) const {
        pollfd wanted{.fd = file_.get(), .events = POLLIN, .revents = 0};
        return regular_ || !file_ || ::poll(&wanted, 1, timeout_ms) > 0;
    }

    /// Waits for the next piece, and returns nothing at the end. A compressed input may give an
    /// empty piece.
    std::optional<std::string_view> read(std::span<char> buffer) {
        if (const auto rest = decompressor_ ? decompressor_->next() : ""; !rest.empty()) {
            return rest;
        }
        const std::string_view piece = bytes_read_ == 0 ? read_start(buffer) : read_stored(buffer);
        if (decompressor_ && piece.empty()) {
            decompressor_->finish();
        } else if (decompressor_) {
            decompressor_->give(piece);
            return decompressor_->next();
        }
        return piece.empty() ? std::nullopt : std::optional{piece};
    }

private:
    /// Reads enough to tell whether the input is compressed. A pipe may give a byte at a time.
    std::string_view read_start(std::span<char> buffer) {
        const auto has_line = [&] {
            return std::ranges::count(buffer.first(bytes_read_), '\n') > 0;
        };
        while (file_ && bytes_read_ < magic_number_bytes && !has_line()) {
            read_stored(buffer.subspan(bytes_read_));
        }
        const std::string_view start{buffer.data(), bytes_read_};
        if (const auto coding = coding_of(start)) {
            decompressor_.emplace(*coding);
        }
        return start;
    }

    /// The result is empty at the end. A second reading ends where the first one did.
    std::string_view read_stored(std::span<char> buffer) {
        if (!file_) {
            return {};
        }
        const std::size_t wanted = std::min(buffer.size(), size_.value_or(SIZE_MAX) - bytes_read_);
        ssize_t got = 0;
        while ((got = ::read(file_.get(), buffer.data(), wanted)) < 0) {
            if (errno != EINTR && errno != EAGAIN) {
                throw Error{ErrorCode::io, std::generic_category().message(errno)};
            }
            ready(-1);
        }
        bytes_read_ += static_cast<std::size_t>(got);
        if (got == 0) {
            close();
        }
        return {buffer.data(), static_cast<std::size_t>(got)};
    }

    bool is_standard() const { return path_ == "-"; }

    void close() {
        if (bytes_read_ < size_.value_or(0)) {
            throw Error{ErrorCode::io, "the file became shorter while it was read"};
        }
        size_ = bytes_read_;
        file_ = Descriptor{};
    }

    std::filesystem::path path_;
    bool regular_ = false;
    off_t start_ = 0;
    Descriptor file_;
    std::size_t bytes_read_ = 0;
    std::optional<std::size_t> size_;
    std::optional<Decompressor> decompressor_;
};

/// One pass over the inputs. A chunk may span inputs, so that small files share a commit.
class InputReader {
public:
    InputReader(const InputReaderOptions& options, Commit commit)
        : options_{options.input}, drafts_{options.drafts}, commit_{std::move(commit)} {}

    void read(Input& input) {
        InputParser parser{options_};
        if (!input.regular()) {
            // Opening a named pipe waits for its writer.
            flush();
        }
        input.open();
        while (read_piece(input, parser)) {
            if (drafts_.bytes() + drafts_.size() * envelope_bytes >= chunk_bytes ||
                !input.ready()) {
                flush();
            }
        }
    }

    void flush() {
        if (!drafts_.empty()) {
            commit_(drafts_);
            drafts_.start_next_chunk();
        }
    }

private:
    bool read_piece(Input& input, InputParser& parser) {
        try {
            const auto piece = input.read(buffer_);
            if (!piece) {
                parser.finish(drafts_);
                return false;
            }
            parser.write(*piece, drafts_);
            return true;
        } catch (const Error& error) {
            flush();
            throw Error{error.code(), input.name() + ": " + error.what(), error.index()};
        }
    }

    InputOptions options_;
    Drafts drafts_;
    Commit commit_;
    std::string buffer_ = std::string(piece_bytes, '\0');
};

void read_pass(std::vector<Input>& inputs, bool only_regular, const InputReaderOptions& options,
               const Commit& commit) {
    InputReader pass{options, commit};
    for (Input& input : inputs) {
        if (input.regular() || !only_regular) {
            pass.read(input);
        }
    }
    pass.flush();
}

} // namespace

void read_inputs(const std::vector<std::filesystem::path>& inputs,
                 const InputReaderOptions& options, const Commit& commit, const Commit& checked) {
    require(std::ranges::count(inputs, std::filesystem::path{"-"}) <= 1,
            "standard input can be read only once");
    std::vector<Input> found{inputs.begin(), inputs.end()};
    // Regular files can be read twice, so they are validated before anything is committed.
    read_pass(found, true, options, checked ? checked : [](const Drafts&) {});
    if (commit) {
        read_pass(found, false, options, commit);
    }
}

} // namespace feedlog
