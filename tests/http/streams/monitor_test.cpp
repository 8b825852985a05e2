#include "http/streams/streaming.hpp"
#include "message/problem.hpp"

#include <feedlog/http/tokens.hpp>

namespace feedlog::test {

using namespace std::chrono_literals;
using Ids = std::vector<Id>;
using Messages = std::vector<std::string>;

namespace {

struct Watcher : Driven {
    explicit Watcher(const Site& site, const std::string& query = {})
        : Driven{site.start("GET", "/monitor" + query, {}, wants_socket)} {}

    Messages send_bytes(std::string_view bytes) {
        stream->receive(bytes);
        return server_frames(drain());
    }

    Messages send(std::string_view message) { return send_bytes(client_frame(message)); }

    /// The one message that answers this one.
    std::string ask(std::string_view message) {
        const Messages answers = send(message);
        REQUIRE(answers.size() == 1);
        return answers[0];
    }

    Messages news() { return server_frames(await()); }
};

std::string told(const std::string& key, const std::string& member, Id position) {
    return R"({"key":")" + key + "\"," + member + R"(,"position":")" + to_string(position) + "\"}";
}

std::string caught_up(const std::string& key, Id position) {
    return told(key, R"("caughtUp":true)", position);
}

std::string events(const std::string& key, const Feed& feed, const Ids& ids) {
    std::string array;
    for (const Id id : ids) {
        array.append(array.empty() ? "[" : ",").append(feed.get(id)->json());
    }
    return told(key, R"("events":)" + array + "]", ids.back());
}

std::string after(Id id) {
    return R"(,"lastEventId":")" + to_string(id) + '"';
}

/// `key` is JSON.
auto is_error(const std::string& key, int status) {
    return StartsWith(R"({"key":)" + key + R"(,"error":{"status":)" + std::to_string(status));
}

} // namespace

TEST_CASE_METHOD(Site, "a subscription from the tip learns its position even if it had no turn") {
    const Id tip = fill(feed, 1)[0];
    fill(service.log.feed("backlog"), 10, 100'000);
    Watcher client{*this};
    client.stream->receive(client_frame(subscribe("a", "backlog")) +
                           client_frame(subscribe("k", "f", R"(,"lastEventId":"$")")));
    client.turn();
    client.turn();
    client.stream->end(http::stopping_problem());
    CHECK(server_frames(client.drain()).at(0) == told("k", R"("events":[])", tip));
}

TEST_CASE_METHOD(Site, "the monitor shakes hands as RFC 6455 has it") {
    const Driven client{start(
        "GET", "/monitor", {},
        with(with(wants_socket, "Connection", "keep-alive, UPGRADE"), "Upgrade", "WebSocket"))};
    CHECK(client.head.status == 101);
    CHECK(client.head.header("sec-websocket-accept") == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
    CHECK(client.head.header("upgrade") == "websocket");
}

TEST_CASE_METHOD(Site, "a handshake that falls short is told what it lacks") {
    const auto with_header = [&](const std::string& name, const std::string& value) {
        return get("/monitor", with(wants_socket, name, value));
    };
    check_problem(get("/monitor"), 426, "upgrade_required", "proxy");
    check_problem(request("HEAD", "/monitor", {}, wants_socket), 426, "upgrade_required");
    check_problem(post("/monitor", "", wants_socket), 405, "method_not_allowed");
    check_problem(with_header("Connection", "close"), 426, "upgrade_required", "Connection");
    check_problem(with_header("Sec-WebSocket-Version", "8"), 426, "upgrade_required", "13");
    CHECK(with_header("Sec-WebSocket-Version", "8").header("sec-websocket-version") == "13");
    for (const auto* key :
         {"", "c2hvcnQ=", "!GhlIHNhbXBsZSBub25jZQ==", "dGhlIHNhbXBsZSBub25jZQAA"}) {
        check_problem(with_header("Sec-WebSocket-Key", key), 400, "invalid_argument", "Key");
    }
    check_problem(with_header("Origin", "https://other.example"), 403, "forbidden_origin");
}

TEST_CASE_METHOD(Site, "a monitor follows each feed under its key until it unsubscribes") {
    const Feed other = service.log.feed("g");
    const Ids old = fill(feed, 3);
    other.create();
    Watcher client{*this};
    CHECK(client.send(subscribe("a", "f", after(old[0]))) ==
          Messages{events("a", feed, from(old, 1)), caught_up("a", old[2])});
    CHECK(client.ask(subscribe("b", "g", R"(,"lastEventId":null,"filter":null)")) ==
          caught_up("b", {}));
    const Ids fresh = fill(other, 2);
    CHECK(client.news() == Messages{events("b", other, fresh)});

    CHECK(client.send(R"( { "unsubscribe" : "b" } )").empty());
    CHECK(client.send(R"({"unsubscribe":"never there"})").empty());
    fill(other, 1);
    const Ids last = fill(feed, 1);
    CHECK(client.news() == Messages{events("a", feed, last)});
}

TEST_CASE_METHOD(Site, "subscribing to a key again replaces what it stood for") {
    const Id tip = fill(feed, 1)[0];
    Watcher client{*this};
    for (int round = 0; round < 2; ++round) {
        CHECK(client.ask(subscribe("a", "f", R"(,"lastEventId":"$")")) == caught_up("a", tip));
    }
    const Ids ids = fill(feed, 1);
    CHECK(client.news() == Messages{events("a", feed, ids)});

    CHECK_THAT(client.ask(subscribe("a", "f", R"(,"filter":1)")), is_error(R"("a")", 400));
    fill(feed, 1);
    CHECK(client.drain().empty());
}

TEST_CASE_METHOD(Site, "a monitor filters exactly and its heartbeat tells how far it has come") {
    const auto add = [&](const std::string& data) {
        return feed.append(Drafts::parse(R"({"type":"t","data":)" + data + "}")).ids[0];
    };
    add("100000000000000000000");
    const Id wanted = add("100000000000000000001");
    Watcher client{*this};
    CHECK(client.send(subscribe("a", "f",
                                R"(,"filter":{"data":{"path":"","eq":100000000000000000001}} )")) ==
          Messages{events("a", feed, {wanted}), caught_up("a", wanted)});
    const Id other = add("1");
    CHECK(client.news().empty());
    CHECK(client.stream->due() == client.now + 15s);
    client.now += 15s;
    CHECK(server_frames(client.drain()) == Messages{told("a", R"("events":[])", other), "ping"});
    client.now += 15s;
    CHECK(server_frames(client.drain()) == Messages{"ping"});
}

TEST_CASE_METHOD(Site, "a monitor tells of a gap before what is left") {
    const Ids ids = fill(feed, 3);
    post("/feeds/f/trim", R"({"keep":1})");
    CHECK(Watcher{*this}.send(subscribe("a", "f", after(ids[0]))) ==
          Messages{told("a", R"("gap":")" + to_string(ids[1]) + '"', ids[1]),
                   events("a", feed, {ids[2]}), caught_up("a", ids[2])});
}

TEST_CASE_METHOD(Site, "a feed that is missing or dropped ends only its own subscription") {
    const Feed other = service.log.feed("g");
    const Id tip = fill(other, 1)[0];
    feed.create();
    Watcher client{*this};
    client.send(subscribe("a", "f"));
    client.send(subscribe("b", "g"));
    CHECK_THAT(client.ask(subscribe("c", "nowhere")), is_error(R"("c")", 404));
    CHECK_THAT(client.ask(subscribe("c", "nowhere", R"(,"lastEventId":"$")")),
               is_error(R"("c")", 404));
    REQUIRE(request("DELETE", "/feeds/g").status == 204);
    const std::string error = client.news().at(0);
    CHECK_THAT(error, is_error(R"("b")", 404));
    CHECK_THAT(error, EndsWith(R"("position":")" + to_string(tip) + "\"}"));
    const Ids ids = fill(feed, 1);
    CHECK(client.news() == Messages{events("a", feed, ids)});
}

TEST_CASE_METHOD(Site, "a bad message to the monitor gets an error and the socket goes on") {
    feed.create();
    Watcher client{*this};
    for (const std::string& keyless : Messages{
             "", "{", "[]", "{}", "{} {}", "1", R"({"subscribe":1})", R"({"subscribe":""})",
             R"({"feed":"f"})", std::string(300, '['), subscribe(std::string(201, 'k'), "f")}) {
        CHECK_THAT(client.ask(keyless), is_error("null", 400));
    }
    for (const std::string& keyed :
         Messages{R"({"subscribe":"a"})", R"({"unsubscribe":"a","feed":"f"})", subscribe("a", ".."),
                  subscribe("a", "f", R"(,"lastEventID":"1-1")"),
                  subscribe("a", "f", R"(,"lastEventId":"x")"),
                  subscribe("a", "f", R"(,"lastEventId":5)"), subscribe("a", "f", R"(,"feed":"f")"),
                  subscribe("a", "f", R"(,"unsubscribe":"a")"),
                  subscribe("a", "f", R"(,"filter":{"sql":"1"})")}) {
        CHECK_THAT(client.ask(keyed), is_error(R"("a")", 400));
    }
    CHECK(client.ask(subscribe("a", "f")) == caught_up("a", {}));
}

TEST_CASE_METHOD(Site, "neither a key nor the text of an event can forge a message") {
    post("/feeds/f?type=t", R"("}],"key":"b"})" + std::string{"\xC2\x88\x02\r\n"},
         {{"Content-Type", "text/plain"}});
    const std::string key = R"(\",\"key\":\"b)";
    CHECK(Watcher{*this}.send(subscribe(key, "f")) ==
          Messages{events(key, feed, {feed.tip()}), caught_up(key, feed.tip())});
}

TEST_CASE_METHOD(Site, "a message may come in fragments with a ping between and in any split") {
    feed.create();
    const std::string text = subscribe("é", "f") + std::string(5000, ' ');
    const std::size_t cut = text.find("é") + 1;
    const std::string bytes = client_frame(text.substr(0, cut), frames::text_start) +
                              client_frame("hi", frames::ping) + client_frame("", frames::pong) +
                              client_frame(text.substr(cut), frames::last_part);
    const std::size_t size = GENERATE(1U, 7U, 4097U, 65536U);
    Watcher client{*this};
    std::string received;
    for (std::size_t at = 0; at < bytes.size(); at += size) {
        client.stream->receive(std::string_view{bytes}.substr(at, size));
        received += client.drain();
    }
    CHECK(server_frames(received) == Messages{"pong hi", caught_up("é", {})});
}

TEST_CASE_METHOD(Site, "a monitor closes with the code for what its client did") {
    const std::string half(std::size_t{64} << 10, ' ');
    const std::vector<std::pair<std::string, int>> cases{
        {client_frame("\x03\xE8", frames::close), 1000},
        {"\x81\x02{}", 1002},
        {client_frame("{}", '\xC1'), 1002},
        {client_frame("{}", '\x83'), 1002},
        {client_frame("{}", frames::last_part), 1002},
        {client_frame(std::string(126, 'p'), frames::ping), 1002},
        {client_frame("{}", frames::binary), 1003},
        {client_frame("\xFF"), 1007},
        {client_frame(half + half + " ").substr(0, 20), 1009},
        {client_frame(half, frames::text_start) + client_frame(half + " ", frames::last_part),
         1009},
    };
    for (const auto& [bytes, code] : cases) {
        Watcher client{*this};
        CHECK(client.send_bytes(bytes + client_frame(subscribe("a", "f"))) ==
              Messages{"close " + std::to_string(code)});
        CHECK(client.ended());
    }
    CHECK_THAT(Watcher{*this}.ask(half + half), is_error("null", 400));
}

TEST_CASE_METHOD(Site, "a monitor bounds its subscriptions and the size of their filters") {
    feed.create();
    Watcher many{*this};
    for (int key = 0; key < 256; ++key) {
        REQUIRE_THAT(many.ask(subscribe(std::to_string(key), "f")), Contains("caughtUp"));
    }
    CHECK_THAT(many.ask(subscribe("a", "f")), is_error(R"("a")", 413));
    CHECK(many.ask(subscribe("0", "f")) == caught_up("0", {}));
    many.send(R"({"unsubscribe":"0"})");
    CHECK(many.ask(subscribe("a", "f")) == caught_up("a", {}));

    Watcher large{*this};
    const std::string filter =
        R"(,"filter":{"exact":{"type":")" + std::string(30'000, 't') + "\"}}";
    for (int key = 0; key < 8; ++key) {
        REQUIRE_THAT(large.ask(subscribe(std::to_string(key), "f", filter)), Contains("caughtUp"));
    }
    CHECK_THAT(large.ask(subscribe("a", "f", filter)), is_error(R"("a")", 413));
}

TEST_CASE_METHOD(Site, "a monitor bounds its regexes however they are spelled") {
    feed.create();
    const std::string filter = R"(,"filter":[{"not":{"data":{"path":"","regex":"a"}}},
                                             {"d\u0061ta":{"path":"","r\u0065gex":"b"}}])";
    Watcher client{*this};
    for (int key = 0; key < 32; ++key) {
        REQUIRE_THAT(client.ask(subscribe(std::to_string(key), "f", filter)), Contains("caughtUp"));
    }
    CHECK_THAT(client.ask(subscribe("a", "f", R"(,"filter":{"data":{"path":"","regex":"a"}})")),
               is_error(R"("a")", 413) && Contains("64 regexes"));
    CHECK_THAT(client.ask(subscribe("a", "f", R"(,"filter":{"not":{"data":{"path":"","regex":"a"}},
                                                           "not":{"exact":{"type":"t"}}})")),
               is_error(R"("a")", 400));
    CHECK(client.ask(subscribe("a", "f", R"(,"filter":{"exact":{"regex":"a"}})")) ==
          caught_up("a", {}));
}

TEST_CASE_METHOD(Site, "a monitor reads no more from a client that has yet to take its answers") {
    Watcher client{*this};
    std::string bytes;
    for (int count = 0; count < 1000; ++count) {
        bytes += client_frame("not JSON");
    }
    client.stream->receive(bytes);
    CHECK(server_frames(client.turn()).size() == 1);
    CHECK_FALSE(client.stream->wants_input());
    CHECK(server_frames(client.drain()).size() == 999);
    CHECK(client.stream->wants_input());
}

TEST_CASE_METHOD(Site, "a long backlog comes in small turns and holds up no other subscription") {
    const Feed other = service.log.feed("g");
    const Ids backlog = fill(feed, 1000, 1000);
    other.create();
    Watcher client{*this};
    client.send(subscribe("live", "g"));
    client.stream->receive(client_frame(subscribe("backlog", "f")));
    const std::string first = client.turn();
    CHECK(first.size() < 140'000);

    client.stream->receive(client_frame(subscribe("late", "g")));
    std::string next = client.turn();
    next += client.turn();
    CHECK(server_frames(next).at(1) == caught_up("late", {}));
    CHECK(ids_in(first + next + client.drain()) == backlog);
}

TEST_CASE_METHOD(Site, "a monitor that is told to end says how far it has come and why") {
    feed.create();
    Watcher client{*this};
    client.send(subscribe("a", "f", R"(,"filter":{"exact":{"type":"rare"}})"));
    const Id left_out = fill(feed, 1)[0];
    CHECK(client.news().empty());
    client.stream->end(http::stopping_problem());
    const Messages last = server_frames(client.drain());
    CHECK(last.at(0) == told("a", R"("events":[])", left_out));
    CHECK_THAT(last.at(1), is_error("null", 503));
    CHECK(last.at(2) == "close 1001");
    CHECK(client.ended());
}

TEST_CASE_METHOD(Site, "a monitor with a token for one feed cannot reach or learn of another") {
    feed.create();
    const auto token =
        http::issue_token(service.log, {.name = "n", .scopes = {Scope::read}, .feeds = {"f"}});
    Watcher client{*this, "?access_token=" + token.secret};
    const std::string message =
        subscribe("b", "g", GENERATE("", R"(,"lastEventId":"$")", R"(,"lastEventId":"1-1")"));
    const std::string while_missing = client.ask(message);
    fill(service.log.feed("g"), 1);
    CHECK_THAT(while_missing, is_error(R"("b")", 403));
    CHECK(client.ask(message) == while_missing);
    CHECK(client.ask(subscribe("a", "f")) == caught_up("a", {}));

    service.log.tokens().revoke(token.id);
    fill(feed, 1);
    const Messages last = client.news();
    CHECK_THAT(last.at(0), is_error("null", 401));
    CHECK(last.at(1) == "close 1008");
}

TEST_CASE("a monitor with no token reaches only the public feeds") {
    const Site site{{.public_read = {"f"}}};
    site.feed.create();
    site.service.log.feed("g").create();
    Watcher client{site};
    CHECK(client.ask(subscribe("a", "f")) == caught_up("a", {}));
    const std::string refusal = client.ask(subscribe("b", "g"));
    CHECK_THAT(refusal, is_error(R"("b")", 401));
    CHECK(client.ask(subscribe("b", "nowhere")) == refusal);
}

} // namespace feedlog::test
