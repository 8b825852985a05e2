#include "http/running.hpp"
#include "support/failure.hpp"
#include "support/scratch.hpp"

#include <feedlog/http/server.hpp>

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <deque>
#include <future>
#include <set>

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

const std::string long_poll = "/feeds/f?timeout=30000";

std::string post_head(std::size_t length, const std::string& more = {}) {
    return "POST /feeds/f HTTP/1.1\r\nHost: localhost\r\nContent-Length: " +
           std::to_string(length) + "\r\n" + more + "\r\n";
}

std::string padded_event(std::size_t size) {
    return std::string{an_event} + std::string(size - an_event.size(), ' ');
}

bool refuses_connections(const std::string& url) {
    try {
        const HttpClient client{url};
        return false;
    } catch (const std::system_error&) {
        return true;
    }
}

/// Sets how many files the process may open, for as long as it lives.
class FileLimit {
public:
    explicit FileLimit(rlim_t files) {
        getrlimit(RLIMIT_NOFILE, &before_);
        const rlimit limit{files, before_.rlim_max};
        REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    }
    ~FileLimit() { setrlimit(RLIMIT_NOFILE, &before_); }

private:
    rlimit before_{};
};

} // namespace

TEST_CASE("one connection serves request after request", "[threads]") {
    Running site;
    HttpClient client{site.url};
    CHECK(client.post("/feeds/f", an_event).status == 201);
    const auto read = client.get("/feeds/f");
    CHECK(read.body == site.feed.read().json());
    CHECK_THAT(read.header("date"), Matches(R"(\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT)"));
    CHECK(client.request("HEAD", "/feeds/f").header("content-length") ==
          std::to_string(read.body.size()));
    CHECK_FALSE(client.request("DELETE", "/feeds/f").headers.contains("content-length"));
    CHECK(client.get("/feeds/f", {{"Connection", "close"}}).status == 404);
    CHECK(client.receive_until_closed().empty());
}

TEST_CASE("only HTTP 1.0 may leave out Host and it closes unless asked", "[threads]") {
    Running site;
    HttpClient client{site.url};
    client.send_raw("GET /healthz HTTP/1.1\r\n\r\n");
    check_problem(client.receive(), 400, "invalid_argument", "Host");
    client.send_raw("GET /healthz HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    CHECK(client.receive().header("connection") == "keep-alive");
    client.send_raw("GET /healthz HTTP/1.0\r\n\r\n");
    CHECK(client.receive().status == 200);
    CHECK(client.receive_until_closed().empty());
}

TEST_CASE("pipelined requests are answered in order even behind a waiting poll", "[threads]") {
    Running site;
    HttpClient client{site.url};
    client.send("GET", long_poll);
    catch_up(site.url);
    for (int i = 0; i < 1500; ++i) {
        client.send_raw(post_head(an_event.size()).append(an_event));
    }
    const auto first = fill(site.feed, 1);
    CHECK(ids_in(client.receive().body) == first);
    std::vector<std::string> answers(1500);
    std::ranges::generate(answers, [&] { return client.receive().body; });
    CHECK(site.feed.info().count == 1501);
    CHECK_THAT(answers.back(), Contains(to_string(site.feed.tip())));
}

// A sanitizer's allocator does not report to mallinfo2.
TEST_CASE("requests behind waiting polls are not read faster than they are answered",
          "[threads][unsanitized]") {
    Running site;
    HttpClient client{site.url};
    std::string polls;
    while (polls.size() < std::size_t{16} << 20) {
        polls += "GET /feeds/f?timeout=1 HTTP/1.1\r\nHost: localhost\r\n\r\n";
    }
    const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::size_t before = allocated();
    const auto sending = std::async(std::launch::async, [&] { client.send_raw(polls); });
    for (int i = 0; i < 100; ++i) {
        CHECK(client.receive().body == "[]");
    }
    CHECK(allocated() < before + (1 << 20));
    site.server.stop();
    sending.wait();
}

TEST_CASE("a whole URL as the target is served and its host counts instead of Host", "[threads]") {
    Running site;
    HttpClient client{site.url};
    const auto ids = fill(site.feed, 2);
    CHECK(
        ids_in(client.get("HTTP://localhost:1/feeds/f?last=1", {{"Host", "shop.example"}}).body) ==
        std::vector{ids[1]});
    check_problem(client.get("https://shop.example/feeds/f"), 403, "forbidden_host",
                  "shop.example");
    CHECK(client.get("http://localhost?a=/healthz").body == client.get("/").body);
    CHECK(client.get("http://localhost").body == client.get("/").body);
    check_problem(client.get("ftp://localhost/healthz"), 400, "invalid_argument", "must be a path");
}

TEST_CASE("a request that cannot be framed ends the connection with nothing after it run",
          "[threads]") {
    Running site;
    HttpClient client{site.url};
    client.send_raw("POST /feeds/f HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: gzip\r\n\r\n"
                    "DELETE /feeds/f HTTP/1.1\r\nHost: localhost\r\n\r\n");
    check_problem(client.receive(), 400, "invalid_argument", "gzip");
    CHECK(client.receive_until_closed().empty());
    CHECK(site.feed.exists());
}

TEST_CASE("a client that expects 100 Continue gets it unless its body is too large", "[threads]") {
    Running site{{.max_request_bytes = 100}};
    HttpClient client{site.url};
    client.send_raw(post_head(100, "Expect: 100-Continue\r\n"));
    CHECK(client.receive().status == 100);
    client.send_raw(padded_event(100));
    CHECK(client.receive().status == 201);
    client.send_raw(post_head(101, "Expect: 100-continue\r\n"));
    check_problem(client.receive(), 413, "too_large");
}

TEST_CASE("a request may have 16 MiB and the sender of more still gets its answer", "[threads]") {
    Running site;
    HttpClient client{site.url};
    CHECK(client.post("/feeds/f", padded_event(16 << 20)).status == 201);
    check_problem(client.post("/feeds/f", padded_event((16 << 20) + 1)), 413, "too_large", "16");
    CHECK(site.feed.info().count == 1);
}

TEST_CASE("a client that does not read holds up nobody and later gets everything", "[threads]") {
    Running site;
    fill(site.feed, 4, 1'000'000);
    HttpClient slow{site.url};
    for (int i = 0; i < 5; ++i) {
        slow.send("GET", "/feeds/f");
    }
    catch_up(site.url);
    for (int i = 0; i < 5; ++i) {
        CHECK((slow.receive().body == site.feed.read().json()));
    }
}

TEST_CASE("an append wakes every waiting poll", "[threads]") {
    Running site{{.threads = GENERATE(1U, 3U)}};
    std::deque<HttpClient> readers;
    while (readers.size() < 20) {
        readers.emplace_back(site.url).send("GET", long_poll);
    }
    catch_up(site.url);
    auto delivered = std::async(std::launch::async, [&] {
        std::set<std::string> bodies;
        for (HttpClient& reader : readers) {
            bodies.insert(reader.receive().body);
        }
        return bodies;
    });
    CHECK(HttpClient{site.url}.post("/feeds/f", an_event).status == 201);
    REQUIRE(delivered.wait_for(20s) == std::future_status::ready);
    CHECK(delivered.get() == std::set{std::string{site.feed.read().json()}});
}

TEST_CASE("a poll ends empty at its timeout and with 404 when its feed is dropped", "[threads]") {
    Running site;
    HttpClient client{site.url};
    CHECK(client.get("/feeds/f?timeout=20").body == "[]");
    client.send("GET", long_poll);
    catch_up(site.url);
    site.feed.drop();
    check_problem(client.receive(), 404, "not_found");
}

// A sanitizer's allocator does not report to mallinfo2.
TEST_CASE("a waiting poll costs under 8 KiB whatever its request held", "[threads][unsanitized]") {
    constexpr std::size_t polls = 400;
    Running site;
    std::deque<HttpClient> readers;
    const std::size_t before = mallinfo2().uordblks;
    while (readers.size() < polls) {
        readers.emplace_back(site.url).send("GET", long_poll, "",
                                            {{"Cookie", std::string(9000, 'x')}});
    }
    catch_up(site.url);
    const std::size_t each = (mallinfo2().uordblks - before) / polls;
    CHECK(each > 200);
    CHECK(each < 8192);
}

TEST_CASE("concurrent writers each get the id of their own event", "[threads]") {
    Running site{{.threads = GENERATE(1U, 2U)}};
    std::deque<HttpClient> writers;
    while (writers.size() < 32) {
        const std::string number = std::to_string(writers.size());
        writers.emplace_back(site.url).send("POST", "/feeds/f?type=t", number);
    }
    std::vector<std::string> answers;
    answers.reserve(writers.size());
    for (HttpClient& writer : writers) {
        answers.push_back(writer.receive().body);
    }
    REQUIRE(site.feed.info().count == 32);
    for (const Event& event : site.feed.read()) {
        CHECK_THAT(answers.at(std::stoul(std::string{event.data()})),
                   Contains('"' + to_string(event.id()) + '"'));
    }
}

TEST_CASE("one connection too many gets 503 until a waiting client leaves", "[threads]") {
    Running site{{.max_connections = 2}};
    HttpClient first{site.url};
    std::optional<HttpClient> second{site.url};
    CHECK(second->get("/healthz").status == 200);
    second->send("GET", long_poll);
    const auto refused = HttpClient{site.url}.get("/healthz");
    check_problem(refused, 503, "overloaded", "2 connections");
    CHECK(refused.header("retry-after") == "1");
    CHECK_THAT(site.reports(), Contains("answered 503: the server is at its limit"));
    second.reset();
    CHECK(first.get("/healthz").status == 200);
    CHECK(eventually([&] { return HttpClient{site.url}.get("/healthz").status == 200; }));
}

TEST_CASE("bodies beyond the memory for them get 503", "[threads]") {
    Running site{{.max_request_bytes = 1000, .max_body_memory_bytes = 1000}};
    HttpClient slow{site.url};
    slow.send_raw(post_head(1000) + padded_event(900));
    catch_up(site.url);
    CHECK(HttpClient{site.url}.post("/feeds/f", padded_event(100)).status == 201);
    check_problem(HttpClient{site.url}.post("/feeds/f", padded_event(101)), 503, "overloaded");
    slow.send_raw(std::string(100, ' '));
    CHECK(slow.receive().status == 201);
    CHECK(slow.post("/feeds/f", padded_event(1000)).status == 201);
}

TEST_CASE("headers that drip in get 408 while a poll may outlast their timeout", "[threads]") {
    Running site{{.header_timeout = 300ms}};
    HttpClient client{site.url};
    CHECK(client.get("/feeds/f?timeout=400").status == 200);
    client.send_raw("GET /feeds/f HTTP/1.1\r\nSlow: ");
    auto answer = std::async(std::launch::async, [&] { return client.receive(); });
    CHECK(eventually([&] {
        client.send_raw("x");
        return answer.wait_for(20ms) == std::future_status::ready;
    }));
    check_problem(answer.get(), 408, "timeout");
    CHECK(HttpClient{site.url}.receive_until_closed().empty());
}

TEST_CASE("a stalled body gets 408 and an idle connection is closed", "[threads]") {
    Running site{{.transfer_timeout = 50ms, .idle_timeout = 50ms}};
    HttpClient stalled{site.url};
    stalled.send_raw(post_head(100) + padded_event(99));
    check_problem(stalled.receive(), 408, "timeout");
    HttpClient idle{site.url};
    CHECK(idle.get("/feeds/f").body == "[]");
    CHECK(idle.receive_until_closed().empty());
}

TEST_CASE("a client that never reads its response is cut off", "[threads]") {
    Running site{{.max_connections = 1, .transfer_timeout = 50ms}};
    fill(site.feed, 4, 1'000'000);
    const HttpClient deaf{site.url};
    for (int i = 0; i < 20; ++i) {
        deaf.send("GET", "/feeds/f");
    }
    CHECK(eventually([&] { return HttpClient{site.url}.get("/healthz").status == 200; }));
}

// UndefinedBehaviorSanitizer needs descriptors of its own to check a virtual call.
TEST_CASE("running out of descriptors is reported once and the client is served later",
          "[threads][unsanitized]") {
    Running site;
    HttpClient first{site.url};
    CHECK(first.get("/healthz").status == 200);
    const int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    std::optional<FileLimit> limit{static_cast<rlim_t>(lowest_free) + 1};
    HttpClient second{site.url};
    CHECK(eventually([&] { return !site.reports().empty(); }));
    CHECK(first.get("/feeds/f?timeout=250").status == 200);
    limit.reset();
    CHECK(second.get("/healthz").status == 200);
    CHECK(site.reports() == "cannot accept a connection: Too many open files\n");
}

TEST_CASE("stopping answers polls and finishes appends and refuses new requests", "[threads]") {
    Running site{{.stop_timeout = 1min}};
    HttpClient idle{site.url};
    HttpClient polling{site.url};
    HttpClient appending{site.url};
    HttpClient late{site.url};
    polling.send("GET", long_poll);
    appending.send_raw(post_head(an_event.size()));
    late.send_raw("GET /healthz HTTP/1.1\r\n");
    catch_up(site.url);

    auto stopped = std::async(std::launch::async, [&] { site.server.stop(); });
    const auto poll = polling.receive();
    CHECK(poll.body == "[]");
    CHECK(poll.header("connection") == "close");
    CHECK(idle.receive_until_closed().empty());
    CHECK(refuses_connections(site.url));
    late.send_raw("Host: localhost\r\n\r\n");
    check_problem(late.receive(), 503, "stopping");
    appending.send_raw(an_event);
    CHECK(appending.receive().status == 201);
    CHECK(stopped.wait_for(20s) == std::future_status::ready);
    CHECK(site.feed.info().count == 1);
}

TEST_CASE("stopping does not wait for a stalled client beyond its timeout", "[threads]") {
    Running site{{.threads = 2, .transfer_timeout = 1h, .stop_timeout = 50ms}};
    HttpClient stalled{site.url};
    stalled.send_raw(post_head(100, "Expect: 100-continue\r\n"));
    CHECK(stalled.receive().status == 100);
    site.server.stop();
    CHECK(stalled.receive_until_closed().empty());
}

TEST_CASE("a log that was opened for reading serves reads and refuses changes", "[threads]") {
    const Scratch scratch;
    const auto ids = fill(Log::open(scratch / "log").feed("f"), 1);
    const http::Server server{Log::open(scratch / "log", {.access = Access::read}),
                              {.listen = "localhost:0"}};
    HttpClient client{server.url()};
    check_problem(client.post("/feeds/f", an_event), 403, "read_only");
    check_problem(client.request("DELETE", "/feeds/f"), 403, "read_only");
    CHECK(ids_in(client.get("/feeds/f").body) == ids);
}

TEST_CASE("a server listens beyond loopback only with no_auth", "[threads]") {
    const Log log = Log::temporary();
    CHECK_FAILS((http::Server{log, {.listen = "0.0.0.0:0"}}), invalid_argument, "--no-auth");
    CHECK_THAT((http::Server{log, {.listen = "0.0.0.0:0", .no_auth = true}}.url()),
               StartsWith("http://0.0.0.0:"));
}

TEST_CASE("a bad address or option is refused and a port is free again after a stop", "[threads]") {
    Running site;
    for (const auto* listen : {"", "7420", ":7420", "127.0.0.1", "127.0.0.1:65536", "::1:80",
                               "127.0.0.1:http", "unix"}) {
        CHECK_FAILS((http::Server{site.log, {.listen = listen}}), invalid_argument, "HOST:PORT");
    }
    CHECK_FAILS(Running{{.threads = 0}}, invalid_argument, "threads");
    CHECK_FAILS(Running{{.max_connections = 0}}, invalid_argument, "connections");
    CHECK_FAILS(Running{{.header_timeout = 0s}}, invalid_argument, "timeouts");

    const http::ServerOptions same{.listen = site.url.substr(std::string_view{"http://"}.size())};
    CHECK_FAILS((http::Server{site.log, same}), io, "already in use");
    catch_up(site.url);
    site.server.stop();
    catch_up(http::Server{site.log, same}.url());
}

} // namespace feedlog::test
