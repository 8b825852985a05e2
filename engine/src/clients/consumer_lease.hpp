#pragma once

#include <feedlog/consumer.hpp>

#include <mutex>

namespace feedlog {

/// The lease that makes one replica the active consumer of its name. Any thread may call `get`, and
/// only the consuming thread the rest.
class ReplicaLease {
public:
    ReplicaLease(ConsumerLease options, const FeedKey& feed, const std::string& consumer);

    /// Whether this replica has the lease, after waiting this long for it if need be.
    bool hold(Duration wait, const std::stop_token& stop);

    /// As `KeptLease::lost`, after a `hold` that returned true.
    std::stop_token lost() const { return kept_->lost(); }

    std::optional<Lease> get() const;
    void release() noexcept { replace(nullptr); }

private:
    void replace(std::unique_ptr<KeptLease> kept) noexcept;

    ConsumerLease options_;
    std::string name_;
    mutable std::mutex mutex_;
    std::unique_ptr<KeptLease> kept_;
};

} // namespace feedlog
