#pragma once

// The lock that a writer takes before LMDB's. LMDB's has no time limit and does not tell who holds
// it, so one stopped process would hang all other writers in silence.
//
// The lock is a process id in the `-lock` file. Each writer also keeps a lock of the kernel's on a
// byte of the data file, by which a waiter tells a holder that has died from one that is slow.

#include "base/signal.hpp"
#include "storage/data_file.hpp"

#include <chrono>

namespace feedlog {

/// The part in the `-lock` file.
struct WriteLockState {
    std::atomic<std::uint32_t> holder; ///< A process id or 0. The top bit is set if anyone waits.
    Signal released;
};

/// One thread of the process at a time may use it.
class WriteLock {
public:
    WriteLock(const DataFile& file, WriteLockState& state);

    /// Throws `busy`, and names the holder, once that has kept the lock for 10 s.
    void lock();
    void unlock();

private:
    void check_not_stalled(std::uint32_t holder, std::uint32_t releases);

    const DataFile& file_;
    WriteLockState& state_;
    const std::uint32_t own_id_;
    bool declared_ = false;

    /// The holder last waited for, with the count of releases before it, and since when.
    std::pair<std::uint32_t, std::uint32_t> waited_for_;
    std::chrono::steady_clock::time_point waiting_since_;
};

} // namespace feedlog
