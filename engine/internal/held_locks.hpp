#pragma once

// Lets a program stop itself at a moment when no other process can be waiting for it.

namespace feedlog {

/// Marks the time in which this process takes or holds a lock that other processes wait for. These
/// may nest, on any threads.
class HoldingLock {
public:
    HoldingLock();
    HoldingLock(const HoldingLock&) = delete;
    HoldingLock& operator=(const HoldingLock&) = delete;
    ~HoldingLock();
};

/// Runs `action` now, or else on the thread that ends the last `HoldingLock`. None begins while it
/// runs. A signal handler may call this.
void when_no_lock_is_held(void (*action)());

} // namespace feedlog
