#include "store/runner_locks.hpp"

#include "storage/data_file.hpp"
#include "storage/record.hpp"

#include <fcntl.h>

namespace feedlog {

namespace {

constexpr std::int64_t runner_region = std::int64_t{4} << 60;
constexpr std::int64_t bytes_per_runner = 4;

std::int64_t first_runner_byte(std::string_view name) {
    return runner_region + static_cast<std::int64_t>(checksum("", name) >> 6) * bytes_per_runner;
}

std::int64_t lock_length(SubscriptionState state) {
    return static_cast<std::int64_t>(state) + 1;
}

} // namespace

bool RunnerLocks::try_lock(std::string_view name) {
    const std::int64_t first = first_runner_byte(name);
    const std::scoped_lock lock{mutex_};
    if (held_.contains(first) || !set_lock(descriptor_, F_WRLCK, first, 1)) {
        return false;
    }
    held_[first] = SubscriptionState::starting;
    return true;
}

// The lock either grows or shrinks, so only one of the two calls changes it, and no other process
// sees a state in between.
void RunnerLocks::show(std::string_view name, SubscriptionState state) {
    const std::int64_t first = first_runner_byte(name);
    const std::int64_t length = lock_length(state);
    const std::scoped_lock lock{mutex_};
    if (std::exchange(held_.at(first), state) != state) {
        set_lock(descriptor_, F_WRLCK, first, length);
        set_lock(descriptor_, F_UNLCK, first + length, bytes_per_runner - length);
    }
}

void RunnerLocks::unlock(std::string_view name) {
    const std::int64_t first = first_runner_byte(name);
    const std::scoped_lock lock{mutex_};
    set_lock(descriptor_, F_UNLCK, first, bytes_per_runner);
    held_.erase(first);
}

std::optional<SubscriptionState> RunnerLocks::state(std::string_view name) {
    using enum SubscriptionState;
    const std::int64_t first = first_runner_byte(name);
    const std::scoped_lock lock{mutex_};
    if (const auto own = held_.find(first); own != held_.end()) {
        return own->second;
    }
    for (const SubscriptionState state : {retrying, running, starting}) {
        if (is_locked(descriptor_, first + lock_length(state) - 1, 1)) {
            return state;
        }
    }
    return std::nullopt;
}

} // namespace feedlog
