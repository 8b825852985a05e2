#pragma once

// This folder has the two kinds of `Stream`: Server-Sent Events, and the monitor's WebSocket. Both
// read feeds through a `Follower`. They run on their connection's thread. Only the watch callback
// runs elsewhere, and it just sets an atomic flag and asks for a turn.

#include "internal/scan.hpp"
#include "service/call.hpp"
#include "service/read_query.hpp"

#include <atomic>
#include <functional>
#include <optional>

namespace feedlog::http {

/// Follows a feed from a position, a small batch at a time. Catching up and following live use the
/// same read from the log, so no event can be missed between the two. Between steps it holds a
/// position and no events.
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

    /// Resolves `$` to the current tip, which throws `not_found` if the feed does not exist.
    Follower(const Service& service, Feed feed, ReadOptions options);

    const Feed& feed() const noexcept { return feed_; }

    /// The position reached. With `since`, `last` or the oldest event, it is unknown before the
    /// first step.
    std::optional<Id> position() const noexcept { return options_.after.id(); }

    /// Whether a step may find something. It is false from `watch` until the feed changes.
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
    Watch watch_; ///< Declared last, so that its callback ends before other members are destroyed.
};

/// The problem that ends a stream, for the exception being handled. It also counts and reports a
/// server failure, since no 5xx status can be sent any more.
Response stream_problem(const Service& service, const Feed& feed);

} // namespace feedlog::http
