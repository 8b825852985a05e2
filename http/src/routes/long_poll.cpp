#include "routes/long_poll.hpp"

#include "message/problem.hpp"

#include <fmt/core.h>

namespace feedlog::http {

LongPoll::LongPoll(Feed feed, ReadQuery query, Duration cache_max_age)
    : feed_{std::move(feed)}, query_{std::move(query)}, cache_max_age_{cache_max_age},
      starts_from_id_{query_.options.after.id().has_value()} {}

Watch LongPoll::watch(std::function<void()> woken) const {
    return feed_.watch(reached_, std::move(woken));
}

std::optional<Response> LongPoll::attempt(bool last) {
    ReadOptions& options = query_.options;
    Batch batch = feed_.read(options);
    if (batch.gap()) {
        gap_ = batch.gap();
    }
    if (gap_ && query_.gap_is_error) {
        return report_gap();
    }
    if (last || !batch.empty()) {
        return deliver(std::move(batch));
    }
    reached_ = batch.position().id().value_or(Id{});
    // `$` and `last` count from the tip as the request found it. The oldest event and a time mean
    // the same at every attempt.
    if (!options.after.is_oldest() || options.last) {
        options.after = reached_;
    }
    return std::nullopt;
}

Response LongPoll::deliver(Batch batch) const {
    Response response{.content_type = "application/cloudevents-batch+json"};
    response.headers.reserve(3);
    response.headers.emplace_back("Feed-Position", to_string(batch.position()));
    if (batch.stable() && starts_from_id_ && !gap_) {
        const auto age = std::chrono::duration_cast<std::chrono::seconds>(cache_max_age_);
        response.cache_control = fmt::format("private, max-age={}", age.count());
        response.headers.emplace_back("Vary", "Accept, Origin");
    } else {
        response.headers.emplace_back("Feed-Tip", to_string(batch.tip().value_or(Id{})));
    }
    if (gap_) {
        response.headers.emplace_back("Feed-Gap", to_string(*gap_));
    }
    response.content = std::move(batch);
    return response;
}

Response LongPoll::report_gap() const {
    const std::string lost = to_string(*gap_);
    Response response =
        problem(410, "gap",
                fmt::format("events through {0} were removed; go on with lastEventId={0}", lost));
    response.headers.emplace_back("Feed-Gap", lost);
    return response;
}

} // namespace feedlog::http
