#include "internal/group_json.hpp"
#include "message/json.hpp"
#include "routes/claim_wait.hpp"
#include "routes/handlers.hpp"
#include "service/long_poll.hpp"
#include "service/pagination.hpp"

#include <feedlog/text.hpp>

namespace feedlog::http {
namespace {

Group group_of(const Call& call) {
    return call.feed().group(call.arguments.at(1));
}

Response receipt_response(bool held) {
    if (!held) {
        throw claim_not_held();
    }
    return {.status = 204, .content_type = ""};
}

} // namespace

Outcome list_groups(Call& call) {
    return defer(Pool::compute, call, [](const Call& list) {
        return list_page("groups", list.query,
                         [&](const ListOptions& options) { return list.feed().groups(options); });
    });
}

Outcome get_group(Call& call) {
    return defer(Pool::compute, call, [](const Call& get) {
        return Response{.content = to_json(group_of(get).info())};
    });
}

Outcome put_group(Call& call) {
    // The response counts the group's lag, which may span the whole feed.
    return defer(Pool::bulk, call, [](const Call& put) {
        const Group group = group_of(put);
        const GroupSettings settings = parse_group_settings(put.request.json_body());
        if (settings.dead_letter) {
            put.authorization.require(Scope::write, *settings.dead_letter);
        }
        group.configure(settings);
        return Response{.content = to_json(group.info())};
    });
}

Outcome delete_group(Call& call) {
    return defer(Pool::bulk, call, [](const Call& removal) {
        const Group group = group_of(removal);
        if (!group.remove()) {
            throw Error{ErrorCode::not_found, "the feed " + quote(group.feed().name()) +
                                                  " has no group " + quote(group.name())};
        }
        return Response{.status = 204, .content_type = ""};
    });
}

Outcome claim_events(Call& call) {
    // The body is parsed on a event loop, so it must be small.
    constexpr std::size_t max_body_bytes = 4096;
    if (call.request.body.size() > max_body_bytes) {
        throw Error{ErrorCode::too_large, "the body of a claim has at most 4 KiB"};
    }
    return std::make_unique<ClaimWait>(call.service, call.authorization, group_of(call),
                                       parse_claim(call.request.json_body()));
}

Outcome ack_events(Call& call) {
    return defer(Pool::commit, call, [](const Call& ack) {
        return receipt_response(group_of(ack).ack(parse_ack(ack.request.json_body())));
    });
}

Outcome nack_events(Call& call) {
    return defer(Pool::commit, call, [](const Call& nack) {
        const auto [receipt, options] = parse_nack(nack.request.json_body());
        const auto nacked = group_of(nack).nack(receipt, options);
        Response response = receipt_response(nacked.has_value());
        response.headers = {{"Feed-Dead-Lettered", std::to_string(nacked->dead_lettered)},
                            {"Feed-Parked", std::to_string(nacked->parked)}};
        return response;
    });
}

Outcome extend_claim(Call& call) {
    return defer(Pool::commit, call, [](const Call& extend) {
        const auto [receipt, lease] = parse_extension(extend.request.json_body());
        return receipt_response(group_of(extend).extend(receipt, lease));
    });
}

Outcome release_events(Call& call) {
    return defer(Pool::commit, call, [](const Call& release) {
        return receipt_response(group_of(release).release(parse_ack(release.request.json_body())));
    });
}

Outcome list_parked(Call& call) {
    return defer(Pool::compute, call, [](const Call& list) {
        const std::string_view after = list.query.get("after").value_or("");
        ParkedOptions options{.after = after.empty() ? Id{} : Id::parse(after),
                              .limit = page_limit(list.query)};
        options.max_bytes =
            std::min(options.max_bytes, response_budget(list.service.response_memory));
        Response response{.content = to_json(group_of(list).parked(options))};
        Authorization{list.authorization}.recheck();
        return response;
    });
}

Outcome retry_parked(Call& call) {
    return defer(Pool::bulk, call, [](const Call& retry) {
        const auto count = group_of(retry).retry(parse_parked_choice(retry.request.json_body()));
        return Response{.content = json::serialize(json::object{{"retried", count}})};
    });
}

Outcome discard_parked(Call& call) {
    return defer(Pool::bulk, call, [](const Call& discard) {
        const ParkedChoice choice = parse_parked_choice(discard.request.json_body());
        return Response{.content = json::serialize(
                            json::object{{"discarded", group_of(discard).discard(choice)}})};
    });
}

} // namespace feedlog::http
