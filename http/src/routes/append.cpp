#include "internal/scan.hpp"
#include "message/problem.hpp"
#include "routes/append_answer.hpp"
#include "routes/event_body.hpp"
#include "routes/handlers.hpp"
#include "service/read_query.hpp"

#include <feedlog/text.hpp>

#include <charconv>

namespace feedlog::http {
namespace {

AppendOptions tip_condition_of(const Request& request) {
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
    Producer producer{.name = percent_decode(*name), .owner = call.authorization.owner()};
    check_name("producer", producer.name);
    const auto [end, error] =
        std::from_chars(sequence->begin(), sequence->end(), producer.sequence);
    if (error != std::errc{} || end != sequence->end()) {
        throw bad_request("Feed-Sequence must be a whole number from 0, not " + quote(*sequence));
    }
    return producer;
}

Producer producer_in_path(const Call& call) {
    return {.name = call.arguments.at(1), .owner = call.authorization.owner()};
}

Error no_producer(const Call& call) {
    return {ErrorCode::not_found, "the feed " + quote(call.feed().name()) + " knows no producer " +
                                      quote(call.arguments.at(1))};
}

AppendOptions options_of(const Call& call) {
    AppendOptions options = tip_condition_of(call.request);
    options.producer = producer_of(call);
    options.if_subject = call.query.all("ifSubject");
    if (const auto position = call.query.get("ifNoneAfter")) {
        const auto id = Id::try_parse(*position);
        if (!id) {
            throw bad_request("ifNoneAfter must be a read's Feed-Position, or 0-0, not " +
                              quote(*position));
        }
        options.if_none_after = *id;
        options.stop = call.service.stopping.get_token();
    }
    authorize_append(call, call.arguments.at(0), options);
    if (const auto filter = call.query.get("ifFilter")) {
        if (!options.if_none_after) {
            throw bad_request("ifFilter needs ifNoneAfter: give the position of your read, or 0-0");
        }
        options.if_filter = Filter::parse(*filter);
    }
    return options;
}

void start_append(const Call& call, const AppendOptions& options, Respond respond) {
    const RegexShare regexes{call.service.regexes, options.if_filter};
    append_and_respond(call.feed(), read_drafts(call), options, std::move(respond));
}

} // namespace

Outcome append_events(Call& call) {
    AppendOptions options = options_of(call);
    const Pool pool = needs_long_search(call.feed(), options) ? Pool::compute : pool_for_body(call);
    return Deferred{[call = std::move(call), options = std::move(options)](Respond respond) {
                        start_append(call, options, std::move(respond));
                    },
                    pool};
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
