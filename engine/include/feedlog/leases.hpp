#pragma once

#include <feedlog/units.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace feedlog {

/// Exclusive ownership of a name, until an expiry time.
struct Lease {
    std::string name{};

    /// A random token. Whoever knows it can renew and release the lease.
    std::string owner{};

    /// A fencing token: higher than that of every earlier lease of the file, even after a backup
    /// was restored. A store that refuses a fence below the highest it has seen is safe from a
    /// holder that was paused.
    std::uint64_t fence = 0;

    Time expires_at{}; ///< On the log's clock.

    bool operator==(const Lease&) const = default;
};

struct AcquireOptions {
    /// Above zero, and at most a year.
    Duration duration = std::chrono::seconds{30};

    /// How long to wait for a lease that is taken, and what ends the wait early.
    Duration wait{};
    std::stop_token stop{};
};

class OpenLog;

/// The leases in a log's file. Their names follow the rules for a feed's. This is a cheap handle
/// that keeps the log open, any thread may call it, and a change is durable when it returns.
class Leases {
public:
    /// Returns nothing, and holds nothing, if the name is still taken when the wait ends or if the
    /// stop is requested. Waiters are served in no set order.
    [[nodiscard]] std::optional<Lease> acquire(std::string_view name,
                                               const AcquireOptions& options = {}) const;

    /// Has the lease expire `duration` from now, with the same fence. Returns nothing if it has
    /// expired or was released.
    [[nodiscard]] std::optional<Lease> renew(const Lease& lease, Duration duration) const;

    /// Returns false, and changes nothing, if the lease has expired or was released.
    bool release(const Lease& lease) const;

    /// The lease that is in force, without its `owner`.
    std::optional<Lease> find(std::string_view name) const;

private:
    friend class Log;
    friend class KeptLease;
    explicit Leases(std::shared_ptr<OpenLog> log) : log_{std::move(log)} {}

    std::shared_ptr<OpenLog> log_;
};

/// Renews a lease on a thread of its own, three times in each `duration`, and releases it when it
/// is destroyed. Any thread may call it.
class KeptLease {
public:
    KeptLease(Leases leases, Lease lease, Duration duration);
    KeptLease(const KeptLease&) = delete;
    KeptLease& operator=(const KeptLease&) = delete;
    ~KeptLease();

    /// The lease as it was last renewed, or nothing from the moment that it has expired.
    std::optional<Lease> get() const;

    /// A stop is requested here once the thread finds the lease lost.
    std::stop_token lost() const;

private:
    class Keeper;
    std::unique_ptr<Keeper> keeper_;
};

} // namespace feedlog
