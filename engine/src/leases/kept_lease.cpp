#include "base/errors.hpp"
#include "internal/id_order.hpp"
#include "internal/pausing.hpp"
#include "store/open_log.hpp"

#include <feedlog/leases.hpp>

#include <mutex>
#include <thread>

namespace feedlog {

class KeptLease::Keeper {
public:
    Keeper(Leases leases, Lease lease, Duration duration)
        : leases_{std::move(leases)}, duration_{duration}, lease_{std::move(lease)} {
        // The first renewal comes at once: it checks the arguments, and the lease may be near its
        // end.
        renew();
        thread_ = std::jthread{[this](const std::stop_token& stop) { keep(stop); }};
    }
    Keeper(const Keeper&) = delete;
    Keeper& operator=(const Keeper&) = delete;

    ~Keeper() {
        thread_ = {};
        // A lease that cannot be released expires.
        ignore_failure<std::exception>([this] { return lease_ && leases_.release(*lease_); });
    }

    std::optional<Lease> get() const {
        const std::scoped_lock lock{mutex_};
        const Time now = leases_.log_->now();
        const bool in_force =
            lease_ && lease_->expires_at > now &&
            !is_cut_short(to_ms(lease_->expires_at - duration_), to_ms(lease_->expires_at), now);
        return in_force ? lease_ : std::nullopt;
    }

    std::stop_token lost() const { return lost_.get_token(); }

private:
    void renew() {
        auto renewed = lease_ ? leases_.renew(*lease_, duration_) : std::nullopt;
        const std::scoped_lock lock{mutex_};
        lease_ = std::move(renewed);
    }

    void keep(const std::stop_token& stop) {
        while (const auto lease = get()) {
            const std::chrono::nanoseconds left = lease->expires_at - leases_.log_->now();
            if (!pause_for(std::min(std::chrono::nanoseconds{duration_} / 3, left), stop)) {
                return;
            }
            // A renewal that fails is retried while the lease lasts.
            ignore_failure<std::exception>([this] { renew(); });
        }
        lost_.request_stop();
    }

    const Leases leases_;
    const Duration duration_;
    mutable std::mutex mutex_; ///< Only `renew` writes the lease, so its thread reads it freely.
    std::optional<Lease> lease_;
    std::stop_source lost_;
    std::jthread thread_;
};

KeptLease::KeptLease(Leases leases, Lease lease, Duration duration)
    : keeper_{std::make_unique<Keeper>(std::move(leases), std::move(lease), duration)} {}

KeptLease::~KeptLease() = default;

std::optional<Lease> KeptLease::get() const {
    return keeper_->get();
}

std::stop_token KeptLease::lost() const {
    return keeper_->lost();
}

} // namespace feedlog
