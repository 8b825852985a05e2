#include "client/rate_limiter.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scripted_server.hpp"

#include <feedlog/http/replay.hpp>
#include <feedlog/http/server.hpp>

namespace feedlog::test {
namespace {

using http::HttpReceiver;
using namespace std::chrono_literals;
using Ids = std::vector<Id>;

struct Source {
    Log log = Log::temporary();
    Feed feed = log.feed("f");
    Cursors cursors = log.cursors();
    Ids ids = feed.append(events_with_ids({{1000, 0}, {2000, 0}, {6000, 0}})).ids;
    http::ReplayOptions options{
        .cursors = &cursors, .cursor = "c", .backoff = {.first = 1ms, .longest = 4ms}};

    Position saved() const { return cursors.load(feed.key(), "c").value_or(Cursor{}).position; }

    std::uint64_t send(const ScriptedServer& server,
                       ContentMode mode = ContentMode::structured) const {
        return http::replay(feed, HttpReceiver{server.url(), {.mode = mode}}, options);
    }
};

TEST_CASE("Pauses double up to the longest and respect what a server asks") {
    Backoff backoff{{.first = 100ms, .longest = 500ms}};
    for (const Duration ceiling : {100ms, 200ms, 400ms, 500ms, 500ms}) {
        const Duration pause = backoff.next();
        CHECK((pause >= ceiling / 2 && pause <= ceiling));
    }
    CHECK(backoff.next(9s) == 9s);
    CHECK(backoff.next(99h) == 1h);
    CHECK_FAILS(Backoff{{.first = 0ms}}, invalid_argument, "above zero");
}

TEST_CASE_METHOD(Source, "A replay passes a gap only if it has a handler for gaps") {
    const Feed target = log.feed("target");
    cursors.save(feed.key(), "c", ids[0], 0);
    feed.trim({.through = ids[1]});
    CHECK_FAILS(http::replay(feed, http::FeedReceiver{target}, options), gap, "2000-0");
    CHECK(saved() == ids[0]);
    options.on_gap = [](const Position&, Id) {};
    CHECK(http::replay(feed, http::FeedReceiver{target}, options) == 1);
}

TEST_CASE_METHOD(Source, "A pace follows the rate and the speed and makes up no lost time") {
    const auto offsets = [&](http::RateLimiter limiter, Duration delay = {}) {
        std::vector<Duration> due;
        for (const Event& event : feed.read()) {
            const http::RateLimiter::Instant now{due.empty() ? 0ms : delay};
            due.push_back(std::chrono::round<Duration>(limiter.due(event, now).time_since_epoch()));
        }
        return due;
    };
    CHECK(offsets({4, {}}) == std::vector<Duration>{0ms, 250ms, 500ms});
    CHECK(offsets({{}, 2}) == std::vector<Duration>{0ms, 500ms, 2500ms});
    CHECK(offsets({1, 2}) == std::vector<Duration>{0ms, 1000ms, 3000ms});
    CHECK(offsets({1, {}}, 60s) == std::vector<Duration>{0ms, 59'900ms, 60'900ms});
    CHECK_FAILS(http::RateLimiter(0, {}), invalid_argument, "rate");
}

TEST_CASE("Every mode carries each kind of data and text to a server") {
    const Feed source = Log::temporary().feed("f");
    source.append(Drafts::parse(R"(
        {"type":"t","subject":" \"é\" 100%41 ","datacontenttype":"application/json","data":[19.90]}
        {"type":"t","datacontenttype":"application/json","data":"a\nb"}
        {"type":"t","datacontenttype":"text/plain; charset=utf-8","data":"a\r\nb"}
        {"type":"t","datacontenttype":"image/png","data_base64":"AP8K/w=="}
        {"type":"t","datacontenttype":"application/cloudevents+json","data":{"type":"inner"}}
        {"type":"t","id":"mine","method":"DELETE","subject":"s"})"));
    const Log log = Log::temporary();
    const http::Server server{log, {.listen = "127.0.0.1:0"}};
    const HttpReceiver receiver{
        server.url(),
        {.mode = GENERATE(ContentMode::structured, ContentMode::binary, ContentMode::batch),
         .keep_ids = true,
         .feed = "g"}};
    REQUIRE(http::replay(source, receiver, {}) == 6);

    for (const Event& sent : source.read()) {
        const Event got = log.feed("g").get(sent.id()).value();
        CHECK(got.data() == sent.data());
        for (const char* name : {"type", "source", "subject", "time", "datacontenttype", "method",
                                 "originid", "data_base64"}) {
            CHECK(got.attribute(name) == sent.attribute(name));
        }
    }
}

TEST_CASE("The text of an event cannot add a header") {
    const ScriptedServer hook{reply(204)};
    const HttpReceiver receiver{hook.url(),
                                {.mode = ContentMode::binary, .headers = {{"X-Key", "k"}}}};
    receiver.deliver({{R"({"id":"a","subject":"é \"%\r\nX-Added: 1","data":5})"}}, {});
    const SeenRequest seen = hook.seen().at(0);
    CHECK(seen.header("ce-subject") == "%C3%A9%20%22%25%0D%0AX-Added:%201");
    CHECK(seen.header("content-type") == "application/json");
    CHECK(seen.header("x-key") == "k");
    CHECK_FALSE(seen.headers.contains("x-added"));

    CHECK_FAILS(receiver.deliver({{R"({"id":"a","datacontenttype":"a/b\r\nX: 1"})"}}, {}),
                invalid_argument, "line break");
    CHECK_FAILS(receiver.deliver({{R"({"id":"a","data_base64":"!"})"}}, {}), invalid_event,
                "base64");
    CHECK_FAILS(HttpReceiver(hook.url(), {.headers = {{"A", "b\nC: d"}}}), invalid_argument,
                "break");
    CHECK_FAILS(HttpReceiver(hook.url(), {.headers = {{"A: b", "c"}}}), invalid_argument, "name");
    CHECK_FAILS(HttpReceiver(hook.url(), {.headers = {{"content-LENGTH", "1"}}}), invalid_argument,
                "cannot be given");
    CHECK(hook.seen().size() == 1);
}

TEST_CASE_METHOD(Source, "A forwarded event gets an originid that is its own and lasts") {
    const Feed twin = log.feed("twin");
    twin.append(events_with_ids({ids[0]}));
    twin.append({.type = "t", .id = "mine"});
    const Feed target = Log::temporary().feed("t");
    for (const Feed& source : {feed, feed, twin}) {
        http::replay(source, http::FeedReceiver{target}, {.range = {.limit = 2}});
    }
    const auto origin = [&](std::size_t index) {
        return target.read()[index].attribute("originid");
    };
    CHECK(origin(0) != origin(1));
    CHECK(origin(0) == origin(2));
    CHECK(origin(0) != origin(4));
    CHECK(origin(5) == "mine");
}

TEST_CASE_METHOD(Source, "Failures that may pass are retried with the same event") {
    const std::vector<Reply> failures{reply(408), reply(429), reply(500), Reply{"", true},
                                      reply(507, R"({"code":"no_space"})")};
    const ScriptedServer hook{[&](const SeenRequest& request) {
        return request.number < failures.size() ? failures[request.number] : reply(202);
    }};
    options.backoff.on_retry = [&](const Error&, Duration) { CHECK(saved().is_oldest()); };
    CHECK(send(hook) == 3);
    REQUIRE(hook.seen().size() == 8);
    CHECK(hook.seen()[0].body == hook.seen()[5].body);
    CHECK(saved() == ids[2]);
}

TEST_CASE_METHOD(Source, "A replay waits as long as Retry-After says until it is stopped") {
    const ScriptedServer hook{reply(503, "", "Retry-After: 600\r\n")};
    std::stop_source stop;
    options.backoff.on_retry = [&](const Error&, Duration pause) {
        CHECK(pause == 600s);
        stop.request_stop();
    };
    CHECK_FAILS(http::replay(feed, HttpReceiver{hook.url()}, options, {.stop = stop.get_token()}),
                cancelled, "503");
}

TEST_CASE_METHOD(Source, "A refusal names the event and the cursor resumes there") {
    const ScriptedServer hook{[](const SeenRequest& request) {
        return request.number == 1 ? reply(422, "no") : reply(200);
    }};
    CHECK_FAILS(send(hook), invalid_argument, R"(the event "2000-0", with 1 delivered)");
    CHECK(saved() == ids[0]);

    options.range.last = 1;
    CHECK(http::count_replay(feed, options) == 2);
    CHECK(send(hook) == 2);
    CHECK(send(hook) == 0);
}

TEST_CASE_METHOD(Source, "A refused batch names its bad event or its range") {
    CHECK_FAILS(send(ScriptedServer{reply(400, R"({"code":"invalid_event","index":2})")},
                     ContentMode::batch),
                invalid_event, R"(the event "6000-0")");
    CHECK_FAILS(send(ScriptedServer{reply(400, R"({"index":3})")}, ContentMode::batch),
                invalid_argument, R"("1000-0" through "6000-0")");
    CHECK(saved().is_oldest());
}

TEST_CASE_METHOD(Source, "A batch that is too large is split") {
    feed.append(sample_events(40, 100));
    const Log target = Log::temporary();
    const http::Server server{
        target, {.listen = "127.0.0.1:0", .max_event_bytes = 1000, .max_request_bytes = 2000}};
    const HttpReceiver receiver{server.url() + "/feeds/f",
                                {.mode = ContentMode::batch, .keep_ids = true}};
    CHECK(http::replay(feed, receiver, options) == 43);
    CHECK(target.feed("f").read().json() == feed.read().json());
}

TEST_CASE_METHOD(Source, "A replay stops when someone else moves its cursor") {
    const ScriptedServer hook{[&](const SeenRequest&) {
        cursors.save(feed.key(), "c", Position{}, std::nullopt);
        return reply(200);
    }};
    CHECK_FAILS(send(hook), conflict, "someone else moved");
    CHECK(saved().is_oldest());
}

TEST_CASE_METHOD(Source, "Another server's feed is replayed through its failures") {
    const ScriptedServer foreign{[](const SeenRequest& request) {
        if (request.number % 2 == 0) {
            return reply(503);
        }
        return reply(200, request.parameter("lastEventId").empty() ? R"([{"id":"u","type":"t"}])"
                                                                   : "[]");
    }};
    const http::RemoteFeed remote{foreign.url()};
    CHECK(http::replay(remote, http::FeedReceiver{feed}, options) == 1);
    CHECK(feed.info().count == 4);
    CHECK(to_string(cursors.load(remote.key(), "c")->position) == "u");
}

} // namespace
} // namespace feedlog::test
