#pragma once

#include "internal/claim_poll.hpp"
#include "service/call.hpp"
#include "service/read_query.hpp"

namespace feedlog::http {

/// One claim. Its attempts only look, and leave the commit to an errand.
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
    Claim claim_; ///< Committed, and not yet part of an answer.
    Quota::Share claim_memory_;
    std::exception_ptr failure_;
};

} // namespace feedlog::http
