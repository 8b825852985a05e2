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

} // namespace feedlog
