#include "message/problem.hpp"
#include "routes/handlers.hpp"
#include "service/long_poll.hpp"
#include "streams/event_stream.hpp"

#include <feedlog/text.hpp>

namespace feedlog::http {

Outcome read_events(Call& call) {
    if (wants_event_stream(call.request)) {
        return stream_events(call);
    }
    // Ignoring the header would send the client events that it already has.
    if (call.request.header("last-event-id")) {
        throw bad_request("Last-Event-ID is for text/event-stream; a poll takes lastEventId");
    }
    ReadQuery query = ReadQuery::parse(call.query);
    if (call.request.method == "HEAD") {
        query.timeout = {};
    }
    const ServerOptions& options = call.service.options;
    auto poll =
        std::make_unique<LongPoll>(call.feed(), std::move(call.authorization), std::move(query),
                                   LongPoll::Caching{options.cache_max_age, options.public_cache,
                                                     call.request.list("if-none-match")},
                                   call.service.response_memory, call.service.regexes);
    if (poll->timeout() == Duration{}) {
        if (auto response = poll->attempt(true)) {
            return std::move(*response);
        }
    }
    return poll;
}

Outcome get_event(Call& call) {
    const Feed feed = call.feed();
    const Id id = Id::parse(call.arguments.at(1));
    const auto event = feed.get(id);
    if (!event) {
        throw Error{ErrorCode::not_found,
                    "the feed " + quote(feed.name()) + " holds no event " + to_string(id)};
    }
    return Response{.content_type = "application/cloudevents+json",
                    .content = std::string{event->json()}};
}

} // namespace feedlog::http
