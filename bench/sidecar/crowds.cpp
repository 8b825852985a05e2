// What a crowd of waiting clients costs the server's other clients.

#include "sidecar/crowds.hpp"

#include "harness/round.hpp"
#include "sidecar/server.hpp"
#include "support/http_client.hpp"

#include <deque>
#include <thread>

namespace feedlog::bench {
namespace {

constexpr int crowd_rounds = 40;

void post_event(test::HttpClient& producer) {
    expect(producer.post("/feeds/orders", EventCycle{}.next(1).front()).status == 201,
           "an append failed");
}

/// The time of a read of another feed, made just after an append has woken this many SSE readers.
Figures read_beside_streams(std::size_t count) {
    const Folder folder;
    const Server server{feedlog_server(), folder};
    test::HttpClient producer{server.url()};
    test::HttpClient other{server.url()};
    other.post("/feeds/other", R"({"type":"t"})");
    std::deque<test::HttpClient> readers;
    while (readers.size() < count) {
        readers.emplace_back(server.url())
            .send("GET", "/feeds/orders", {}, {{"Accept", "text/event-stream"}});
        readers.back().receive_through("caught-up");
    }
    std::vector<double> times;
    for (int round = 0; round < crowd_rounds; ++round) {
        post_event(producer);
        const Stopwatch stopwatch;
        expect(other.get("/feeds/other").status == 200, "a read failed");
        times.push_back(stopwatch.elapsed().count() * 1e6);
        for (test::HttpClient& reader : readers) {
            reader.receive_through("specversion");
        }
    }
    return {{"p50_us", percentile(times, 0.5)}};
}

/// The time of an append while this many claims wait. New claims replace the served ones after
/// five.
Figures append_beside_claims(std::size_t count) {
    const Folder folder;
    const Server server{feedlog_server(), folder};
    test::HttpClient producer{server.url()};
    expect(producer.request("PUT", "/feeds/orders/groups/g", "{}").status < 300, "no group");
    std::deque<test::HttpClient> workers;
    std::vector<double> times;
    for (int round = 0; round < crowd_rounds; ++round) {
        while (workers.size() < count + times.size()) {
            workers.emplace_back(server.url())
                .send("POST", "/feeds/orders/groups/g/claim",
                      R"({"limit":1,"wait":"1m","lease":"1h"})");
        }
        std::this_thread::sleep_for(turn() / 10);
        for (int index = 0; index < 5; ++index) {
            const Stopwatch stopwatch;
            post_event(producer);
            times.push_back(stopwatch.elapsed().count() * 1e6);
        }
    }
    return {{"p50_us", percentile(times, 0.5)}};
}

} // namespace

void register_crowds() {
    compare("cost/many_streams", {{"few", [] { return read_beside_streams(50); }},
                                  {"many", [] { return read_beside_streams(scaled(5000)); }}});
    compare("cost/many_claims", {{"few", [] { return append_beside_claims(10); }},
                                 {"many", [] { return append_beside_claims(scaled(1000)); }}});
}

} // namespace feedlog::bench
