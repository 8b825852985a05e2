#pragma once

#include "routes/read_query.hpp"
#include "routes/route.hpp"

namespace feedlog::http {

/// One read of a feed, repeated until it finds events or its time is up.
class LongPoll final : public Wait {
public:
    LongPoll(Feed feed, ReadQuery query, Duration cache_max_age);

    Duration timeout() const override { return query_.timeout; }
    Watch watch(std::function<void()> woken) const override;
    std::optional<Response> attempt(bool last) override;

private:
    Response deliver(Batch batch) const;
    Response report_gap() const;

    Feed feed_;
    ReadQuery query_;
    Duration cache_max_age_;
    bool starts_from_id_; ///< As the URL has it. Only then does it always mean the same events.
    Id reached_;
    std::optional<Id> gap_;
};

} // namespace feedlog::http
