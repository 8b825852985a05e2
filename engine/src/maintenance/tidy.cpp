#include "feeds/compression.hpp"
#include "store/garbage.hpp"
#include "store/open_log.hpp"
#include "store/scrubbing.hpp"
#include "tables/cursor_table.hpp"
#include "tables/retention.hpp"

#include <feedlog/files.hpp>
#include <feedlog/tidy.hpp>

#include <algorithm>

namespace feedlog {
namespace {

/// Each step plans in a snapshot first, so that a feed with nothing to remove costs no commit.
std::uint64_t apply_retention(const OpenLog& log, const std::string& feed, bool dry_run) {
    const Time now = log.now();
    std::uint64_t removed = 0;
    {
        const Txn transaction = log.read();
        TipMarker marker = TipMarker::read(transaction, feed);
        update_consumed(transaction, marker);
        const TrimGoal goal = TrimGoal::of_retention(marker, now);
        if (dry_run) {
            return marker.count - plan_trim(transaction, marker, goal, SIZE_MAX).count;
        }
        if (goal.is_met_by(marker)) {
            return 0;
        }
    }
    const auto step = [&](WriteContext& write) {
        FeedEditor& editor = write.edit(feed);
        const std::uint64_t before = editor.marker().count;
        const bool trimmed = editor.apply_retention(now);
        return std::pair{before - std::min(before, editor.marker().count), trimmed};
    };
    for (;;) {
        const auto [count, trimmed] = log.write(step);
        removed += count;
        if (trimmed) {
            return removed;
        }
    }
}

void each_feed_of(const Log& log, const std::function<void(const FeedInfo&)>& visit) {
    for (auto page = log.feeds(); !page.empty(); page = log.feeds({.after = page.back().name})) {
        std::ranges::for_each(page, visit);
    }
}

} // namespace

Tidied tidy(const Log& log, const TidyOptions& options, const Control& control) {
    Tidied tidied;
    const auto tidy_feed = [&](const FeedInfo& feed) {
        tidied.trimmed += apply_retention(OpenLog::of(log), feed.name, options.dry_run);
        if (options.by_subject || feed.settings.compact) {
            tidied.compacted += log.feed(feed.name).compact({.dry_run = options.dry_run}, control);
        }
        if (!options.dry_run) {
            compress_feed(OpenLog::of(log), feed.name, control.stop);
        }
    };
    if (options.feed) {
        tidy_feed(log.feed(*options.feed).info());
    } else {
        each_feed_of(log, tidy_feed);
    }
    return tidied;
}

void shrink(const Log& log, const Control& control) {
    const OpenLog& open = OpenLog::of(log);
    // With no room for this work, what is free already must still go back to the disk.
    try {
        each_feed_of(log,
                     [&](const FeedInfo& feed) { compress_feed(open, feed.name, control.stop); });
        collect_garbage(open, control.stop);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::no_space) {
            throw;
        }
    }
    if (!release_free_pages(open, usual_scrub_patience, control.stop)) {
        throw Error{ErrorCode::busy, "a long read, such as a backup, still needs some of the free "
                                     "pages: try again when it has ended"};
    }
}

} // namespace feedlog
