#include "routes/manage.hpp"

#include "message/problem.hpp"
#include "routes/read_query.hpp"

#include <feedlog/text.hpp>

#include <boost/json/parse.hpp>

namespace feedlog::http {
namespace {

/// Runs `work`, which may wait for a commit, away from the threads that serve sockets.
Deferred on_worker(Call& call, Response (*work)(const Call&)) {
    return {[call = std::move(call), work](const Respond& respond) { respond(work(call)); }, true};
}

TrimOptions parse_trim(std::string_view body) {
    const std::string usage = R"(send {"through": ID}, {"before": TIME} or {"keep": N})";
    boost::json::error_code error;
    const boost::json::value json = boost::json::parse(body, error);
    if (error) {
        throw bad_request("the body is not JSON (" + error.message() + "); " + usage);
    }
    // The parser hides a repeated member, but its comma shows: no valid value has one.
    if (!json.is_object() || json.get_object().empty() || body.find(',') != std::string::npos) {
        throw bad_request("the body must be an object with one member; " + usage);
    }
    const auto& member = *json.get_object().begin();
    const boost::json::value& value = member.value();
    if (member.key() == "through" && value.is_string()) {
        return {.through = Id::parse(value.get_string())};
    }
    if (member.key() == "before" && value.is_string()) {
        return {.before = parse_time(value.get_string())};
    }
    if (const auto keep = value.to_number<std::uint64_t>(error); member.key() == "keep" && !error) {
        return {.keep = keep};
    }
    throw bad_request("the member " + quote(member.key()) + " is unknown or has a bad value; " +
                      usage);
}

Response healthy() {
    return {.content = R"({"status":"ok"})"};
}

} // namespace

Outcome list_feeds(Call& call) {
    const std::size_t limit = page_limit(call.query);
    // One feed more than the page holds tells whether another page follows.
    const auto feeds = call.service.log.feeds(
        {.after = std::string{call.query.get("after").value_or("")}, .limit = limit + 1});
    std::string body = R"({"feeds":[)";
    for (std::size_t i = 0; i < std::min(limit, feeds.size()); ++i) {
        body.append(i == 0 ? "" : ",").append(to_json(feeds[i]));
    }
    body.append(R"(],"next":)");
    body.append(feeds.size() > limit ? json_string(feeds[limit - 1].name) : "null").append("}");
    return Response{.content = std::move(body)};
}

Outcome get_info(Call& call) {
    return Response{.content = to_json(call.feed().info())};
}

Outcome get_settings(Call& call) {
    return Response{.content = to_json(call.feed().info().settings)};
}

Outcome put_settings(Call& call) {
    return on_worker(call, [](const Call& put) {
        const Settings settings = Settings::from_json(put.request.json_body());
        put.feed().configure(settings);
        return Response{.content = to_json(settings)};
    });
}

Outcome trim_feed(Call& call) {
    return on_worker(call, [](const Call& trim) {
        const std::uint64_t removed = trim.feed().trim(parse_trim(trim.request.json_body()));
        return Response{.content = R"({"removed":)" + std::to_string(removed) + "}"};
    });
}

Outcome drop_feed(Call& call) {
    return on_worker(call, [](const Call& drop) {
        const Feed feed = drop.feed();
        if (!feed.drop()) {
            throw Error{ErrorCode::not_found, "the feed " + quote(feed.name()) + " does not exist"};
        }
        return Response{.status = 204, .content_type = ""};
    });
}

Outcome check_health(Call& call) {
    call.service.log.feeds({.limit = 1});
    if (!call.query.flag("write")) {
        return healthy();
    }
    return on_worker(call, [](const Call& check) {
        check.service.log.check_writable();
        return healthy();
    });
}

} // namespace feedlog::http
