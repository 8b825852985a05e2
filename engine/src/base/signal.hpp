#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace feedlog {

/// Wakes threads of any process that maps it. All zero bytes are a valid state, and a process that
/// dies at any point leaves one.
class Signal {
public:
    /// Read this before looking for work, and pass it to `wait`.
    std::uint32_t count() const { return count_.load(); }

    /// Sleeps until the count is no longer `seen` or the time is up. It may return early.
    void wait(std::uint32_t seen, std::chrono::milliseconds timeout);

    void raise();

private:
    std::atomic<std::uint32_t> count_;
};

} // namespace feedlog
