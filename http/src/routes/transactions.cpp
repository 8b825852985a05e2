#include "internal/append_json.hpp"
#include "internal/scan.hpp"
#include "message/problem.hpp"
#include "routes/append_answer.hpp"
#include "routes/event_body.hpp"
#include "routes/handlers.hpp"
#include "service/read_query.hpp"

#include <algorithm>
#include <list>

namespace feedlog::http {
namespace {

TransactionRequest authorized_request(const Call& call) {
    TransactionRequest request = parse_transaction(
        call.request.body, {.max_event_bytes = call.service.options.max_event_bytes});
    for (auto& [feed, drafts, options] : request.appends) {
        authorize_append(call, feed, options);
        options.stop = call.service.stopping.get_token();
        if (options.producer) {
            options.producer->owner = call.authorization.owner();
        }
    }
    for (const auto& advance : request.advances) {
        call.authorization.require(Scope::consume, advance.feed);
    }
    return request;
}

Response commit_request(const Service& service, TransactionRequest& request) {
    std::list<RegexShare> regexes;
    for (const auto& append : request.appends) {
        regexes.emplace_back(service.regexes, append.options.if_filter);
    }
    Refusal refusal;
    if (const auto committed =
            service.log.commit(take_transaction(service.log, request), refusal)) {
        const bool has_new_events = std::ranges::any_of(
            committed->appends, [](const AppendResult& result) { return result.appended() > 0; });
        return {.status = has_new_events ? 201 : 200, .content = to_json(*committed)};
    }
    if (refusal.advance) {
        return problem(412, "version_mismatch", describe_refusal(request, refusal),
                       json::object{{"advance", *refusal.advance}});
    }
    const std::size_t index = refusal.append.value();
    if (refusal.conflicts_with_itself) {
        return problem(412, "condition_failed", describe_refusal(request, refusal),
                       json::object{{"append", index}});
    }
    return refusal_problem(request.appends.at(index).options, refusal.result, {{"append", index}});
}

} // namespace

Outcome commit_transaction(Call& call) {
    if (pool_for_body(call) != Pool::socket) {
        return defer(Pool::compute, call, [](const Call& large) {
            TransactionRequest request = authorized_request(large);
            return commit_request(large.service, request);
        });
    }
    const auto request = std::make_shared<TransactionRequest>(authorized_request(call));
    // The event loop does not try out the searches of many parts.
    constexpr std::size_t most_tried = 8;
    const bool is_slow =
        request->appends.size() > most_tried ||
        std::ranges::any_of(request->appends, [&](const auto& append) {
            return needs_long_search(call.service.log.feed(append.feed), append.options);
        });
    return defer(is_slow ? Pool::compute : Pool::commit, call,
                 [request](const Call& small) { return commit_request(small.service, *request); });
}

} // namespace feedlog::http
