#pragma once

#include <feedlog/feed.hpp>

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace feedlog {

using Deadline = std::chrono::steady_clock::time_point;

inline Deadline deadline_after(Duration wait) {
    // A wait of `Duration::max()` must not overflow the clock's nanoseconds.
    constexpr Duration longest = std::chrono::years{100};
    return std::chrono::steady_clock::now() + std::clamp(wait, Duration{}, longest);
}

/// Blocks on the `Watch` that `start` makes for the callback it is given. Returns false if the
/// deadline or the stop came first.
bool wait_until_woken(const auto& start, Deadline deadline, const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any changed;
    bool woken = false;
    const Watch watch = start([&] {
        const std::scoped_lock lock{mutex};
        woken = true;
        changed.notify_one();
    });
    std::unique_lock lock{mutex};
    return changed.wait_until(lock, stop, deadline, [&] { return woken; });
}

} // namespace feedlog
