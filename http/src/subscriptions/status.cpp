#include "internal/backlogs.hpp"
#include "message/json.hpp"
#include "subscriptions/push_lags.hpp"
#include "subscriptions/secrets.hpp"
#include "subscriptions/transfer.hpp"

#include <feedlog/http/subscriptions.hpp>
#include <feedlog/text.hpp>

namespace feedlog::http {
namespace {

std::optional<Duration> stale_after_of(const Log& log, const Subscription& subscription) try {
    return subscription.stale_after ? subscription.stale_after
                                    : log.feed(subscription.feed).info().settings.stale_after;
} catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
        throw;
    }
    return std::nullopt;
}

std::optional<std::uint64_t> pull_lag(const Activity& activity) {
    const bool caught_up = activity.state == SubscriptionState::running && activity.caught_up;
    return caught_up ? std::optional<std::uint64_t>{0} : std::nullopt;
}

void count_push_lags(const Log& log, std::span<SubscriptionStatus> statuses) {
    add_push_lags(statuses, [&](const std::string& feed, const auto& names) {
        return backlogs_of(log.feed(feed), names, UINT64_MAX);
    });
}

std::optional<SubscriptionStatus> find_status(const Log& log, std::string_view name) {
    const auto subscription = log.subscriptions().find(name);
    const auto activity = log.subscriptions().activity(name);
    if (!subscription || !activity) {
        return std::nullopt;
    }
    const bool pulls = subscription->direction == Direction::pull;
    const std::string url = without_credentials(subscription->url);
    SubscriptionStatus status{.name = subscription->name,
                              .direction = subscription->direction,
                              .from = pulls ? url : subscription->feed,
                              .to = pulls ? subscription->feed : url,
                              .desired_running = activity->state != SubscriptionState::stopped,
                              .state = activity->state,
                              .has_runner = activity->has_runner,
                              .position = activity->position,
                              .lag = pulls ? pull_lag(*activity) : std::nullopt,
                              .dead_lettered = activity->dead_lettered,
                              .last_event_at = activity->last_event_at,
                              .last_contact_at = activity->last_contact_at,
                              .last_gap_at = activity->last_gap_at};
    if (const auto stale_after = stale_after_of(log, *subscription)) {
        status.fresh = status.last_event_at && log.now() - *status.last_event_at < *stale_after;
    }
    if (!activity->last_error.empty()) {
        status.last_error = activity->last_error;
    }
    if (!subscription->dead_letter.empty()) {
        status.dead_letter = subscription->dead_letter;
    }
    return status;
}

template <class T>
json::value or_null(const std::optional<T>& value) {
    return value ? json::value(*value) : json::value();
}

json::value or_null(const std::optional<Time>& time) {
    return time ? json::value(format_time(*time)) : json::value();
}

} // namespace

void check_subscription(const Subscription& subscription) {
    subscription.check();
    Pairs headers;
    for (const SecretHeader& header : subscription.headers) {
        headers.emplace_back(header.name, "");
    }
    // Building a receiver validates the URL, headers and certificate, for a pull as well.
    receiver_for(subscription, std::move(headers));
}

void subscribe(const Log& log, const Subscription& subscription, const AddOptions& options) {
    check_subscription(subscription);
    log.subscriptions().add(subscription, options);
}

std::string to_json(const SubscriptionStatus& status) {
    return json::serialize(json::object{{"name", status.name},
                                        {"direction", to_string(status.direction)},
                                        {"from", status.from},
                                        {"to", status.to},
                                        {"desired", status.desired_running ? "running" : "stopped"},
                                        {"state", to_string(status.state)},
                                        {"hasRunner", status.has_runner},
                                        {"fresh", or_null(status.fresh)},
                                        {"position", status.position.is_oldest()
                                                         ? json::value()
                                                         : json::value(to_string(status.position))},
                                        {"lag", or_null(status.lag)},
                                        {"deadLettered", status.dead_lettered},
                                        {"lastEventAt", or_null(status.last_event_at)},
                                        {"lastContactAt", or_null(status.last_contact_at)},
                                        {"lastGapAt", or_null(status.last_gap_at)},
                                        {"lastError", or_null(status.last_error)},
                                        {"deadLetter", or_null(status.dead_letter)}});
}

std::vector<SubscriptionStatus> subscription_statuses(const Log& log,
                                                      const StatusOptions& options) {
    std::vector<SubscriptionStatus> statuses;
    for (const std::string& name : log.subscriptions().names()) {
        if (auto status = find_status(log, name)) {
            statuses.push_back(std::move(*status));
        }
    }
    if (options.count_lags) {
        count_push_lags(log, statuses);
    }
    return statuses;
}

SubscriptionStatus subscription_status(const Log& log, std::string_view name) {
    auto status = find_status(log, name);
    if (!status) {
        throw Error{ErrorCode::not_found, "the subscription " + quote(name) + " does not exist"};
    }
    count_push_lags(log, {&*status, 1});
    return std::move(*status);
}

} // namespace feedlog::http
