#include "message/json.hpp"
#include "message/problem.hpp"
#include "routes/event_body.hpp"
#include "routes/handlers.hpp"

#include <feedlog/text.hpp>

#include <charconv>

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

std::optional<Producer> producer_of(const Call& call) {
    const auto name = call.request.header("feed-producer");
    const auto sequence = call.request.header("feed-sequence");
    if (!name && !sequence) {
        return std::nullopt;
    }
    if (!name || !sequence) {
        throw bad_request("give both Feed-Producer and Feed-Sequence, or neither");
    }
    Producer producer{.name = percent_decode(*name), .owner = call.authorization.token_id()};
    check_name("producer", producer.name);
    const auto [end, error] =
        std::from_chars(sequence->begin(), sequence->end(), producer.sequence);
    if (error != std::errc{} || end != sequence->end()) {
        throw bad_request("Feed-Sequence must be a whole number from 0, not " + quote(*sequence));
    }
    return producer;
}

Producer producer_in_path(const Call& call) {
    return {.name = call.arguments.at(1), .owner = call.authorization.token_id()};
}

Error no_producer(const Call& call) {
    return {ErrorCode::not_found, "the feed " + quote(call.feed().name()) + " knows no producer " +
                                      quote(call.arguments.at(1))};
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
    AppendOptions options = conditions_of(call.request);
    options.producer = producer_of(call);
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

Outcome get_producer(Call& call) {
    const auto state = call.feed().producer(producer_in_path(call));
    if (!state) {
        throw no_producer(call);
    }
    return Response{.content =
                        json::serialize(json::object{{"sequence", state->sequence},
                                                     {"events", state->events},
                                                     {"digest", std::to_string(state->digest)}})};
}

Outcome forget_producer(Call& call) {
    return defer(Pool::commit, call, [](const Call& forget) {
        if (!forget.feed().forget(producer_in_path(forget))) {
            throw no_producer(forget);
        }
        return Response{.status = 204, .content_type = ""};
    });
}

} // namespace feedlog::http
