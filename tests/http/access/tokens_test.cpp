#include "access/token_json.hpp"
#include "http/access/guarded.hpp"
#include "routes/table.hpp"
#include "support/failure.hpp"
#include "support/scratch.hpp"

#include <feedlog/files.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

namespace feedlog::test {
namespace {

using enum Scope;
using namespace std::chrono_literals;

enum class Reach { its_feed, any_feed, all_feeds };

struct Rule {
    std::vector<Scope> scopes; ///< Each is enough.
    Reach reach;
};

/// Written from the manual and not from the table, so that neither can change unnoticed.
std::map<std::string, Rule> rules() {
    const Rule reading{{read, consume, admin}, Reach::its_feed};
    const Rule consuming{{consume, admin}, Reach::its_feed};
    const Rule writing{{write, admin}, Reach::its_feed};
    const Rule managing{{admin}, Reach::its_feed};
    const Rule listing{{read, consume, admin}, Reach::any_feed};
    const Rule owning{{admin}, Reach::all_feeds};
    return {{"GET /feeds/{feed}", reading},
            {"POST /feeds/{feed}", writing},
            {"OPTIONS /feeds/{feed}", writing},
            {"DELETE /feeds/{feed}", managing},
            {"GET /feeds/{feed}/events/{id}", reading},
            {"GET /feeds/{feed}/erasures", reading},
            {"GET /feeds/{feed}/info", reading},
            {"GET /feeds/{feed}/settings", reading},
            {"PUT /feeds/{feed}/settings", managing},
            {"PATCH /feeds/{feed}/settings", managing},
            {"POST /feeds/{feed}/trim", managing},
            {"POST /feeds/{feed}/erase", managing},
            {"POST /feeds/{feed}/compact", managing},
            {"GET /feeds/{feed}/cursors", reading},
            {"GET /feeds/{feed}/cursors/{name}", reading},
            {"PUT /feeds/{feed}/cursors/{name}", consuming},
            {"DELETE /feeds/{feed}/cursors/{name}", consuming},
            {"GET /feeds/{feed}/groups", reading},
            {"GET /feeds/{feed}/groups/{group}", reading},
            {"PUT /feeds/{feed}/groups/{group}", managing},
            {"DELETE /feeds/{feed}/groups/{group}", managing},
            {"POST /feeds/{feed}/groups/{group}/claim", consuming},
            {"POST /feeds/{feed}/groups/{group}/ack", consuming},
            {"POST /feeds/{feed}/groups/{group}/nack", consuming},
            {"POST /feeds/{feed}/groups/{group}/extend", consuming},
            {"POST /feeds/{feed}/groups/{group}/release", consuming},
            {"POST /feeds/{feed}/groups/{group}/discard", managing},
            {"GET /feeds/{feed}/groups/{group}/parked", reading},
            {"POST /feeds/{feed}/groups/{group}/retry", managing},
            {"POST /feeds/{feed}/scheduled", writing},
            {"GET /feeds/{feed}/scheduled", writing},
            {"DELETE /feeds/{feed}/scheduled/{key}", writing},
            {"GET /feeds/{feed}/producers/{name}", writing},
            {"DELETE /feeds/{feed}/producers/{name}", writing},
            {"POST /transactions", {{write, consume, admin}, Reach::any_feed}},
            {"GET /feeds", listing},
            {"GET /totals", listing},
            {"GET /consumers", listing},
            {"GET /monitor", listing},
            {"GET /metrics", listing},
            {"GET /damage", listing},
            {"GET /subscriptions", owning},
            {"GET /subscriptions/{name}", owning},
            {"POST /subscriptions/{name}/start", owning},
            {"POST /subscriptions/{name}/stop", owning},
            {"POST /subscriptions/{name}/restart", owning},
            {"GET /tokens", owning},
            {"POST /tokens", owning},
            {"DELETE /tokens/{id}", owning},
            {"POST /shrink", owning},
            {"GET /backup", owning}};
}

std::string pattern_of(const http::Route& route) {
    return fmt::format("{} /{}", route.method, fmt::join(route.path, "/"));
}

std::string target_of(const http::Route& route, std::string_view feed = "f") {
    std::string target;
    for (const std::string_view segment : route.path) {
        target += '/';
        target += segment == "{feed}" ? feed : segment.starts_with('{') ? "1-1" : segment;
    }
    return target.empty() ? "/" : target;
}

bool is_for_anyone(const http::Route& route) {
    const std::string pattern = pattern_of(route);
    return pattern == "GET /healthz" || pattern == "GET /openapi.json" || pattern == "GET /" ||
           pattern == "GET /status/{file}";
}

bool needs_signature(const http::Route& route) {
    return pattern_of(route) == "POST /feeds/{feed}/webhook";
}

bool is_let_in(const HttpResponse& response) {
    return response.status != 401 && response.status != 403;
}

/// A site whose log has an event in `f`, and a token with all rights.
struct Guarded : Site {
    explicit Guarded(http::ServerOptions options = {}) : Site{std::move(options)} { fill(feed, 1); }

    const Log& log = service.log;
    HttpHeaders owner = issue(log, admin);
};

std::string entry(const std::string& secret, const std::string& more = {}) {
    return R"({"name":"a","scopes":["read"],"token":")" + secret + '"' + more + '}';
}

const std::string first_secret = "the-first-secret-0123";
const std::string second_secret = "the-other-secret-0123";

} // namespace

TEST_CASE_METHOD(Guarded, "every route but health and the page refuses a missing or void token") {
    const HttpHeaders expired = issue(log, admin, {}, now.load() + 1h);
    const http::IssuedToken revoked = http::issue_token(log, {"t", {admin}});
    now = now.load() + 1h - 1ms;
    REQUIRE(get("/feeds/f", expired).status == 200);
    REQUIRE(get("/feeds/f", bearer(revoked.secret)).status == 200);
    now = now.load() + 1ms;
    REQUIRE(log.tokens().revoke(revoked.id));

    for (const http::Route& route : http::routes()) {
        INFO(pattern_of(route));
        const auto ask = [&](const HttpHeaders& headers) {
            return request(route.method, target_of(route), "", headers);
        };
        if (is_for_anyone(route)) {
            CHECK(ask({}).status == (pattern_of(route).ends_with("{file}") ? 404 : 200));
            continue;
        }
        if (needs_signature(route)) {
            check_problem(ask({}), 401, "invalid_signature");
            check_problem(ask(owner), 401, "invalid_signature");
            continue;
        }
        if (pattern_of(route) == "OPTIONS /feeds/{feed}") {
            CHECK(ask({}).status == 200);
        } else {
            check_problem(ask({}), 401, "no_token");
            CHECK(ask({}).header("www-authenticate") == R"(Bearer realm="feedlog")");
        }
        check_problem(ask(bearer("feedlog_wrong")), 401, "invalid_token", "unknown");
        check_problem(ask(bearer(revoked.secret)), 401, "invalid_token", "revoked");
        check_problem(ask(expired), 401, "invalid_token", "expired at 2026-01-02T11:00:00");
    }
    check_problem(request("HEAD", "/feeds/f"), 401, "no_token");
    CHECK(feed.info().count == 1);
}

TEST_CASE_METHOD(Guarded, "every route lets in its scopes on its feeds and nothing else") {
    const Scope scope = GENERATE(read, consume, write, admin);
    const HttpHeaders for_all = issue(log, scope);
    const HttpHeaders for_this = issue(log, scope, {"z", "f"});
    const HttpHeaders for_another = issue(log, scope, {"F", "f2"});
    auto unvisited = rules();
    for (const http::Route& route : http::routes()) {
        if (is_for_anyone(route) || needs_signature(route)) {
            continue;
        }
        INFO(pattern_of(route) << " with " << to_string(scope));
        const auto visited = unvisited.extract(pattern_of(route));
        REQUIRE(visited);
        const Rule& rule = visited.mapped();
        const bool fits = std::ranges::count(rule.scopes, scope) > 0;
        for (const auto& [token, allowed] :
             {std::pair{for_all, fits}, std::pair{for_this, fits && rule.reach != Reach::all_feeds},
              std::pair{for_another, fits && rule.reach == Reach::any_feed}}) {
            const HttpResponse response = request(route.method, target_of(route), "", token);
            CHECK(is_let_in(response) == allowed);
            if (!allowed) {
                check_problem(response, 403, "insufficient_scope");
            }
        }
    }
    CHECK(unvisited.empty());
}

TEST_CASE("a token cannot tell whether another feed exists") {
    const Guarded with;
    const Guarded without;
    fill(with.log.feed("hidden"), 3);
    with.log.cursors().save(with.log.feed("hidden").key(), "1-1", Position{}, 0);
    const HttpHeaders first = issue(with.log, admin, {"f", "unborn"});
    const HttpHeaders second = issue(without.log, admin, {"f", "unborn"});
    for (const http::Route& route : http::routes()) {
        for (const auto* feed : {"hidden", "f%2F..%2Fhidden", "%68idden"}) {
            const std::string target = target_of(route, feed);
            INFO(target);
            const HttpResponse one = with.request(route.method, target, "", first);
            const HttpResponse other = without.request(route.method, target, "", second);
            CHECK(one.body == other.body);
            CHECK(one.headers == other.headers);
        }
    }
    CHECK_THAT(with.get("/feeds?limit=1", first).body,
               Contains(R"("name":"f")") && Contains(R"("next":null)"));
    CHECK(with.get("/feeds?after=f", first).body == R"({"feeds":[],"next":null})");
    CHECK_THAT(with.get("/feeds", with.owner).body, Contains("hidden"));
}

TEST_CASE_METHOD(Guarded,
                 "an import from the future does not change the time of other feeds' events") {
    const Id ahead{feed.tip().ms + 290'000, 0};
    REQUIRE(post("/feeds/g?keepIds=true", R"({"type":"t","id":")" + to_string(ahead) + "\"}",
                 issue(log, write, {"g"}))
                .status == 201);
    CHECK_THAT(std::string{feed.get(feed.append({.type = "t"}))->json()},
               Contains(R"("time":"2026-01-02T10:00:00.000Z")"));
}

TEST_CASE_METHOD(Guarded, "a token travels as a bearer or as the Basic password") {
    log.tokens().add(http::parse_tokens_file('[' + entry("a:secret:with:colons") + ']')[0].digest,
                     {"t", {read}});
    for (const auto* header :
         {"Bearer a:secret:with:colons", "bearer  a:secret:with:colons",
          "Basic OmE6c2VjcmV0OndpdGg6Y29sb25z",
          "BASIC bWU6YTpzZWNyZXQ6d2l0aDpjb2xvbnM=", "Basic bTphOnNlY3JldDp3aXRoOmNvbG9ucw=="}) {
        INFO(header);
        CHECK(get("/feeds/f", {{"Authorization", header}}).status == 200);
    }
    for (const auto* header :
         {"", "Bearer", "Basic", "Basic =", "Basic !!!!", "Basic bWU=", "a:secret:with:colons",
          "Token a:secret:with:colons", "Bearer a:secret:with:colons x"}) {
        const HttpResponse response = get("/feeds/f", {{"Authorization", header}});
        check_problem(response, 401, "invalid_token");
        CHECK_THAT(response.body, !Contains("colons"));
    }
    check_problem(get("/feeds/f?access_token=a:secret:with:colons"), 400, "invalid_argument",
                  "streams and appends only");
}

TEST_CASE_METHOD(Site, "the first token closes a running server for good") {
    const std::string rights = R"({"name":"a","scopes":["admin"]})";
    check_problem(post("/tokens", rights), 403, "first_token", "feedlog token create");
    feed.create();
    auto poll = std::get<std::unique_ptr<http::Wait>>(start("GET", "/feeds/f?timeout=30000"));
    REQUIRE_FALSE(poll->attempt(false));
    const auto drop = std::get<http::Deferred>(start("DELETE", "/feeds/f"));

    const http::IssuedToken first = http::issue_token(service.log, {"t", {read}});
    fill(feed, 1);
    CHECK_THROWS_WITH(poll->attempt(false), Contains("now asks for a token"));
    http::run(drop, [](const http::Response& response) { CHECK(response.status == 401); });
    CHECK(get("/feeds/f", {{"Host", "shop.example"}, bearer(first.secret)[0]}).status == 200);

    REQUIRE(service.log.tokens().revoke(first.id));
    check_problem(get("/feeds/f"), 401, "no_token");
    CHECK_FAILS((http::Service{service.log, {.no_auth = true}}), invalid_argument, "--no-auth");
}

TEST_CASE_METHOD(Guarded, "a waiting poll gets no event once its token is void") {
    const http::IssuedToken token = http::issue_token(log, {"t", {read}, {}, now.load() + 1s});
    auto poll = std::get<std::unique_ptr<http::Wait>>(
        start("GET", "/feeds/f?timeout=30000&lastEventId=$", "", bearer(token.secret)));
    issue(log, read);
    REQUIRE_FALSE(poll->attempt(false));
    if (GENERATE(false, true)) {
        log.tokens().revoke(token.id);
    } else {
        now = now.load() + 1s;
    }
    fill(feed, 1);
    CHECK_THROWS_WITH(poll->attempt(false), Contains("revoked") || Contains("expired"));
}

TEST_CASE_METHOD(Guarded, "tokens are created and listed and revoked over HTTP") {
    const HttpResponse created = post("/tokens",
                                      R"({"name":"mailer","scopes":["write","read"],"feeds":["f"],
                                          "expiresAt":"2026-01-03T10:00:00+01:00"})",
                                      owner);
    REQUIRE(created.status == 201);
    CHECK(created.header("cache-control") == "no-store");
    REQUIRE_THAT(created.body,
                 Matches(R"(\{"id":"[0-9a-f]{16}","token":"feedlog_[0-9a-f]{64}"\})"));
    const std::string id = created.body.substr(7, 16);
    const std::string secret = created.body.substr(created.body.find("feedlog_"), 72);
    CHECK(post("/feeds/f", an_event, bearer(secret)).status == 201);
    CHECK_THAT(get("/tokens", owner).body,
               Contains(R"({"id":")" + id +
                        R"(","name":"mailer","scopes":["read","write"],"feeds":["f"],)"
                        R"("expiresAt":"2026-01-03T09:00:00.000Z"})") &&
                   !Contains(secret));
    CHECK(read_file(log.path()).find(secret.substr(8)) == std::string::npos);

    CHECK_THAT(request("DELETE", "/tokens/" + secret, "", owner).body,
               Contains("not_found") && !Contains(secret));
    CHECK(request("DELETE", "/tokens/" + id, "", owner).status == 204);
    check_problem(post("/feeds/f", an_event, bearer(secret)), 401, "invalid_token");
    check_problem(request("DELETE", "/tokens/" + id, "", owner), 404, "not_found");
}

TEST_CASE_METHOD(Guarded, "a token whose rights are in doubt is not created") {
    for (const auto& [members, cause] : std::vector<std::pair<std::string, std::string>>{
             {R"("scopes":["read"])", "name"},
             {R"("name":"a")", "scopes"},
             {R"("name":"a","scopes":[])", "scopes"},
             {R"("name":"a","scopes":"read")", "scopes"},
             {R"("name":"a","scopes":["root"])", "scopes"},
             {R"("name":"a","scopes":["read"],"feeds":[])", "left out for all"},
             {R"("name":"a","scopes":["read"],"feeds":[""])", "feeds"},
             {R"("name":"a","scopes":["read"],"feed":["f"])", "unknown"},
             {R"("name":"a","scopes":["read"],"feeds":["f"],"feeds":null)", "twice"},
             {R"("name":"a","scopes":["read"],"token":"chosen-by-the-client")", "unknown"},
             {R"("name":"a","scopes":["read"],"expiresAt":"30d")", "expiresAt"},
             {R"("name":"a","scopes":["read"],"expiresAt":"2026-01-02T10:00:00Z")", "future"},
             {R"("name":"a",)", "line 1"}}) {
        check_problem(post("/tokens", '{' + members + '}', owner), 400, "invalid_argument", cause);
    }
    Token wide{"t", {read}, std::vector<std::string>(1001, "f")};
    CHECK_FAILS(http::issue_token(log, wide), invalid_argument, "at most 1000");
    CHECK(log.tokens().list().size() == 1);
    wide.feeds.pop_back();
    CHECK(get("/feeds/f", bearer(http::issue_token(log, wide).secret)).status == 200);
}

TEST_CASE_METHOD(Guarded, "a request that will be refused does not get to send its body") {
    const auto reject_early = [&](const char* method, const HttpHeaders& token) {
        http::Request head{.method = method, .target = "/feeds/f", .headers = {{"host", "a"}}};
        for (const auto& header : token) {
            head.headers.push_back({"authorization", header.second});
        }
        return http::reject_early(service, head).value_or(http::Response{.status = 100}).status;
    };
    CHECK(reject_early("POST", {}) == 401);
    CHECK(reject_early("POST", issue(log, read)) == 403);
    CHECK(reject_early("GET", owner) == 400);
    CHECK(reject_early("POST", owner) == 100);
}

TEST_CASE("a public feed opens its events and nothing else") {
    const Site site{{.public_read = {"f"}, .public_cache = true}};
    const Id id = fill(site.feed, 2)[0];
    fill(site.service.log.feed("g"), 2);
    for (const http::Route& route : http::routes()) {
        const std::string pattern = pattern_of(route);
        INFO(pattern);
        const bool anywhere =
            is_for_anyone(route) || pattern == "GET /monitor" || route.method == "OPTIONS";
        const bool events = pattern == "GET /feeds/{feed}" || pattern.ends_with("/events/{id}") ||
                            pattern.ends_with("/erasures");
        CHECK(is_let_in(site.request(route.method, target_of(route))) == (anywhere || events));
        CHECK(is_let_in(site.request(route.method, target_of(route, "g"))) == anywhere);
    }
    CHECK(site.get("/feeds/f/events/" + to_string(id)).status == 200);
    check_problem(site.get("/feeds/f", bearer("wrong")), 401, "invalid_token");

    const HttpHeaders token = issue(site.service.log, read, {"g"});
    const HttpResponse shared = site.get("/feeds/f?lastEventId=0-0&limit=1", token);
    CHECK(shared.header("cache-control") == "public, max-age=31536000, s-maxage=60");
    CHECK(shared.header("vary") == "Accept, Accept-Encoding, Origin");
    const HttpResponse guarded = site.get("/feeds/g?lastEventId=0-0&limit=1", token);
    CHECK(guarded.header("cache-control") == "private, max-age=31536000");
    CHECK(guarded.header("vary") == "Accept, Accept-Encoding, Origin, Authorization");
    CHECK(site.get("/feeds/f?lastEventId=0-0").header("cache-control") == "no-store");
}

TEST_CASE("a read-only server refuses every change to every token") {
    const Guarded site{{.read_only = true}};
    site.feed.configure({.webhook = {WebhookScheme::github, "FEEDLOG_SECRET_X"}});
    for (const http::Route& route : http::routes()) {
        INFO(pattern_of(route));
        const HttpResponse response = site.request(route.method, target_of(route), "", site.owner);
        if (route.method == "GET") {
            CHECK(is_let_in(response));
        } else {
            check_problem(response, 403, "read_only");
        }
    }
    check_problem(site.get("/healthz?write"), 403, "read_only");
}

TEST_CASE_METHOD(Guarded, "the health check tells a stranger no cause") {
    fill(feed, 20, 100'000);
    log.set_max_file_bytes(256 << 10);
    check_problem(get("/healthz?write"), 507, "no_space", R"("the log takes no appends")");
}

TEST_CASE("a change to the tokens file holds from the next request on") {
    const Scratch scratch;
    const std::string path = scratch / "tokens.json";
    write_file(path, "\xEF\xBB\xBF[\r\n" + entry(first_secret) + "\r\n]\r\n");
    std::vector<std::string> reports;
    const Guarded site{{.tokens_file = path,
                        .on_error = [&](std::string_view line) { reports.emplace_back(line); }}};
    const auto status = [&](const std::string& secret) {
        return site.get("/feeds/f", bearer(secret)).status;
    };
    CHECK(status(first_secret) == 200);
    CHECK_THAT(site.get("/tokens", site.owner).body, Contains(R"({"id":null,"name":"a")"));
    CHECK(site.log.tokens().list().size() == 1);

    write_file(path, '[' + entry(second_secret) + ']');
    CHECK(status(first_secret) == 401);
    CHECK(status(second_secret) == 200);

    write_file(path, '[' + entry(second_secret));
    check_problem(site.get("/feeds/f", bearer(second_secret)), 503, "tokens_unreadable");
    CHECK(site.get("/feeds/f", site.owner).status == 200);
    REQUIRE(reports.size() == 1);
    CHECK_THAT(reports[0], Contains("line 1") && !Contains(second_secret));

    // This is how Kubernetes replaces a mounted secret.
    write_file(scratch / "next.json", '[' + entry(first_secret, R"(,"feeds":["g"])") + ']');
    std::filesystem::create_symlink("next.json", scratch / "link");
    std::filesystem::rename(scratch / "link", path);
    CHECK(status(first_secret) == 403);
    CHECK(status(second_secret) == 401);
}

TEST_CASE("each token of the tokens file has producers of its own") {
    const Scratch scratch;
    const std::string path = scratch / "tokens.json";
    const auto writer = [](const std::string& name, const std::string& secret) {
        return R"({"scopes":["write"],"name":")" + name + R"(","token":")" + secret + "\"}";
    };
    write_file(path, '[' + writer("a", first_secret) + ',' + writer("b", second_secret) + ']');
    const Guarded site{{.tokens_file = path}};
    const auto send = [&](const std::string& secret) {
        auto headers = bearer(secret);
        headers.emplace_back("Feed-Producer", "p");
        headers.emplace_back("Feed-Sequence", "1");
        return site.post("/feeds/f", R"({"type":"t"})", headers).status;
    };
    CHECK(send(first_secret) == 201);
    CHECK(send(second_secret) == 201);
    CHECK(send(first_secret) == 200);
}

TEST_CASE("a bad tokens file is refused with its cause and none of its secrets") {
    const Scratch scratch;
    const http::ServerOptions options{.tokens_file = scratch / "tokens.json"};
    CHECK_FAILS(options.check(), invalid_argument, "No such file");
    const auto list = [](const std::string& entries) { return '[' + entries + ']'; };
    const std::string good = entry(first_secret);
    for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
             {"", "line 1"},
             {good, "must be an array"},
             {"[\n" + good + ",\n]", "line 3"},
             {list('"' + first_secret + '"'), "entry 1: a token must be an object"},
             {fmt::format("[{0},{0}]", good), "entry 2: an earlier entry has the same secret"},
             {list(entry(std::string(15, 's'))), "16 to 512"},
             {list(entry(std::string(513, 's'))), "16 to 512"},
             {list(entry(first_secret + "\\n")), "no space"},
             {list(entry(first_secret, ",\"" + first_secret + "\":1")), "unknown"},
             {list(entry(first_secret, R"(,"expiresAt":")" + first_secret + '"')), "expiresAt"},
             {list(std::string((1 << 20) - 1, ' ')), "at most 1 MiB"}}) {
        write_file(options.tokens_file, text);
        CHECK_THROWS_WITH(options.check(), Contains(cause) && !Contains(first_secret));
    }
    for (const std::string& text :
         {list(std::string((1 << 20) - 2, ' ')), list(entry(std::string(16, 's'))),
          list(entry(std::string(512, 's')))}) {
        write_file(options.tokens_file, text);
        CHECK(Site{options}.get("/feeds").status == 401);
    }
}

TEST_CASE("every copy of a log keeps its tokens and asks for them") {
    const Scratch scratch;
    const Guarded site;
    backup(site.log, scratch / "copy");
    shrink(scratch / "copy");
    salvage(scratch / "copy", scratch / "salvaged");
    for (const auto* name : {"copy", "salvaged"}) {
        CHECK(Log::open(scratch / name).tokens().list() == site.log.tokens().list());
    }
    site.log.tokens().revoke(site.log.tokens().list().at(0).id);
    backup(site.log, scratch / "bare");
    CHECK_FALSE(http::Service{Log::open(scratch / "bare"), {}}.access.is_open());
}

} // namespace feedlog::test
