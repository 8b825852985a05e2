#include "message/json.hpp"
#include "message/problem.hpp"
#include "routes/event_body.hpp"
#include "routes/handlers.hpp"

#include <feedlog/text.hpp>

namespace feedlog::http {
namespace {

AppendOptions conditions_of(const Request& request) {
    const auto header = request.header("if-match");
    if (!header || header == "*") {
        return {.if_exists = header.has_value()};
    }
    const auto id = Id::try_parse(unquoted(*header));
    if (!id) {
        throw bad_request(R"(If-Match must be * or one id, such as "1766656800123-0", not )" +
                          quote(*header));
    }
    return {.if_tip = id};
}

Response describe(const AppendResult& result, bool if_exists) {
    if (!result.accepted) {
        const std::string tip = to_string(result.tip);
        return problem(412, "tip_mismatch",
                       if_exists ? "the feed does not exist, and If-Match is *"
                                 : "the feed's tip is " + tip + ", not the id in If-Match",
                       json::object{{"tip", tip}});
    }
    // This is the hot path, so it builds no JSON tree.
    std::string body;
    body.reserve(64 + 24 * result.ids.size());
    body += R"({"ids":[)";
    std::string_view separator;
    for (const Id id : result.ids) {
        body.append(std::exchange(separator, ",")).append("\"").append(to_string(id)).append("\"");
    }
    body.append(R"(],"duplicates":)").append(std::to_string(result.duplicates));
    body.append(R"(,"skipped":)").append(std::to_string(result.skipped)).append("}");
    return {.status = result.appended() > 0 ? 201 : 200, .content = std::move(body)};
}

void start_append(const Call& call, Respond respond) {
    const Feed feed = call.feed();
    const AppendOptions options = conditions_of(call.request);
    feed.append_async(read_drafts(call), options,
                      [respond = std::move(respond), if_exists = options.if_exists](
                          const AppendResult& result, const std::exception_ptr& failure) {
                          respond(failure ? problem(failure) : describe(result, if_exists));
                      });
}

} // namespace

Outcome append_events(Call& call) {
    return defer_with_events(call, start_append);
}

} // namespace feedlog::http
