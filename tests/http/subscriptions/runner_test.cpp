#include "http/running.hpp"
#include "http/subscriptions/relay.hpp"
#include "internal/subscription_run.hpp"
#include "support/failure.hpp"
#include "support/scripted_server.hpp"

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE_METHOD(Relay, "a restart tries again at once", "[threads]") {
    const ScriptedServer endpoint{reply(503, "", "Retry-After: 3600\r\n")};
    feed.append({.type = "a"});
    push({.url = endpoint.url(), .max_backoff = 1h});
    await(SubscriptionState::retrying);
    subscriptions.restart("s");
    CHECK(eventually([&] { return endpoint.seen().size() == 2; }));
}

TEST_CASE_METHOD(Relay, "a pending retry revives no subscription that was stopped", "[threads]") {
    const ScriptedServer endpoint{reply(503)};
    feed.append({.type = "a"});
    push({.url = endpoint.url()});
    await(SubscriptionState::retrying);
    subscriptions.stop("s");
    subscriptions.restart("s");
    const std::size_t attempts = endpoint.seen().size();

    // Another subscription with the same backoff measures the time.
    const ScriptedServer other{reply(503)};
    Subscription twin = subscriptions.find("s").value();
    twin.name = "t";
    twin.url = other.url();
    twin.running = true;
    subscriptions.add(twin);
    REQUIRE(eventually([&] { return other.seen().size() > 20; }));
    CHECK(endpoint.seen().size() <= attempts + 1);
    CHECK(status().state == SubscriptionState::stopped);
}

TEST_CASE_METHOD(Relay, "of two runners one delivers and the other takes over", "[threads]") {
    const Running target;
    feed.create();
    push({.url = target.url + "/feeds/f"});
    await(SubscriptionState::running);
    const http::SubscriptionRunner second{Log::open(log.path())};

    await(feed.append(sample_events(50)).ids.back());
    runner.stop();
    await(feed.append(sample_events(50)).ids.back());
    CHECK(target.feed.info().count == 100);
}

TEST_CASE_METHOD(Relay, "a subscription whose runner has gone is starting and not stopped") {
    const ScriptedServer endpoint{reply(200)};
    feed.create();
    push({.url = endpoint.url()});
    await(SubscriptionState::running);
    CHECK(status().has_runner);

    runner.stop();
    CHECK(status().desired_running);
    CHECK(status().state == SubscriptionState::starting);
    CHECK_FALSE(status().has_runner);
}

TEST_CASE_METHOD(Relay, "freshness tells of events whatever the intent is") {
    const ScriptedServer endpoint{reply(200)};
    feed.create();
    push({.url = endpoint.url()});
    CHECK_FALSE(status().fresh.has_value());
    push({.url = endpoint.url(), .stale_after = 1h});
    CHECK(status().fresh == false);

    await(feed.append({.type = "a"}));
    subscriptions.stop("s");
    CHECK(status().fresh == true);

    subscriptions.start("s");
    clock_ahead = 2h;
    await(SubscriptionState::running);
    CHECK(status().fresh == false);
}

TEST_CASE_METHOD(Relay, "a stop of the runner cuts a stalled delivery short", "[threads]") {
    const ScriptedServer endpoint{Reply{}};
    feed.append({.type = "a"});
    push({.url = endpoint.url()});
    REQUIRE(eventually([&] { return !endpoint.seen().empty(); }));
    runner.stop();
    CHECK(status().lag == 1);
    CHECK_FALSE(status().last_error);
}

TEST_CASE_METHOD(Relay, "a subscription that no request could be made for is refused") {
    CHECK_FAILS(push({.url = "ftp://127.0.0.1/"}), invalid_argument, "http");
    CHECK_FAILS(push({.url = "http://127.0.0.1/", .headers = {{"Expect", "FEEDLOG_SECRET_A"}}}),
                invalid_argument, "xpect");
    CHECK(subscriptions.names().empty());
    CHECK_FAILS(http::SubscriptionRunner(Log::open(log.path(), {.access = Access::read})),
                read_only, "reading");
}

TEST_CASE("the routes show subscriptions and change their intent but make none") {
    const ScriptedServer endpoint{reply(200)};
    const Running site;
    http::subscribe(site.log, {.name = "a/b",
                               .direction = Direction::push,
                               .feed = "f",
                               .url = endpoint.url(),
                               .running = false});
    HttpClient client{site.url};
    const std::string stopped =
        R"({"name":"a/b","direction":"push","from":"f","to":")" + endpoint.url() +
        R"(","desired":"stopped","state":"stopped","hasRunner":false,"fresh":null,)"
        R"("position":"0-0","lag":0,"deadLettered":0,"lastEventAt":null,"lastContactAt":null,)"
        R"("lastGapAt":null,"lastError":null,"deadLetter":null})";
    CHECK(client.get("/subscriptions").body == R"({"subscriptions":[)" + stopped + "]}");
    CHECK(client.post("/subscriptions/a%2Fb/restart", "").body == stopped);
    check_problem(client.post("/subscriptions/x/start", ""), 404, "not_found");
    CHECK(client.request("PUT", "/subscriptions/x", "{}").status == 405);

    const http::RemoteSubscriptions remote{site.url};
    remote.start("a/b");
    const Id id = site.feed.append({.type = "a"});
    REQUIRE(eventually([&] { return remote.status("a/b").position == id; }));
    remote.stop("a/b");
    CHECK_FALSE(remote.status("a/b").desired_running);
    CHECK(to_json(remote.list().at(0)) == to_json(http::subscription_status(site.log, "a/b")));
}

TEST_CASE("a read-only server leaves subscriptions to others") {
    const ScriptedServer endpoint{reply(200)};
    const Running site{{.read_only = true}};
    http::subscribe(
        site.log, {.name = "s", .direction = Direction::push, .feed = "f", .url = endpoint.url()});
    check_problem(HttpClient{site.url}.post("/subscriptions/s/stop", ""), 403, "read_only");
    CHECK(SubscriptionBoard{site.log.subscriptions()}.take("s"));
}

} // namespace
} // namespace feedlog::test
