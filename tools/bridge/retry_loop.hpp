#pragma once

#include "transport.hpp"

#include <feedlog/backoff.hpp>

#include <chrono>
#include <functional>
#include <optional>

namespace feedlog::bridge {

/// The pauses between the bridge's attempts. `pause_after` warns of each.
Backoff first_backoff();

/// Retries after transient failures, with backoff, and lets the others end the bridge.
class RetryLoop {
public:
    explicit RetryLoop(const Job& job);

    /// Calls `attempt` until it returns, a stop is requested or it fails permanently.
    void run(const std::function<void()>& attempt);

    /// An attempt calls this once it has found its stream.
    void note_connection() { connected_ = true; }
    bool has_connected() const { return connected_; }

    /// An attempt calls this when it has transferred events or caught up. It resets the backoff.
    void note_progress();

private:
    bool should_retry(const Error& failure);

    const Job& job_;
    Backoff backoff_;
    bool connected_ = false;
    std::optional<std::chrono::steady_clock::time_point> failing_since_;
};

} // namespace feedlog::bridge
