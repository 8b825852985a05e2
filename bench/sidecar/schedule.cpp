// What pending requests cost `feedlog serve`, and how late they reach a reader.

#include "sidecar/schedule.hpp"

#include "harness/round.hpp"
#include "sidecar/clients.hpp"
#include "support/http_client.hpp"

#include <feedlog/feedlog.hpp>

#include <fmt/format.h>

#include <deque>

namespace feedlog::bench {
namespace {

/// Posts requests of one event each over 64 connections.
void schedule_many(const Server& server, std::size_t count) {
    std::deque<test::HttpClient> clients;
    while (clients.size() < 64) {
        clients.emplace_back(server.url());
    }
    EventCycle events;
    for (std::size_t sent = 0; sent < count + clients.size(); ++sent) {
        test::HttpClient& client = clients[sent % clients.size()];
        if (sent >= clients.size()) {
            expect(client.receive().status == 202, "a request was refused");
        }
        if (sent < count) {
            client.send("POST", "/feeds/orders/scheduled?in=1d", events.next(1).front());
        }
    }
}

/// The time from a start after a kill until the server has said how many events are pending.
double restart_ms(const Folder& folder, std::size_t pending) {
    const Stopwatch stopwatch;
    const Server server{feedlog_server(), folder};
    const auto info = test::HttpClient{server.url()}.get("/feeds/orders/info");
    const Seconds elapsed = stopwatch.elapsed();
    expect(FeedInfo::from_json(info.body).scheduled == pending, "requests are lost");
    return elapsed.count() * 1e3;
}

/// Memory in the server that took the requests, and restarts that take turns with an empty log's.
Figures hold_pending(std::size_t count) {
    const Folder full;
    const Folder empty;
    Figures figures;
    {
        const Server server{feedlog_server(), full};
        schedule_many(server, count);
        figures["private_mb"] = server.private_bytes() / 1e6;
    }
    restart_ms(empty, 0);
    std::vector<double> with;
    std::vector<double> without;
    while (with.size() < scaled(101)) {
        with.push_back(restart_ms(full, count));
        without.push_back(restart_ms(empty, 0));
    }
    figures["restart_ms"] = percentile(with, 0.5);
    figures["restart_ratio"] = percentile(with, 0.5) / percentile(without, 0.5);
    return figures;
}

/// Requests go to the last server, and are timed from their due time until a long poll of the
/// first has them.
Figures lateness(std::size_t processes) {
    const Folder folder;
    std::deque<Server> servers;
    while (servers.size() < processes) {
        servers.emplace_back(feedlog_server(), folder);
    }
    test::HttpClient writer{servers.back().url()};
    Clients reader{servers.front(), 1};
    reader.read(0, "0-0", true);
    EventCycle events;
    std::vector<double> times;
    for (std::size_t round = 0; round < scaled(500); ++round) {
        const Time due = system_time() + Duration{10 + round % 17};
        const auto accepted =
            writer.post("/feeds/orders/scheduled?at=" + format_time(due), events.next(1).front());
        expect(accepted.status == 202, "a request was refused");
        std::string last;
        reader.finish([&](std::size_t, const Reply& reply) {
            times.push_back(Seconds{std::chrono::system_clock::now() - due}.count() * 1e3);
            expect(reply.size() == 1, "an event came twice or not at all");
            last = reply.back().id;
        });
        expect(times.back() >= 0, "an event came early");
        reader.read(0, last, true);
    }
    return {{"p50_ms", percentile(times, 0.5)}, {"max_ms", percentile(times, 1)}};
}

} // namespace

void register_schedule() {
    compare("cost/pending", {{"feedlog", [] { return hold_pending(scaled(1'000'000)); }}});
    compare("cost/lateness",
            {{"feedlog", [] { return lateness(1); }}, {"two", [] { return lateness(2); }}});
}

} // namespace feedlog::bench
