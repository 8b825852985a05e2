#include "clients/claim_keeper.hpp"

#include "base/errors.hpp"

namespace feedlog {

ClaimKeeper::ClaimKeeper(const Claimable& group, Duration lease)
    : group_{group}, lease_{lease},
      thread_{[this](const std::stop_token& stop) { renew_until(stop); }} {}

void ClaimKeeper::keep(const Claim& claim) {
    const std::scoped_lock lock{mutex_};
    receipt_.claim = claim.token;
    for (const Event& event : claim.events) {
        receipt_.ids->push_back(event.id());
    }
    until_ = claim.until;
    lost_ = false;
    if (idle_) {
        changed_.notify_one();
    }
}

bool ClaimKeeper::holds() {
    const std::scoped_lock lock{mutex_};
    if (!lost_ && group_.now() >= until_) {
        renew();
    }
    return !lost_;
}

void ClaimKeeper::release_unsettled() noexcept {
    const std::scoped_lock lock{mutex_};
    const std::vector<Id> ids = std::exchange(*receipt_.ids, {});
    ignore_failure<std::exception>([&] {
        if (!ids.empty() && !group_.release({receipt_.claim, ids})) {
            for (const Id id : ids) {
                group_.release({receipt_.claim, {{id}}});
            }
        }
    });
}

void ClaimKeeper::renew() {
    const Time now = group_.now();
    lost_ = !group_.extend(receipt_, lease_);
    until_ = now + lease_;
}

void ClaimKeeper::renew_until(const std::stop_token& stop) {
    const auto has_work = [&] { return !lost_ && !receipt_.ids->empty(); };
    const Duration interval = std::max(lease_ / 3, Duration{1});
    std::unique_lock lock{mutex_};
    while (!stop.stop_requested()) {
        idle_ = true;
        changed_.wait(lock, stop, has_work);
        idle_ = false;
        changed_.wait_for(lock, stop, interval, [] { return false; });
        if (has_work() && !stop.stop_requested()) {
            // There is time for another attempt, and the worker's own next commit reports the
            // cause.
            ignore_failure<std::exception>([&] { renew(); });
        }
    }
}

} // namespace feedlog
