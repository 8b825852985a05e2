// The embedded engine beside SQLite, RocksDB and a plain file.

#include "embedded/cliffs.hpp"
#include "embedded/costs.hpp"
#include "embedded/progress.hpp"
#include "embedded/space.hpp"
#include "embedded/store.hpp"
#include "embedded/subjects.hpp"
#include "harness/round.hpp"

#include <future>

namespace feedlog::bench {
namespace {

using Open = std::unique_ptr<Store> (*)(const Folder&);

/// Looks at every byte, as a consumer would, since a store may hand out a view that nobody has
/// read.
std::size_t count_events(Store& store) {
    std::size_t count = 0;
    store.read_all([&](std::string_view event) {
        count += event.ends_with('}') && event.find('\0') == std::string_view::npos ? 1U : 0U;
    });
    return count;
}

/// SQLite is slower until its journal has grown to 1,000 pages, which it then reuses.
std::size_t warm_up(Store& store) {
    const std::size_t count = scaled(1100);
    EventCycle events;
    for (std::size_t sent = 0; sent < count; ++sent) {
        store.append(events.next(1));
    }
    return count;
}

Figures append(Open open, std::size_t threads, std::size_t batch) {
    const Folder folder;
    const auto store = open(folder);
    const std::size_t held = warm_up(*store);
    const Stopwatch stopwatch;
    const auto work = [&](EventCycle events) {
        std::size_t count = 0;
        for (; count == 0 || stopwatch.elapsed() < turn(); count += batch) {
            store->append(events.next(batch));
        }
        return count;
    };
    std::vector<std::future<std::size_t>> workers;
    while (workers.size() < threads) {
        workers.push_back(std::async(std::launch::async, work, EventCycle{31 * workers.size()}));
    }
    std::size_t count = 0;
    for (auto& worker : workers) {
        count += worker.get();
    }
    const Seconds elapsed = stopwatch.elapsed();
    expect(count_events(*store) == held + count, "what was appended cannot be read back");
    return {{"events_per_s", static_cast<double>(count) / elapsed.count()}};
}

Figures read_warm(Open open) {
    const Folder folder;
    const auto store = open(folder);
    std::size_t held = 0;
    for (EventCycle events; held * mean_event_bytes() < scaled(100'000'000); held += 1000) {
        store->append(events.next(1000));
    }
    count_events(*store);
    const Stopwatch stopwatch;
    std::size_t count = 0;
    for (; count == 0 || stopwatch.elapsed() < turn(); count += held) {
        expect(count_events(*store) == held, "a read missed events");
    }
    return {{"events_per_s", static_cast<double>(count) / stopwatch.elapsed().count()}};
}

/// A side for each of the stores named.
std::vector<Side> sides(const std::vector<std::string>& names,
                        const std::function<Figures(Open)>& measure) {
    const std::map<std::string, Open> stores{{"feedlog", open_feedlog},
                                             {"sqlite", open_sqlite},
                                             {"rocksdb", open_rocksdb},
                                             {"plain", open_plain_file}};
    std::vector<Side> all;
    all.reserve(names.size());
    for (const auto& name : names) {
        all.push_back({name, [measure, open = stores.at(name)] { return measure(open); }});
    }
    return all;
}

} // namespace

void register_rows() {
    const std::vector<std::string> all{"feedlog", "sqlite", "rocksdb", "plain"};
    compare("speed/batches", sides(all, [](Open open) { return append(open, 1, 1000); }));
    compare("speed/threads",
            sides({"feedlog", "rocksdb"}, [](Open open) { return append(open, 64, 1); }));
    compare("speed/single", sides(all, [](Open open) { return append(open, 1, 1); }));
    compare("speed/read", sides({"feedlog", "sqlite", "rocksdb"}, read_warm));
    register_progress();
    register_costs();
    register_cliffs();
    register_subjects();
    register_space();
}

} // namespace feedlog::bench
