#include "base/signal.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace feedlog {

// std::atomic::wait has no timeout, and does not reach other processes.
void Signal::wait(std::uint32_t seen, std::chrono::milliseconds timeout) {
    const timespec span{.tv_sec = timeout.count() / 1000,
                        .tv_nsec = timeout.count() % 1000 * 1'000'000};
    ::syscall(SYS_futex, &count_, FUTEX_WAIT, seen, &span, nullptr, 0);
}

void Signal::raise() {
    ++count_;
    ::syscall(SYS_futex, &count_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

} // namespace feedlog
