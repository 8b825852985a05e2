#pragma once

#include "internal/subscription_run.hpp"

#include <feedlog/http/remote.hpp>

#include <chrono>

namespace feedlog::http {

/// Repeats in a mirror the erasures that its source lists. One thread uses it.
class ErasureFollower {
public:
    /// An erasure wakes no long poll, so a mirror's polls are this short.
    static constexpr Duration poll_time = std::chrono::seconds{2};

    ErasureFollower(const SubscriptionRun& run, const RemoteFeed& source)
        : run_{run}, source_{source}, after_{run.erasures_after()} {}

    /// Applies what is new in the list, unless it has asked within the last second. `position` is
    /// the mirror's in the source's events.
    void follow(Id position, const std::stop_token& stop);

    /// False until the source has answered with a list. Release 0.1 has none.
    bool has_list() const { return has_list_; }

private:
    std::optional<ErasurePage> next_page(const std::stop_token& stop);

    const SubscriptionRun& run_;
    const RemoteFeed& source_;
    std::uint64_t after_;
    bool has_list_ = false;
    std::chrono::steady_clock::time_point asked_at_;

    /// The newest listed id that the mirror had not reached. A cache may still hand it that event,
    /// so the list is read again from the stored place once the mirror has passed it.
    std::optional<Id> ahead_;
};

} // namespace feedlog::http
