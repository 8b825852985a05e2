// Loads whose cost should not grow with the number of cursors, groups or keys in the file.

#include "embedded/cliffs.hpp"

#include "embedded/store.hpp"
#include "harness/round.hpp"

#include <feedlog/feedlog.hpp>

#include <fmt/format.h>

#include <ctime>
#include <future>

namespace feedlog::bench {
namespace {

Id fill(const Feed& feed, std::size_t count) {
    Id first;
    EventCycle events;
    for (std::size_t sent = 0; sent < count; sent += 1000) {
        const Id id = validate_and_append(feed, events.next(1000)).ids.front();
        first = sent == 0 ? id : first;
    }
    return first;
}

bool is_ready(const std::future<void>& work) {
    return work.wait_for(Seconds{}) == std::future_status::ready;
}

/// The process's CPU time, upkeep included, to move the slowest of this many cursors.
Figures advance_among(std::size_t cursors) {
    const Folder folder;
    const Log log = Log::open(folder / "log");
    const Feed feed = log.feed("orders");
    fill(feed, scaled(50'000));
    const Batch events = feed.read({.limit = SIZE_MAX, .max_bytes = SIZE_MAX});
    std::size_t moves = 0;
    std::size_t slowest = 0;
    const auto move = [&] {
        const Id position = events[std::min(moves++, events.size() - 1)].id();
        log.cursors().save(feed.key(), std::to_string(slowest), position, std::nullopt);
        slowest = slowest + 1 < cursors ? slowest + 1 : 0;
    };
    while (moves < cursors) {
        move();
    }
    feed.configure({.max_events = 100'000, .keep_unconsumed = true});
    const std::clock_t start = std::clock();
    for (const Stopwatch stopwatch; moves == cursors || stopwatch.elapsed() < turn();) {
        move();
    }
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    return {{"cpu_us", seconds * 1e6 / static_cast<double>(moves - cursors)}};
}

/// The longest append to one feed, beside a process's first append to another with this many keys.
Figures append_beside_keys(std::size_t keys) {
    const Folder folder;
    {
        const Feed feed = Log::open(folder / "log").feed("keyed");
        feed.configure({.max_events = 1000, .dedup_window = std::chrono::hours{1}});
        for (std::size_t sent = 0; sent < keys;) {
            Drafts drafts;
            while (drafts.size() < 5000 && sent < keys) {
                drafts.add({.type = "t", .id = std::to_string(sent++), .source = "/"});
            }
            feed.append(drafts);
        }
    }
    const Log log = Log::open(folder / "log");
    EventCycle events;
    validate_and_append(log.feed("orders"), events.next(1));
    const auto first = std::async(std::launch::async,
                                  [&] { log.feed("keyed").append({.type = "t", .id = "new"}); });
    Seconds longest{};
    for (const Stopwatch all; !is_ready(first) || all.elapsed() < 2 * turn();) {
        const Stopwatch one;
        validate_and_append(log.feed("orders"), events.next(1));
        longest = std::max(longest, one.elapsed());
    }
    return {{"longest_ms", longest.count() * 1e3}};
}

/// The time to list 1,000 groups, or as many cursors, that are a million events behind.
Figures list_lagging(bool as_groups) {
    const Folder folder;
    const Log log = Log::open(folder / "log");
    const Feed feed = log.feed("orders");
    const Id first = fill(feed, scaled(1'000'000));
    const std::size_t count = scaled(1000);
    for (std::size_t number = 0; number < count; ++number) {
        feed.group(std::to_string(number)).configure({.start = first});
        log.cursors().save(feed.key(), std::to_string(number), first, 0);
    }
    const auto last_lag = [&] {
        return as_groups ? feed.groups({.limit = count}).at(count - 1).lag
                         : log.cursors().list(feed.key(), {.limit = count}).at(count - 1).lag;
    };
    // This maps the pages.
    expect(last_lag() == feed.info().count - 1, "a lag is wrong");
    const Stopwatch stopwatch;
    last_lag();
    return {{"list_ms", stopwatch.elapsed().count() * 1e3}};
}

/// The share of single appends that are refused during a backup of a log that fills 95% of its cap.
Figures append_beside_backup() {
    const Folder folder;
    const std::size_t bytes = scaled(400'000'000);
    const Log log = Log::open(folder / "log");
    const Feed feed = log.feed("orders");
    feed.configure({.max_bytes = bytes});
    fill(feed, 2 * bytes / mean_event_bytes());
    const LogInfo info = log.info();
    log.set_max_file_bytes((info.file_bytes - info.free_bytes) * 100 / 95 + 100'000);
    EventCycle events;
    validate_and_append(feed, events.next(1));
    const auto copying = std::async(std::launch::async, [&] { backup(log, folder / "backup"); });
    double tried = 0;
    double refused = 0;
    for (; tried == 0 || !is_ready(copying); ++tried) {
        try {
            validate_and_append(feed, events.next(1));
        } catch (const Error& error) {
            expect(error.code() == ErrorCode::no_space, error.what());
            ++refused;
        }
    }
    return {{"refused_percent", 100 * refused / tried}};
}

} // namespace

void register_cliffs() {
    compare("cost/many_cursors", {{"few", [] { return advance_among(10); }},
                                  {"many", [] { return advance_among(scaled(10'000)); }}});
    compare("cost/many_keys", {{"few", [] { return append_beside_keys(10); }},
                               {"many", [] { return append_beside_keys(scaled(5'000'000)); }}});
    compare("cost/many_groups", {{"cursors", [] { return list_lagging(false); }},
                                 {"groups", [] { return list_lagging(true); }}});
    compare("cost/backup_at_cap", {{"feedlog", append_beside_backup}});
}

} // namespace feedlog::bench
