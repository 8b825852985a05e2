#include "subscriptions/erasure_follower.hpp"

#include <feedlog/error.hpp>

#include <algorithm>

namespace feedlog::http {

void ErasureFollower::follow(Id position, const std::stop_token& stop) {
    const auto now = std::chrono::steady_clock::now();
    if (now - asked_at_ < std::chrono::seconds{1}) {
        return;
    }
    if (ahead_ && position >= *ahead_) {
        ahead_.reset();
        after_ = run_.erasures_after();
    }
    bool has_erased = false;
    while (auto page = next_page(stop)) {
        if (const Id newest = std::ranges::max(page->ids); newest > position) {
            ahead_ = std::max(newest, ahead_.value_or(Id{}));
        }
        run_.erase(std::move(page->ids), ahead_ ? std::nullopt : std::optional{page->next}, stop);
        after_ = page->next;
        has_erased = true;
    }
    if (has_erased) {
        run_.scrub(stop);
    }
    asked_at_ = now;
}

/// Returns nothing at the end of the list.
std::optional<ErasurePage> ErasureFollower::next_page(const std::stop_token& stop) try {
    ErasurePage page = source_.erasures(after_, stop);
    if (page.next < after_) {
        // The source has another history, and erasing an event twice does no harm.
        page = source_.erasures(after_ = 0, stop);
    }
    has_list_ = true;
    return page.ids.empty() ? std::nullopt : std::optional{std::move(page)};
} catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
        throw;
    }
    has_list_ = false;
    return std::nullopt;
}

} // namespace feedlog::http
