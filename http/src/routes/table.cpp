#include "routes/table.hpp"

#include "access/cross_origin.hpp"
#include "message/problem.hpp"
#include "routes/handlers.hpp"
#include "status/damage.hpp"
#include "status/metrics.hpp"
#include "status/overview.hpp"
#include "status/status_page.hpp"
#include "streams/monitor.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace feedlog::http {

const std::vector<Route>& routes() {
    using enum Scope;
    constexpr auto feed_read = AccessRule::on_feed(read);
    constexpr auto feed_consume = AccessRule::on_feed(consume);
    constexpr auto feed_write = AccessRule::on_feed(write);
    constexpr auto feed_admin = AccessRule::on_feed(admin);
    constexpr auto log_admin = AccessRule::on_all_feeds(admin);
    static const Names etags{"if-match", "if-none-match"};
    static const std::vector<Route> table{
        {"GET", {"feeds", "{feed}"}, AccessRule::events_or_stream(), read_events},
        {"POST",
         {"feeds", "{feed}"},
         AccessRule::appending(),
         append_events,
         Names{"type", "subject", "keepIds", "ifNoneAfter", "ifSubject", "ifFilter"},
         {"if-match", "feed-producer", "feed-sequence"}},
        {"DELETE", {"feeds", "{feed}"}, feed_admin, drop_feed},
        {"OPTIONS",
         {"feeds", "{feed}"},
         AccessRule::handshake(),
         allow_deliveries,
         Names{"type", "subject"}},
        {"POST", {"feeds", "{feed}", "webhook"}, AccessRule::signature(), receive_webhook},
        {"GET", {"feeds", "{feed}", "events", "{id}"}, AccessRule::events(), get_event},
        {"GET", {"feeds", "{feed}", "erasures"}, AccessRule::events(), list_erasures},
        {"GET", {"feeds", "{feed}", "producers", "{name}"}, feed_write, get_producer},
        {"DELETE", {"feeds", "{feed}", "producers", "{name}"}, feed_write, forget_producer},
        {"GET", {"feeds", "{feed}", "info"}, feed_read, get_info},
        {"GET", {"feeds", "{feed}", "settings"}, feed_read, get_settings},
        {"PUT", {"feeds", "{feed}", "settings"}, feed_admin, put_settings},
        {"PATCH", {"feeds", "{feed}", "settings"}, feed_admin, patch_settings},
        {"POST", {"feeds", "{feed}", "trim"}, feed_admin, trim_feed},
        {"POST", {"feeds", "{feed}", "erase"}, feed_admin, erase_events},
        {"POST", {"feeds", "{feed}", "compact"}, feed_admin, compact_feed},
        {"GET", {"feeds", "{feed}", "cursors"}, feed_read, list_cursors},
        {"GET", {"feeds", "{feed}", "cursors", "{name}"}, feed_read, get_cursor},
        {"PUT", {"feeds", "{feed}", "cursors", "{name}"}, feed_consume, put_cursor, {}, etags},
        {"DELETE",
         {"feeds", "{feed}", "cursors", "{name}"},
         feed_consume,
         delete_cursor,
         {},
         etags},
        {"GET", {"feeds", "{feed}", "groups"}, feed_read, list_groups},
        {"GET", {"feeds", "{feed}", "groups", "{group}"}, feed_read, get_group},
        {"PUT", {"feeds", "{feed}", "groups", "{group}"}, feed_admin, put_group},
        {"DELETE", {"feeds", "{feed}", "groups", "{group}"}, feed_admin, delete_group},
        {"POST", {"feeds", "{feed}", "groups", "{group}", "claim"}, feed_consume, claim_events},
        {"POST", {"feeds", "{feed}", "groups", "{group}", "ack"}, feed_consume, ack_events},
        {"POST", {"feeds", "{feed}", "groups", "{group}", "nack"}, feed_consume, nack_events},
        {"POST", {"feeds", "{feed}", "groups", "{group}", "extend"}, feed_consume, extend_claim},
        {"POST", {"feeds", "{feed}", "groups", "{group}", "release"}, feed_consume, release_events},
        {"GET", {"feeds", "{feed}", "groups", "{group}", "parked"}, feed_read, list_parked},
        {"POST", {"feeds", "{feed}", "groups", "{group}", "retry"}, feed_admin, retry_parked},
        {"POST", {"feeds", "{feed}", "groups", "{group}", "discard"}, feed_admin, discard_parked},
        {"POST",
         {"feeds", "{feed}", "scheduled"},
         feed_write,
         schedule_events,
         Names{"at", "in", "key", "type", "subject"}},
        {"GET", {"feeds", "{feed}", "scheduled"}, feed_write, list_scheduled},
        {"DELETE", {"feeds", "{feed}", "scheduled", "{key}"}, feed_write, cancel_scheduled},
        {"POST", {"transactions"}, AccessRule::changing_some_feed(), commit_transaction},
        {"GET", {"feeds"}, AccessRule::on_some_feed(read), list_feeds},
        {"GET", {"totals"}, AccessRule::on_some_feed(read), get_totals},
        {"GET", {"consumers"}, AccessRule::on_some_feed(read), list_consumers},
        {"GET", {"monitor"}, AccessRule::monitor(), open_monitor},
        {"GET", {"subscriptions"}, log_admin, list_subscriptions},
        {"GET", {"subscriptions", "{name}"}, log_admin, get_subscription},
        {"POST", {"subscriptions", "{name}", "start"}, log_admin, start_subscription},
        {"POST", {"subscriptions", "{name}", "stop"}, log_admin, stop_subscription},
        {"POST", {"subscriptions", "{name}", "restart"}, log_admin, restart_subscription},
        {"GET", {"tokens"}, log_admin, list_tokens},
        {"POST", {"tokens"}, log_admin, create_token},
        {"DELETE", {"tokens", "{id}"}, log_admin, revoke_token},
        {"GET", {"backup"}, log_admin, get_backup},
        {"POST", {"shrink"}, log_admin, shrink_file},
        {"GET", {"damage"}, AccessRule::on_some_feed(read), get_damage},
        {"GET", {"healthz"}, AccessRule::nothing(), check_health},
        {"GET", {"metrics"}, AccessRule::on_some_feed(read), get_metrics},
        {"GET", {"openapi.json"}, AccessRule::nothing(), get_openapi},
        {"GET", {}, AccessRule::nothing(), get_status_page},
        {"GET", {"status", "{file}"}, AccessRule::nothing(), get_status_file},
    };
    return table;
}

namespace {

bool has_path(const Route& route, const std::vector<std::string>& segments) {
    return std::ranges::equal(route.path, segments, [](auto pattern, const auto& segment) {
        return pattern.starts_with('{') ? !segment.empty() : pattern == segment;
    });
}

bool contains(const Names& names, std::string_view name) {
    return std::ranges::find(names, name) != names.end();
}

Response no_route(const Request& request, const std::vector<std::string>& segments) {
    Names allowed;
    for (const Route& route : routes()) {
        if (has_path(route, segments)) {
            allowed.push_back(route.method == "GET" ? "GET, HEAD" : route.method);
        }
    }
    const std::string path = quote(request.target.substr(0, request.target.find('?')));
    if (allowed.empty()) {
        return problem(404, "no_route", "there is nothing at " + path + "; feeds are under /feeds");
    }
    const std::string methods = fmt::format("{}", fmt::join(allowed, ", "));
    Response response =
        problem(405, "method_not_allowed",
                fmt::format("{} takes {}, not {}", path, methods, quote(request.method)));
    response.headers.emplace_back("Allow", methods);
    return response;
}

void check_parameters(const Names& known, const Query& query) {
    for (const auto& parameter : query.parameters()) {
        if (!contains(known, parameter.name)) {
            throw bad_request(fmt::format("the parameter {} is unknown; this route takes {}{}",
                                          quote(parameter.name), known.empty() ? "none" : "",
                                          fmt::join(known, ", ")));
        }
    }
}

/// Rejects a write with a precondition that its route would ignore.
/// `If-Modified-Since` and `If-Range` are allowed, since HTTP says to ignore them on writes.
void check_change(const Route& route, const Request& request) {
    static const Names conditions{"if-match", "if-none-match", "if-unmodified-since"};
    for (const auto& [name, value] : request.headers) {
        if (contains(conditions, name) && !contains(route.conditions, name)) {
            throw bad_request("the header " + quote(name) + " is not supported on this route");
        }
    }
}

const Route* find_route(const Request& request, const Target& target) {
    const std::string_view method = request.method;
    const auto route = std::ranges::find_if(routes(), [&](const Route& candidate) {
        return candidate.method == (method == "HEAD" ? "GET" : method) &&
               has_path(candidate, target.segments);
    });
    return route == routes().end() ? nullptr : &*route;
}

/// A signature needs no defence against other sites' pages, and comes through proxies.
void check_origin_unless_signed(const Service& service, const Request& request) {
    if (request.target.find("/webhook") != std::string::npos) {
        const Route* const route = find_route(request, Target::parse(request.target));
        if (route != nullptr && route->rule.kind() == AccessRule::Kind::signature) {
            return;
        }
    }
    check_origin(request, service.options, service.access);
}

Authorization authorize(const Route& route, const Service& service, const Request& request,
                        const Target& target) {
    const auto place =
        static_cast<std::size_t>(std::ranges::find(route.path, "{feed}") - route.path.begin());
    const std::string_view feed =
        place < route.path.size() ? target.segments[place] : std::string_view{};
    Authorization authorization = service.access.authorize(route.rule, feed, request, target.query);
    if (route.rule.kind() == AccessRule::Kind::signature) {
        // This spares the server a stranger's body.
        webhook_of(service.log, feed);
    }
    if (route.method != "GET") {
        service.check_not_read_only();
    }
    return authorization;
}

Outcome call_route(const Route& route, const Service& service, Request request, Target target) {
    Authorization authorization = authorize(route, service, request, target);
    target.query.remove("access_token");
    // Clients add parameters of their own to a read, to get past caches.
    if (route.method != "GET") {
        check_parameters(route.parameters, target.query);
        check_change(route, request);
    }
    Call call{service, std::move(request), std::move(target.query), {}, std::move(authorization)};
    for (std::size_t i = 0; i < route.path.size(); ++i) {
        if (route.path[i].starts_with('{')) {
            call.arguments.push_back(std::move(target.segments[i]));
        }
    }
    return route.handle(call);
}

} // namespace

std::optional<Response> reject_early(const Service& service, const Request& head) {
    try {
        check_origin_unless_signed(service, head);
        const Target target = Target::parse(head.target);
        const Route* const route = find_route(head, target);
        if (route == nullptr) {
            return no_route(head, target.segments);
        }
        authorize(*route, service, head, target);
        if (route->method == "GET" && !service.access.is_open()) {
            throw bad_request("a " + head.method + " takes no body");
        }
        return std::nullopt;
    } catch (const std::exception&) {
        return problem(std::current_exception());
    }
}

Outcome dispatch(const Service& service, Request request) {
    try {
        check_origin_unless_signed(service, request);
        if (is_preflight(request, service.options)) {
            return preflight_response();
        }
        Target target = Target::parse(request.target);
        const Route* const route = find_route(request, target);
        if (route == nullptr) {
            return no_route(request, target.segments);
        }
        return call_route(*route, service, std::move(request), std::move(target));
    } catch (const std::exception&) {
        return problem(std::current_exception());
    }
}

} // namespace feedlog::http
