#include "streams/monitor.hpp"

#include "message/problem.hpp"
#include "streams/follower.hpp"
#include "streams/monitor_message.hpp"
#include "streams/websocket.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <list>

namespace feedlog::http {
namespace {

constexpr std::size_t max_command_bytes = std::size_t{128} << 10;
constexpr std::size_t max_subscriptions = 256;
constexpr std::size_t max_filter_bytes_in_all = std::size_t{256} << 10;
constexpr std::size_t max_regexes_in_all = 64;

struct Subscription {
    Subscription(std::string name, const Service& service, const MonitorMessage::Subscribe& wanted)
        : key{std::move(name)}, filter_bytes{wanted.options.filter.json().size()},
          regexes{wanted.options.filter.regexes()},
          follower{service, service.log.feed(wanted.feed), wanted.options},
          sent_position{wanted.options.after.id()} {}

    std::string key;
    std::size_t filter_bytes;
    std::size_t regexes;
    Follower follower;
    std::optional<Id> sent_position; ///< The last position that the client knows.
};

void check_limit(std::size_t amount, std::size_t most, std::string_view what) {
    if (amount > most) {
        throw Error{ErrorCode::too_large,
                    fmt::format("a socket has at most {} {}; open another", most, what)};
    }
}

CloseCode close_code(const Response& problem) {
    if (problem.status < 500) {
        return CloseCode::policy;
    }
    return problem.status == 503 ? CloseCode::going_away : CloseCode::failure;
}

/// Each turn handles at most one message and reads at most one batch. A turn comes only after the
/// previous output was written, so a client that sends without reading gets backpressure.
class Monitor final : public Stream {
public:
    Monitor(Call& call, Response handshake)
        : Stream{std::move(call.authorization)}, service_{call.service},
          handshake_{std::move(handshake)} {}

    Response start(std::function<void()> woken) override {
        woken_ = std::move(woken);
        return std::move(handshake_);
    }

    Next produce(std::string& output, Instant now) override {
        if (!problem_) {
            take_turn(output, now);
        } else {
            // Each follower's position is safe to send: all events before it were sent or filtered
            // out.
            send_positions(output);
        }
        if (problem_) {
            send_message(output, {}, "error", problem_->body(), {});
            socket_.close(output, close_code(*problem_), reason_phrase(problem_->status));
        }
        if (socket_.closed()) {
            return Next::end;
        }
        return socket_.has_input() || first_ready() != subscriptions_.end() ? Next::more
                                                                            : Next::idle;
    }

    Instant due() const override { return due_.value_or(Instant{}); }
    bool wants_input() const override { return !socket_.has_input(); }
    void receive(std::string_view input) override { socket_.receive(input); }
    void end(const Response& problem) override { problem_ = problem; }

private:
    using Iterator = std::list<Subscription>::iterator;

    void take_turn(std::string& output, Instant now) {
        const std::optional<std::string> message = socket_.next_message(output);
        if (socket_.closed() || (message && !still_authorized())) {
            return;
        }
        if (message) {
            handle_message(output, *message);
        }
        if (const auto entry = first_ready(); entry != subscriptions_.end()) {
            // Going to the back of the line keeps a long backlog from holding up the others.
            subscriptions_.splice(subscriptions_.end(), subscriptions_, entry);
            advance(output, entry);
        }
        if (!due_) {
            due_ = now + service_.options.heartbeat;
        } else if (now >= *due_ && !problem_) {
            due_ = now + service_.options.heartbeat;
            send_positions(output);
            socket_.ping(output);
        }
    }

    Iterator first_ready() {
        return std::ranges::find_if(subscriptions_, [](const Subscription& subscription) {
            return subscription.follower.ready();
        });
    }

    /// Checks the token again. If it is no longer valid, the whole socket ends.
    bool still_authorized() {
        try {
            authorization().recheck();
        } catch (const std::exception&) {
            problem_ = problem(std::current_exception());
        }
        return !problem_;
    }

    void handle_message(std::string& output, std::string_view text) {
        std::optional<std::string> key;
        try {
            const MonitorMessage message{text};
            key = message.key();
            // Unsubscribe even if the message is invalid, so that an error always frees its key.
            subscriptions_.remove_if([&](const Subscription& old) { return old.key == key; });
            if (const auto wanted = message.subscription()) {
                authorization().require(Scope::read, wanted->feed);
                check_limits(*wanted);
                subscriptions_.emplace_back(message.key(), service_, *wanted);
            }
        } catch (const std::exception&) {
            send_message(output, key, "error", problem(std::current_exception()).body(), {});
        }
    }

    void check_limits(const MonitorMessage::Subscribe& wanted) const {
        std::size_t filter_bytes = wanted.options.filter.json().size();
        std::size_t regexes = wanted.options.filter.regexes();
        for (const Subscription& subscription : subscriptions_) {
            filter_bytes += subscription.filter_bytes;
            regexes += subscription.regexes;
        }
        check_limit(subscriptions_.size() + 1, max_subscriptions, "subscriptions");
        check_limit(filter_bytes, max_filter_bytes_in_all, "bytes of filters");
        check_limit(regexes, max_regexes_in_all, "regexes in its filters");
    }

    void advance(std::string& output, Iterator entry) {
        Follower& follower = entry->follower;
        try {
            const auto step = follower.step();
            if (step && still_authorized()) {
                send_step(output, *entry, *step);
                follower.watch(woken_);
            }
        } catch (const std::exception&) {
            send_message(output, entry->key, "error",
                         stream_problem(service_, follower.feed()).body(), entry->sent_position);
            subscriptions_.erase(entry);
        }
    }

    void send_step(std::string& output, Subscription& subscription, const Follower::Step& step) {
        const auto send = [&](std::string_view name, std::string_view json, std::optional<Id> at) {
            send_message(output, subscription.key, name, json, at);
            subscription.sent_position = at;
        };
        if (const auto shared = step.events.rewound()) {
            send("rewound", json_string(to_string(*shared)), shared);
        }
        if (step.gap) {
            send("gap", json_string(to_string(*step.gap)), step.past_gap);
        }
        if (!step.events.empty()) {
            send("events", step.events.json(), subscription.follower.position());
        }
        if (step.caught_up) {
            send("caughtUp", "true", subscription.follower.position());
        }
    }

    /// Sends the positions that have advanced with no matching event. A client that resumed from an
    /// old one would scan again, or be told of a gap in which it missed nothing.
    void send_positions(std::string& output) {
        for (Subscription& subscription : subscriptions_) {
            if (const auto position = subscription.follower.position();
                position != subscription.sent_position) {
                send_message(output, subscription.key, "events", "[]", position);
                subscription.sent_position = position;
            }
        }
    }

    void send_message(std::string& output, std::optional<std::string_view> key,
                      std::string_view name, std::string_view json, std::optional<Id> position) {
        socket_.send(output, fmt::format(R"({{"key":{},"{}":{},"position":{}}})",
                                         key ? json_string(*key) : "null", name, json,
                                         position ? json_string(to_string(*position)) : "null"));
    }

    const Service& service_;
    Response handshake_;
    WebSocket socket_{max_command_bytes};
    std::function<void()> woken_;
    std::list<Subscription> subscriptions_; ///< In the order of their turns.
    std::optional<Instant> due_;
    std::optional<Response> problem_;
};

} // namespace

Outcome open_monitor(Call& call) {
    Response handshake = websocket_handshake(call.request);
    if (handshake.status != 101) {
        return handshake;
    }
    return std::make_unique<Monitor>(call, std::move(handshake));
}

} // namespace feedlog::http
