#include "embedded/costs.hpp"

#include "embedded/store.hpp"
#include "harness/round.hpp"

#include <feedlog/log.hpp>

#include <fmt/compile.h>

#include <algorithm>
#include <future>
#include <random>

namespace feedlog::bench {
namespace {

/// For filling a file. The mode changes nothing in its layout.
Log open_unsynced(const Folder& folder) {
    return Log::open(folder / "log", {.durability = Durability::process});
}

Log open_synced(const Folder& folder) {
    return Log::open(folder / "log", {.durability = Durability::disk});
}

double microseconds(Seconds time) {
    return time.count() * 1e6;
}

/// The file's size once `bytes` of events have gone through a feed, over the feed's cap, or with
/// none over what it holds. A batch ends early at half of `bytes`.
double file_ratio(std::size_t bytes, std::size_t data_bytes, std::size_t batch,
                  const Settings& settings) {
    const Folder folder;
    const Log log = open_unsynced(folder);
    const Feed feed = log.feed("orders");
    feed.configure(settings);
    Drafts drafts;
    while (drafts.size() < batch && drafts.bytes() < bytes / 2) {
        drafts.add({.type = "t", .source = "/", .data = '"' + std::string(data_bytes, 'x') + '"'});
    }
    feed.append(drafts);
    const std::size_t batch_bytes = feed.info().bytes;
    for (std::size_t sent = batch_bytes; sent < bytes; sent += batch_bytes) {
        feed.append(drafts);
    }
    return static_cast<double>(log.info().file_bytes) /
           static_cast<double>(settings.max_bytes.value_or(feed.info().bytes));
}

/// The ratio for each size of data and of batch, and the worst of them.
Figures worst_file_ratio(std::size_t bytes, const std::vector<std::size_t>& data_sizes,
                         const std::vector<std::size_t>& batches, const Settings& settings = {}) {
    Figures figures;
    for (const std::size_t data : data_sizes) {
        for (const std::size_t batch : batches) {
            const double ratio = file_ratio(bytes, data, batch, settings);
            figures[fmt::format("{}x{}", batch, data)] = ratio;
            figures["ratio"] = std::max(figures["ratio"], ratio);
        }
    }
    return figures;
}

/// The sizes lie just past where one more event fits a page or a segment.
Figures file_size() {
    return worst_file_ratio(scaled(110'000'000), {0, 180, 2000, 4100, 8200, 22'000, 33'000, 66'000},
                            {1, 7, 1000});
}

Figures steady_retention() {
    const std::size_t cap = scaled(100'000'000);
    return worst_file_ratio(20 * cap, {180, 4100}, {20, 1000}, {.max_bytes = cap});
}

/// The mean time of an operation that is repeated for a turn.
double mean_microseconds(const std::function<void()>& operation) {
    const Stopwatch stopwatch;
    int count = 0;
    for (; count == 0 || stopwatch.elapsed() < turn(); ++count) {
        operation();
    }
    return microseconds(stopwatch.elapsed() / count);
}

/// Appends to a random feed, and reads one event at a random place.
Figures at_scale(std::size_t feeds, std::size_t events_each) {
    const Folder folder;
    EventCycle events;
    std::vector<std::pair<std::string, Id>> places;
    std::mt19937 random{1};
    {
        const Log log = open_unsynced(folder);
        const std::size_t batch = std::min<std::size_t>(events_each, 1000);
        for (std::size_t count = 0; count < feeds * events_each; count += batch) {
            const std::string name = fmt::format("feed-{}", count / events_each);
            const auto ids = validate_and_append(log.feed(name), events.next(batch)).ids;
            for (std::size_t at = 0; at < batch; at += 100) {
                places.emplace_back(name, batch == 1 ? Id{} : ids[at]);
            }
        }
    }
    const Log log = open_synced(folder);
    const auto seek_to = [&](const std::pair<std::string, Id>& place) {
        const auto batch = log.feed(place.first).read({.after = place.second, .limit = 1});
        expect(batch.size() == 1, "a seek found nothing");
    };
    const auto seek = [&] { seek_to(places[random() % places.size()]); };
    const auto append = [&] {
        validate_and_append(log.feed(places[random() % places.size()].first), events.next(1));
    };
    // This maps the pages.
    std::ranges::for_each(places, seek_to);
    return {{"seek_us", mean_microseconds(seek)}, {"append_us", mean_microseconds(append)}};
}

/// Each subject comes twice in a row, so that compaction has to rewrite every segment.
void fill_with_pairs(const Feed& feed, std::size_t count) {
    const Events first = EventCycle{}.next(1000);
    std::vector<std::string> events{first.begin(), first.end()};
    for (std::size_t sent = 0; sent < count;) {
        for (auto& event : events) {
            fmt::format_to(&event[event.find("order-") + 6], "{}", 200'000 + sent++ / 2);
        }
        validate_and_append(feed, events);
    }
}

/// Appends at a fixed rate while another thread does `chore` to a feed of a million events. An
/// append is timed from when it was due, so a stall counts against every one that it holds up.
Figures append_beside(const std::function<void(const Feed&)>& chore) {
    constexpr std::chrono::milliseconds interval{2};
    const Folder folder;
    fill_with_pairs(open_unsynced(folder).feed("orders"), scaled(1'000'000));
    const Feed feed = open_synced(folder).feed("orders");
    EventCycle events;
    validate_and_append(feed, events.next(1));
    const Stopwatch stopwatch;
    const auto work = [&] {
        chore(feed);
        return stopwatch.elapsed();
    };
    const auto ended = std::async(std::launch::async, work).share();
    std::vector<double> times;
    for (Seconds due{}; ended.wait_for(due - stopwatch.elapsed()) != std::future_status::ready ||
                        due < ended.get();
         due += interval) {
        validate_and_append(feed, events.next(1));
        times.push_back(microseconds(stopwatch.elapsed() - due));
    }
    return {{"p99_us", percentile(times, 0.99)}};
}

/// Batches of 1,000 events, each with an id of its producer's that is as long as a UUID.
Figures append_identified(const Settings& settings) {
    const Folder folder;
    const Feed feed = open_synced(folder).feed("orders");
    feed.configure(settings);
    const Events first = EventCycle{}.next(1000);
    std::vector<std::string> events{first.begin(), first.end()};
    for (auto& event : events) {
        event.insert(1, R"("id":"00000000-4c6b-4c6e-9d8d-000000000000",)");
    }
    std::uint64_t count = 0;
    const Stopwatch stopwatch;
    while (count < scaled(1'000'000)) {
        for (auto& event : events) {
            fmt::format_to(&event[31], FMT_COMPILE("{}"), ++count + 100'000'000'000);
        }
        validate_and_append(feed, events);
    }
    const Seconds elapsed = stopwatch.elapsed();
    expect(feed.info().count == count, "events were taken for duplicates");
    return {{"events_per_s", static_cast<double>(count) / elapsed.count()}};
}

} // namespace

void register_costs() {
    measure_once("cost/file_size", file_size);
    measure_once("cost/retention", steady_retention);
    compare("cost/scale", {{"small", [] { return at_scale(1, scaled(100'000)); }},
                           {"large", [] { return at_scale(1, scaled(10'000'000)); }},
                           {"many", [] { return at_scale(scaled(100'000), 1); }}});

    const auto rest = [](const Feed&) { std::this_thread::sleep_for(2 * turn()); };
    const auto trim = [](const Feed& feed) { feed.trim({.keep = 1}); };
    const auto compact = [](const Feed& feed) { feed.compact(); };
    compare("cost/upkeep", {{"quiet", [=] { return append_beside(rest); }},
                            {"trim", [=] { return append_beside(trim); }},
                            {"compact", [=] { return append_beside(compact); }}});

    const Settings window{.dedup_window = std::chrono::hours{1}};
    compare("cost/duplicates", {{"without", [] { return append_identified({}); }},
                                {"with", [=] { return append_identified(window); }}});
}

} // namespace feedlog::bench
