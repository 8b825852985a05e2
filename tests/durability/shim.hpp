#pragma once

// This program defines pwrite, fsync and their kin itself, so LMDB and the engine call these in
// place of the C library's, as they would with a preloaded library.

#include <feedlog/error.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace feedlog::test {

/// Something that was asked of the disk.
struct Call {
    enum class Kind {
        write,
        grow,
        sync,
        sync_last_write, ///< The second half of a write with `O_DSYNC`.
        failed_sync,
        link,
        unlink,
        rename,
        sync_folder,
    };

    Kind kind;
    std::uint64_t inode = 0;
    std::size_t offset = 0; ///< For `grow`, the new size.
    std::string bytes{};
    std::string new_name{};
    std::string old_name{};
};

enum class Failure {
    io_error,
    no_space,
    short_write, ///< Half is written. Other calls than writes do not count.
    late_error,  ///< A write or a sync takes effect, and still reports `EIO`.
    death,       ///< The process ends in place of the call. It must be a child of `run_in_child`.
};

struct Fault {
    Failure failure = Failure::io_error;
    std::size_t spared_calls = 0;
    bool lasting = false;
    bool only_allocations = false;
};

/// Records the calls that change a folder or its files, and makes them fail. There is one at a
/// time, and it sees only its own thread. It does not record `-lock` files, which hold no data.
class Shim {
public:
    explicit Shim(std::filesystem::path watched);
    Shim(const Shim&) = delete;
    Shim& operator=(const Shim&) = delete;
    ~Shim();

    static Shim& active();

    std::filesystem::path folder;
    std::vector<Call> calls;
    std::optional<Fault> fault;
    std::size_t failures = 0;

    /// Whether a write with `O_DSYNC` has failed, which is how LMDB ends a commit.
    bool failed_last_step = false;

    /// Runs before each sync, including the one within a write with `O_DSYNC`.
    std::function<void()> before_sync{};

    /// Runs `work` in a forked child, which then ends as if killed. What the shim saw there is
    /// added here. Returns the child's error, which is `outcome_unknown` if it died.
    std::optional<Error> run_in_child(const std::function<void()>& work);
};

} // namespace feedlog::test
