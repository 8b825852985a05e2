#include "clients/consumer_lease.hpp"

#include "storage/record.hpp"

#include <fmt/format.h>

namespace feedlog {

// The name is a hash, since a feed's key and a consumer's name together can exceed the limit for a
// lease's name.
ReplicaLease::ReplicaLease(ConsumerLease options, const FeedKey& feed, const std::string& consumer)
    : options_{std::move(options)},
      name_{fmt::format("consumer {:016x}", checksum(feed.place, feed.name + '\n' + consumer))} {}

bool ReplicaLease::hold(Duration wait, const std::stop_token& stop) {
    if (get()) {
        return true;
    }
    release();
    const auto& [leases, duration] = options_;
    if (auto lease = leases.acquire(name_, {.duration = duration, .wait = wait, .stop = stop})) {
        replace(std::make_unique<KeptLease>(leases, std::move(*lease), duration));
    }
    return get().has_value();
}

std::optional<Lease> ReplicaLease::get() const {
    const std::scoped_lock lock{mutex_};
    return kept_ ? kept_->get() : std::nullopt;
}

/// The old lease is released after the mutex is unlocked, so that `get` never waits for a commit.
void ReplicaLease::replace(std::unique_ptr<KeptLease> kept) noexcept {
    const std::scoped_lock lock{mutex_};
    kept_.swap(kept);
}

} // namespace feedlog
