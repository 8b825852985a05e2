#include "http/access/guarded.hpp"
#include "http/running.hpp"
#include "status/metrics.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

#include <feedlog/http/subscriptions.hpp>
#include <feedlog/statistics.hpp>

#include <map>
#include <sstream>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

/// By name and labels, less `feedlog_`.
using Series = std::map<std::string, double>;

Series series_in(const HttpResponse& response) {
    REQUIRE(response.status == 200);
    Series series;
    std::istringstream lines{response.body};
    for (std::string line; std::getline(lines, line);) {
        if (!line.starts_with('#')) {
            const std::size_t start = std::string_view{"feedlog_"}.size();
            const std::size_t space = line.rfind(' ');
            const auto added =
                series.emplace(line.substr(start, space - start), std::stod(line.substr(space)));
            REQUIRE(added.second);
        }
    }
    return series;
}

Series scrape_within(const Site& site, const http::ScrapeLimits& limits,
                     std::string_view query = {}) {
    const http::Call call{
        site.service, {}, http::Query{query}, {}, http::Authorization::unrestricted()};
    return series_in(as_sent(http::scrape(call, limits)));
}

void place_cursor(const Log& log, std::string_view feed, std::string_view name,
                  const Position& at) {
    log.cursors().save(log.feed(feed).key(), name, at, std::nullopt);
}

/// One that is stopped, so that nothing connects.
void add_idle_push(const Log& log, std::string name, std::string feed) {
    log.subscriptions().add({.name = std::move(name),
                             .direction = Direction::push,
                             .feed = std::move(feed),
                             .url = "http://localhost/unused",
                             .stale_after = 1h,
                             .running = false});
}

double seconds_of(Time time) {
    return std::chrono::duration<double>{time.time_since_epoch()}.count();
}

} // namespace

TEST_CASE_METHOD(Site, "promtool accepts the metrics whatever the names hold") {
    const Log& log = service.log;
    const auto check_accepted = [&](const HttpHeaders& headers) {
        const HttpResponse response = get("/metrics", headers);
        CHECK(response.header("content-type") == "text/plain; version=0.0.4; charset=utf-8");
        const Outcome outcome = run({"promtool", "check", "metrics"}, response.body);
        CHECK(outcome.err.empty());
        CHECK(outcome.status == 0);
        return series_in(response);
    };
    CHECK(check_accepted({}).at("feeds") == 0);

    log.set_max_file_bytes(1 << 30);
    for (const auto* name : {R"(a"} 1\n\)", "é {b},c=d", "# e"}) {
        log.feed(name).configure({.stale_after = 1h});
        fill(log.feed(name), 2);
        add_idle_push(log, name, name);
    }
    const Series series = check_accepted({});
    CHECK(series.at(R"(cursor_lag_events{feed="a\"} 1\\n\\",cursor="a\"} 1\\n\\"})") == 2);
    CHECK(series.at("file_max_size_bytes") == 1 << 30);
    check_accepted(issue(log, Scope::read, {"# e"}));
}

TEST_CASE_METHOD(Site, "metrics tell the size and freshness of feeds and the lag of cursors") {
    const Time start = now;
    feed.configure({.max_events = 4, .stale_after = 1min});
    const auto early = fill(feed, 3);
    now = start + 10s;
    const auto late = fill(feed, 3);
    feed.schedule({.type = "t"}, {.in = 1h});
    place_cursor(service.log, "f", "overtaken", early[0]);
    place_cursor(service.log, "f", "behind", early[2]);
    place_cursor(service.log, "f", "done", late[2]);
    service.log.feed("quiet").create();
    now = start + 30s;

    const Series series = series_in(get("/metrics"));
    CHECK(series.at("feeds") == 2);
    CHECK(series.at("file_size_bytes") == static_cast<double>(service.log.info().file_bytes));
    CHECK(series.at(R"(feed_events{feed="f"})") == 4);
    CHECK(series.at(R"(feed_appended_events_total{feed="f"})") == 6);
    CHECK(series.at(R"(feed_size_bytes{feed="f"})") == static_cast<double>(feed.info().bytes));
    CHECK(series.at(R"(feed_scheduled_events{feed="f"})") == 1);
    CHECK(series.at(R"(feed_last_append_timestamp_seconds{feed="f"})") == seconds_of(start + 10s));
    CHECK(series.at(R"(feed_fresh{feed="f"})") == 1);
    CHECK_FALSE(series.contains(R"(feed_fresh{feed="quiet"})"));
    CHECK(series.at(R"(cursor_lag_events{feed="f",cursor="overtaken"})") == 4);
    CHECK(series.at(R"(cursor_lag_seconds{feed="f",cursor="overtaken"})") == 30);
    CHECK(series.at(R"(cursor_lag_events{feed="f",cursor="behind"})") == 3);
    CHECK(series.at(R"(cursor_lag_seconds{feed="f",cursor="behind"})") == 20);
    CHECK(series.at(R"(cursor_lag_events{feed="f",cursor="done"})") == 0);
    CHECK(series.at(R"(cursor_lag_seconds{feed="f",cursor="done"})") == 0);
    CHECK(series.at(R"(cursor_updated_timestamp_seconds{feed="f",cursor="done"})") ==
          seconds_of(start + 10s));

    now = start + 70s;
    CHECK(series_in(get("/metrics")).at(R"(feed_fresh{feed="f"})") == 0);
}

TEST_CASE_METHOD(Site, "a confined token's metrics do not change with anything else in the log") {
    const Log& log = service.log;
    fill(feed, 2);
    const HttpHeaders confined = issue(log, Scope::admin, {"f", "unborn"});
    const std::string before = get("/metrics", confined).body;
    CHECK_THAT(before, Contains(R"(feedlog_feed_events{feed="f"} 2)"));

    fill(log.feed("hidden"), 3, 100'000);
    place_cursor(log, "hidden", "c", {});
    add_idle_push(log, "s", "hidden");
    log.feed("hidden").read();
    service.traffic.count_response(200);
    CHECK(get("/metrics", confined).body == before);
    CHECK(get("/metrics?feed=hidden&feed=f", confined).body == before);
    CHECK(get("/metrics?feed=hidden", confined).body == get("/metrics?feed=no", confined).body);
    CHECK(series_in(get("/metrics", issue(log, Scope::read))).at("appended_events_total") == 5);
}

TEST_CASE_METHOD(Site, "a scrape counts the feeds and cursors that it leaves out") {
    for (const auto* name : {"a", "b", "c", "d", "e"}) {
        service.log.feed(name).create();
        for (const auto* cursor : {"1", "2", "3"}) {
            place_cursor(service.log, name, cursor, {});
        }
    }
    const http::ScrapeLimits limits{.feeds = 3, .cursors = 3, .cursors_per_feed = 2};
    const Series series = scrape_within(*this, limits);
    CHECK(series.contains(R"(feed_events{feed="c"})"));
    CHECK_FALSE(series.contains(R"(feed_events{feed="d"})"));
    CHECK(series.at(R"(scrape_omitted{kind="feeds"})") == 2);
    CHECK(std::ranges::count_if(series, [](const auto& one) {
              return one.first.starts_with("cursor_lag_events");
          }) == 3);
    CHECK(series.at(R"(scrape_omitted{kind="cursors"})") == 6);
    CHECK(scrape_within(*this, {.counted_feeds = 4}).at("feeds") == 4);

    const Series chosen = scrape_within(*this, limits, "feed=e&feed=e&feed=unborn");
    CHECK(chosen.contains(R"(feed_events{feed="e"})"));
    CHECK_FALSE(chosen.contains(R"(feed_events{feed="a"})"));
    CHECK(chosen.at(R"(scrape_omitted{kind="feeds"})") == 0);
    check_problem(get("/metrics?feed=.."), 400, "invalid_argument", "feed");
    CHECK(std::get<http::Deferred>(start("GET", "/metrics")).pool == http::Pool::compute);
}

TEST_CASE_METHOD(Site, "a lag too long to count is a lower bound and leaves work for other feeds") {
    constexpr std::size_t a_segment = 60'000;
    const auto ids = fill(feed, 40, a_segment);
    place_cursor(service.log, "f", "start", {});
    place_cursor(service.log, "f", "far", ids[1]);
    place_cursor(service.log, "f", "near", ids[36]);
    place_cursor(service.log, "g", "near", fill(service.log.feed("g"), 5, a_segment)[0]);
    now = now.load() + 5s;

    const Series series = scrape_within(*this, {.segments = 20, .min_segments_per_feed = 1});
    CHECK(series.at(R"(cursor_lag_events{feed="f",cursor="near"})") == 3);
    CHECK(series.at(R"(cursor_lag_events{feed="f",cursor="far"})") == 10);
    CHECK(series.at(R"(cursor_lag_seconds{feed="f",cursor="far"})") == 5);
    CHECK(series.at(R"(cursor_lag_events{feed="f",cursor="start"})") == 40);
    CHECK(series.at(R"(cursor_lag_events{feed="g",cursor="near"})") == 4);
    CHECK(series.at(R"(scrape_omitted{kind="exact_lags"})") == 1);

    add_idle_push(service.log, "s", "f");
    service.log.subscriptions().seek("s", ids[1]);
    CHECK(
        scrape_within(*this, {.segments = 20}).at(R"(subscription_lag_events{subscription="s"})") ==
        10);

    const Series whole = series_in(get("/metrics"));
    CHECK(whole.at(R"(cursor_lag_events{feed="f",cursor="far"})") == 38);
    CHECK(whole.at(R"(scrape_omitted{kind="exact_lags"})") == 0);
}

TEST_CASE_METHOD(Site, "metrics tell a subscription's intent from its state and its freshness",
                 "[threads]") {
    const Running source;
    const Log& log = service.log;
    fill(source.feed, 2);
    fill(feed, 3);
    add_idle_push(log, "out", "f");
    http::subscribe(
        log,
        {.name = "in", .feed = "copy", .url = source.url + "/feeds/f?secret", .stale_after = 1min});
    const HttpHeaders reader = issue(log, Scope::read);
    const auto value = [&](const std::string& name) {
        return series_in(get("/metrics", reader)).at("subscription_" + name);
    };
    CHECK(value(R"(state{subscription="in",state="starting"})") == 1);
    CHECK(value(R"(desired_running{subscription="out"})") == 0);
    CHECK(value(R"(state{subscription="out",state="stopped"})") == 1);
    CHECK(value(R"(lag_events{subscription="out"})") == 3);

    const http::SubscriptionRunner runner{log};
    REQUIRE(eventually([&] { return http::subscription_status(log, "in").lag == 0U; }));
    CHECK(value(R"(info{subscription="in",direction="pull",feed="copy"})") == 1);
    CHECK(value(R"(lag_events{subscription="in"})") == 0);
    CHECK(value(R"(fresh{subscription="in"})") == 1);
    CHECK(value(R"(last_event_timestamp_seconds{subscription="in"})") == seconds_of(now));
    now = now.load() + 2min;
    CHECK(value(R"(fresh{subscription="in"})") == 0);
    CHECK(value(R"(desired_running{subscription="in"})") == 1);
    CHECK(value(R"(state{subscription="in",state="running"})") == 1);
    CHECK(value(R"(state{subscription="in",state="stopped"})") == 0);
    const std::string text = get("/metrics", reader).body;
    CHECK_THAT(text, !Contains("127.0.0.1") && !Contains("secret"));
    CHECK(run({"promtool", "check", "metrics"}, text).status == 0);
}

TEST_CASE_METHOD(Site, "metrics show groups and cursors that retention has overtaken") {
    const auto ids = fill(feed, 10);
    const Group group = feed.group("g");
    group.configure();
    feed.group("h").configure();
    place_cursor(service.log, "f", "behind", ids[0]);
    place_cursor(service.log, "f", "level", ids[3]);
    feed.trim({.through = ids[3]});
    group.claim({.limit = 2});
    group.nack({group.claim().token}, {.permanent = true});

    const Series series = series_in(get("/metrics"));
    CHECK(series.at(R"(group_lag_events{feed="f",group="g"})") == 3);
    CHECK(series.at(R"(group_pending_events{feed="f",group="g"})") == 2);
    CHECK(series.at(R"(group_parked_events{feed="f",group="g"})") == 1);
    CHECK(series.at(R"(group_lost_events_total{feed="f",group="g"})") == 4);
    CHECK(series.at(R"(cursor_overtaken{feed="f",cursor="behind"})") == 1);
    CHECK(series.at(R"(cursor_overtaken{feed="f",cursor="level"})") == 0);
    CHECK(scrape_within(*this, {.cursors_per_feed = 1}).at(R"(scrape_omitted{kind="groups"})") ==
          1);
    CHECK(run({"promtool", "check", "metrics"}, get("/metrics").body).status == 0);
}

TEST_CASE("damage to one feed is a metric and leaves the others") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    {
        const Log log = Log::open(path, {.durability = Durability::process});
        for (const auto* name : {"broken", "sound"}) {
            const Id first = log.feed(name).append({.type = std::string{name} + ".first"});
            fill(log.feed(name), 2);
            place_cursor(log, name, "c", first);
        }
    }
    std::string bytes = read_file(path);
    for (auto at = bytes.find("broken.first"); at != bytes.npos; at = bytes.find("broken.first")) {
        bytes[at] = 'B';
    }
    write_file(path, bytes);

    const http::Server server{Log::open(path), {.listen = "127.0.0.1:0"}};
    const Series series = series_in(HttpClient{server.url()}.get("/metrics"));
    CHECK(series.at("scrape_damaged") == 1);
    CHECK(series.at(R"(feed_events{feed="broken"})") == 3);
    CHECK(series.at(R"(cursor_lag_events{feed="sound",cursor="c"})") == 2);
}

TEST_CASE_METHOD(Running, "metrics follow connections and waiters and responses", "[threads]") {
    HttpClient client{url};
    const auto comes_to = [&](const std::string& name, double value) {
        return eventually([&] { return series_in(client.get("/metrics")).at(name) == value; });
    };
    {
        const HttpClient poll{url};
        poll.send("GET", "/feeds/f?timeout=30000");
        HttpClient stream{url};
        stream.send("GET", "/feeds/f", "", {{"Accept", "text/event-stream"}});
        stream.receive_through("caught-up");
        CHECK(comes_to("waiters", 2));
        CHECK(comes_to("http_streams", 1));
        CHECK(comes_to("http_connections", 3));
    }
    CHECK(comes_to("http_connections", 1));
    CHECK(comes_to("waiters", 0));

    CHECK(client.post("/feeds/f", R"([{"type":"a"},{"type":"b"}])").status == 201);
    CHECK(client.post("/feeds/f", "{}").status == 400);
    const std::string batch = client.get("/feeds/f").body;
    const Series series = series_in(client.get("/metrics"));
    CHECK(series.at("http_accepted_connections_total") == 3);
    CHECK(series.at("http_streams") == 0);
    CHECK(series.at(R"(http_responses_total{code="201"})") == 1);
    CHECK(series.at(R"(http_responses_total{code="400"})") == 1);
    CHECK(series.at(R"(http_responses_total{code="500"})") == 0);
    CHECK(series.at("appended_events_total") == 2);
    CHECK(series.at("read_events_total") == 2);
    CHECK(series.at("read_bytes_total") == static_cast<double>(batch.size()));
    CHECK(series.at("commit_duration_seconds_sum") > 0);
    CHECK(series.at("commit_group_size_count") == series.at(R"(commit_group_size_bucket{le="1"})"));
}

TEST_CASE("statistics count the changes that share a commit and nothing refused", "[threads]") {
    const Log log = Log::temporary({.upkeep = false});
    const Feed feed = log.feed("f");
    fill(feed, 1);
    const Statistics before = statistics(log);
    CHECK_FALSE(feed.append(sample_events(1), {.if_tip = Id{}}).accepted);
    CHECK(statistics(log).group_size.count == before.group_size.count);

    // The log's thread is held in the first callback until the others are queued.
    std::atomic<bool> held = false;
    std::atomic<bool> queued = false;
    feed.append_async(sample_events(1), {}, [&](const auto&, const auto&) {
        held = true;
        queued.wait(false);
    });
    REQUIRE(eventually([&] { return held.load(); }));
    for (int i = 0; i < 4; ++i) {
        feed.append_async(sample_events(2), {}, [](const auto&, const auto&) {});
    }
    fill(feed, 2);
    queued = true;
    queued.notify_one();
    std::atomic<bool> drained = false;
    feed.append_async(Drafts{}, {}, [&](const auto&, const auto&) { drained = true; });
    REQUIRE(eventually([&] { return drained.load(); }));

    const Statistics after = statistics(Log::open(log.path(), {.access = Access::read}));
    CHECK(after.appended_events == 12);
    CHECK(after.commit_seconds.count == before.commit_seconds.count + 2);
    CHECK(after.group_size.sum == before.group_size.sum + 6);
    for (const auto& [bound, count] : after.group_size.buckets) {
        CHECK(count == after.group_size.count - (bound < 5 ? 1 : 0));
    }
    CHECK(after.failed_commits == 0);

    std::filesystem::remove(log.path());
    CHECK_THROWS_AS(fill(feed, 1), Error);
    CHECK(statistics(log).failed_commits == 1);
    CHECK(statistics(log).appended_events == 12);
}

TEST_CASE_METHOD(Site,
                 "the status page is served under a strict policy and holds nothing of the log") {
    const std::string page = get("/").body;
    fill(feed, 1);
    issue(service.log, Scope::admin);
    CHECK(get("/").body == page);
    CHECK_THAT(page, Contains(R"(src="status/main.js")") && EndsWith("</html>\n"));
    for (const auto& [target, type] : {std::pair{"/", "text/html; charset=utf-8"},
                                       {"/status/main.js", "text/javascript; charset=utf-8"},
                                       {"/status/style.css", "text/css; charset=utf-8"},
                                       {"/status/icon.svg", "image/svg+xml"}}) {
        const HttpResponse response = get(target);
        CHECK(response.header("content-type") == type);
        CHECK(response.header("x-content-type-options") == "nosniff");
        CHECK_THAT(response.header("content-security-policy"),
                   StartsWith("default-src 'none';") && !Contains("unsafe"));
    }
    check_problem(get("/status/..%2FCMakeLists.txt"), 404, "no_route", "has no file");
}

} // namespace feedlog::test
