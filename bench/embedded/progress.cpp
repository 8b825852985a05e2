// What consumers commit, one change at a time, beside an UPDATE of one row in SQLite.

#include "embedded/progress.hpp"

#include "embedded/store.hpp"
#include "harness/round.hpp"

#include <feedlog/feedlog.hpp>

namespace feedlog::bench {
namespace {

/// The rate of `commit`, which gets the number of calls before it, once both sides are warm.
Figures commit_rate(const std::function<void(std::size_t)>& commit) {
    const std::size_t warm_up = scaled(1100);
    for (std::size_t count = 0; count < warm_up; ++count) {
        commit(count);
    }
    const Stopwatch stopwatch;
    std::size_t count = 0;
    for (; count == 0 || stopwatch.elapsed() < turn(); ++count) {
        commit(warm_up + count);
    }
    return {{"events_per_s", static_cast<double>(count) / stopwatch.elapsed().count()}};
}

struct FilledLog {
    Folder folder;
    Log log = Log::open(folder / "log");
    Feed feed = log.feed("orders");
    std::vector<Id> ids;

    FilledLog() {
        for (EventCycle events; ids.size() < 30'000;) {
            std::ranges::copy(validate_and_append(feed, events.next(1000)).ids,
                              std::back_inserter(ids));
        }
    }
};

Figures save_cursors() {
    const FilledLog filled;
    const FeedKey key = filled.feed.key();
    return commit_rate([&](std::size_t count) {
        filled.log.cursors().save(key, "mailer", filled.ids[count % filled.ids.size()],
                                  std::nullopt);
    });
}

/// A claim and its ack count as two changes, since SQLite needs an UPDATE for each.
Figures claim_and_ack() {
    const FilledLog filled;
    const Group group = filled.feed.group("workers");
    group.configure();
    ClaimReceipt held;
    return commit_rate([&](std::size_t count) {
        if (count % 2 == 0) {
            held.claim = group.claim({.limit = 1}).token;
        } else {
            expect(group.ack(held), "an ack was refused");
        }
    });
}

Figures update_rows() {
    const Folder folder;
    const auto update = sqlite_row_updater(folder);
    return commit_rate(update);
}

} // namespace

void register_progress() {
    compare("speed/cursors", {{"feedlog", save_cursors}, {"sqlite", update_rows}});
    compare("speed/claims", {{"feedlog", claim_and_ack}, {"sqlite", update_rows}});
}

} // namespace feedlog::bench
