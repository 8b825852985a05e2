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

/// What the processes that have a file open tell each other.
struct Signals {
    Signal commit; ///< A feed has a new tip, or was dropped.
    Signal agenda; ///< Upkeep or a delivery is due earlier than it was, or a subscription changed.

    /// How many processes listen to `commit`. One that was killed stays counted, which costs a
    /// system call for each commit and nothing else.
    std::atomic<std::uint32_t> listeners;

    Signal leases; ///< A lease was released, or expires earlier than it did.
};

} // namespace feedlog
