#include "storage/write_lock.hpp"

#include <feedlog/text.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

namespace feedlog {

namespace {

constexpr std::uint32_t someone_waits = 1U << 31;
constexpr std::chrono::seconds longest_hold{10};

/// A holder that dies wakes nobody.
constexpr std::chrono::milliseconds holder_check_interval{20};

std::int64_t byte_of_writer(std::uint32_t process) {
    return (std::int64_t{5} << 60) + process;
}

std::string describe_process(std::uint32_t process) {
    std::string name;
    std::getline(std::ifstream{fmt::format("/proc/{}/comm", process)}, name);
    return fmt::format("the process {}{}", process,
                       name.empty() ? "" : " (" + printable(name) + ')');
}

} // namespace

WriteLock::WriteLock(const DataFile& file, WriteLockState& state)
    : file_{file}, state_{state}, own_id_{static_cast<std::uint32_t>(::getpid())} {}

void WriteLock::lock() {
    if (!declared_ && !set_lock(file_.descriptor(), F_RDLCK, byte_of_writer(own_id_), 1)) {
        throw system_failure(errno, "lock", file_.path());
    }
    declared_ = true;
    for (;;) {
        const std::uint32_t releases = state_.released.count();
        std::uint32_t word = 0;
        if (state_.holder.compare_exchange_strong(word, own_id_)) {
            return;
        }
        const std::uint32_t holder = word & ~someone_waits;
        if (!is_locked(file_.descriptor(), byte_of_writer(holder), 1)) {
            if (state_.holder.compare_exchange_strong(word, own_id_ | someone_waits)) {
                return;
            }
        } else if (state_.holder.compare_exchange_strong(word, word | someone_waits)) {
            check_not_stalled(holder, releases);
            state_.released.wait(releases, holder_check_interval);
        }
    }
}

// The time runs on across calls, so that changes which have queued up fail together.
void WriteLock::check_not_stalled(std::uint32_t holder, std::uint32_t releases) {
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(waited_for_, {holder, releases}) != std::pair{holder, releases}) {
        waiting_since_ = now;
    }
    if (now - waiting_since_ >= longest_hold) {
        throw Error{ErrorCode::busy,
                    fmt::format("{} has held the log's write lock for over {} s: if it is stopped, "
                                "let it go on or end it",
                                describe_process(holder), longest_hold.count())};
    }
}

void WriteLock::unlock() {
    if ((state_.holder.exchange(0) & someone_waits) != 0) {
        state_.released.raise();
    }
}

} // namespace feedlog
