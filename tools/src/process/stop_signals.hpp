#pragma once

#include <csignal>
#include <mutex>
#include <stop_token>
#include <thread>

namespace feedlog::tools {

/// Blocks SIGINT and SIGTERM in this thread and in those that it starts, and returns the two.
sigset_t block_stop_signals();

/// Turns SIGINT and SIGTERM into stop requests. It must be made before any other thread.
class StopSignals {
public:
    StopSignals();
    StopSignals(const StopSignals&) = delete;
    StopSignals& operator=(const StopSignals&) = delete;
    ~StopSignals();

    /// The first signal, and any after it.
    std::stop_source first() const { return first_; }
    std::stop_token second() const { return second_.get_token(); }

    /// On return, every signal that was sent before the call has been passed on.
    void catch_up();

private:
    void watch();

    int signals_ = -1;
    int ending_;
    std::mutex mutex_;
    std::stop_source first_;
    std::stop_source second_;
    std::thread watcher_;
};

} // namespace feedlog::tools
