#include "internal/part_matcher.hpp"
#include "message/problem.hpp"
#include "routes/handlers.hpp"
#include "service/pagination.hpp"

namespace feedlog::http {
namespace {

/// The health check needs no token, so a server that requires tokens commits for it once a second
/// at most.
void probe_writes(const Service& service) {
    const Time now = service.log.now();
    if (service.access.is_open() ||
        std::chrono::abs(now - service.found_writable_at.load()) >= std::chrono::seconds{1}) {
        service.log.check_writable();
        service.found_writable_at = now;
    }
}

Response probe(const Service& service, bool writes) {
    // Refresh the tokens too, so that a broken tokens file is reported even with no other traffic.
    service.access.revision();
    try {
        service.log.feeds({.limit = 1});
        if (writes) {
            probe_writes(service);
        }
        return {.content = R"({"status":"ok"})"};
    } catch (const Error& error) {
        if (service.access.is_open()) {
            throw;
        }
        // The cause may name a feed or the file, and so goes to the operator alone.
        Response response = problem(std::make_exception_ptr(
            Error{error.code(), writes ? "the log takes no appends" : "the log cannot be read"}));
        response.cause = printable(error.what());
        return response;
    }
}

/// A webhook uses one of the server's secrets, and closes the whole log.
void authorize_webhook(const Call& call) {
    if (call.authorization.feeds().empty()) {
        return;
    }
    const Settings present = call.feed().exists() ? call.feed().info().settings : Settings{};
    const Settings base = call.request.method == "PATCH" ? present : Settings{};
    if (base.patched(call.request.json_body()).webhook != present.webhook) {
        throw HttpError{403, "insufficient_scope",
                        "this would change the feed's webhook, which needs a token with the scope "
                        "admin on all feeds"};
    }
}

} // namespace

Outcome list_feeds(Call& call) {
    if (!call.query.get("search")) {
        return list_page("feeds", call.query,
                         [&](const ListOptions& options) { return visible_feeds(call, options); });
    }
    return defer(Pool::compute, call, [](const Call& search) {
        const auto matches = part_matcher(search.query.get("search").value());
        return list_page("feeds", search.query, [&](const ListOptions& options) {
            std::vector<FeedInfo> found;
            for_each_visible_feed(search, options.after, [&](const FeedInfo& feed) {
                if (matches(feed.name)) {
                    found.push_back(feed);
                }
                return found.size() < options.limit;
            });
            return found;
        });
    });
}

Outcome get_info(Call& call) {
    return Response{.content = to_json(call.feed().info())};
}

Outcome get_settings(Call& call) {
    return Response{.content = to_json(call.feed().info().settings)};
}

Outcome put_settings(Call& call) {
    // New retention is applied before the response, and may trim much.
    return defer(Pool::bulk, call, [](const Call& put) {
        const Settings settings = Settings::from_json(put.request.json_body());
        authorize_webhook(put);
        put.feed().configure(settings);
        return Response{.content = to_json(settings)};
    });
}

Outcome patch_settings(Call& call) {
    return defer(Pool::bulk, call, [](const Call& patch) {
        authorize_webhook(patch);
        return Response{.content = to_json(patch.feed().patch_settings(patch.request.json_body()))};
    });
}

Outcome check_health(Call& call) {
    if (!call.query.flag("write")) {
        return probe(call.service, false);
    }
    call.service.check_not_read_only();
    return defer(Pool::commit, call, [](const Call& check) { return probe(check.service, true); });
}

} // namespace feedlog::http
