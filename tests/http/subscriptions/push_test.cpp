#include "http/running.hpp"
#include "http/subscriptions/relay.hpp"
#include "support/failure.hpp"
#include "support/remains.hpp"
#include "support/scripted_server.hpp"

namespace feedlog::test {
namespace {

bool holds_type(const SeenRequest& request, const std::string& type) {
    return request.body.find(R"("type":")" + type + '"') != std::string::npos;
}

ScriptedServer::Script refusing_bad_with(int status) {
    return [status](const SeenRequest& request) {
        return reply(holds_type(request, "bad") ? status : 200, "{}");
    };
}

TEST_CASE_METHOD(Relay, "a push delivers in order in each mode", "[threads]") {
    const auto mode = GENERATE(ContentMode::structured, ContentMode::binary, ContentMode::batch);
    const Running target;
    append_types(feed, {"a", "b"});
    push({.url = target.url + "/feeds/f", .mode = mode});
    await(feed.tip());
    await(feed.append({.type = "c", .data = R"({"total":19.90})"}));

    CHECK(types_in(target.feed) == Types{"a", "b", "c"});
    CHECK(target.feed.read()[2].data() == R"({"total":19.90})");
    CHECK(status().lag == 0);
    CHECK(log.cursors().load(feed.key(), "s")->position == feed.tip());
}

TEST_CASE_METHOD(Relay, "a push waits for its feed and can keep ids and filter") {
    const Running target;
    push({.url = target.url + "/feeds/f",
          .filter = Filter::parse(R"({"exact":{"type":"a"}})"),
          .keep_ids = true});
    const auto ids = append_types(feed, {"a", "b", "a", "b"});
    await(ids[3]);
    CHECK(read_ids(target.feed) == std::vector{ids[0], ids[2]});
}

TEST_CASE_METHOD(Relay, "a push sends the same event again after a failure that may pass") {
    const Reply failure = GENERATE(reply(408), reply(429), reply(500), reply(503), Reply{"", true});
    const ScriptedServer endpoint{
        [&](const SeenRequest& request) { return request.number < 3 ? failure : reply(202); }};
    const auto ids = append_types(feed, {"a", "b"});
    push({.url = endpoint.url(), .dead_letter = "dead"});
    await(ids[1]);

    const auto seen = endpoint.seen();
    REQUIRE(seen.size() == 5);
    CHECK(holds_type(seen[0], "a"));
    CHECK(seen[3].body == seen[0].body);
    CHECK(holds_type(seen[4], "b"));
    CHECK_FALSE(dead.exists());
}

TEST_CASE_METHOD(Relay, "a push gives up on an event after its attempts, and on no other") {
    const auto mode = GENERATE(ContentMode::structured, ContentMode::batch);
    const ScriptedServer endpoint{refusing_bad_with(GENERATE(500, 404))};
    const auto ids = append_types(feed, {"a", "bad", "c"});
    push({.url = endpoint.url(), .mode = mode, .dead_letter = "dead", .max_attempts = 3});
    await(ids[2]);
    CHECK(types_in(dead) == Types{"bad"});
    CHECK(dead.read()[0].attribute("deadattempts") == "3");
    CHECK(status().dead_letter == "dead");
}

TEST_CASE_METHOD(Relay, "a push waits for a response for as long as its timeout says") {
    const ScriptedServer silent{Reply{}};
    append_types(feed, {"a"});
    push({.url = silent.url(), .timeout = Duration{50}});
    REQUIRE(eventually([&] { return silent.seen().size() > 5; }));
    CHECK_THAT(await_error(), Contains("timed out"));
}

TEST_CASE_METHOD(Relay, "a push that cannot sign sends nothing") {
    const ScriptedServer endpoint{reply(204)};
    append_types(feed, {"a"});
    push({.url = endpoint.url(),
          .dead_letter = "dead",
          .sign_from_env = GENERATE("FEEDLOG_SECRET_UNSET", "FEEDLOG_SECRET_SHOP"),
          .max_attempts = 1});
    CHECK_THAT(await_error(), !Contains("opensesame"));
    CHECK(endpoint.seen().empty());
    CHECK_FALSE(dead.exists());
}

TEST_CASE_METHOD(Relay, "an event that is refused blocks a push until a seek passes it") {
    const ScriptedServer endpoint{refusing_bad_with(422)};
    const auto ids = append_types(feed, {"a", "bad", "c"});
    push({.url = endpoint.url("/feed?debug=1")});
    CHECK_THAT(await_error(), Contains("422") && Contains(to_string(ids[1])));
    CHECK(status().position == ids[0]);
    CHECK(status().lag == 2);

    subscriptions.seek("s", ids[1]);
    await(ids[2]);
    CHECK(holds_type(endpoint.seen().back(), "c"));
}

TEST_CASE_METHOD(Relay, "only the event that is refused goes to a push's dead-letter feed") {
    const ScriptedServer endpoint{refusing_bad_with(GENERATE(400, 413, 422))};
    const auto mode = GENERATE(ContentMode::structured, ContentMode::batch);
    const auto ids = append_types(feed, {"a", "b", "bad", "c", "d"});
    push({.url = endpoint.url(), .mode = mode, .dead_letter = "dead"});
    await(ids.back());

    Types accepted;
    for (const SeenRequest& request : endpoint.seen()) {
        for (const char* const type : {"a", "b", "c", "d"}) {
            if (holds_type(request, type) && !holds_type(request, "bad")) {
                accepted.emplace_back(type);
            }
        }
    }
    CHECK(accepted == Types{"a", "b", "c", "d"});
    CHECK(types_in(dead) == Types{"bad"});
    const Event letter = dead.read()[0];
    CHECK_THAT(letter.attribute("deadreason").value(), Contains("answered 4"));
    CHECK(letter.attribute("deadby") == "s");
    CHECK(letter.attribute("deadfeed") == "f");
    CHECK(letter.attribute("deadid") == to_string(ids[2]));
    CHECK(status().dead_lettered == 1);
    await_report(to_string(ids[2]));
}

TEST_CASE_METHOD(Relay, "a push neither sends nor keeps an event that is erased from its batch") {
    const auto ids = append_types(feed, {"bad", "a", "bad", "c"});
    const ScriptedServer endpoint{[&](const SeenRequest& request) {
        if (request.number < 2) {
            feed.erase({.ids = std::vector{ids[2 * request.number]}});
        }
        return refusing_bad_with(422)(request);
    }};
    push({.url = endpoint.url(), .dead_letter = "dead"});
    await(ids.back());
    CHECK(endpoint.seen().size() == 3);
    CHECK(holds_type(endpoint.seen().back(), "c"));
    CHECK_FALSE(dead.exists());
}

TEST_CASE_METHOD(Relay, "a push sends the trimmed events of its batch, but no erased one") {
    const auto ids = append_types(feed, {"a", "trimmed", "erased", "b", "c"});
    const ScriptedServer endpoint{[&](const SeenRequest& request) {
        if (request.number == 0) {
            feed.erase({.ids = std::vector{ids[2]}});
            feed.trim({.keep = 1});
        }
        return reply(200);
    }};
    push({.url = endpoint.url()});
    await(ids.back());
    REQUIRE(feed.info().trimmed_through >= ids[2]);
    const auto seen = endpoint.seen();
    REQUIRE(seen.size() == 3);
    CHECK(holds_type(seen[1], "trimmed"));
    CHECK(holds_type(seen[2], "c"));
}

TEST_CASE_METHOD(Relay, "an erasure clears what an endpoint has quoted in a push's error") {
    const ScriptedServer endpoint{reply(410, R"({"detail":"no ann@example.com"})")};
    const Id id = feed.append({.type = "a"});
    push({.url = endpoint.url()});
    await_report("ann@example.com");
    REQUIRE_THAT(status().last_error.value(), Contains("ann@example.com"));
    GENERATE(true, false) ? feed.erase({.ids = std::vector{id}}) > 0 : feed.drop();
    CHECK_THAT(status().last_error.value(), Contains("endpoint is gone"));
    CHECK_FALSE(holds(log.path(), "ann@example.com"));
}

TEST_CASE_METHOD(Relay, "a refusal that is not the event's fault blocks a push at that event") {
    const int refusal = GENERATE(301, 307, 401, 403, 404, 415, 503);
    const ScriptedServer elsewhere{reply(200)};
    const ScriptedServer endpoint{reply(refusal, "", "Location: " + elsewhere.url() + "\r\n")};
    const Id id = feed.append({.type = "a"});
    push({.url = endpoint.url(), .dead_letter = "dead"});

    CHECK_THAT(await_error(), Contains(std::to_string(refusal)) && Contains(to_string(id)));
    REQUIRE(eventually([&] { return endpoint.seen().size() > 2; }));
    CHECK(status().lag == 1);
    CHECK_FALSE(dead.exists());
    CHECK(elsewhere.seen().empty());
}

TEST_CASE_METHOD(Relay, "a 410 stops a push at its event") {
    const ScriptedServer endpoint{refusing_bad_with(410)};
    const auto ids = append_types(feed, {"a", "bad", "c"});
    push({.url = endpoint.url(), .dead_letter = "dead"});
    await(SubscriptionState::stopped);

    CHECK_THAT(status().last_error.value(), Contains("410") && Contains(to_string(ids[1])));
    CHECK(status().position == ids[0]);
    CHECK(endpoint.seen().size() == 2);
    CHECK_FALSE(dead.exists());
}

TEST_CASE_METHOD(Relay, "Retry-After outlasts the runner but not its time or an operator") {
    const ScriptedServer endpoint{[](const SeenRequest& request) {
        return request.number == 0 ? reply(429, "", "Retry-After: 1800\r\n") : reply(200);
    }};
    const Id id = feed.append({.type = "a"});
    push({.url = endpoint.url()});
    await_error();
    runner.stop();
    std::optional<http::SubscriptionRunner> next{log};
    CHECK_THAT(await_error(), Contains("429"));
    CHECK(endpoint.seen().size() == 1);

    if (GENERATE(true, false)) {
        subscriptions.restart("s");
    } else {
        next.reset();
        clock_ahead = std::chrono::minutes{31};
        next.emplace(log);
    }
    await(id);
}

TEST_CASE_METHOD(Relay, "a push's dead letter counts its attempts and holds no secret") {
    const ScriptedServer endpoint{[](const SeenRequest& request) {
        return reply(request.number < 2 ? 503 : 400, request.header("x-key"));
    }};
    const Id id = feed.append({.type = "a"});
    push({.url = endpoint.url(),
          .headers = {{"X-Key", "FEEDLOG_SECRET_SHOP"}},
          .dead_letter = "dead"});
    await(id);
    CHECK_THAT(std::string{dead.read().json()}, Contains("400") && !Contains("opensesame"));
    CHECK(dead.read()[0].attribute("deadattempts") == "3");
}

TEST_CASE_METHOD(Relay, "credentials are sent and never shown") {
    const ScriptedServer endpoint{[](const SeenRequest& request) {
        return reply(401, request.target + request.header("x-key") + ' ' +
                              request.header("authorization"));
    }};
    feed.append({.type = "a"});
    push({.url = endpoint.url("/hook?key=querysecret", "someone:urlsecret@127.0.0.1"),
          .headers = {{"X-Key", "FEEDLOG_SECRET_SHOP"}}});
    await_error();

    const SeenRequest request = endpoint.seen().at(0);
    CHECK(request.header("x-key") == "Bearer opensesame");
    CHECK(request.header("authorization") == "Basic c29tZW9uZTp1cmxzZWNyZXQ=");
    CHECK(status().to == endpoint.url("/hook"));
    const std::string shown = to_json(status()) + await_report("401");
    for (const char* const secret : {"opensesame", "querysecret", "urlsecret", "c29tZW9u"}) {
        CHECK_THAT(shown, !Contains(secret));
    }
}

TEST_CASE_METHOD(Relay, "a push sends nothing while its secret is not set") {
    const ScriptedServer endpoint{reply(200)};
    feed.append({.type = "a"});
    push({.url = endpoint.url(), .headers = {{"X-Key", "FEEDLOG_SECRET_OTHER"}}});
    CHECK_THAT(await_error(), Contains("FEEDLOG_SECRET_OTHER"));
    CHECK(endpoint.seen().empty());
}

TEST_CASE_METHOD(Relay, "a push tells of events that were trimmed before their delivery") {
    const ScriptedServer endpoint{reply(200)};
    const auto ids = append_types(feed, {"a", "b"});
    push({.url = endpoint.url(), .running = false});
    feed.trim({.through = ids[0]});
    subscriptions.start("s");
    await(ids[1]);

    await_report("has lost events");
    CHECK(status().last_gap_at);
    CHECK(endpoint.seen().size() == 1);
}

TEST_CASE_METHOD(Relay, "a push tells of a drop before its first delivery") {
    const ScriptedServer endpoint{reply(200)};
    feed.append({.type = "a"});
    push({.url = endpoint.url(), .running = false});
    feed.drop();
    const Id id = feed.append({.type = "b"});
    subscriptions.start("s");
    await(id);
    CHECK(status().last_gap_at);
}

TEST_CASE_METHOD(Relay, "only its own commands move or remove a push's cursor") {
    const ScriptedServer endpoint{reply(200)};
    const Id id = feed.append({.type = "a"});
    push({.url = endpoint.url(), .running = false});
    const http::Server server{log, {.listen = "127.0.0.1:0"}};
    const http::RemoteFeed remote{server.url() + "/feeds/f"};
    const auto never = [](const Event&) { FAIL("the consumer got an event"); };
    Transaction transaction;
    transaction.advance(feed.key(), "s", id, std::nullopt);

    CHECK_FAILS(log.cursors().save(feed.key(), "s", id, std::nullopt), conflict, "push");
    CHECK_FAILS(log.cursors().remove(feed.key(), "s"), conflict, "push");
    CHECK_FAILS(log.commit(transaction), conflict, "push");
    CHECK_FAILS(Consumer(feed, log.cursors(), "s").poll(never), conflict, "push");
    CHECK_FAILS(remote.log().cursors().save(remote.key(), "s", id, std::nullopt), conflict, "push");
    CHECK_FAILS(remote.log().cursors().remove(remote.key(), "s"), conflict, "push");
    CHECK_FAILS(Consumer(remote, remote.log().cursors(), "s").poll(never), conflict, "push");
    CHECK(log.cursors().save(dead.key(), "s", {}, std::nullopt));

    subscriptions.start("s");
    await(id);
    CHECK(endpoint.seen().size() == 1);
}

} // namespace
} // namespace feedlog::test
