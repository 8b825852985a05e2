#include "routes/claim_wait.hpp"

#include "internal/group_json.hpp"
#include "service/long_poll.hpp"

namespace feedlog::http {

ClaimWait::ClaimWait(const Service& service, Authorization authorization, Group group,
                     const ClaimOptions& options)
    : service_{service}, authorization_{std::move(authorization)}, group_{std::move(group)},
      timeout_{std::min(options.wait, max_timeout)}, poll_{group_, options},
      regexes_{service.regexes, poll_.filter()}, claim_memory_{service.response_memory} {}

std::optional<Response> ClaimWait::attempt(bool expired) {
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    authorization_.recheck();
    if (claim_.events.empty() && !service_.stopping.stop_requested()) {
        next_ = poll_.look(expired);
        if (next_ != ClaimPoll::Next::wait || !expired) {
            return std::nullopt;
        }
    }
    Response response{.content = to_json(claim_)};
    claim_ = {};
    return response;
}

std::function<void()> ClaimWait::pending_commit() {
    if (next_ != ClaimPoll::Next::take) {
        return {};
    }
    return [this] {
        try {
            claim_ = poll_.take(response_budget(service_.response_memory));
            claim_memory_.hold(claim_.events.json().size());
        } catch (const std::exception&) {
            failure_ = std::current_exception();
        }
    };
}

std::function<void()> ClaimWait::rollback() {
    if (claim_.events.empty()) {
        return {};
    }
    return [group = group_, token = claim_.token] {
        try {
            group.release({token});
        } catch (const std::exception&) {
            // The events are released anyway when the lease expires.
            return;
        }
    };
}

} // namespace feedlog::http
