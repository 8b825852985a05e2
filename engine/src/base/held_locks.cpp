#include "internal/held_locks.hpp"

#include <atomic>
#include <cstdint>
#include <thread>

namespace feedlog {

namespace {

constexpr std::uint32_t running_action = 1U << 31;

constinit std::atomic<std::uint32_t> locks_held = 0;
constinit std::atomic<void (*)()> waiting_action = nullptr;

void run_waiting_action() {
    for (std::uint32_t none = 0;
         waiting_action != nullptr && locks_held.compare_exchange_strong(none, running_action);) {
        if (auto* const action = waiting_action.exchange(nullptr)) {
            action();
        }
        locks_held -= running_action;
    }
}

} // namespace

HoldingLock::HoldingLock() {
    ++locks_held;
    while ((locks_held & running_action) != 0) {
        std::this_thread::yield();
    }
}

HoldingLock::~HoldingLock() {
    if (--locks_held == 0) {
        run_waiting_action();
    }
}

void when_no_lock_is_held(void (*action)()) {
    waiting_action = action;
    run_waiting_action();
}

} // namespace feedlog
