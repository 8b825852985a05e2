#include "handles.hpp"
#include "internal/group_json.hpp"
#include "internal/request_json.hpp"
#include "results.hpp"

#include <feedlog/text.hpp>

namespace feedlog::c {
namespace {

struct GroupCall {
    Group group;
    std::string_view request;
    std::stop_token stop;
};

std::string held(bool is_held) {
    return is_held ? "{}" : throw claim_not_held();
}

std::string counted(const std::string& member, std::uint64_t count) {
    return "{\"" + member + "\":" + std::to_string(count) + '}';
}

std::string claim(const GroupCall& call) {
    ClaimOptions options = parse_claim(call.request);
    options.stop = call.stop;
    const Claim claimed = call.group.claim(options);
    if (claimed.events.empty() && call.stop.stop_requested()) {
        throw Error{ErrorCode::cancelled, "the claim was cancelled"};
    }
    return to_json(claimed);
}

std::string act(std::string_view action, const GroupCall& call) {
    const auto& [group, request, stop] = call;
    if (action == "configure") {
        patch_settings(group, request);
        return to_json(group.info());
    }
    if (action == "info") {
        return to_json(group.info());
    }
    if (action == "remove") {
        return counted("removed", group.remove() ? 1 : 0);
    }
    if (action == "claim") {
        return claim(call);
    }
    if (action == "ack") {
        return held(group.ack(parse_ack(request)));
    }
    if (action == "nack") {
        const auto [receipt, options] = parse_nack(request);
        return held(group.nack(receipt, options).has_value());
    }
    if (action == "extend") {
        const auto [receipt, lease] = parse_extension(request);
        return held(group.extend(receipt, lease));
    }
    if (action == "release") {
        return held(group.release(parse_ack(request)));
    }
    if (action == "parked") {
        const auto [after, limit] = parse_list_options(request);
        return to_json(
            group.parked({.after = after.empty() ? Id{} : Id::parse(after), .limit = limit}));
    }
    if (action == "retry") {
        return counted("retried", group.retry(parse_parked_choice(request)));
    }
    if (action == "discard") {
        return counted("discarded", group.discard(parse_parked_choice(request)));
    }
    throw Error{ErrorCode::invalid_argument,
                "the action " + quote(action) +
                    " is unknown: there are configure, info, remove, claim, ack, nack, extend, "
                    "release, parked, retry and discard"};
}

} // namespace
} // namespace feedlog::c

using namespace feedlog::c;

int feedlog_group(feedlog_log log, const char* feed, const char* group, const char* action,
                  const char* request, feedlog_canceller canceller, char** json, char** message) {
    clear(json);
    return guarded(message, [&] {
        required(json, "json");
        const CancellableCall call{log, canceller};
        *json = pack(act(required(action, "action"),
                         {call.handle->feed(feed).group(required(group, "group")),
                          or_empty(request), call.stop_token()}));
    });
}
