#pragma once

#include "internal/scan.hpp"
#include "service/call.hpp"
#include "service/read_query.hpp"

#include <atomic>
#include <functional>
#include <optional>

namespace feedlog::http {

/// Reads a feed from a position on, a small batch at a time, and for good. Catching up and being
/// live are the same read from the log, so no event can fall between the two. Between steps it
/// holds a position and no events.
class Follower {
public:
    /// What one step found, in the order in which a client is told.
    struct Step {
        Id from; ///< The position before it.
        std::optional<Id> gap{};
        Id past_gap{}; ///< The position between the gap and the events.
        Batch events{};
        bool caught_up = false; ///< Whether it was the first to reach the tip.
    };

    /// Settles what `$` means, and so throws `not_found` for it if there is no such feed.
    Follower(const Service& service, Feed feed, ReadOptions options);

    const Feed& feed() const noexcept { return feed_; }

    /// Where the steps so far have led. `since`, `last` and the oldest event take a step to find.
    std::optional<Id> position() const noexcept { return options_.after.id(); }

    /// Whether a step is due. Once it is not, `watch` makes it so again.
    bool ready() const noexcept { return ready_; }

    /// Scans at most a slice. It returns nothing while it looks for where `last` starts. If it
    /// throws, as for a feed that is dropped or damaged, the position stays.
    std::optional<Step> step();

    /// After a step that reached the tip, has `woken` called as `Feed::watch` does. It must outlive
    /// the follower. After any other step, this does nothing.
    void watch(const std::function<void()>& woken);

private:
    const Service& service_;
    Feed feed_;
    ReadOptions options_;
    RegexShare regexes_;
    std::optional<Scan> scan_;
    bool at_tip_ = false;
    bool caught_up_ = false;
    std::atomic<bool> ready_ = true;
    Watch watch_; ///< Last, so that its callback ends before the rest goes.
};

/// The problem that ends a stream for the exception being handled. The status line is long gone, so
/// this also tells the operator of a failure that is the server's.
Response stream_problem(const Service& service, const Feed& feed);

} // namespace feedlog::http
