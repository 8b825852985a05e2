#include "message/problem.hpp"
#include "routes/event_body.hpp"
#include "routes/handlers.hpp"
#include "service/pagination.hpp"

#include <feedlog/text.hpp>

namespace feedlog::http {
namespace {

ScheduleOptions parse_options(const Query& query) {
    ScheduleOptions options{.key = std::optional<std::string>{query.get("key")}};
    if (const auto at = query.get("at")) {
        options.at = parse_query_time(std::string{*at});
    }
    if (const auto in = query.get("in")) {
        options.in = parse_duration(*in);
    }
    if (options.at.has_value() == options.in.has_value()) {
        throw bad_request("give exactly one of at and in, such as ?at=2026-12-25T10:00:00Z or "
                          "?in=30m");
    }
    return options;
}

void start_scheduling(const Call& call, Respond respond) {
    const Feed feed = call.feed();
    const ScheduleOptions options = parse_options(call.query);
    feed.schedule_async(read_drafts(call), options,
                        [respond = std::move(respond)](const Scheduled& scheduled,
                                                       const std::exception_ptr& failure) {
                            respond(failure
                                        ? problem(failure)
                                        : Response{.status = 202, .content = to_json(scheduled)});
                        });
}

Response describe(const SchedulePage& page) {
    return list_response("scheduled", page.requests, page.next ? json_string(*page.next) : "null");
}

} // namespace

Outcome schedule_events(Call& call) {
    const Pool pool = pool_for_body(call);
    return Deferred{
        [call = std::move(call)](Respond respond) { start_scheduling(call, std::move(respond)); },
        pool};
}

Outcome list_scheduled(Call& call) {
    return defer(Pool::compute, call, [](const Call& list) {
        return describe(
            list.feed().scheduled({.after = std::string{list.query.get("after").value_or("")},
                                   .limit = page_limit(list.query)}));
    });
}

Outcome cancel_scheduled(Call& call) {
    return defer(Pool::commit, call, [](const Call& cancel) {
        const Feed feed = cancel.feed();
        if (const std::string& key = cancel.arguments.at(1); !feed.cancel(key)) {
            throw Error{ErrorCode::not_found, "the feed " + quote(feed.name()) +
                                                  " has nothing pending under the key " +
                                                  quote(key)};
        }
        return Response{.status = 204, .content_type = ""};
    });
}

} // namespace feedlog::http
