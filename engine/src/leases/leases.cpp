// Named leases. Each is one record with an owner, a fencing token and an expiry time, and has an
// entry in an index by expiry. A lease ends when the log's clock passes its expiry, whether or not
// its record is still there: upkeep's sweep only frees space.
//
// Every change is a commit, so the write lock decides between processes. Waiters sleep on a signal
// in the lock file. `KeptLease` adds a thread that renews one lease.

#include "base/errors.hpp"
#include "internal/id_order.hpp"
#include "leases/expiry.hpp"
#include "storage/keys.hpp"
#include "store/waiting.hpp"
#include "tables/lookup.hpp"

#include <feedlog/leases.hpp>
#include <feedlog/text.hpp>

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include <algorithm>

namespace feedlog {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_lease = std::chrono::days{365};
constexpr std::size_t sweeps_per_step = 256;

/// A waiter checks again this often, in case the clock jumps or a holder died between committing
/// its release and raising the signal.
constexpr Duration longest_sleep = 1s;

struct StoredLease {
    std::uint64_t fence = 0;
    std::uint64_t expires_ms = 0;
    std::string owner;
    std::uint64_t taken_ms = 0; ///< When it was acquired or last renewed.

    static void fields(auto& self, auto& visit) {
        visit(self.fence, self.expires_ms, self.owner);
        visit.tail(self.taken_ms);
    }

    bool is_in_force(Time now) const {
        return expires_ms > to_ms(now) && !is_cut_short(taken_ms, expires_ms, now);
    }

    Lease named(std::string_view name) const {
        return {std::string{name}, owner, fence, to_time(expires_ms)};
    }
};

void check_duration(Duration duration) {
    require(duration > Duration{} && duration <= longest_lease,
            "a lease lasts more than zero and at most a year");
}

/// The lease of this name, whether it has expired or not.
std::optional<StoredLease> load_lease(const Txn& transaction, std::string_view name) {
    return load<StoredLease>(transaction, keys::lease(name));
}

void store_lease(Txn& transaction, const Lease& lease, Time now) {
    const std::uint64_t expires_ms = to_ms(lease.expires_at);
    save(transaction, keys::lease(lease.name),
         StoredLease{lease.fence, expires_ms, lease.owner, to_ms(now)});
    save(transaction, keys::expiry(expires_ms, lease.name), NoFields{});
}

void erase_lease(Txn& transaction, std::string_view name, const StoredLease& lease) {
    transaction.erase(keys::lease(name));
    transaction.erase(keys::expiry(lease.expires_ms, name));
}

/// Erases the stored lease and returns it, if it is in force and is this owner's.
std::optional<Lease> take_own(Txn& transaction, const Lease& lease, Time now) {
    const auto stored = load_lease(transaction, lease.name);
    if (!stored || stored->owner != lease.owner || !stored->is_in_force(now)) {
        return std::nullopt;
    }
    erase_lease(transaction, lease.name, *stored);
    return stored->named(lease.name);
}

// Each change reads the clock once it has the write lock. A time from before it queued could let a
// lease be renewed after its successor has seen it expire.
std::optional<Lease> try_acquire(const OpenLog& log, std::string_view name, Duration duration) {
    const std::string owner = to_string(boost::uuids::random_generator{}());
    return log.write([&](WriteContext& write) -> std::optional<Lease> {
        const Time now = log.now();
        const auto before = load_lease(write.transaction(), name);
        if (before && before->is_in_force(now)) {
            return std::nullopt;
        }
        if (before) {
            erase_lease(write.transaction(), name, *before);
        } else {
            write.space().admit_to_reserve(4 * (name.size() + sizeof(StoredLease)));
        }
        Lease lease{std::string{name}, owner, write.next_version(now), now + duration};
        store_lease(write.transaction(), lease, now);
        return lease;
    });
}

Signal& lease_signal(const OpenLog& log) {
    return log.store().environment().signals().leases;
}

/// Returns whether there may be more to sweep. Only the lease's own record decides whether it has
/// expired, since a salvage may have lost that record or its entry in the expiry index.
bool sweep_step(Txn& transaction, Time now) {
    for (std::size_t swept = 0; swept < sweeps_per_step; ++swept) {
        const auto entry = transaction.first_in(keys::expiry_table);
        if (!entry || to_time(keys::number_in(entry->key, 0)) > now) {
            return false;
        }
        const std::string key{entry->key};
        // A damaged lease must not block the sweep. A caller that asks for it still gets the error.
        const auto lease =
            nothing_if_damaged([&] { return load_lease(transaction, keys::text_in(key, 1)); });
        transaction.erase(key);
        if (lease && !lease->is_in_force(now)) {
            erase_lease(transaction, keys::text_in(key, 1), *lease);
        }
    }
    return true;
}

} // namespace

std::optional<Lease> Leases::acquire(std::string_view name, const AcquireOptions& options) const {
    check_name("lease", name);
    check_duration(options.duration);
    // A read-only log throws here, even if the lease is taken and nothing would be written.
    log_->commits();
    const Deadline deadline = deadline_after(options.wait);
    Signal& signal = lease_signal(*log_);
    const std::stop_callback wake{options.stop, [&] { signal.raise(); }};
    for (auto seen = signal.count(); !options.stop.stop_requested(); seen = signal.count()) {
        if (const auto holder = find(name)) {
            const auto left = std::chrono::ceil<Duration>(deadline - Deadline::clock::now());
            if (left <= Duration{}) {
                break;
            }
            const Duration to_expiry = std::max(holder->expires_at - log_->now(), Duration{});
            signal.wait(seen, std::min({left, to_expiry, longest_sleep}));
        } else if (auto lease = try_acquire(*log_, name, options.duration)) {
            if (!options.stop.stop_requested()) {
                return lease;
            }
            release(*lease);
        }
    }
    return std::nullopt;
}

std::optional<Lease> Leases::renew(const Lease& lease, Duration duration) const {
    check_name("lease", lease.name);
    check_duration(duration);
    bool shortened = false;
    auto renewed = log_->write([&](WriteContext& write) {
        const Time now = log_->now();
        auto own = take_own(write.transaction(), lease, now);
        if (own) {
            shortened = std::exchange(own->expires_at, now + duration) > now + duration;
            store_lease(write.transaction(), *own, now);
        }
        return own;
    });
    if (shortened) {
        lease_signal(*log_).raise();
    }
    return renewed;
}

bool Leases::release(const Lease& lease) const {
    check_name("lease", lease.name);
    const bool released = log_->write([&](WriteContext& write) {
        return take_own(write.transaction(), lease, log_->now()).has_value();
    });
    if (released) {
        lease_signal(*log_).raise();
    }
    return released;
}

std::optional<Lease> Leases::find(std::string_view name) const {
    check_name("lease", name);
    auto lease = load_lease(log_->read(), name);
    if (!lease || !lease->is_in_force(log_->now())) {
        return std::nullopt;
    }
    lease->owner.clear();
    return lease->named(name);
}

std::optional<Time> first_lease_expiry(const OpenLog& log) {
    const Txn transaction = log.read();
    const auto entry = transaction.first_in(keys::expiry_table);
    return entry ? std::optional{to_time(keys::number_in(entry->key, 0))} : std::nullopt;
}

std::string expiry_key_of(Record lease) {
    return keys::expiry(decode<StoredLease>(lease).expires_ms, keys::text_in(lease.key, 0));
}

void sweep_leases(const OpenLog& log, const std::stop_token& stop) {
    const auto step = [&](WriteContext& write) {
        return sweep_step(write.transaction(), log.now());
    };
    if (first_lease_expiry(log).value_or(Time::max()) <= log.now()) {
        while (log.write(step) && !stop.stop_requested()) {
        }
    }
}

} // namespace feedlog
