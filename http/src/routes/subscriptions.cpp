#include "routes/handlers.hpp"
#include "service/pagination.hpp"

#include <feedlog/http/subscriptions.hpp>

namespace feedlog::http {
namespace {

Response show_subscription(const Call& call) {
    return {.content = to_json(subscription_status(call.service.log, call.arguments.at(0)))};
}

Outcome change_subscription(Call& call, void (Subscriptions::*change)(std::string_view) const) {
    return defer(Pool::commit, call, [change](const Call& post) {
        (post.service.log.subscriptions().*change)(post.arguments.at(0));
        return show_subscription(post);
    });
}

} // namespace

Outcome list_subscriptions(Call& call) {
    return defer(Pool::compute, call, [](const Call& list) {
        return list_response("subscriptions", subscription_statuses(list.service.log));
    });
}

Outcome get_subscription(Call& call) {
    return defer(Pool::compute, call, show_subscription);
}

Outcome start_subscription(Call& call) {
    return change_subscription(call, &Subscriptions::start);
}

Outcome stop_subscription(Call& call) {
    return change_subscription(call, &Subscriptions::stop);
}

Outcome restart_subscription(Call& call) {
    return change_subscription(call, &Subscriptions::restart);
}

} // namespace feedlog::http
