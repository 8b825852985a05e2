#pragma once

#include <feedlog/cursors.hpp>
#include <feedlog/error.hpp>
#include <feedlog/group.hpp>

namespace feedlog::tools {

/// Calls `visit` with the `FeedInfo` of each feed of a local or a remote log.
template <typename AnyLog, typename Visit>
void for_each_feed(const AnyLog& log, const Visit& visit) {
    for (auto page = log.feeds(); !page.empty(); page = log.feeds({.after = page.back().name})) {
        for (const auto& feed : page) {
            visit(feed);
        }
    }
}

/// Calls `visit` with each `GroupInfo` of a local or a remote feed, and does nothing if the
/// feed has just been dropped.
template <typename AnyFeed, typename Visit>
void for_each_group(const AnyFeed& feed, const Visit& visit) {
    for (ListOptions options;;) {
        std::vector<GroupInfo> page;
        try {
            page = feed.groups(options);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::not_found) {
                throw;
            }
        }
        for (const GroupInfo& group : page) {
            visit(group);
        }
        if (page.size() < options.limit) {
            return;
        }
        options.after = page.back().name;
    }
}

/// Calls `visit` with each `Cursor` of one of a log's feeds.
template <typename AnyLog, typename Visit>
void for_each_cursor(const AnyLog& log, const FeedKey& feed, const Visit& visit) {
    const auto cursors = log.cursors();
    for (auto page = cursors.list(feed); !page.empty();
         page = cursors.list(feed, {.after = page.back().name})) {
        for (const Cursor& cursor : page) {
            visit(cursor);
        }
    }
}

/// The position of a reader whose next event is the first that was appended from this time on.
template <typename AnyFeed>
Id position_at(const AnyFeed& feed, Time time) {
    const Batch before = feed.read({.last = 1, .until = time});
    return before.empty() ? feed.info().trimmed_through.value_or(Id{}) : before[0].id();
}

} // namespace feedlog::tools
