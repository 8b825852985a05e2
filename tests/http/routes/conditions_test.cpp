#include "http/access/guarded.hpp"
#include "http/running.hpp"
#include "support/scripted_server.hpp"

#include <feedlog/http/remote.hpp>

#include <fmt/format.h>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

const std::string about_a = R"({"type":"t","subject":"a b"})";

} // namespace

TEST_CASE_METHOD(Site, "a client reads, decides and appends at the position that it got") {
    CHECK(post("/feeds/f?ifNoneAfter=0-0&ifSubject=a%20b", about_a).status == 201);
    const std::string position = get("/feeds/f?subject=a%20b").header("feed-position");
    const std::string target = "/feeds/f?ifSubject=x&ifSubject=a%20b&ifNoneAfter=" + position;
    fill(feed, 3);
    CHECK(post(target, about_a).status == 201);
    check_problem(post(target, about_a), 412, "condition_failed",
                  R"("conflict":")" + to_string(feed.tip()));
    CHECK(post(target + R"(&ifFilter={"exact":{"type":"u"}})", about_a).status == 201);
    CHECK(feed.info().count == 6);

    check_problem(post("/feeds/f?ifNoneAfter=9999999999999-0", about_a), 412, "condition_failed",
                  "past the feed's tip");
    check_problem(post("/feeds/f?ifNoneAfter=0-0&ifSubject=x", about_a, {{"If-Match", "\"1-1\""}}),
                  412, "tip_mismatch");
    for (const char* const query : {"ifSubject=a", "ifFilter=[]", "ifNoneAfter=", "ifNoneAfter=$",
                                    "ifNoneAfter=0-0&ifSubject=", "ifNoneAfter=0-0&ifFilter={"}) {
        check_problem(post(std::string{"/feeds/f?"} + query, about_a), 400, "invalid_argument");
    }
    check_problem(post("/feeds/f/scheduled?in=1h&ifNoneAfter=0-0", about_a), 400,
                  "invalid_argument");
}

TEST_CASE_METHOD(Site, "a transaction over HTTP commits all its parts or none") {
    const std::string input = to_string(fill(feed, 1)[0]);
    const std::string data = R"("data":{"total":19.990,"big":12345678901234567890,"e":"\u00e9"})";
    const auto step = [&](std::string_view condition, int version) {
        return post("/transactions",
                    fmt::format(R"({{"append":[{{"feed":"out","events":[{{"type":"t",{}}}]}},
                                               {{"feed":"log","events":[{}]{}}}],
                                     "advance":[{{"feed":"f","cursor":"c","position":"{}","version":{}}}]}})",
                                data, about_a, condition, input, version));
    };
    check_problem(step("", 7), 412, "version_mismatch", R"("advance":0)");
    check_problem(step(R"(,"ifTip":"1-1")", 0), 412, "tip_mismatch", R"("append":1)");
    check_problem(step(R"(,"ifSubject":"a")", 0), 400, "invalid_argument", "ifNoneAfter");
    check_problem(step(R"(,"ifNonAfter":"0-0")", 0), 400, "invalid_argument", "in append[1]");
    check_problem(step(R"(,"ifNoneAfter":null)", 0), 400, "invalid_argument", "is null");
    check_problem(step(R"(,"ifFilter":[])", 0), 400, "invalid_argument", "ifNoneAfter");
    check_problem(step(R"(},{"feed":"log","events":[],"ifNoneAfter":"0-0")", 0), 412,
                  "condition_failed", "an earlier append");
    CHECK_FALSE(service.log.feed("out").exists());

    const std::string condition = R"(,"ifNoneAfter":"0-0","ifSubject":["a b"])";
    const HttpResponse done = step(condition, 0);
    CHECK(done.status == 201);
    CHECK_THAT(done.body, Contains(to_string(service.log.feed("log").tip())));
    CHECK_THAT(get("/feeds/out").body, Contains(data));
    CHECK(service.log.cursors().load(feed.key(), "c")->position == Id::parse(input));
    check_problem(step(condition, 0), 412, "version_mismatch");
    check_problem(
        post("/transactions", R"({"append":[{"feed":"log","events":[])" + condition + "}]}"), 412,
        "condition_failed", "conflict");
    check_problem(post("/transactions", R"({"append":[{"feed":"out","events":[{}]}]})"), 400,
                  "invalid_event", "in append[0]");
    check_problem(post("/transactions", "{}"), 400, "invalid_argument");
    CHECK(service.log.feed("out").info().count == 1);
}

TEST_CASE_METHOD(Site, "a condition needs the right to read, and a transaction that to each part") {
    const auto token = [&](std::vector<Scope> scopes) {
        return bearer(http::issue_token(service.log, {"t", std::move(scopes), {"f"}}).secret);
    };
    const HttpHeaders writer = token({Scope::write});
    const HttpHeaders both = token({Scope::write, Scope::read});
    const HttpHeaders consumer = token({Scope::consume});
    CHECK(post("/feeds/f?ifNoneAfter=0-0", about_a, writer).status == 403);
    CHECK(post("/feeds/f?ifNoneAfter=0-0", about_a, both).status == 201);

    const auto status = [&](std::string_view body, const HttpHeaders& headers) {
        return post("/transactions", body, headers).status;
    };
    const std::string advance = R"({"advance":[{"feed":"f","cursor":"c","position":"$"}]})";
    CHECK(status(advance, both) == 403);
    CHECK(status(advance, consumer) == 200);
    CHECK(status(R"({"append":[{"feed":"f","events":[]}]})", consumer) == 403);
    CHECK(status(R"({"append":[{"feed":"f","events":[]},{"feed":"g","events":[]}]})", both) == 403);
    CHECK(status(R"({"append":[{"feed":"f","events":[],"ifNoneAfter":"0-0"}]})", writer) == 403);
}

TEST_CASE_METHOD(Running, "a remote feed appends on a condition, however long its search") {
    const http::RemoteFeed remote{url + "/feeds/f"};
    fill(feed, 3000, 1000);
    const AppendOptions options{.if_none_after = remote.read({.limit = 1}).position(),
                                .if_filter = Filter::parse(R"({"prefix":{"subject":"a "}})")};
    const Id first = remote.append(Drafts::parse(about_a), options).ids.at(0);
    const AppendResult refused = remote.append(Drafts::parse(about_a), options);
    CHECK_FALSE(refused.accepted);
    CHECK(refused.conflict == first);
    CHECK(
        remote.append(Drafts::parse(about_a), {.if_none_after = Position{}, .if_subject = {"a&b"}})
            .accepted);
}

TEST_CASE_METHOD(Running, "reads page backwards, and do not wait at their end") {
    const std::vector<Id> ids = fill(feed, 25, 1000);
    const http::RemoteFeed remote{url + "/feeds/f"};
    const Readable& source = GENERATE(false, true) ? static_cast<const Readable&>(remote) : feed;
    ReadOptions options{.last = 10, .max_bytes = 5000, .until = system_time() + 1h};
    std::vector<Id> seen;
    for (Batch page; !(page = source.read(options)).empty(); options.before = page[0].id()) {
        const std::vector<Id> older = ids_of(page);
        CHECK(older.size() <= 4);
        seen.insert(seen.begin(), older.begin(), older.end());
    }
    CHECK(seen == ids);
    CHECK(ids_of(source.read({.after = ids[1], .before = ids[4]})) == std::vector{ids[2], ids[3]});
    CHECK(source.read({.after = ids[3], .wait = 1h, .before = ids[4]}).empty());
    CHECK(source.read({.wait = 1h, .until = Time{Duration{ids[0].ms}}}).empty());

    HttpClient client{url};
    check_problem(client.get("/feeds/f?before=yesterday"), 400, "invalid_argument", "until");
    check_problem(client.get("/feeds/f?before=1-1", {{"Accept", "text/event-stream"}}), 400,
                  "invalid_argument", "polls");
}

TEST_CASE_METHOD(Running, "pages backwards skip nothing across a long scan or a gap") {
    std::vector<Id> rare;
    for (int round = 0; round < 8; ++round) {
        rare.push_back(feed.append({.type = "rare"}));
        fill(feed, 60, 10'000);
        if (round == 5) {
            Transaction loss;
            loss.mark_gap(feed);
            REQUIRE(log.commit(loss));
        }
    }
    const http::RemoteFeed remote{url + "/feeds/f"};
    ReadOptions options{.last = GENERATE(2U, 6U),
                        .filter = Filter::any_of("type", {"rare"}),
                        .until = system_time() + 1h};
    std::vector<Id> seen;
    int gaps = 0;
    for (Batch page; !(page = remote.read(options)).empty(); options.before = page[0].id()) {
        const std::vector<Id> older = ids_of(page);
        seen.insert(seen.begin(), older.begin(), older.end());
        gaps += page.gap() ? 1 : 0;
    }
    CHECK(seen == rare);
    CHECK(gaps == 1);
}

TEST_CASE("a server that ignores before is found out") {
    const ScriptedServer server{[](const SeenRequest&) {
        return reply(200, R"([{"id":"5-0","specversion":"1.0","source":"/","type":"t"}])");
    }};
    CHECK_THROWS_WITH(http::RemoteFeed{server.url("/f")}.read({.before = Id{5, 0}}),
                      Contains("ignores before"));
}

} // namespace feedlog::test
