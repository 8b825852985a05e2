#pragma once

#include "support/catch.hpp"
#include "support/sample_log.hpp"

#include <feedlog/http/subscriptions.hpp>

#include <mutex>

namespace feedlog::test {

/// A log with a runner and no server. Its subscription is `s`, and that one's feed is `f`.
class Relay {
public:
    void pull(Subscription subscription) const { add(std::move(subscription), Direction::pull); }
    void push(Subscription subscription) const { add(std::move(subscription), Direction::push); }

    http::SubscriptionStatus status() const { return http::subscription_status(log, "s"); }

    void await(SubscriptionState state) const {
        const bool reached = eventually([&] { return status().state == state; });
        INFO(to_json(status()));
        REQUIRE(reached);
    }

    void await(const Position& position) const {
        const bool reached = eventually([&] { return status().position == position; });
        INFO(to_json(status()));
        REQUIRE(reached);
    }

    std::string await_error() const {
        await(SubscriptionState::retrying);
        return status().last_error.value();
    }

    /// Waits until the runner has reported this, and returns all that it has reported.
    std::string await_report(std::string_view text) {
        std::string all;
        REQUIRE(eventually([&] {
            const std::scoped_lock lock{mutex_};
            all = reports_;
            return all.find(text) != std::string::npos;
        }));
        return all;
    }

    http::RunnerOptions runner_options() {
        return {.on_error =
                    [this](std::string_view message) {
                        const std::scoped_lock lock{mutex_};
                        reports_.append(message).append("\n");
                    },
                .secret = [](const std::string& variable) -> std::optional<std::string> {
                    if (variable != "FEEDLOG_SECRET_SHOP") {
                        return std::nullopt;
                    }
                    return "Bearer opensesame";
                }};
    }

private:
    void add(Subscription subscription, Direction direction) const {
        subscription.name = "s";
        subscription.feed = "f";
        subscription.direction = direction;
        if (subscription.max_backoff == Subscription{}.max_backoff) {
            subscription.max_backoff = Duration{5};
        }
        http::subscribe(log, subscription, {.replace = true});
    }

    std::mutex mutex_;
    std::string reports_;

public:
    std::atomic<Duration> clock_ahead{};
    Log log = Log::temporary({.clock = [this] { return system_time() + clock_ahead.load(); }});
    Feed feed = log.feed("f");
    Feed dead = log.feed("dead");
    Subscriptions subscriptions = log.subscriptions();
    http::SubscriptionRunner runner{log, runner_options()};
};

inline std::vector<std::string> types_in(const Feed& feed) {
    std::vector<std::string> types;
    for (const Event& event : feed.read()) {
        types.push_back(event.type());
    }
    return types;
}

inline std::vector<Id> append_types(const Feed& feed, const std::vector<std::string>& types) {
    Drafts drafts;
    for (const std::string& type : types) {
        drafts.add({.type = type});
    }
    return feed.append(drafts).ids;
}

using Types = std::vector<std::string>;

} // namespace feedlog::test
