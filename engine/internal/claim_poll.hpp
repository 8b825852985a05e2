#pragma once

#include <feedlog/group.hpp>

#include <functional>
#include <memory>
#include <optional>

namespace feedlog {

/// One `Group::claim`, taken a step at a time, for a thread that must neither wait nor commit.
/// One thread at a time may use it. It ignores the options' `wait` and `stop`.
class ClaimPoll {
public:
    enum class Next {
        look, ///< A scan is under way.
        take,
        wait, ///< Nothing is ready. Look again once `watch` or `due_in` says so.
    };

    /// Throws `not_found`, and `invalid_argument` for bad options.
    ClaimPoll(Group group, const ClaimOptions& options);
    ClaimPoll(const ClaimPoll&) = delete;
    ClaimPoll& operator=(const ClaimPoll&) = delete;
    ~ClaimPoll();

    /// The group's filter, as last read.
    const Filter& filter() const;

    /// Scans about a mebibyte at most, and commits nothing. A caller that is about to stop waiting
    /// passes `leaving`, so that the scan's progress is stored in the group.
    Next look(bool leaving);

    /// Makes one commit. The claim is empty if others came first, or if there was only progress to
    /// store: look again then.
    Claim take(std::size_t max_bytes);

    /// Calls `woken`, as `Feed::watch` does but perhaps twice, once the feed or the group has
    /// changed since the last look in a way that calls for another. Release the result before the
    /// poll.
    [[nodiscard]] Watch watch(const std::function<void()>& woken) const;

    /// How long after the last look a lease or a delay ends, if one runs.
    std::optional<Duration> due_in() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace feedlog
