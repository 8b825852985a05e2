#pragma once

#include <feedlog/feed.hpp>

#include <memory>

namespace feedlog {

/// One `Feed::read`, taken a slice at a time, for a thread that has other things to do in between.
/// A slice scans about a mebibyte, and a read with no filter is one slice. It never waits.
class Scan {
public:
    Scan(Feed feed, ReadOptions options);
    Scan(Scan&&) noexcept;
    Scan& operator=(Scan&&) noexcept;
    ~Scan();

    /// Reads a slice, and returns the batch once it is complete. If that is empty, stepping on
    /// looks for events that have arrived since, and keeps a gap that was found.
    std::optional<Batch> step();

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Whether a read returns this batch without waiting. One that stops short of the tip has reached
/// its `before` or `until`.
inline bool ends_wait(const Batch& batch) {
    return !batch.empty() || batch.cut() || batch.rewound() || batch.position().id() < batch.tip();
}

/// Whether an append would first search too long for an event loop. Throws `invalid_argument` for a
/// bad condition.
bool needs_long_search(const Feed& feed, const AppendOptions& options);

} // namespace feedlog
