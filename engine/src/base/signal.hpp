#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace feedlog {

/// A futex counter in shared memory, which wakes threads of any process that maps it. It needs no
/// initialization beyond zero bytes, and stays valid if a process dies at any point.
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
