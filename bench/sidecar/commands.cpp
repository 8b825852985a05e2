// An event-sourced service's commands: read a subject, and append if it has not changed.

#include "sidecar/commands.hpp"

#include "harness/round.hpp"
#include "sidecar/server.hpp"
#include "support/http_client.hpp"

#include <feedlog/log.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>

namespace feedlog::bench {
namespace {

constexpr std::size_t command_clients = 32;

/// One thread drives all clients in turn, each with one request open.
class Commander {
public:
    Commander(const Server& server, OrdersBySubject& orders, bool reads_first)
        : client_{server.url()}, orders_{orders}, reads_first_{reads_first} {
        begin();
    }

    /// Takes a response and sends the next request. Returns whether an event was stored.
    bool step(const Feed& feed) {
        const test::HttpResponse response = client_.receive();
        if (response.status == 200) {
            position_ = response.header("feed-position");
            client_.send(
                "POST",
                fmt::format("/feeds/orders?ifNoneAfter={}&ifSubject={}", position_, subject()),
                event_);
            return false;
        }
        expect(response.status == 201 || (response.status == 412 && has_conflict(feed)),
               "a command was refused with no conflict: " + response.body);
        begin();
        return response.status == 201;
    }

private:
    std::string subject() const { return std::string{OrdersBySubject::subject_in(event_)}; }

    bool has_conflict(const Feed& feed) const {
        return !feed.read({.after = Id::parse(position_),
                           .filter = Filter::any_of("subject", {subject()})})
                    .empty();
    }

    void begin() {
        event_ = orders_.next(1).front();
        if (reads_first_) {
            client_.send("GET", "/feeds/orders?subject=" + subject());
        } else {
            client_.send("POST", "/feeds/orders", event_);
        }
    }

    test::HttpClient client_;
    OrdersBySubject& orders_;
    bool reads_first_;
    std::string event_;
    std::string position_;
};

/// On a feed that starts with 10 events for each of 50,000 subjects.
Figures run_commands(bool reads_first) {
    const Folder folder;
    const Server server{feedlog_server(), folder};
    OrdersBySubject orders{scaled(50'000)};
    test::HttpClient filler{server.url()};
    for (std::size_t sent = 0; sent < scaled(500'000); sent += 500) {
        const Events events = orders.next(500);
        expect(filler.post("/feeds/orders", fmt::to_string(fmt::join(events, "\n"))).status == 201,
               "an append failed");
    }
    const Feed feed = Log::open(folder / "log", {.access = Access::read}).feed("orders");
    std::deque<Commander> clients;
    while (clients.size() < command_clients) {
        clients.emplace_back(server, orders, reads_first);
    }
    std::size_t stored = 0;
    const Stopwatch stopwatch;
    while (stored == 0 || stopwatch.elapsed() < 2 * turn()) {
        for (Commander& client : clients) {
            stored += client.step(feed) ? 1U : 0U;
        }
    }
    return {{"events_per_s", static_cast<double>(stored) / stopwatch.elapsed().count()},
            {"private_mb", server.private_bytes() / 1e6}};
}

} // namespace

void register_commands() {
    compare("cost/commands", {{"feedlog", [] { return run_commands(true); }},
                              {"appends", [] { return run_commands(false); }}});
}

} // namespace feedlog::bench
