#pragma once

#include "internal/backlogs.hpp"

#include <feedlog/http/subscriptions.hpp>

#include <algorithm>
#include <map>

namespace feedlog::http {

/// Fills in the lags of pushes, with one count for each feed. `count` takes a feed's name and the
/// names of cursors, and gives their `Backlogs`.
void add_push_lags(std::span<SubscriptionStatus> statuses, const auto& count) {
    std::map<std::string, std::vector<std::string>> pushes;
    for (const SubscriptionStatus& status : statuses) {
        if (status.direction == Direction::push) {
            pushes[status.feed()].push_back(status.name);
        }
    }
    for (const auto& [feed, names] : pushes) {
        for (const Backlog& backlog : count(feed, names).consumers) {
            std::ranges::find(statuses, backlog.cursor.name, &SubscriptionStatus::name)->lag =
                backlog.cursor.lag;
        }
    }
}

} // namespace feedlog::http
