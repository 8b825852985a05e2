#pragma once

// Appends validated events to a feed, inside a write transaction. An append first matches events
// that the feed already has, then checks its conditions and the free space, and only then edits. So
// a refused append changes nothing, and the other jobs that share its transaction can still commit.

#include "tables/condition.hpp"

#include <feedlog/drafts.hpp>
#include <feedlog/endpoint.hpp>

#include <string>

namespace feedlog {

/// Where and when an append happens, and what it adds to its events.
struct AppendContext {
    std::string feed;
    std::string source; ///< As a JSON string, for events that have none.
    Time now;
    bool mirroring = false; ///< Whether the writer is the subscription that mirrors the feed.
    std::optional<Condition> condition{}; ///< That of the options, as far as it is searched.
};

/// Appends as `Feed::append` describes.
AppendResult append_drafts(WriteContext& write, const AppendContext& context, const Drafts& drafts,
                           const AppendOptions& options);

/// Moves the tip to `lost`, if that is above it, and leaves a gap. With no id, it mints one.
void lose_through(WriteContext& write, const AppendContext& context, std::optional<Id> lost);

/// A feed whose appends are part of a transaction under way.
class FeedInTransaction final : public Appendable {
public:
    FeedInTransaction(WriteContext& write, AppendContext context)
        : write_{write}, context_{std::move(context)} {}

    AppendResult append(const Drafts& drafts, const AppendOptions& options) const override {
        return append_drafts(write_, context_, drafts, options);
    }

private:
    WriteContext& write_;
    AppendContext context_;
};

} // namespace feedlog
