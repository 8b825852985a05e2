#pragma once

#include "base/descriptor.hpp"

#include <feedlog/subscriptions.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <string_view>

namespace feedlog {

/// Who runs each subscription, as locks on the data file. A lock's length is its runner's state, so
/// that the state dies with the process, and needs neither a commit nor room on the disk.
class RunnerLocks {
public:
    explicit RunnerLocks(const Descriptor& descriptor) : descriptor_{descriptor} {}

    /// Starts in the state `starting`. Returns false if anyone has the lock, in this process too.
    [[nodiscard]] bool try_lock(std::string_view name);
    void show(std::string_view name, SubscriptionState state);
    void unlock(std::string_view name);

    /// Nothing if nobody has the lock.
    std::optional<SubscriptionState> state(std::string_view name);

private:
    const Descriptor& descriptor_;
    std::mutex mutex_;

    /// By first byte. The system does not tell a descriptor of its own locks.
    std::map<std::int64_t, SubscriptionState> held_;
};

} // namespace feedlog
