#pragma once

#include "internal/scan.hpp"
#include "service/call.hpp"
#include "service/read_query.hpp"

namespace feedlog::http {

/// How many bytes of events the next response may hold.
std::size_t response_budget(const Quota& memory);

/// The 410 response for a reader with `onGap=error`, if the batch is rewound or has a gap.
std::optional<Response> loss_problem(const Batch& batch);

/// A read that scans one slice of the feed in each attempt. It responds once it finds events, or is
/// at the tip when its timeout ends.
class LongPoll final : public Wait {
public:
    struct Caching {
        Duration max_age = default_cache_max_age;
        bool shared = false; ///< Whether shared caches may keep a batch that needs no token.
        std::vector<std::string> held_tags{}; ///< From `If-None-Match`.
    };

    /// The batch is cut to what is left of `memory`.
    LongPoll(Feed feed, Authorization authorization, ReadQuery query, Caching caching,
             Quota& memory, Quota& regexes);

    Duration timeout() const override { return timeout_; }
    bool unfinished() const override { return unfinished_; }
    Watch watch(std::function<void()> woken) const override;
    std::optional<Response> attempt(bool expired) override;

private:
    Response deliver(Batch batch) const;
    bool allow_caching(const Batch& batch, Response& response) const;

    Feed feed_;
    Authorization authorization_;
    Duration timeout_;
    bool gap_is_error_;
    bool goes_backwards_;
    Caching caching_;
    Quota& memory_;
    std::size_t max_bytes_;
    Quota::Share matches_; ///< Reserved for what an unfinished scan has collected.
    RegexShare regexes_;
    Scan scan_;
    bool unfinished_ = false;
    Id reached_;
};

} // namespace feedlog::http
