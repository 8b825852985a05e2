#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace feedlog {

/// Sleeps. Returns false, at once, if a stop is or gets requested.
inline bool pause_for(std::chrono::nanoseconds time, const std::stop_token& stop) {
    if (time.count() > 0) {
        std::mutex mutex;
        std::unique_lock lock{mutex};
        std::condition_variable_any{}.wait_for(lock, stop, time, [] { return false; });
    }
    return !stop.stop_requested();
}

} // namespace feedlog
