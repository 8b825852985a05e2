#pragma once

#include "internal/claim_poll.hpp"
#include "service/call.hpp"
#include "service/read_query.hpp"

namespace feedlog::http {

/// A claim that waits for events. `attempt` only reads. Once it finds events, `pending_commit`
/// claims them on the commit pool. If the client leaves before the response, `rollback` releases
/// them.
class ClaimWait final : public Wait {
public:
    ClaimWait(const Service& service, Authorization authorization, Group group,
              const ClaimOptions& options);

    Duration timeout() const override { return timeout_; }
    bool unfinished() const override { return next_ == ClaimPoll::Next::look; }
    Watch watch(std::function<void()> woken) const override { return poll_.watch(woken); }
    std::optional<Duration> due_in() const override { return poll_.due_in(); }
    std::optional<Response> attempt(bool expired) override;
    std::function<void()> pending_commit() override;
    std::function<void()> rollback() override;

private:
    const Service& service_;
    Authorization authorization_;
    Group group_;
    Duration timeout_;
    ClaimPoll poll_;
    RegexShare regexes_;
    ClaimPoll::Next next_ = ClaimPoll::Next::look;
    Claim claim_; ///< Committed, and not yet part of a response.
    Quota::Share claim_memory_;
    std::exception_ptr failure_;
};

} // namespace feedlog::http
