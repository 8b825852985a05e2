#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace feedlog::http {

/// A limited amount of something, which threads take shares of.
class Quota {
public:
    /// What one user holds. It is given back at the latest when this is destroyed.
    class Share {
    public:
        explicit Share(Quota& quota) : quota_{quota} {}
        Share(const Share&) = delete;
        Share& operator=(const Share&) = delete;
        ~Share() { release(); }

        /// Returns false, and holds what it held, if there is not enough left.
        bool grow_to(std::size_t amount) {
            const std::size_t more = amount - held_;
            std::size_t left = quota_.left_;
            while (left >= more) {
                if (quota_.left_.compare_exchange_weak(left, left - more)) {
                    held_ = amount;
                    return true;
                }
            }
            return false;
        }

        void release() noexcept { quota_.left_ += std::exchange(held_, 0); }

    private:
        Quota& quota_;
        std::size_t held_ = 0;
    };

    explicit Quota(std::size_t total) : left_{total} {}

private:
    std::atomic<std::size_t> left_;
};

} // namespace feedlog::http
