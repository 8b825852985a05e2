#include "http/site.hpp"

#include <feedlog/http/serve.hpp>

#include <future>

namespace feedlog::test {

using namespace std::chrono_literals;
using Ids = std::vector<Id>;

namespace {

std::string after(Id id) {
    return "/feeds/f?lastEventId=" + to_string(id);
}

/// A poll that has found nothing so far.
std::unique_ptr<http::Wait> waiting(const Site& site, const std::string& target) {
    auto wait = std::get<std::unique_ptr<http::Wait>>(site.start("GET", target));
    REQUIRE_FALSE(wait->attempt(false));
    return wait;
}

} // namespace

TEST_CASE_METHOD(Site, "a read gives the events as a bare array whatever Accept says") {
    const Ids ids = fill(feed, 3);
    const auto response = get("/feeds/f", {{"Accept", "text/html"}});
    CHECK(response.status == 200);
    CHECK(response.body == feed.read().json());
    CHECK(response.headers ==
          std::map<std::string, std::string>{{"content-type", "application/cloudevents-batch+json"},
                                             {"cache-control", "no-store"},
                                             {"feed-position", to_string(ids[2])},
                                             {"feed-tip", to_string(ids[2])}});
}

TEST_CASE_METHOD(Site, "an unknown feed is 404 and an empty one is caught up") {
    check_problem(get("/feeds/f"), 404, "not_found");
    feed.create();
    CHECK(get("/feeds/f").body == "[]");
    CHECK(get("/feeds/f").header("feed-position") == "0-0");
}

TEST_CASE_METHOD(Site, "a feed's name is decoded after the path is split") {
    const Ids ids = fill(service.log.feed("a b/c+é"), 1);
    CHECK(ids_in(get("/feeds/a%20b%2Fc+%C3%A9").body) == ids);
    check_problem(get("/feeds/a%20b/c+%C3%A9"), 404, "no_route");
    CHECK(post("/feeds/" + std::string(200, 'n'), an_event).status == 201);
    for (const std::string& name : {std::string(201, 'n'), {"%2E%2E"}, {"."}, {"a%0Ab"}, {"%FF"}}) {
        check_problem(get("/feeds/" + name), 400, "invalid_argument");
    }
}

TEST_CASE_METHOD(Site, "lastEventId starts a read after that id") {
    const Ids ids = fill(feed, 3);
    CHECK(ids_in(get(after(ids[0])).body) == Ids{ids[1], ids[2]});
    CHECK(ids_in(get(after(Id{1, 1})).body) == ids);
    CHECK(ids_in(get("/feeds/f?lastEventId=").body) == ids);
    CHECK(ids_in(get("/feeds/f?lastEventId=null").body) == ids);
    const Id largest{UINT64_MAX, UINT64_MAX};
    CHECK(get(after(largest)).body == "[]");
    CHECK(get(after(largest)).header("feed-position") == to_string(largest));
    for (const std::string tip : {"$", "%24"}) {
        const auto response = get("/feeds/f?lastEventId=" + tip);
        CHECK(response.body == "[]");
        CHECK(response.header("feed-position") == to_string(ids[2]));
    }
}

TEST_CASE_METHOD(Site, "a doubtful lastEventId is refused and never replays the feed") {
    fill(feed, 1);
    const std::string query = GENERATE(
        "lastEventId=abc", "lastEventId=5", "lastEventId=undefined",
        "lastEventId=1-1&lastEventId=1-1", "lastEventId[]=1-1", "lastEventId%5B0%5D=1-1",
        "lastEventID=1-1", "last_event_id=1-1", "after=1-1", "limit=1&amp;lastEventId=1-1");
    check_problem(get("/feeds/f?" + query), 400, "invalid_argument", "lastEventId");
}

TEST_CASE_METHOD(Site, "a near miss of a read parameter is refused and others are ignored") {
    const Ids ids = fill(feed, 1);
    const std::vector<std::pair<std::string, std::string>> misses{
        {"subjet", "subject"},     {"Subject", "subject"}, {"subjects", "subject"},
        {"subject_id", "subject"}, {"tpye", "type"},       {"types[]", "type"},
        {"soruce", "source"},      {"filters", "filter"},  {"limt", "limit"},
        {"sinse", "since"},        {"lats", "last"},       {"timeoutMs", "timeout"},
        {"on_gap", "onGap"},       {"partal", "partial"},  {"subj", "subject"},
        {"event_type", "type"},    {"ce-type", "type"},    {"amp;subject", "subject"}};
    for (const auto& [given, meant] : misses) {
        check_problem(get("/feeds/f?" + given + "=1"), 400, "invalid_argument", "use " + meant);
    }
    for (const std::string name : {"_", "t", "v", "ts", "time", "lang", "nonce", "nocache", "token",
                                   "utm_source", "project", "object", "Expires", "123"}) {
        CAPTURE(name);
        CHECK(ids_in(get("/feeds/f?" + name + "=1").body) == ids);
    }
}

TEST_CASE_METHOD(Site, "a common word one letter away from a read parameter is ignored") {
    const Ids ids = fill(feed, 1);
    for (const std::string name : {"list", "List", "list[]", "fast", "past", "lost", "tape"}) {
        CAPTURE(name);
        CHECK(ids_in(get("/feeds/f?" + name + "=0").body) == ids);
    }
    check_problem(get("/feeds/f?lasr=1"), 400, "invalid_argument", "use last");
    check_problem(get("/feeds/f?tyoe=t"), 400, "invalid_argument", "use type");
}

TEST_CASE_METHOD(Site, "a poll refuses by name what is only for streams") {
    fill(feed, 1);
    check_problem(get("/feeds/f?access_token=x"), 400, "invalid_argument", "access_token");
    check_problem(get("/feeds/f", {{"Last-Event-ID", "1-1"}}), 400, "invalid_argument",
                  "Last-Event-ID");
}

TEST_CASE_METHOD(Site, "a client's own parameter may hold characters that it should have escaped") {
    const Ids ids = fill(feed, 1);
    CHECK(ids_in(get(R"(/feeds/f?_={"a":[1|2]}%&&)").body) == ids);
}

TEST_CASE_METHOD(Site, "limit is clamped and falls back to 1000") {
    fill(feed, 1001);
    const auto [text, count] =
        GENERATE(table<std::string, std::size_t>({{"1", 1},
                                                  {"0", 1},
                                                  {"-5", 1},
                                                  {"999", 999},
                                                  {"1000", 1000},
                                                  {"1001", 1000},
                                                  {"99999999999999999999999", 1000},
                                                  {"ten", 1000},
                                                  {"", 1000}}));
    CHECK(ids_in(get("/feeds/f?limit=" + text).body).size() == count);
}

TEST_CASE_METHOD(Site, "timeout is clamped and may have a unit") {
    feed.create();
    const auto [text, expected] =
        GENERATE(table<std::string, Duration>({{"1", 1ms},
                                               {"30000", 30s},
                                               {"30001", 30s},
                                               {"99999999999999999999999", 30s},
                                               {"2s", 2s},
                                               {"1h", 30s}}));
    CHECK(waiting(*this, "/feeds/f?timeout=" + text)->timeout() == expected);
}

TEST_CASE_METHOD(Site, "HEAD and a timeout that is not positive answer at once") {
    feed.create();
    for (const std::string text : {"0", "-1", "soon", ""}) {
        CHECK(get("/feeds/f?timeout=" + text).body == "[]");
    }
    CHECK(request("HEAD", "/feeds/f?timeout=30000").headers == get("/feeds/f").headers);
}

TEST_CASE_METHOD(Site, "since and last choose the start unless lastEventId does") {
    const Id first = fill(feed, 1)[0];
    now = now.load() + 1h;
    const Ids later = fill(feed, 2);
    for (const std::string time : {"2026-01-02T11:00:00Z", "2026-01-02T13:00:00+02:00",
                                   "2026-01-02T13:00:00%2B02:00", "2026-01-02T11:00:00+0000"}) {
        CHECK(ids_in(get("/feeds/f?since=" + time).body) == later);
    }
    CHECK(ids_in(get("/feeds/f?last=1").body) == Ids{later[1]});
    CHECK(get("/feeds/f?last=0").body == "[]");
    CHECK(ids_in(get(after(first) + "&last=1&since=2030-01-01T00:00:00Z").body) == later);
    check_problem(get("/feeds/f?since=yesterday"), 400, "invalid_argument", "yesterday");
    check_problem(get("/feeds/f?last=-1"), 400, "invalid_argument", "last must be");
}

TEST_CASE_METHOD(Site, "only a full batch that starts from an id may be cached") {
    const Ids ids = fill(feed, 4);
    const auto full = get(after(ids[0]) + "&limit=2");
    CHECK(full.header("cache-control") == "private, max-age=31536000");
    CHECK(full.header("vary") == "Accept, Accept-Encoding, Origin");
    CHECK(full.header("feed-position") == to_string(ids[2]));
    CHECK_FALSE(full.headers.contains("feed-tip"));
    CHECK(get(after(ids[0])).header("cache-control") == "no-store");
    CHECK(get("/feeds/f?limit=2").header("cache-control") == "no-store");
    service.options.cache_max_age = 1min;
    CHECK(get(after(ids[0]) + "&limit=2").header("cache-control") == "private, max-age=60");
}

TEST_CASE_METHOD(Site, "a batch is cut at 4 MiB but is never empty for that reason") {
    fill(feed, 5, 1'000'000);
    CHECK(ids_in(get("/feeds/f").body).size() == 4);
    Drafts huge{{.max_event_bytes = 6'000'000}};
    huge.add({.type = "t", .data = '"' + std::string(5'000'000, 'x') + '"'});
    const Id tip = feed.tip();
    const Ids appended = feed.append(huge).ids;
    CHECK(ids_in(get(after(tip)).body) == appended);
}

TEST_CASE_METHOD(Site, "a reader that trimming overtook is told of the gap") {
    const Ids ids = fill(feed, 5);
    feed.trim({.through = ids[2]});
    const auto response = get(after(ids[0]) + "&limit=1");
    CHECK(ids_in(response.body) == Ids{ids[3]});
    CHECK(response.header("feed-gap") == to_string(ids[2]));
    CHECK(response.header("cache-control") == "no-store");
    CHECK_FALSE(get(after(ids[2])).headers.contains("feed-gap"));
    CHECK_FALSE(get("/feeds/f").headers.contains("feed-gap"));

    check_problem(get(after(ids[0]) + "&onGap=error"), 410, "gap", to_string(ids[2]));
    CHECK(get(after(ids[0]) + "&onGap=error").header("feed-position") == to_string(ids[2]));
    CHECK(get(after(ids[2]) + "&onGap=error").status == 200);
    check_problem(get(after(ids[2]) + "&onGap=fail"), 400, "invalid_argument", "onGap");
}

TEST_CASE_METHOD(Site, "a poll with a gap and no events waits and keeps the gap") {
    const Ids ids = fill(feed, 2);
    feed.trim({.keep = 0});
    const auto wait = waiting(*this, after(ids[0]) + "&timeout=1000&limit=1");
    const Ids fresh = fill(feed, 2);
    const auto response = as_sent(wait->attempt(false).value());
    CHECK(ids_in(response.body) == Ids{fresh[0]});
    CHECK(response.header("feed-gap") == to_string(ids[1]));
    CHECK(response.header("cache-control") == "no-store");
}

TEST_CASE_METHOD(Site, "a poll from the tip fixes its start once and is never cached") {
    fill(feed, 2);
    const std::string start = GENERATE("lastEventId=$", "last=0");
    const auto wait = waiting(*this, "/feeds/f?timeout=1000&limit=2&" + start);
    const Ids fresh = fill(feed, 3);
    const auto response = as_sent(wait->attempt(false).value());
    CHECK(ids_in(response.body) == Ids{fresh[0], fresh[1]});
    CHECK(response.header("cache-control") == "no-store");
}

TEST_CASE_METHOD(Site, "a poll since a future time passes over earlier events") {
    feed.create();
    const std::string more = GENERATE("", "&last=5");
    const auto wait = waiting(*this, "/feeds/f?timeout=1000&since=2026-01-02T11:00:00Z" + more);
    fill(feed, 1);
    CHECK_FALSE(wait->attempt(false));
    now = now.load() + 1h;
    const Ids due = fill(feed, 1);
    CHECK(ids_in(wait->attempt(false).value().body()) == due);
}

TEST_CASE_METHOD(Site, "a read gives the events that pass all its filtering parameters") {
    const Id a = feed.append({.type = "a", .subject = "x y"});
    const Id b = feed.append({.type = "b", .subject = "x y", .data = R"({"n":1})"});
    const Id c = feed.append({.type = "c", .source = "/shop"});
    CHECK(ids_in(get("/feeds/f?type=a&type=c").body) == Ids{a, c});
    CHECK(ids_in(get("/feeds/f?subject=x+y&type=b&type=c").body) == Ids{b});
    CHECK(ids_in(get("/feeds/f?source=/shop").body) == Ids{c});
    CHECK(ids_in(get("/feeds/f?subject=x+y&last=1").body) == Ids{b});
    CHECK(ids_in(get(R"(/feeds/f?subject=x+y&filter={"not":{"exact":{"type":"b"}}})").body) ==
          Ids{a});
    CHECK(get("/feeds/f?type=a").header("feed-position") == to_string(c));
    for (const std::string query : {"filter=", "filter={", "filter=[]&filter=[]", "type[]=a",
                                    "filter[exact][type]=a", "partial=yes"}) {
        INFO(query);
        check_problem(get("/feeds/f?" + query), 400, "invalid_argument");
    }
}

TEST_CASE_METHOD(Site, "a filtered poll waits on past events that do not match") {
    fill(feed, 1);
    const auto wait = waiting(*this, "/feeds/f?timeout=1000&type=rare");
    fill(feed, 1);
    CHECK_FALSE(wait->attempt(false));
    CHECK_FALSE(wait->unfinished());
    const Id rare = feed.append({.type = "rare"});
    CHECK(ids_in(wait->attempt(false).value().body()) == Ids{rare});
}

TEST_CASE_METHOD(
    Site, "serve scans to the tip whatever the timeout and a stop never gives an empty batch") {
    fill(feed, 500, 10'000);
    const Id rare = feed.append({.type = "rare"});
    const std::string query = GENERATE("type=rare", "type=rare&timeout=1");
    CHECK(ids_in(http::serve(feed, query).body) == Ids{rare});
    service.stopping.request_stop();
    CHECK(http::serve(feed, query, service.stopping.get_token()).status == 503);
}

TEST_CASE_METHOD(Site, "a batch shrinks to the memory that is left and is never empty") {
    feed.create();
    const auto parked = waiting(*this, "/feeds/f?timeout=1000");
    const auto [bytes, count] =
        GENERATE(table<std::size_t, std::ptrdiff_t>({{5000, 3}, {50'000, 1}}));
    const Ids ids = fill(feed, 10, bytes);
    http::Quota::Share others{service.response_memory};
    others.hold(service.options.max_response_memory_bytes + 1);
    const auto woken = as_sent(parked->attempt(false).value());
    CHECK(ids_in(woken.body) == Ids(ids.begin(), ids.begin() + count));
    CHECK(woken.body == feed.read({.limit = static_cast<std::size_t>(count)}).json());
    CHECK(woken.header("feed-position") == to_string(ids_in(woken.body).back()));
    CHECK(get("/feeds/f").body == woken.body);
    others.release();
    CHECK(ids_in(get("/feeds/f").body) == ids);
}

TEST_CASE_METHOD(Site, "one event is read by its id") {
    const Ids ids = fill(feed, 2);
    const auto response = get("/feeds/f/events/" + to_string(ids[1]));
    CHECK(response.header("content-type") == "application/cloudevents+json");
    CHECK(response.body == feed.get(ids[1])->json());
    check_problem(get("/feeds/f/events/1-1"), 404, "not_found", "1-1");
    check_problem(get("/feeds/f/events/one"), 400, "invalid_argument", "one");
}

TEST_CASE_METHOD(Site, "serve answers a read as the route does") {
    fill(feed, 3);
    const std::string query = GENERATE("", "lastEventId=0-0&limit=2", "lastEventId=bad",
                                       "type=t&limit=1", "type=u", "filter=bad");
    const http::FeedResponse answer = http::serve(feed, query);
    HttpResponse served{answer.status, {}, answer.body};
    for (const auto& [name, value] : answer.headers) {
        served.headers[http::lower_case(name)] = value;
    }
    const auto routed = get("/feeds/f?" + query);
    CHECK(served.status == routed.status);
    CHECK(served.headers == routed.headers);
    CHECK(served.body == routed.body);
    CHECK(http::serve(feed, "?" + query).body == routed.body);
}

TEST_CASE_METHOD(Site, "serve blocks until an event or its timeout or a stop", "[threads]") {
    feed.create();
    CHECK(http::serve(feed, "timeout=20").body == "[]");
    std::stop_source stop;
    auto answer = std::async(std::launch::async,
                             [&] { return http::serve(feed, "timeout=30000", stop.get_token()); });
    REQUIRE(answer.wait_for(20ms) == std::future_status::timeout);
    Ids expected;
    if (GENERATE(true, false)) {
        expected = fill(feed, 1);
    } else {
        stop.request_stop();
    }
    REQUIRE(answer.wait_for(20s) == std::future_status::ready);
    CHECK(ids_in(answer.get().body) == expected);
}

} // namespace feedlog::test
