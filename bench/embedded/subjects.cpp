// The subject index beside an SQLite table with an index on its subjects.

#include "embedded/subjects.hpp"

#include "embedded/store.hpp"
#include "harness/round.hpp"

namespace feedlog::bench {
namespace {

using OpenIndexed = std::unique_ptr<IndexedStore> (*)(const Folder&);

/// Fills a store in batches of 1,000, and then reads random subjects.
Figures fill_and_read(OpenIndexed open, std::size_t events, std::size_t subjects) {
    const Folder folder;
    const auto store = open(folder);
    OrdersBySubject orders{subjects};
    const Stopwatch filling;
    for (std::size_t sent = 0; sent < events; sent += 1000) {
        store->append(orders.next(1000));
    }
    Figures figures{{"events_per_s", static_cast<double>(events) / filling.elapsed().count()}};

    // This maps the pages.
    store->read_all([](std::string_view) {});
    std::size_t reads = 0;
    std::size_t found = 0;
    const Stopwatch reading;
    for (; reads == 0 || reading.elapsed() < turn(); ++reads) {
        const std::string subject = orders.some_subject();
        store->read_subject(subject, [&](std::string_view event) {
            expect(event.find(subject) != std::string_view::npos, "an event of another subject");
            ++found;
        });
    }
    figures["read_us"] = reading.elapsed().count() * 1e6 / static_cast<double>(reads);
    expect(2 * found > reads * (subjects == 0 ? 1 : events / subjects), "reads missed events");
    return figures;
}

std::vector<Side> beside_sqlite(std::size_t subjects) {
    const std::size_t events = scaled(1'000'000);
    return {{"feedlog", [=] { return fill_and_read(open_indexed_feedlog, events, subjects); }},
            {"sqlite", [=] { return fill_and_read(open_indexed_sqlite, events, subjects); }}};
}

} // namespace

void register_subjects() {
    std::vector<Side> sides = beside_sqlite(scaled(100'000));
    sides.push_back({"large", [] {
                         return fill_and_read(open_indexed_feedlog, scaled(10'000'000),
                                              scaled(1'000'000));
                     }});
    compare("cost/subjects", std::move(sides));
    compare("cost/one_subject", beside_sqlite(1));
    compare("cost/distinct_subjects", beside_sqlite(0));
}

} // namespace feedlog::bench
