#include "routes/manage.hpp"

#include "routes/page.hpp"

namespace feedlog::http {
namespace {

Response healthy() {
    return {.content = R"({"status":"ok"})"};
}

} // namespace

Outcome list_feeds(Call& call) {
    return page("feeds", call.query,
                [&](const ListOptions& options) { return call.service.log.feeds(options); });
}

Outcome get_info(Call& call) {
    return Response{.content = to_json(call.feed().info())};
}

Outcome get_settings(Call& call) {
    return Response{.content = to_json(call.feed().info().settings)};
}

Outcome put_settings(Call& call) {
    // New retention is applied before the answer, and may trim much.
    return defer(Lane::chore, call, [](const Call& put) {
        const Settings settings = Settings::from_json(put.request.json_body());
        put.feed().configure(settings);
        return Response{.content = to_json(settings)};
    });
}

Outcome check_health(Call& call) {
    call.service.log.feeds({.limit = 1});
    if (!call.query.flag("write")) {
        return healthy();
    }
    return defer(Lane::commit, call, [](const Call& check) {
        check.service.log.check_writable();
        return healthy();
    });
}

} // namespace feedlog::http
