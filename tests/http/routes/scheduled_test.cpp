#include "http/site.hpp"

namespace feedlog::test {

using namespace std::chrono_literals;

TEST_CASE_METHOD(Site, "a scheduled request is accepted and listed and then read") {
    const std::string request = R"({"key":"a b/c","at":"2026-01-02T10:30:00.000Z","count":2})";
    const std::string when =
        GENERATE("in=30m", "at=2026-01-02T10:30:00Z", "at=2026-01-02T11:30:00+01:00");
    const HttpResponse accepted =
        post("/feeds/f/scheduled?key=a%20b%2Fc&" + when, R"([{"type":"a"},{"type":"b"}])");
    CHECK(accepted.status == 202);
    CHECK(accepted.body == request);
    CHECK(get("/feeds/f/scheduled").body == R"({"scheduled":[)" + request + R"(],"next":null})");
    CHECK_THAT(get("/feeds/f/info").body, Contains(R"("scheduled":2)"));
    CHECK(get("/feeds/f").body == "[]");

    now = now.load() + 30min;
    service.log.deliver();
    CHECK(ids_in(get("/feeds/f").body).size() == 2);
    CHECK(get("/feeds/f/scheduled").body == R"({"scheduled":[],"next":null})");
}

TEST_CASE_METHOD(Site, "scheduling takes the bodies of an append") {
    post("/feeds/f/scheduled?in=0s&type=plain&subject=s", R"({"n":1})");
    post("/feeds/f/scheduled?in=0s", "two\nlines",
         {{"ce-type", "binary"}, {"Content-Type", "text/plain"}});
    service.log.deliver();
    const Batch batch = feed.read();
    REQUIRE(batch.size() == 2);
    CHECK(batch[0].subject() == "s");
    CHECK(batch[0].data() == R"({"n":1})");
    CHECK(batch[1].type() == "binary");
    CHECK(batch[1].data() == R"("two\nlines")");
}

TEST_CASE_METHOD(Site, "a scheduled request is cancelled by its key") {
    check_problem(request("DELETE", "/feeds/f/scheduled/k"), 404, "not_found", "nothing pending");
    post("/feeds/f/scheduled?in=1h&key=a%2Fb", an_event);
    CHECK(request("DELETE", "/feeds/f/scheduled/a%2Fb").status == 204);
    check_problem(request("DELETE", "/feeds/f/scheduled/a%2Fb"), 404, "not_found", "a/b");
    CHECK(feed.info().scheduled == 0);
}

TEST_CASE_METHOD(Site, "a refused request schedules nothing and creates no feed") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"", "exactly one"},
        {"?in=1s&at=2027-01-01T00:00:00Z", "exactly one"},
        {"?in=1s&in=2s", "in"},
        {"?in=5", "5"},
        {"?in=-1s", "-1s"},
        {"?in=9999999d", "9999"},
        {"?at=tomorrow", "tomorrow"},
        {"?in=1s&key=", "key"},
        {"?in=1s&key=%0A", "key"},
        {"?in=1s&key=" + std::string(201, 'k'), "key"},
        {"?in=1s&keepIds=true", "keepIds"}};
    for (const auto& [query, cause] : cases) {
        CAPTURE(query);
        check_problem(post("/feeds/f/scheduled" + query, an_event), 400, "invalid_argument", cause);
    }
    const std::string target = "/feeds/f/scheduled?in=1s";
    check_problem(post(target, "[]"), 400, "invalid_argument", "no event");
    check_problem(post(target, R"([{"type":"t"},{}])"), 400, "invalid_event", R"("index":1)");
    check_problem(post(target, an_event, {{"If-Match", R"("0-0")"}}), 400, "invalid_argument");
    check_problem(get("/feeds/f/scheduled"), 404, "not_found");
}

TEST_CASE_METHOD(Site, "a request past maxScheduled is a conflict") {
    CHECK_THAT(request("PUT", "/feeds/f/settings", R"({"maxScheduled":1})").body,
               Contains(R"("maxScheduled":1)"));
    CHECK(post("/feeds/f/scheduled?in=1h", an_event).status == 202);
    check_problem(post("/feeds/f/scheduled?in=1h", an_event), 409, "conflict", "maxScheduled");
}

TEST_CASE("a read-only server lists scheduled requests and changes none") {
    const Site site{{.read_only = true}};
    site.feed.schedule({.type = "t"}, {.in = 1h, .key = "k"});
    check_problem(site.post("/feeds/f/scheduled?in=1h", an_event), 403, "read_only");
    check_problem(site.request("DELETE", "/feeds/f/scheduled/k"), 403, "read_only");
    CHECK_THAT(site.get("/feeds/f/scheduled").body, Contains(R"("key":"k")"));
}

} // namespace feedlog::test
