// Compression, and returning space to the disk.

#include "embedded/space.hpp"

#include "embedded/store.hpp"
#include "harness/round.hpp"

#include <feedlog/files.hpp>
#include <feedlog/log.hpp>

#include <future>

namespace feedlog::bench {
namespace {

using namespace std::chrono_literals;

/// The JSON of a million orders.
constexpr std::size_t archive_bytes = 312'000'000;

/// A log whose events are all compressed, with its free space returned.
Log archive_of(const Folder& folder, const std::function<Events()>& next_batch) {
    const Log log = Log::open(folder / "log", {.durability = Durability::process, .upkeep = false});
    const Feed feed = log.feed("orders");
    feed.configure({.compress_after = 1ms});
    while (feed.info().bytes < scaled(archive_bytes)) {
        validate_and_append(feed, next_batch());
    }
    while (log.maintain()) {
    }
    shrink(log);
    return log;
}

/// Orders get random subjects, since a short cycle would compress better than real ones.
Figures read_compressed() {
    const Folder folder;
    EventCycle cycle;
    OrdersBySubject orders{scaled(100'000)};
    const bool are_orders = mean_event_bytes() < 1000;
    const Log log =
        archive_of(folder, [&] { return are_orders ? orders.next(1000) : cycle.next(100); });
    const Feed feed = log.feed("orders");
    const FeedInfo info = feed.info();

    std::uint64_t count = 0;
    const Stopwatch reading;
    for (Batch batch = feed.read(); !batch.empty();
         batch = feed.read({.after = batch.position()})) {
        count += batch.size();
    }
    const auto bytes = static_cast<double>(info.bytes);
    Figures figures{{"mb_per_s", bytes / 1e6 / reading.elapsed().count()},
                    {"disk_ratio", static_cast<double>(log.info().disk_bytes) / bytes}};
    expect(count == info.count, "a read missed events");

    std::size_t reads = 0;
    const Stopwatch by_subject;
    for (; are_orders && (reads == 0 || by_subject.elapsed() < turn()); ++reads) {
        feed.read({.filter = Filter::any_of("subject", {orders.some_subject()})});
    }
    if (reads > 0) {
        figures["read_us"] = by_subject.elapsed().count() * 1e6 / static_cast<double>(reads);
    }
    return figures;
}

/// Trims 99% of a gigabyte, and then shrinks the file while one thread appends all the time.
Figures shrink_under_load() {
    const Folder folder;
    const Log log = Log::open(folder / "log");
    const Feed feed = log.feed("orders");
    EventCycle events;
    do {
        validate_and_append(feed, events.next(1000));
    } while (feed.info().bytes < scaled(1'000'000'000));
    const std::uint64_t kept = feed.info().count / 100;

    auto chore = std::async(std::launch::async, [&] {
        feed.trim({.keep = kept});
        shrink(log);
    });
    Seconds longest{};
    do {
        const Stopwatch appending;
        validate_and_append(feed, events.next(1));
        longest = std::max(longest, appending.elapsed());
    } while (chore.wait_for(0s) != std::future_status::ready);
    chore.get();
    return {{"longest_ms", longest.count() * 1e3},
            {"disk_ratio",
             static_cast<double>(log.info().disk_bytes) / static_cast<double>(feed.info().bytes)}};
}

} // namespace

void register_space() {
    compare("speed/compressed", {{"feedlog", read_compressed}});
    compare("cost/shrink", {{"feedlog", shrink_under_load}});
}

} // namespace feedlog::bench
