#include "http/access/guarded.hpp"
#include "http/running.hpp"
#include "routes/claim_wait.hpp"

#include <feedlog/http/remote.hpp>

#include <fmt/format.h>

#include <deque>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

const std::string at = "/feeds/f/groups/g";
const std::string no_claim = R"({"claim":null,"events":[],"attempts":[]})";

std::string receipt_for(const HttpResponse& claim, const std::string& more = {}) {
    return claim.body.substr(0, claim.body.find(',')) + more + '}';
}

struct Depot : Running {
    Depot() : Running{{.threads = 1}} { group.configure(); }

    /// Sends a claim, and returns once the server has it waiting.
    void await_claim(const HttpClient& waiter, const HttpHeaders& headers = {}) const {
        waiter.send("POST", at + "/claim", R"({"wait":"30s"})", headers);
        catch_up(url);
    }

    Group group = feed.group("g");
    HttpClient client{url};
};

} // namespace

TEST_CASE_METHOD(Site, "a group is created and listed and removed over HTTP") {
    check_problem(get("/feeds/f/groups"), 404, "not_found");
    const std::string info =
        R"({"name":"g","maxAttempts":2,"deadLetter":"d",)"
        R"("filter":{"data":{"path":"","gt":1.50}},"ordered":false,"position":"0-0",)"
        R"("pending":0,"lag":0,"parked":0,"lost":0})";
    CHECK(request("PUT", at,
                  R"({"start":"$","maxAttempts":2,"deadLetter":"d",
                      "filter": {"data": {"path":"", "gt":1.50}}})")
              .body == info);
    CHECK(get(at).body == info);
    CHECK_THAT(request("PUT", at + "2").body, Contains(R"("maxAttempts":5,"deadLetter":null)"));
    CHECK(get("/feeds/f/groups?limit=1").body == R"({"groups":[)" + info + R"(],"next":"g"})");
    CHECK(request("DELETE", at).status == 204);
    check_problem(request("DELETE", at), 404, "not_found", "no group");
    check_problem(post(at + "/claim", ""), 404, "not_found", "no group");
}

TEST_CASE_METHOD(Site, "a group starts at the oldest event or the tip or after an id") {
    const Id first = feed.append({.type = "a"});
    feed.append({.type = "b"});
    const std::vector<std::pair<std::string, std::uint64_t>> lags{
        {"oldest", 2}, {to_string(first), 1}, {"tip", 0}, {"$", 0}};
    for (const auto& [start, lag] : lags) {
        CAPTURE(start);
        CHECK(request("PUT", at, R"({"start":")" + start + R"("})").status == 200);
        CHECK(feed.group("g").info().lag == lag);
        feed.group("g").remove();
    }
}

TEST_CASE_METHOD(Site, "a bad body on a group's route gets its cause") {
    feed.group("g").configure();
    const std::vector<std::array<std::string, 3>> cases{
        {"", R"({"maxAttempts":0})", "maxAttempts"},
        {"", R"({"deadLetter":"f"})", "own feed"},
        {"", R"({"start":5})", "start"},
        {"", R"({"filter":{"nope":1}})", "filter"},
        {"", "[]", "JSON object"},
        {"/claim", R"({"limit":1.5})", "limit"},
        {"/claim", R"({"limit":1,"limit":2})", "twice"},
        {"/claim", R"({"wait":5})", "30s"},
        {"/claim", R"({"lease":"0s"})", "lease"},
        {"/claim", R"({"timeout":"1s"})", "unknown"},
        {"/claim", "{", "JSON object"},
        {"/ack", "{}", "missing"},
        {"/ack", R"({"claim":"x"})", "token"},
        {"/ack", R"({"claim":"c1","ids":"1-0"})", "ids"},
        {"/extend", R"({"claim":"c1","ids":[]})", "1 to 1000"},
        {"/nack", R"({"claim":"c1","permanent":1})", "true or false"},
        {"/extend", R"({"claim":"c1","lease":"400d"})", "365d"},
        {"/retry", R"({"limit":-1})", "limit"}};
    for (const auto& [route, body, cause] : cases) {
        CAPTURE(route, body);
        check_problem(request(route.empty() ? "PUT" : "POST", at + route, body), 400,
                      "invalid_argument", cause);
    }
}

TEST_CASE_METHOD(Site, "a dead letter needs the right to write whether its feed exists or not") {
    const HttpHeaders token = issue(service.log, Scope::admin, {"f", "mine"});
    const HttpResponse refused = request("PUT", at, R"({"deadLetter":"theirs"})", token);
    check_problem(refused, 403, "insufficient_scope", "write");
    service.log.feed("theirs").create();
    CHECK(request("PUT", at, R"({"deadLetter":"theirs"})", token).body == refused.body);
    CHECK(!feed.exists());
    CHECK(request("PUT", at, R"({"deadLetter":"mine"})", token).status == 200);
}

TEST_CASE_METHOD(Depot, "events are claimed and settled over HTTP", "[threads]") {
    CHECK(client.post(at + "/claim", "").body == no_claim);
    const auto ids = fill(feed, 3);
    const auto only = [&](std::size_t index) {
        return fmt::format(R"(,"ids":["{}"])", to_string(ids[index]));
    };
    const HttpResponse claim = client.post(at + "/claim", R"({"limit":5000})");
    CHECK(ids_in(claim.body) == ids);
    CHECK(client.post(at + "/ack", receipt_for(claim, only(0))).status == 204);
    CHECK(client.post(at + "/nack", receipt_for(claim, only(1) + R"(,"permanent":true)")).status ==
          204);
    CHECK(client.post(at + "/extend", receipt_for(claim, R"(,"lease":"50ms")")).status == 204);

    const HttpResponse again = client.post(at + "/claim", R"({"wait":"1h"})");
    CHECK_THAT(again.body, EndsWith(R"("attempts":[2]})"));
    check_problem(client.post(at + "/ack", receipt_for(claim)), 409, "conflict");
    CHECK(client.post(at + "/ack", receipt_for(again)).status == 204);
    CHECK(client.post(at + "/claim", R"({"wait":"10ms"})").body == no_claim);

    const HttpResponse parked = client.get(at + "/parked");
    CHECK(ids_in(parked.body) == std::vector{ids[1]});
    CHECK_THAT(
        parked.body,
        EndsWith(
            R"("attempts":[1],"next":null,"reasons":["a worker nacked it, and gave no reason"]})"));
    CHECK(http::RemoteFeed{url + "/feeds/f"}.groups().at(0).parked == 1);
    HttpClient waiter{url};
    await_claim(waiter);
    CHECK(client.post(at + "/retry", "").body == R"({"retried":1})");
    CHECK(ids_in(waiter.receive().body) == std::vector{ids[1]});
}

TEST_CASE_METHOD(Depot, "more claims wait than there are threads and each gets its own event",
                 "[threads]") {
    std::deque<HttpClient> waiters;
    while (waiters.size() < 50) {
        await_claim(waiters.emplace_back(url));
    }
    const auto ids = fill(feed, waiters.size());
    std::vector<Id> got;
    got.reserve(waiters.size());
    for (HttpClient& waiter : waiters) {
        got.push_back(ids_in(waiter.receive().body).at(0));
    }
    std::ranges::sort(got);
    CHECK(got == ids);
}

TEST_CASE_METHOD(Depot, "a claim whose client has left takes nothing", "[threads]") {
    const bool left_at_once = GENERATE(false, true);
    if (left_at_once) {
        HttpClient{url}.send("POST", at + "/claim", R"({"wait":"30s"})");
    } else {
        await_claim(HttpClient{url});
    }
    fill(feed, 1);
    catch_up(url);
    server.stop();
    CHECK(group.claim().attempts == std::vector<std::uint32_t>{1});
}

TEST_CASE_METHOD(Site, "a claim whose client leaves during its commit gives its events back") {
    const Group group = feed.group("g");
    group.configure();
    fill(feed, 1);
    http::ClaimWait wait{service, http::Authorization::unrestricted(), group, {}};
    REQUIRE_FALSE(wait.attempt(false));
    wait.pending_commit()();
    CHECK(group.claim().events.empty());
    wait.rollback()();
    CHECK(group.claim().attempts == std::vector<std::uint32_t>{1});
}

TEST_CASE_METHOD(Depot, "a waiting claim gets nothing once its token is revoked", "[threads]") {
    const http::IssuedToken token = http::issue_token(log, {"t", {Scope::consume}});
    await_claim(client, bearer(token.secret));
    log.tokens().revoke(token.id);
    fill(feed, 1);
    check_problem(client.receive(), 401, "invalid_token");
    CHECK(group.info().lag == 1);
}

TEST_CASE_METHOD(Depot, "a server that stops answers waiting claims", "[threads]") {
    await_claim(client);
    server.stop();
    CHECK(client.receive().body == no_claim);
}

} // namespace feedlog::test
