#include "http/running.hpp"
#include "support/failure.hpp"
#include "support/process.hpp"
#include "support/scripted_server.hpp"

#include <feedlog/http/remote.hpp>

namespace feedlog::test {
namespace {

TEST_CASE("a server takes compressed bodies") {
    const Running running{{.max_request_bytes = 1000}};
    HttpClient client{running.url};
    const std::string tool = GENERATE("gzip", "zstd");
    const auto post = [&](const std::string& body, const std::string& coding) {
        return client.post("/feeds/f", body, {{"Content-Encoding", coding}});
    };
    const std::string event = std::string{an_event} + std::string(1000 - an_event.size(), ' ');
    const std::string packed = run({tool}, event).out;
    check_problem(post(run({tool}, event + ' ').out, tool), 413, "too_large");
    check_problem(post(packed.substr(0, packed.size() - 1), tool), 400, "invalid_event",
                  "cut short");
    check_problem(post(event, tool), 400, "invalid_event", tool + " data cannot be read");
    check_problem(post(packed, "br"), 415, "unsupported_media_type", "br");
    check_problem(post(packed, "gzip, zstd"), 415, "unsupported_media_type", "on top of");
    CHECK(running.feed.info().count == 0);
    CHECK(post(packed, tool).status == 201);
    CHECK(post(event, "Identity").status == 201);
    CHECK(post(event, "").status == 201);
}

TEST_CASE("a server compresses batches for clients that ask") {
    const Running running;
    fill(running.feed, GENERATE(20U, 900U), 200);
    HttpClient client{running.url};
    const HttpResponse plain = client.get("/feeds/f");
    for (const auto& [accepted, coding] : HttpHeaders{
             {"gzip, deflate", "gzip"}, {"gzip;q=1.0, ZSTD", "zstd"}, {"zstd;q=0, gzip", "gzip"}}) {
        const HttpResponse packed = client.get("/feeds/f", {{"Accept-Encoding", accepted}});
        CHECK(packed.header("content-encoding") == coding);
        CHECK_THAT(packed.header("vary"), Contains("Accept-Encoding"));
        CHECK(packed.header("feed-position") == plain.header("feed-position"));
        CHECK((run({coding, "-d"}, packed.body).out == plain.body));
    }
    CHECK((client.get("/feeds/f", {{"Accept-Encoding", "identity, br"}}).body == plain.body));
}

TEST_CASE("a client asks for compression unless the host is named as loopback") {
    const std::string tool = GENERATE("gzip", "zstd");
    const std::string body = R"([{"id":"a","type":"t"})" + std::string(5000, ' ') + ']';
    const std::string packed = run({tool}, body).out;
    const ScriptedServer server{[&](const SeenRequest& request) {
        return reply(200, request.number < 3 ? packed : packed.substr(0, 20),
                     "Content-Encoding: " + tool + "\r\n");
    }};
    CHECK(http::RemoteFeed{server.url()}.read().size() == 1);
    // Only the resolver knows that this is 127.0.0.1 too.
    CHECK(http::RemoteFeed{server.url("/feed", "127.1")}.read().size() == 1);
    CHECK(server.seen()[0].header("accept-encoding") == "identity");
    CHECK(server.seen()[1].header("accept-encoding") == "zstd, gzip");
    const http::RemoteFeed bounded{server.url(), {.max_response_bytes = 1000}};
    CHECK_FAILS(bounded.read(), bad_response, "longer than the limit");
    CHECK_FAILS(http::RemoteFeed{server.url()}.read(), bad_response, "cut short");
}

TEST_CASE("a shared cache gets 304 until an erasure changes the page") {
    const Site site{{.public_cache = true}};
    const std::vector<Id> ids = fill(site.feed, 5);
    const std::string page = "/feeds/f?lastEventId=0-0&limit=3";
    const HttpResponse first = site.get(page);
    const HttpHeaders condition{{"If-None-Match", R"("other", )" + first.header("etag")}};
    const HttpResponse same = site.get(page, condition);
    CHECK(same.status == 304);
    for (const char* const name : {"etag", "cache-control", "vary"}) {
        CHECK(same.header(name) == first.header(name));
    }
    site.feed.erase({.ids = std::vector{ids[1]}});
    CHECK(ids_in(site.get(page, condition).body) == std::vector{ids[0], ids[2], ids[3]});
    check_problem(site.get("/feeds/f/erasures?after=1-0"), 400, "invalid_argument", "after must");
}

} // namespace
} // namespace feedlog::test
