#include "streams/follower.hpp"

#include "internal/id_order.hpp"
#include "message/problem.hpp"

#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog::http {
namespace {

/// A client that stops reading keeps one batch in memory for as long as it likes.
constexpr std::size_t max_step_bytes = std::size_t{128} << 10;
constexpr std::size_t min_step_bytes = std::size_t{8} << 10;

} // namespace

Follower::Follower(const Service& service, Feed feed, ReadOptions options)
    : service_{service}, feed_{std::move(feed)}, options_{std::move(options)},
      regexes_{service.regexes, options_.filter} {
    options_.partial = true;
    if (options_.after.is_tip()) {
        options_.after = feed_.tip();
    }
}

std::optional<Follower::Step> Follower::step() {
    watch_.reset();
    if (!scan_) {
        options_.max_bytes =
            std::clamp(service_.response_memory.left(), min_step_bytes, max_step_bytes);
        scan_.emplace(feed_, options_);
    }
    const std::optional<Batch> batch = scan_->step();
    if (!batch) {
        return std::nullopt;
    }
    scan_.reset();

    const Id reached = batch->position().id().value_or(Id{});
    const std::optional<Id> gap = batch->gap();
    // Fix the start once it is resolved, since `since` or `last` could resolve differently later.
    const Id found = batch->empty() ? reached : predecessor((*batch)[0].id());
    const Id from = position().value_or(gap ? std::min(found, predecessor(*gap)) : found);
    options_.after = reached;
    options_.tombstones_expired_through = batch->tombstones_expired_through();
    at_tip_ = !batch->cut();
    return Step{.from = from,
                .gap = gap,
                .past_gap = batch->empty() ? reached : gap.value_or(from),
                .events = *batch,
                .caught_up = at_tip_ && !std::exchange(caught_up_, true)};
}

void Follower::watch(const std::function<void()>& woken) {
    if (!std::exchange(at_tip_, false)) {
        return;
    }
    ready_ = false;
    watch_ = feed_.watch(position().value_or(Id{}), [this, &woken] {
        ready_ = true;
        woken();
    });
}

Response stream_problem(const Service& service, const Feed& feed) {
    Response response = problem(std::current_exception());
    service.traffic.stream_failures += response.status >= 500 ? 1 : 0;
    if (response.status >= 500 && service.options.on_error) {
        service.options.on_error("a stream of " + quote(feed.name()) + ": " + response.cause);
    }
    return response;
}

} // namespace feedlog::http
