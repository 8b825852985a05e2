#include "http/site.hpp"
#include "message/problem.hpp"

#include <feedlog/text.hpp>

namespace feedlog::test {

using namespace std::chrono_literals;

TEST_CASE_METHOD(Site, "feeds are listed in pages") {
    CHECK(get("/feeds").body == R"({"feeds":[],"next":null})");
    std::vector<std::string> infos;
    for (const auto* name : {"a", "b \"", "c"}) {
        fill(service.log.feed(name), 1);
        infos.push_back(to_json(service.log.feed(name).info()));
    }
    CHECK(get("/feeds?limit=2").body ==
          R"({"feeds":[)" + infos[0] + "," + infos[1] + R"(],"next":"b \""})");
    CHECK(get("/feeds?limit=1&after=b+%22").body ==
          R"({"feeds":[)" + infos[2] + R"(],"next":null})");
}

TEST_CASE_METHOD(Site, "info describes a feed that exists") {
    check_problem(get("/feeds/f/info"), 404, "not_found");
    fill(feed, 2);
    CHECK(get("/feeds/f/info").body == to_json(feed.info()));
}

TEST_CASE_METHOD(Site, "PUT creates the feed and replaces all its settings") {
    check_problem(get("/feeds/f/settings"), 404, "not_found");
    CHECK(request("PUT", "/feeds/f/settings", R"({"maxEvents":5})").status == 200);
    CHECK(feed.info().settings == Settings{.max_events = 5});
    const auto response =
        request("PUT", "/feeds/f/settings", "\xEF\xBB\xBF{\"maxAge\":\"7d\"}\r\n");
    CHECK(response.body == to_json(Settings{.max_age = 168h}));
    CHECK(get("/feeds/f/settings").body == response.body);
}

TEST_CASE_METHOD(Site, "PATCH changes only the settings that it names") {
    const auto patch = [&](std::string_view body) {
        return request("PATCH", "/feeds/f/settings", body,
                       {{"Content-Type", "application/merge-patch+json"}});
    };
    CHECK(patch(R"({"maxEvents":5,"compact":true,"maxAge":"7d"})").status == 200);
    const Settings expected{.max_events = 5, .keep_unconsumed = true};
    CHECK(patch(R"({"keepUnconsumed":true,"compact":null,"maxAge":null})").body ==
          to_json(expected));
    check_problem(patch(R"({"maxEvents":6,"maxAeg":null})"), 400, "invalid_argument", "maxAeg");
    CHECK(patch("{}").status == 200);
    CHECK(feed.info().settings == expected);
}

TEST_CASE_METHOD(Site, "bad settings are refused and create nothing") {
    const auto* body =
        GENERATE(R"({"maxEvent":5})", R"({"maxEvents":0})", R"({"compact":1})", "", "[]");
    check_problem(request(GENERATE("PUT", "PATCH"), "/feeds/f/settings", body), 400,
                  "invalid_argument");
    CHECK_FALSE(feed.exists());
}

TEST_CASE_METHOD(Site, "trim takes an id or a time or a count") {
    check_problem(post("/feeds/f/trim", R"({"keep":0})"), 404, "not_found");
    const auto ids = fill(feed, 3);
    now = now.load() + 1h;
    fill(feed, 4);
    CHECK(post("/feeds/f/trim", R"({"through":")" + to_string(ids[0]) + "\"}").body ==
          R"({"removed":1})");
    CHECK(post("/feeds/f/trim", R"({"before":"2026-01-02T11:00:00Z"})").body == R"({"removed":2})");
    CHECK(post("/feeds/f/trim", R"({"keep":1})").body == R"({"removed":3})");
    CHECK(feed.info().count == 1);
}

TEST_CASE_METHOD(Site, "a trim that is not plain removes nothing") {
    fill(feed, 3);
    for (const auto* body :
         {"", "{}", "[]", R"({"keep":-1})", R"({"keep":0.5})", R"({"keep":"1"})",
          R"({"keep":null})", R"({"kept":0})", R"({"keep":9,"keep":0})",
          R"({"keep":0,"dryRun":true})", R"({"through":"$"})", R"({"before":1})"}) {
        check_problem(post("/feeds/f/trim", body), 400, "invalid_argument");
    }
    check_problem(post("/feeds/f/trim?dryRun=true", R"({"keep":0})"), 400, "invalid_argument",
                  "dryRun");
    CHECK(feed.info().count == 3);
}

TEST_CASE_METHOD(Site, "erase takes a subject or ids or a filter") {
    check_problem(post("/feeds/f/erase", R"({"subject":"a"})"), 404, "not_found");
    const auto ids = fill(feed, 3);
    feed.append({.type = "t", .subject = "a, b: {c}"});
    feed.append({.type = "u"});
    CHECK(post("/feeds/f/erase", R"({"subject":"a, b: {c}"})").body == R"({"removed":1})");
    CHECK(post("/feeds/f/erase", R"({"ids":["1-1",")" + to_string(ids[1]) + "\"]}").body ==
          R"({"removed":1})");
    CHECK(post("/feeds/f/erase", R"({"ids":[]})").body == R"({"removed":0})");
    CHECK(post("/feeds/f/erase", R"({ "filter": {"exact":{"type":"u"}} })").body ==
          R"({"removed":1})");
    CHECK(ids_in(get("/feeds/f").body) == std::vector{ids[0], ids[2]});
}

TEST_CASE_METHOD(Site, "an erasure that is not plain removes nothing") {
    feed.append({.type = "t", .subject = "a"});
    for (const auto* body :
         {"", "{}", R"({"subject":null})", R"({"subjects":"a"})", R"({"ids":"1-1"})",
          R"({"ids":[1]})", R"({"ids":["$"]})", R"({"filter":{}})", R"({"filter":[]})",
          R"({"filter":null})", R"({"subject":"b","subject":"a"})",
          R"({"subject":"a","dryRun":true})"}) {
        INFO(body);
        check_problem(post("/feeds/f/erase", body), 400, "invalid_argument");
    }
    CHECK(feed.info().count == 1);
}

TEST_CASE_METHOD(Site,
                 "compact keeps each subject's newest event only if the feed or the body asks") {
    check_problem(post("/feeds/f/compact", ""), 404, "not_found");
    feed.append({.type = "t", .subject = "a"});
    const Id newest = feed.append({.type = "t", .subject = "a"});
    check_problem(post("/feeds/f/compact", R"({"dryRun":true})"), 400, "invalid_argument");
    check_problem(post("/feeds/f/compact", R"({"bySubject":1})"), 400, "invalid_argument");
    for (const auto* body : {"", "{ }\n", R"({"bySubject":false})"}) {
        check_problem(post("/feeds/f/compact", body), 409, "conflict", "bySubject");
    }
    const bool by_setting = GENERATE(true, false);
    feed.configure({.compact = by_setting});
    CHECK(post("/feeds/f/compact", by_setting ? "" : R"({"bySubject":true})").body ==
          R"({"removed":1})");
    CHECK(ids_in(get("/feeds/f").body) == std::vector{newest});
}

TEST_CASE_METHOD(Site, "the batches of a feed that is set to compact are not cached") {
    fill(feed, 3);
    const std::string full = "/feeds/f?lastEventId=0-0&limit=2";
    CHECK(get(full).header("cache-control") != "no-store");
    request("PUT", "/feeds/f/settings", R"({"compact":true,"tombstoneAge":"1h"})");
    CHECK(feed.info().settings == Settings{.compact = true, .tombstone_age = 1h});
    CHECK(get(full).header("cache-control") == "no-store");
}

TEST_CASE_METHOD(Site, "a stop cancels erasure and compaction and backup") {
    feed.append({.type = "t", .subject = "a"});
    feed.append({.type = "t", .subject = "a"});
    service.stopping.request_stop();
    check_problem(post("/feeds/f/erase", R"({"subject":"a"})"), 503, "cancelled");
    check_problem(post("/feeds/f/compact", R"({"bySubject":true})"), 503, "cancelled");
    check_problem(get("/backup"), 503, "cancelled");
    CHECK(feed.info().count == 2);
}

TEST_CASE_METHOD(Site, "every GET ignores a parameter that it does not know") {
    const Id id = fill(feed, 1)[0];
    request("PUT", "/feeds/f/cursors/c", R"({"position":null})");
    for (const std::string& path : {"/feeds/f/events/" + to_string(id),
                                    {"/feeds"},
                                    {"/feeds/f"},
                                    {"/feeds/f/info"},
                                    {"/feeds/f/settings"},
                                    {"/feeds/f/cursors"},
                                    {"/feeds/f/cursors/c"},
                                    {"/backup"},
                                    {"/healthz"}}) {
        INFO(path);
        CHECK(get(path + "?_=1766656800123").status == 200);
    }
}

TEST_CASE_METHOD(Site, "DELETE drops a feed unless it carries a condition") {
    fill(feed, 1);
    check_problem(request("DELETE", "/feeds/f", "", {{"If-Match", R"("1-1")"}}), 400,
                  "invalid_argument", "if-match");
    CHECK(request("DELETE", "/feeds/f").status == 204);
    CHECK_FALSE(feed.exists());
    check_problem(request("DELETE", "/feeds/f"), 404, "not_found");
}

TEST_CASE_METHOD(Site, "small commits and counting and long work each keep to their own threads") {
    using enum http::Pool;
    const auto [method, target, pool] = GENERATE(
        table<std::string, std::string, http::Pool>({{"GET", "/healthz?write", commit},
                                                     {"PUT", "/feeds/f/cursors/c", commit},
                                                     {"DELETE", "/feeds/f/cursors/c", commit},
                                                     {"GET", "/feeds/f/cursors/c", compute},
                                                     {"GET", "/feeds/f/cursors", compute},
                                                     {"DELETE", "/feeds/f", bulk},
                                                     {"PUT", "/feeds/f/settings", bulk},
                                                     {"POST", "/feeds/f/trim", bulk},
                                                     {"POST", "/feeds/f/erase", bulk},
                                                     {"POST", "/feeds/f/compact", bulk},
                                                     {"GET", "/backup", bulk}}));
    CHECK(std::get<http::Deferred>(start(method, target)).pool == pool);
}

TEST_CASE_METHOD(Site, "a full log refuses appends with 507 and stays healthy for reads") {
    CHECK(get("/healthz?write").body == R"({"status":"ok"})");
    fill(feed, 20, 100'000);
    service.log.set_max_file_bytes(256 << 10);
    check_problem(post("/feeds/f", an_event), 507, "no_space");
    check_problem(get("/healthz?write"), 507, "no_space");
    CHECK(get("/healthz").status == 200);
    CHECK(ids_in(get("/feeds/f").body).size() == 20);
}

TEST_CASE_METHOD(Site, "an unknown path is 404 and a wrong method is 405 with Allow") {
    for (const auto* path : {"//", "/feeds/", "/feeds//info", "/feeds/f/cursors/", "/backups"}) {
        check_problem(get(path), 404, "no_route");
    }
    check_problem(get("*"), 400, "invalid_argument", "must be a path");
    const auto response = request("PATCH", "/feeds/f");
    check_problem(response, 405, "method_not_allowed", "PATCH");
    CHECK(response.header("allow") == "GET, HEAD, POST, DELETE, OPTIONS");
}

TEST_CASE_METHOD(Site, "an open server answers only to local host names") {
    for (const auto* host :
         {"localhost", "LocalHost:80", "app.localhost:1", "127.0.0.1:7420", "127.1.2.3", "[::1]",
          "[::1]:7420", "[0:0:0:0:0:0:0:1]:7420", "localhost.:7420"}) {
        CHECK(get("/healthz", {{"Host", host}}).status == 200);
    }
    for (const auto* host : {"shop.example", "localhost.example", "127.0.0.1.example:80",
                             "notlocalhost", "192.0.2.1", "[::2]:1", "[", "[]", "[::1", ".", ""}) {
        check_problem(get("/healthz", {{"Host", host}}), 403, "forbidden_host", "--no-auth");
    }
    service.options.no_auth = true;
    CHECK(get("/healthz", {{"Host", "shop.example"}}).status == 200);
}

TEST_CASE_METHOD(Site, "a page of another origin is always refused") {
    service.options.no_auth = GENERATE(false, true);
    for (const auto* origin : {"http://shop.example", "null", "http://localhost:3000", ""}) {
        check_problem(post("/feeds/f", an_event, {{"Origin", origin}}), 403, "forbidden_origin");
    }
    CHECK_FALSE(feed.exists());
    CHECK(post("/feeds/f", an_event, {{"Origin", "http://localhost"}}).status == 201);
    CHECK(post("/feeds/f", an_event, {{"Origin", "https://localhost"}}).status == 201);
}

TEST_CASE_METHOD(Site, "a proxy may add the origin's default port to Host") {
    const auto [origin, host, status] = GENERATE(
        table<std::string, std::string, int>({{"https://localhost", "localhost:443", 200},
                                              {"http://localhost", "localhost:80", 200},
                                              {"http://localhost", "localhost:443", 403},
                                              {"https://localhost", "localhost:80", 403},
                                              {"http://localhost", "localhost:7420", 403}}));
    CHECK(get("/healthz", {{"Origin", origin}, {"Host", host}}).status == status);
}

TEST_CASE("each error of the engine has its status and keeps its code") {
    using enum ErrorCode;
    const auto [code, status] = GENERATE(table<ErrorCode, int>({{invalid_argument, 400},
                                                                {invalid_event, 400},
                                                                {read_only, 403},
                                                                {not_found, 404},
                                                                {conflict, 409},
                                                                {too_large, 413},
                                                                {busy, 503},
                                                                {cancelled, 503},
                                                                {no_space, 507},
                                                                {damaged, 500},
                                                                {io, 500},
                                                                {unsupported_format, 500},
                                                                {outcome_unknown, 500}}));
    const auto response = as_sent(http::problem(std::make_exception_ptr(Error{code, "the cause"})));
    check_problem(response, status, to_string(code), "the cause");
    CHECK(response.headers.contains("retry-after") == (status == 503));
}

TEST_CASE("a problem is one JSON object whatever its detail holds") {
    const Error error{ErrorCode::invalid_event, "a \"b\"", 3};
    CHECK(
        http::problem(std::make_exception_ptr(error)).body() ==
        R"({"status":400,"title":"Bad Request","detail":"a \"b\"","code":"invalid_event","index":3})");
    const auto foreign =
        as_sent(http::problem(std::make_exception_ptr(std::runtime_error{"\xFF\n"})));
    check_problem(foreign, 500, "internal");
    CHECK(is_utf8(foreign.body));
}

} // namespace feedlog::test
