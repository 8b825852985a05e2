#include "streams/event_stream.hpp"

#include "message/json.hpp"
#include "message/problem.hpp"
#include "service/long_poll.hpp"
#include "streams/follower.hpp"

#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog::http {
namespace {

void put_id(std::string& output, std::optional<Id> position) {
    if (position) {
        output.append("id: ").append(to_string(*position)).append("\n");
    }
}

/// A message with no data updates an `EventSource`'s last event id, but fires no event.
void put_comment(std::string& output, std::string_view text, std::optional<Id> position) {
    output.append(": ").append(text).append("\n");
    put_id(output, position);
    output.append("\n");
}

/// An event of the feed has no `name`. `json` is one line.
void put_event(std::string& output, std::string_view name, std::optional<Id> position,
               std::string_view json) {
    if (!name.empty()) {
        output.append("event: ").append(name).append("\n");
    }
    put_id(output, position);
    output.append("data: ").append(json).append("\n\n");
}

/// An append never stores a line break, but a damaged or crafted file could have one, which would
/// inject an SSE field.
void check_one_line(const Batch& batch) {
    constexpr auto absent = std::string_view::npos;
    if (batch.json().find('\n') != absent || batch.json().find('\r') != absent) {
        throw Error{ErrorCode::damaged,
                    "an event up to " + to_string(batch.position()) + " holds a line break"};
    }
}

class EventStream final : public Stream {
public:
    EventStream(Call& call, const ReadQuery& query)
        : Stream{std::move(call.authorization)}, service_{call.service},
          head_only_{call.request.method == "HEAD"}, gap_is_error_{query.gap_is_error},
          follower_{service_, call.feed(), query.options}, sent_position_{follower_.position()},
          first_{follower_.step()} {}

    std::optional<Response> loss_at_start() const {
        return first_ ? loss_problem(first_->events) : std::nullopt;
    }

    Response start(std::function<void()> woken) override {
        woken_ = std::move(woken);
        return {.content_type = event_stream_type, .headers = {{"X-Accel-Buffering", "no"}}};
    }

    Next produce(std::string& output, Instant now) override {
        if (head_only_) {
            return Next::end;
        }
        if (!problem_ && follower_.ready()) {
            try {
                advance(output);
            } catch (const std::exception&) {
                problem_ = stream_problem(service_, follower_.feed());
            }
        }
        if (problem_) {
            // `EventSource` reserves the event name "error" for connection failures.
            put_event(output, "problem", sent_position_, problem_->body());
            return Next::end;
        }
        if (output.empty() && now >= due_) {
            put_comment(output, "heartbeat", sent_position_);
        }
        if (!output.empty()) {
            due_ = now + service_.options.heartbeat;
        }
        return follower_.ready() ? Next::more : Next::idle;
    }

    Instant due() const override { return due_; }

    // The client sends nothing, but reading is the only way to notice a disconnect.
    bool wants_input() const override { return true; }
    void receive(std::string_view /*input*/) override {}

    void end(const Response& problem) override { problem_ = problem; }

private:
    void advance(std::string& output) {
        const auto step = first_ ? std::exchange(first_, std::nullopt) : follower_.step();
        if (!step) {
            return;
        }
        authorization().recheck();
        check_one_line(step->events);
        if (!std::exchange(opened_, true)) {
            sent_position_ = step->from;
            put_comment(output, "open", sent_position_);
        }
        problem_ = gap_is_error_ ? loss_problem(step->events) : std::nullopt;
        if (problem_) {
            return;
        }
        put_step(output, *step);
        sent_position_ = follower_.position();
        follower_.watch(woken_);
    }

    void put_step(std::string& output, const Follower::Step& step) const {
        constexpr std::size_t usual_field_bytes = 32;
        if (!step.events.empty()) {
            output.reserve(step.events.json().size() +
                           (step.events.size() + 8) * usual_field_bytes);
        }
        if (const auto shared = step.events.rewound()) {
            put_event(output, "rewound", *shared,
                      json::serialize(json::object{{"rewound", to_string(*shared)}}));
        }
        if (step.gap) {
            put_event(output, "gap", step.past_gap,
                      json::serialize(json::object{{"gap", to_string(*step.gap)},
                                                   {"position", to_string(step.past_gap)}}));
        }
        for (const Event& event : step.events) {
            put_event(output, "", event.id(), event.json());
        }
        if (step.caught_up) {
            put_event(
                output, "caught-up", follower_.position(),
                json::serialize(json::object{{"position", to_string(step.events.position())}}));
        }
    }

    const Service& service_;
    bool head_only_;
    bool gap_is_error_;
    std::function<void()> woken_;
    Follower follower_;
    std::optional<Id> sent_position_;     ///< The follower may be ahead of this.
    std::optional<Follower::Step> first_; ///< Read early, to decide the status.
    bool opened_ = false;
    Instant due_;
    std::optional<Response> problem_;
};

} // namespace

Outcome stream_events(Call& call) {
    ReadQuery query = ReadQuery::parse(call.query);
    if (query.options.before || query.options.until) {
        throw bad_request("a stream has no end, so before and until are for polls");
    }
    // An `EventSource` reconnects with its original URL, so the header overrides the query.
    if (const auto resumed = call.request.header("last-event-id"); resumed && !resumed->empty()) {
        query.options.after = parse_position("Last-Event-ID", *resumed);
    }
    auto stream = std::make_unique<EventStream>(call, query);
    if (auto refusal = query.gap_is_error ? stream->loss_at_start() : std::nullopt) {
        return std::move(*refusal);
    }
    return stream;
}

} // namespace feedlog::http
