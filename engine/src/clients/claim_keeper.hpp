#pragma once

#include <feedlog/group.hpp>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace feedlog {

/// Extends the lease of a worker's current claim on a background thread, while the worker handles
/// the events.
class ClaimKeeper {
public:
    ClaimKeeper(const Claimable& group, Duration lease);
    ClaimKeeper(const ClaimKeeper&) = delete;
    ClaimKeeper& operator=(const ClaimKeeper&) = delete;
    ~ClaimKeeper() { release_unsettled(); }

    void keep(const Claim& claim);

    /// Whether the claim still holds all its unsettled events, under a lease that has not ended.
    bool holds();

    /// Calls `settle` with the receipt of one event, which is no longer renewed.
    auto settle(Id id, const auto& settle) {
        const std::scoped_lock lock{mutex_};
        std::erase(*receipt_.ids, id);
        return settle(ClaimReceipt{receipt_.claim, {{id}}});
    }

    /// Releases the unsettled events. If that fails, they become due when their lease ends.
    void release_unsettled() noexcept;

private:
    void renew();
    void renew_until(const std::stop_token& stop);

    const Claimable& group_;
    const Duration lease_;
    std::mutex mutex_; ///< Held across commits, so that a renewal never names a settled event.
    std::condition_variable_any changed_;
    ClaimReceipt receipt_{.ids = std::vector<Id>{}};
    Time until_;
    bool lost_ = false;
    bool idle_ = false;
    std::jthread thread_;
};

} // namespace feedlog
