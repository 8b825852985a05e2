// `feedlog serve` beside Redis Streams, both on loopback and under the same clients.

#include "harness/round.hpp"
#include "sidecar/clients.hpp"
#include "sidecar/commands.hpp"
#include "sidecar/crowds.hpp"
#include "sidecar/schedule.hpp"

#include <feedlog/id.hpp>

#include <sys/resource.h>

#include <algorithm>
#include <thread>

namespace feedlog::bench {
namespace {

using Acknowledged = std::vector<std::pair<Id, const std::string*>>;

/// Each client sends its next batch once the one before is acknowledged, while `more` says so.
Acknowledged append_while(const Server& server, std::size_t count, std::size_t batch,
                          const std::function<bool(std::size_t sent)>& more) {
    Clients clients{server, count};
    EventCycle events;
    std::vector<Events> open(count);
    std::size_t sent = 0;
    const auto send = [&](std::size_t client) {
        if (sent == 0 || more(sent)) {
            open[client] = events.next(batch);
            clients.append(client, open[client]);
            sent += batch;
        }
    };
    for (std::size_t client = 0; client < count; ++client) {
        send(client);
    }
    Acknowledged acknowledged;
    clients.finish([&](std::size_t client, const Reply& reply) {
        expect(reply.size() == batch, "ids are missing");
        for (std::size_t index = 0; index < batch; ++index) {
            acknowledged.emplace_back(Id::parse(reply[index].id), &open[client][index]);
        }
        send(client);
    });
    return acknowledged;
}

Acknowledged fill(const Server& server, std::size_t count) {
    return append_while(server, 16, 100, [=](std::size_t sent) { return sent < count; });
}

void read_all(const Server& server, const std::function<void(const Reply&)>& visit) {
    Clients clients{server, 1};
    clients.read(0, "0-0", false);
    clients.finish([&](std::size_t, const Reply& reply) {
        if (!reply.empty()) {
            clients.read(0, reply.back().id, false);
            visit(reply);
        }
    });
}

void read_back(const Server& server, Acknowledged acknowledged) {
    std::ranges::sort(acknowledged);
    auto next = acknowledged.begin();
    read_all(server, [&](const Reply& reply) {
        for (const Entry& entry : reply) {
            expect(next != acknowledged.end() && next->first == Id::parse(entry.id), "a wrong id");
            const std::string_view sent = *next++->second;
            expect(entry.json.ends_with(sent.substr(sent.find(R"("data":)"))), "wrong data");
        }
    });
    expect(next == acknowledged.end(), "acknowledged events cannot be read back");
}

Figures append(const ServerKind& kind, std::size_t clients, std::size_t batch) {
    const Folder folder;
    const Server server{kind, folder};
    const Seconds cpu_before = server.cpu_time();
    const Stopwatch stopwatch;
    const auto acknowledged = append_while(
        server, clients, batch, [&](std::size_t) { return stopwatch.elapsed() < turn(); });
    const auto count = static_cast<double>(acknowledged.size());
    Figures figures{{"events_per_s", count / stopwatch.elapsed().count()},
                    {"cpu_us", (server.cpu_time() - cpu_before).count() * 1e6 / count}};
    read_back(server, acknowledged);
    return figures;
}

Figures catch_up(const ServerKind& kind) {
    const Folder folder;
    const Server server{kind, folder};
    read_back(server, fill(server, scaled(50'000'000) / mean_event_bytes()));
    std::size_t count = 0;
    const Stopwatch stopwatch;
    while (count == 0 || stopwatch.elapsed() < turn()) {
        read_all(server, [&](const Reply& reply) { count += reply.size(); });
    }
    return {{"events_per_s", static_cast<double>(count) / stopwatch.elapsed().count()}};
}

/// Events fall due at a fixed rate, and a delivery is timed from then, so a stall counts against
/// every event that it holds up.
Figures delivery(const ServerKind& kind, std::size_t readers, Seconds interval, Seconds length) {
    const Folder folder;
    const Server server{kind, folder};
    Clients clients{server, readers + 1};
    const std::size_t writer = readers;
    for (std::size_t reader = 0; reader < readers; ++reader) {
        clients.read(reader, "0-0", true);
    }
    const auto total = static_cast<std::size_t>(length / interval);
    const Stopwatch stopwatch;
    const auto due = [&](std::size_t event) { return turn() / 2 + interval * event; };
    std::vector<std::size_t> delivered(readers);
    std::vector<double> times;
    bool writing = false;
    const auto handle = [&](std::size_t client, const Reply& reply) {
        if (client == writer) {
            writing = false;
            return;
        }
        expect(!reply.empty(), "a reader timed out");
        for (std::size_t left = reply.size(); left > 0; --left) {
            times.push_back((stopwatch.elapsed() - due(delivered[client]++)).count() * 1e6);
        }
        if (delivered[client] < total) {
            clients.read(client, reply.back().id, true);
        }
    };
    EventCycle events;
    for (std::size_t sent = 0; sent < total;) {
        if (!writing && stopwatch.elapsed() >= due(sent)) {
            clients.append(writer, events.next(1));
            writing = true;
            ++sent;
        }
        clients.poll(writing ? turn() : due(sent) - stopwatch.elapsed(), handle);
    }
    clients.finish(handle);
    expect(times.size() == readers * total, "a reader got an event twice");
    return {{"p50_us", percentile(times, 0.5)}, {"p99_us", percentile(times, 0.99)}};
}

/// Memory with the events held, and the time from a start after a kill until the newest is read.
Figures hold(const ServerKind& kind, std::size_t count) {
    const Folder folder;
    Figures figures;
    Id last_but_one;
    {
        const Server server{kind, folder};
        Acknowledged acknowledged = fill(server, count);
        // Redis rewrites its file in a child, which would outlive the kill.
        do {
            std::this_thread::sleep_for(turn());
        } while (server.has_children());
        figures["private_mb"] = server.private_bytes() / 1e6;
        std::ranges::nth_element(acknowledged, acknowledged.end() - 2);
        last_but_one = acknowledged.end()[-2].first;
    }
    const Stopwatch stopwatch;
    const Server server{kind, folder};
    Clients clients{server, 1};
    clients.read(0, to_string(last_but_one), false);
    clients.finish([](std::size_t, const Reply& reply) { expect(reply.size() == 1, "no tip"); });
    figures["restart_ms"] = stopwatch.elapsed().count() * 1e3;
    return figures;
}

Figures waiting_polls() {
    const Folder folder;
    const Server server{feedlog_server(), folder};
    const double bytes_before = server.private_bytes();
    const std::size_t count = scaled(10'000);
    Clients clients{server, count + 1};
    for (std::size_t client = 0; client < count; ++client) {
        clients.read(client, "0-0", true);
    }
    std::this_thread::sleep_for(turn());
    const Seconds cpu_before = server.cpu_time();
    std::this_thread::sleep_for(3 * turn());
    Figures figures{
        {"idle_cpu_percent", 100 * (server.cpu_time() - cpu_before) / (3 * turn())},
        {"kib_each", (server.private_bytes() - bytes_before) / 1024 / static_cast<double>(count)}};
    clients.append(count, EventCycle{}.next(1));
    clients.finish([](std::size_t, const Reply& reply) { expect(reply.size() == 1, "not woken"); });
    return figures;
}

std::vector<Side> both(const std::function<Figures(const ServerKind&)>& measure,
                       Rewriting rewriting = Rewriting::off) {
    std::vector<Side> sides;
    for (const ServerKind& kind : {feedlog_server(), redis_server(rewriting)}) {
        sides.push_back({kind.name, [=] { return measure(kind); }});
    }
    return sides;
}

void allow_many_sockets() {
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
}

} // namespace

void register_rows() {
    using namespace std::chrono_literals;
    allow_many_sockets();
    compare("speed/clients", both([](const ServerKind& kind) { return append(kind, 64, 1); }));
    compare("speed/hundreds", both([](const ServerKind& kind) { return append(kind, 16, 100); }));
    compare("speed/one_client", both([](const ServerKind& kind) { return append(kind, 1, 1); }));
    compare("speed/catch_up", both(catch_up));
    compare("speed/one_reader",
            both([](const ServerKind& kind) { return delivery(kind, 1, 2ms, 4 * turn()); }));
    compare("speed/many_readers", both([](const ServerKind& kind) {
                return delivery(kind, scaled(1000), 50ms, 20 * turn());
            }));

    auto holders =
        both([](const ServerKind& kind) { return hold(kind, scaled(1'000'000)); }, Rewriting::on);
    holders.push_back({"large", [] { return hold(feedlog_server(), scaled(10'000'000)); }});
    compare("cost/holding", std::move(holders));
    compare("cost/waiting", {{"feedlog", waiting_polls}});
    register_schedule();
    register_crowds();
    register_commands();
}

} // namespace feedlog::bench
