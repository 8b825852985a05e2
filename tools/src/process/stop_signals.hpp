#pragma once

#include <csignal>
#include <mutex>
#include <stop_token>
#include <thread>

namespace feedlog::tools {

/// Blocks SIGINT and SIGTERM in this thread and in those that it starts, and returns the two.
sigset_t block_stop_signals();

/// Turns SIGINT and SIGTERM into stop requests. A thread of its own reads them from a signalfd.
/// Construct it before starting any other thread, so that all threads inherit the blocked signals.
class StopSignals {
public:
    StopSignals();
    StopSignals(const StopSignals&) = delete;
    StopSignals& operator=(const StopSignals&) = delete;
    ~StopSignals();

    /// `first` is requested by the first signal, and `second` by any later one.
    std::stop_source first() const { return first_; }
    std::stop_token second() const { return second_.get_token(); }

    /// Turns all pending signals into stop requests before it returns. Any thread may call it.
    void handle_pending();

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
