#include "routes/claim_wait.hpp"

#include "internal/group_json.hpp"
#include "service/long_poll.hpp"

namespace feedlog::http {

ClaimWait::ClaimWait(const Service& service, Authorization pass, Group group,
                     const ClaimOptions& options)
    : service_{service}, pass_{std::move(pass)}, group_{std::move(group)},
      timeout_{std::min(options.wait, max_timeout)}, claiming_{group_, options},
      regexes_{service.regexes, claiming_.filter()}, claim_memory_{service.response_memory} {}

std::optional<Response> ClaimWait::attempt(bool expired) {
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    pass_.recheck();
    if (claim_.events.empty() && !service_.stopping.stop_requested()) {
        next_ = claiming_.look(expired);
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
            claim_ = claiming_.take(room_in(service_.response_memory));
            claim_memory_.hold(claim_.events.json().size());
        } catch (const std::exception&) {
            failure_ = std::current_exception();
        }
    };
}

std::function<void()> ClaimWait::undoing() {
    if (claim_.events.empty()) {
        return {};
    }
    return [group = group_, token = claim_.token] {
        try {
            group.release({token});
        } catch (const std::exception&) {
            // The end of the lease gives the events back too.
            return;
        }
    };
}

} // namespace feedlog::http
