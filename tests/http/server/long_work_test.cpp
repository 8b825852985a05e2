#include "http/running.hpp"
#include "support/scratch.hpp"

#include <feedlog/files.hpp>

#include <deque>

namespace feedlog::test {
namespace {

const std::string rare_events = "/feeds/f?type=rare";

/// Enough for a scan of dozens of slices, and more than a socket's buffers hold.
void fill_haystack(const Feed& feed) {
    for (int i = 0; i < 4; ++i) {
        fill(feed, 1000, 10'000);
    }
}

/// Begins so many scans that, taking turns, they outlast by far what the test does next.
std::deque<HttpClient> begin_scans(const Running& site, std::size_t count) {
    fill_haystack(site.feed);
    std::deque<HttpClient> clients;
    while (clients.size() < count) {
        clients.emplace_back(site.url).send("GET", rare_events);
    }
    return clients;
}

} // namespace

TEST_CASE("a request that comes after long scans is done before them") {
    Running site;
    auto scans = begin_scans(site, 30);
    HttpClient other{site.url};
    REQUIRE(other.get("/healthz").status == 200);
    // Only a scan that is still under way can find this event.
    const Id rare = site.feed.append({.type = "rare"});
    CHECK(ids_in(scans.back().receive().body) == std::vector{rare});
}

TEST_CASE("a scan passes its timeout to reach the tip unless it may be partial") {
    Running site;
    fill_haystack(site.feed);
    const Id rare = site.feed.append({.type = "rare"});
    HttpClient client{site.url};
    for (const std::string more : {"", "&timeout=1", "&last=1"}) {
        CHECK(ids_in(client.get(rare_events + more).body) == std::vector{rare});
    }
    CHECK(client.get("/feeds/f?type=none").header("feed-position") == to_string(rare));

    const std::string partial = rare_events + "&partial=true&timeout=30000&lastEventId=";
    HttpResponse response = client.get(partial);
    CHECK(response.body == "[]");
    for (Id reached; response.body == "[]";) {
        const Id position = Id::parse(response.header("feed-position"));
        REQUIRE(std::exchange(reached, position) < position);
        CHECK(response.header("cache-control") == "no-store");
        response = client.get(partial + to_string(position));
    }
    CHECK(ids_in(response.body) == std::vector{rare});
}

TEST_CASE("a scan ends when its client leaves") {
    Running site{{.max_connections = 31}};
    auto scans = begin_scans(site, 30);
    HttpClient other{site.url};
    REQUIRE(other.get("/healthz").status == 200);
    scans.pop_back();
    REQUIRE(other.get("/healthz").status == 200);
    catch_up(site.url);
    // Its place was free while the scans that began with it were still under way.
    const Id rare = site.feed.append({.type = "rare"});
    CHECK(ids_in(scans.back().receive().body) == std::vector{rare});
}

TEST_CASE("a stop gives an unfinished scan 503 and never an empty batch") {
    Running site;
    auto scans = begin_scans(site, 30);
    catch_up(site.url);
    site.server.stop();
    check_problem(scans.back().receive(), 503, "stopping");
}

TEST_CASE("readers that do not read leave smaller batches for others until they go") {
    Running site{{.max_response_memory_bytes = 5'000'000}};
    const auto ids = fill(site.feed, 400, 10'000);
    std::optional<HttpClient> slow{site.url};
    for (int i = 0; i < 10; ++i) {
        slow->send("GET", "/feeds/f");
    }
    HttpClient other{site.url};
    std::vector<Id> got;
    REQUIRE(eventually([&] { return (got = ids_in(other.get("/feeds/f").body)) != ids; }));
    CHECK(got.size() > 50);
    CHECK(std::equal(got.begin(), got.end(), ids.begin()));
    slow.reset();
    CHECK(eventually([&] { return ids_in(other.get("/feeds/f").body) == ids; }));
}

TEST_CASE("a backup arrives whole and is the same log") {
    Running site;
    fill(site.feed, 300, 10'000);
    HttpClient client{site.url};
    const auto response = client.get("/backup");
    CHECK(response.header("content-type") == "application/octet-stream");
    const Scratch scratch;
    write_file(scratch / "copy", response.body);
    CHECK(verify(scratch / "copy").damage.empty());
    const Log copy = Log::open(scratch / "copy");
    CHECK(copy.info().uuid == site.log.info().uuid);
    CHECK((copy.feed("f").read().json() == site.feed.read().json()));

    client.send("HEAD", "/backup");
    CHECK(client.receive(false).header("content-length") == std::to_string(response.body.size()));
    CHECK(client.get("/healthz").status == 200);
}

TEST_CASE("one backup too many gets 503 until a stalled one is given up") {
    Running site{{.max_backups = 1}};
    fill_haystack(site.feed);
    std::optional<HttpClient> stalled{site.url};
    stalled->send("GET", "/backup");
    REQUIRE(stalled->receive(false).status == 200);
    HttpClient other{site.url};
    check_problem(other.get("/backup"), 503, "overloaded", "backups");
    CHECK(other.request("PUT", "/feeds/f/cursors/c", R"({"position":null})").status == 200);
    stalled.reset();
    CHECK(eventually([&] { return other.get("/backup").status == 200; }));
}

} // namespace feedlog::test
