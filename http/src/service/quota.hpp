#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <utility>

namespace feedlog::http {

/// A lock-free counter with a limit, for bytes or slots. It is thread-safe, and must outlive its
/// shares.
class Quota {
public:
    /// The amount that one owner holds, released on destruction. A share is not thread-safe.
    class Share {
    public:
        explicit Share(Quota& quota) : quota_{quota} {}
        Share(const Share&) = delete;
        Share& operator=(const Share&) = delete;
        ~Share() { release(); }

        /// Returns false, and changes nothing, if not enough is left.
        bool grow_to(std::size_t amount) {
            std::size_t used = quota_.used_;
            while (used - held_ + amount <= quota_.total_) {
                if (quota_.used_.compare_exchange_weak(used, used - held_ + amount)) {
                    held_ = amount;
                    return true;
                }
            }
            return false;
        }

        /// Holds this much, even if that overdraws the quota.
        void hold(std::size_t amount) noexcept {
            quota_.used_ += amount - std::exchange(held_, amount);
        }

        void release() noexcept { hold(0); }

    private:
        Quota& quota_;
        std::size_t held_ = 0;
    };

    explicit Quota(std::size_t total) : total_{total} {}

    std::size_t left() const noexcept { return total_ - std::min(total_, used_.load()); }

private:
    std::size_t total_;
    std::atomic<std::size_t> used_ = 0;
};

} // namespace feedlog::http
