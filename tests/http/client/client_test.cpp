// The client against servers that are not ours, and that misbehave.

#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "support/scripted_server.hpp"

#include <feedlog/http/remote.hpp>
#include <feedlog/http/server.hpp>

#include <future>

namespace feedlog::test {
namespace {

using http::RemoteFeed;
using namespace std::chrono_literals;

const std::string uuid = "1c6b8c6e-d8d0-4a91-b51c-1f56bd04c758";
const std::string one_event = R"([{"id":"a","type":"t"}])";
const Reply appended = reply(201, R"({"ids":["1-0"],"duplicates":0,"skipped":0})");

Error failure_of(const std::function<void()>& call) {
    try {
        call();
    } catch (const Error& error) {
        return error;
    }
    throw std::logic_error{"the call did not fail"};
}

Batch read_from(const Reply& answer, const http::RemoteOptions& options = {}) {
    const ScriptedServer server{answer};
    return RemoteFeed{server.url(), options}.read();
}

/// A feed that knows only `lastEventId`, and answers with two events at a time.
Reply plain_feed(const SeenRequest& request) {
    const std::map<std::string, std::string> pages{
        {"", R"([{"id":"a","type":"x"},{"id":"b","type":"x"}])"},
        {"b", R"([{"id":"c","type":"y"},{"id":"d","type":"x"}])"}};
    const auto page = pages.find(request.parameter("lastEventId"));
    return reply(200, page == pages.end() ? "[]" : page->second);
}

TEST_CASE("Another server's events become one line each and keep their spelling") {
    const Batch batch =
        read_from(reply(200, "\xEF\xBB\xBF[ {\r\n \"Type\": \"t\", \"id\": \"" + uuid +
                                 R"(", "trace": {"a": 1}, "my_ext": "x",
        "big": 5000000000, "subject": null, "ok": true, "OK": true, "time": "noon",
        "data": {"n": 19.90, "s": "a  b"} } ])"));
    CHECK(batch.json() == R"([{"type":"t","id":")" + uuid +
                              R"(","trace":{"a":1},"myext":"x","big":"5000000000","ok":true,)"
                              R"("time":"noon","data":{"n":19.90,"s":"a  b"}}])");
    CHECK(to_string(batch.position()) == uuid);
    CHECK(batch[0].position() == batch.position());
    CHECK_FALSE(batch.tip());
}

TEST_CASE("An entry with no id ends the batch and is an error once it comes first") {
    const std::string entry = GENERATE(R"({"type":"t"})", R"({"id":7})", R"({"id":""})", "{}",
                                       R"({"id":null})", R"({"id":"$"})", "null", "[]");
    const Batch batch = read_from(
        reply(200, R"([{"id":"a"},)" + entry + R"(,{"id":"c"}])", "Feed-Position: c\r\n"));
    CHECK(batch.json() == R"([{"id":"a"}])");
    CHECK(to_string(batch.position()) == "a");
    CHECK(batch.cut());
    CHECK_FAILS(read_from(reply(200, '[' + entry + ']')), bad_response, "no id");
}

TEST_CASE("A body that is no JSON array is an error and never caught up") {
    const std::string body = GENERATE("", "{}", "null", "<html>", "[", R"([{"id":"a"})", "[] []");
    CHECK_FAILS(read_from(reply(200, body)), bad_response, "not a JSON array");
}

TEST_CASE("The client applies the filter and the limit that a server ignores") {
    const ScriptedServer server{plain_feed};
    const RemoteFeed feed{server.url("/feed?tenant=a%26b")};
    const Filter filter = Filter::any_of("type", {"y"});

    const Batch found = feed.read({.filter = filter});
    CHECK(found.json() == R"([{"id":"c","type":"y"}])");
    CHECK(to_string(found.position()) == "d");
    const Batch part = feed.read({.filter = filter, .partial = true});
    CHECK((part.empty() && part.cut() && to_string(part.position()) == "b"));
    CHECK(to_string(feed.read({.limit = 1}).position()) == "a");
    const Batch end = feed.read({.after = Position::from_text("d&e")});
    CHECK((end.empty() && !end.cut() && to_string(end.position()) == "d&e"));

    CHECK(server.seen().front().parameter("partial") == "true");
    CHECK(server.seen().back().target == "/feed?tenant=a%26b&lastEventId=d%26e");
    CHECK(server.seen().back().connection == 0);
}

TEST_CASE("A start that another server cannot know is refused") {
    const ScriptedServer server{plain_feed};
    const RemoteFeed feed{server.url()};
    CHECK_FAILS(feed.read({.after = Position::tip(), .wait = 1h}), invalid_argument,
                "not a feedlog");
    CHECK_FAILS(feed.read({.since = Time{}}), invalid_argument, "not a feedlog");
    CHECK_FAILS(feed.read({.last = 1}), invalid_argument, "not a feedlog");
    CHECK_FAILS(feed.info(), bad_response, "not as a feedlog server does");
}

TEST_CASE("A server that ignores lastEventId or timeout does not make the client spin") {
    const ScriptedServer repeating{reply(200, one_event)};
    CHECK_FAILS(RemoteFeed{repeating.url()}.read({.after = Position::from_text("a")}), bad_response,
                "ignores lastEventId");

    const ScriptedServer hasty{reply(200, "[]")};
    CHECK(RemoteFeed{hasty.url()}.read({.wait = 300ms}).empty());
    CHECK(hasty.seen().size() <= 3);
}

TEST_CASE("A long wait takes several polls and keeps a gap that an empty one told") {
    const ScriptedServer server{[](const SeenRequest& request) {
        return request.number == 0 ? reply(200, "[]", "Feed-Position: 5-0\r\nFeed-Gap: 5-0\r\n")
                                   : reply(200, R"([{"id":"6-0"}])");
    }};
    const Batch batch = RemoteFeed{server.url()}.read({.after = Id{1, 0}, .wait = 1h});
    CHECK(batch.size() == 1);
    CHECK(batch.gap() == Id{5, 0});
    CHECK(server.seen().at(1).target == "/feed?lastEventId=5-0&timeout=30000");
}

TEST_CASE("The deadline of a read outlasts its long poll") {
    const Log log = Log::temporary();
    log.feed("f").create();
    const http::Server server{log, {.listen = "127.0.0.1:0"}};
    CHECK(RemoteFeed{server.url() + "/feeds/f", {.timeout = 1s}}.read({.wait = 1200ms}).empty());
}

TEST_CASE("Every framing of an answer is read and none past the bound") {
    const std::string head = "HTTP/1.1 200 OK\r\n";
    const Reply answer =
        GENERATE_COPY(reply(200, one_event), Reply{head + "\r\n" + one_event, true},
                      Reply{"HTTP/1.1 103 Early Hints\r\n\r\n" + reply(200, one_event).bytes},
                      Reply{head + "Transfer-Encoding: chunked\r\n\r\n1\r\n[\r\n16\r\n" +
                            one_event.substr(1) + "\r\n0\r\nFeed-Position: z\r\n\r\n"});
    CHECK(to_string(read_from(answer).position()) == "a");
    CHECK_FAILS(read_from(answer, {.max_response_bytes = 10}), bad_response,
                "longer than the limit");
}

TEST_CASE("A broken answer is an error that names the cause") {
    const std::string head = "HTTP/1.1 200 OK\r\n";
    const std::string half = head + "Content-Length: 9\r\n\r\n[]";
    CHECK_FAILS(read_from({half, true}), unavailable, "closed before");
    CHECK_FAILS(read_from({half}, {.timeout = 50ms}), unavailable, "timed out");
    CHECK_FAILS(read_from({}, {.timeout = 50ms}), unavailable, "timed out");
    CHECK_FAILS(read_from({"SSH-2.0-server\r\n\r\n"}), bad_response, "not HTTP");
    CHECK_FAILS(read_from({head + "Content-Length: 99999999999\r\n\r\n["}), bad_response, "limit");
    CHECK_FAILS(read_from({head + "A: " + std::string(99'000, 'a')}), bad_response, "headers");
    CHECK_FAILS(
        read_from({head + "Transfer-Encoding: chunked\r\n\r\n1;" + std::string(99'000, 'a')}),
        bad_response, "chunk");

    const ScriptedServer unframed{Reply{head + "\r\nbytes", true}};
    CHECK_FAILS(http::RemoteLog{unframed.url("")}.backup([](auto) {}), bad_response, "length");
}

TEST_CASE("A stop ends a request that is stalled while other calls go on") {
    const ScriptedServer server{
        [](const SeenRequest& request) { return request.method == "GET" ? Reply{} : appended; }};
    const RemoteFeed feed{server.url(), {.timeout = 1h}};
    std::stop_source stop;
    auto reading = std::async([&] { return feed.read({.stop = stop.get_token()}); });
    REQUIRE(eventually([&] { return server.seen().size() == 1; }));
    CHECK(feed.append({.type = "t"}) == Id{1, 0});
    stop.request_stop();
    CHECK_FAILS(reading.get(), cancelled, "stopped");
}

TEST_CASE("A status becomes a code and the server's text is made safe") {
    CHECK_FAILS(read_from(reply(401)), denied, "answered 401");
    CHECK_FAILS(read_from(reply(403)), denied, "answered 403");
    CHECK_FAILS(read_from(reply(408)), unavailable, "answered 408");
    CHECK_FAILS(read_from(reply(502, "a\x1b[2J")), unavailable, R"("a\u001b[2J")");
    CHECK_FAILS(read_from(reply(500, R"({"code":"damaged","detail":"a\nb"})")), damaged, R"(a\nb)");
    CHECK_FAILS(read_from(reply(307, "", "Location: /new?key=s\r\n")), bad_response,
                R"(to "/new")");

    const std::string lengthy = R"({"detail":")" + std::string(9000, 'a') + "\"}";
    CHECK(std::string{failure_of([&] { read_from(reply(400, lengthy)); }).what()}.size() < 600);
    const auto asked = [](const std::string& value) {
        return failure_of([&] { read_from(reply(429, "", "Retry-After: " + value + "\r\n")); })
            .retry_after();
    };
    CHECK(asked("7") == 7s);
    CHECK(asked("Fri, 31 Dec 1999 23:59:59 GMT") == 0s);
    CHECK(asked("Thu, 01 Jan 2201 00:00:00 GMT") > 24h);
    CHECK_FALSE(asked("soon"));
}

TEST_CASE("A read is repeated on a connection that went stale and an append never is") {
    const ScriptedServer server{[](const SeenRequest& request) {
        return request.number % 2 == 1 ? Reply{"", true} : reply(200, "[]");
    }};
    const RemoteFeed feed{server.url()};
    feed.read();
    CHECK(feed.read().empty());
    CHECK_FAILS(feed.append({.type = "t"}), outcome_unknown, "may have taken effect");
    CHECK(server.seen().size() == 4);
}

TEST_CASE("An append avoids a connection that the server has closed") {
    const ScriptedServer server{Reply{appended.bytes, true}};
    const RemoteFeed feed{server.url()};
    feed.append({.type = "t"});
    REQUIRE(eventually([&] { return server.closed() == 1; }));
    CHECK(feed.append({.type = "t"}) == Id{1, 0});
}

TEST_CASE("An append says whether it may have happened") {
    const auto append_to = [](const Reply& answer) {
        const ScriptedServer server{answer};
        RemoteFeed{server.url()}.append({.type = "t"});
    };
    CHECK_FAILS(append_to(reply(503)), unavailable, "503");
    CHECK_FAILS(append_to(reply(504)), outcome_unknown, "504");
    CHECK_FAILS(append_to(reply(200, "thanks")), outcome_unknown, "thanks");
    CHECK_FAILS(append_to({"garbage\r\n\r\n"}), outcome_unknown, "not HTTP");
}

TEST_CASE("Credentials are sent and never shown") {
    const ScriptedServer server{reply(401)};
    const std::string url = server.url("/feed?access_token=secret", "me:secret%21@127.0.0.1");
    CHECK(RemoteFeed{url}.key().place == server.url());
    CHECK_THROWS_WITH(RemoteFeed{url}.read(), !Contains("secret"));
    CHECK_THROWS_WITH(RemoteFeed(server.url(), {.token = "secret"}).read(), !Contains("secret"));
    CHECK(server.seen().at(0).header("authorization") == "Basic bWU6c2VjcmV0IQ==");
    CHECK(server.seen().at(1).header("authorization") == "Bearer secret");

    CHECK_THROWS_WITH(RemoteFeed{url + " x"}, Contains("malformed") && !Contains("secret"));
    CHECK_THROWS_WITH(RemoteFeed(server.url(), {.token = "secret\r\nA: b"}),
                      Contains("line break") && !Contains("secret"));
    CHECK_FAILS(RemoteFeed{"localhost/feed"}, invalid_argument, "http://");
    CHECK_FAILS(RemoteFeed{"http:///feed"}, invalid_argument, "host");
    CHECK_FAILS(RemoteFeed{"http://127.0.0.1:70000/"}, invalid_argument, "port");
    CHECK_FAILS(RemoteFeed{"http://127.0.0.1:99999/"}, invalid_argument, "port");
}

TEST_CASE("Configuring keeps the settings of a newer server") {
    const ScriptedServer server{reply(200, R"({"maxEvents":5,"newer":"1h"})")};
    RemoteFeed{server.url()}.configure({.compact = true});
    CHECK(server.seen().at(0).method == "PATCH");
    CHECK(server.seen().at(0).body == to_json(Settings{.compact = true}));
}

TEST_CASE("TLS checks the authority and the name or address") {
    const Scratch scratch;
    const Certificate by_name{scratch / "name", "DNS:localhost"};
    const Certificate by_address{scratch / "address", "IP:127.0.0.1"};
    const ScriptedServer named{plain_feed, &by_name};
    const ScriptedServer numbered{plain_feed, &by_address};
    const auto read = [](const std::string& url, const std::string& trusted) {
        return RemoteFeed{url, {.ca_cert = trusted}}.read({.filter = Filter::any_of("id", {"d"})});
    };
    const std::string localhost = named.url("/feed", "localhost");

    CHECK_FAILS(read(localhost, ""), denied, "certificate is refused");
    CHECK_FAILS(read(localhost, by_address.pem), denied, "certificate is refused");
    CHECK_FAILS(read(named.url(), by_name.pem), denied, "IP address mismatch");
    CHECK_FAILS(read(numbered.url("/", "localhost"), by_address.pem), denied, "hostname mismatch");
    CHECK_FAILS(read(localhost, scratch / "none"), invalid_argument, "cannot read PEM");
    CHECK(named.seen().empty());

    CHECK(read(localhost, by_name.pem).size() == 1);
    CHECK(read(numbered.url(), by_address.pem).size() == 1);
    CHECK(named.seen().at(0).server_name == "localhost");
    CHECK(named.seen().at(0).connection == named.seen().at(1).connection);
    CHECK(numbered.seen().at(0).server_name.empty());
}

} // namespace
} // namespace feedlog::test
