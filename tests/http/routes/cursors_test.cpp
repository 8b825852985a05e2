#include "http/site.hpp"

namespace feedlog::test {

namespace {

const std::string mailer = "/feeds/f/cursors/mailer";
const std::string reset = R"({"position":null})";

std::string position_body(Id id) {
    return R"({"position":")" + to_string(id) + "\"}";
}

std::optional<Cursor> stored(const Site& site, std::string_view name = "mailer") {
    return site.service.log.cursors().load(site.feed.key(), name);
}

} // namespace

TEST_CASE_METHOD(Site, "a cursor is stored and read with its lag and retired") {
    const auto ids = fill(feed, 5);
    check_problem(get(mailer), 404, "not_found", "mailer");
    const auto saved = request("PUT", mailer, position_body(ids[1]));
    CHECK(saved.status == 200);
    CHECK(stored(*this)->position == Position{ids[1]});
    CHECK(saved.body == to_json(*stored(*this)));
    CHECK_THAT(saved.body, !Contains("lag"));
    CHECK(saved.header("etag") == '"' + std::to_string(stored(*this)->version) + '"');
    CHECK(get(mailer).header("etag") == saved.header("etag"));
    CHECK_THAT(get(mailer).body, Contains(R"("lag":3)"));

    CHECK_THAT(request("PUT", mailer, "\xEF\xBB\xBF{\r\n \"position\" : null\r\n}\r\n").body,
               Contains(R"("position":null)"));
    CHECK_THAT(get(mailer).body, Contains(R"("lag":5)"));
    CHECK(request("PUT", mailer, R"({"position":"$"})").status == 200);
    CHECK(stored(*this)->position == Position{ids[4]});

    CHECK(request("DELETE", mailer).status == 204);
    check_problem(request("DELETE", mailer), 404, "not_found", "mailer");
}

TEST_CASE_METHOD(Site, "a stale version cannot move a cursor even after it returns to its place") {
    const auto ids = fill(feed, 3);
    const auto put = [&](Id id, const HttpHeaders& headers) {
        return request("PUT", mailer, position_body(id), headers);
    };
    check_problem(put(ids[0], {{"If-Match", R"("1")"}}), 412, "version_mismatch");
    const std::string first = put(ids[0], {{"If-None-Match", "*"}}).header("etag");
    check_problem(put(ids[1], {{"If-None-Match", "*"}}), 412, "version_mismatch", "exists");
    CHECK(put(ids[1], {{"If-Match", first}}).status == 200);
    CHECK(put(ids[0], {}).status == 200);
    check_problem(put(ids[2], {{"If-Match", first}}), 412, "version_mismatch");
    CHECK(request("DELETE", mailer).status == 204);
    CHECK(put(ids[0], {}).status == 200);
    check_problem(put(ids[2], {{"If-Match", first}}), 412, "version_mismatch");
    CHECK(stored(*this)->position == Position{ids[0]});
}

TEST_CASE_METHOD(Site, "conditions on a cursor follow RFC 9110") {
    for (const auto* tag : {"*", "", R"("0")", R"("x")"}) {
        check_problem(request("PUT", mailer, reset, {{"If-Match", tag}}), 412, "version_mismatch");
    }
    const std::string method = GENERATE("GET", "PUT", "DELETE");
    const auto status_with = [&](const std::string& header, std::string tags) {
        const std::string etag = request("PUT", mailer, reset).header("etag");
        if (const std::size_t place = tags.find("ETAG"); place != std::string::npos) {
            tags.replace(place, 4, etag);
        }
        const int status =
            request(method, mailer, method == "PUT" ? reset : "", {{header, tags}}).status;
        CHECK((status < 300 || get(mailer).header("etag") == etag));
        return status;
    };
    const int done = method == "DELETE" ? 204 : 200;
    for (const auto* tags : {"*", "ETAG", R"("1", ETAG)"}) {
        CAPTURE(method, tags);
        CHECK(status_with("If-Match", tags) == done);
        CHECK(status_with("If-None-Match", tags) == (method == "GET" ? 304 : 412));
    }
    CHECK(status_with("If-Match", R"("1", "2")") == 412);
    CHECK(status_with("If-None-Match", R"("1", "2")") == done);
    CHECK(status_with("If-Match", "W/ETAG") == 412);
    CHECK(status_with("If-None-Match", "W/ETAG") == (method == "GET" ? 304 : 412));
}

TEST_CASE_METHOD(Site, "a doubtful move of a cursor changes nothing") {
    const Id tip = fill(feed, 1)[0];
    check_problem(request("PUT", mailer, position_body({tip.ms, tip.seq + 1})), 409, "conflict");
    for (const auto* body :
         {"", "null", "{}", R"({"position":""})", R"({"position":5})", R"({"position":"five"})",
          R"({"pos":null})", R"({"position":null,"position":"0-0"})",
          R"({"position":null,"version":1})"}) {
        check_problem(request("PUT", mailer, body), 400, "invalid_argument");
    }
    for (const auto* header : {"If-Match", "If-None-Match"}) {
        check_problem(request("PUT", mailer, reset, {{header, "seven"}}), 400, "invalid_argument",
                      header);
    }
    check_problem(request("PUT", mailer + "?version=1", reset), 400, "invalid_argument", "version");
    check_problem(request("PUT", mailer + "%0A", reset), 400, "invalid_argument");
    CHECK_FALSE(stored(*this));
}

TEST_CASE_METHOD(Site, "a consumer may register before its feed exists") {
    check_problem(get("/feeds/f/cursors"), 404, "not_found");
    check_problem(request("PUT", mailer, position_body({1, 0})), 404, "not_found");
    CHECK(request("PUT", mailer, GENERATE(position_body({}), reset)).status == 200);
    CHECK_THAT(get(mailer).body, Contains(R"("lag":0)"));
    CHECK_THAT(get("/feeds/f/cursors").body, Contains("mailer"));
    CHECK(get("/feeds/f/cursors?after=z").body == R"({"cursors":[],"next":null})");
    CHECK(request("DELETE", mailer).status == 204);
    check_problem(get("/feeds/f/cursors"), 404, "not_found");
    feed.create();
    CHECK(get("/feeds/f/cursors").body == R"({"cursors":[],"next":null})");
}

TEST_CASE_METHOD(Site, "cursors are listed in pages") {
    fill(feed, 2);
    std::vector<std::string> cursors;
    for (const std::string name : {"a", "b%2F%22", "c"}) {
        request("PUT", "/feeds/f/cursors/" + name, reset);
        cursors.push_back(get("/feeds/f/cursors/" + name).body);
    }
    CHECK(stored(*this, "b/\""));
    CHECK(get("/feeds/f/cursors?limit=2").body ==
          R"({"cursors":[)" + cursors[0] + "," + cursors[1] + R"(],"next":"b/\""})");
    CHECK(get("/feeds/f/cursors?limit=1&after=b/%22").body ==
          R"({"cursors":[)" + cursors[2] + R"(],"next":null})");
}

TEST_CASE_METHOD(Site, "keepUnconsumed spares what a cursor has not passed") {
    const auto ids = fill(feed, 5);
    request("PUT", mailer, position_body(ids[1]));
    CHECK(request("PUT", "/feeds/f/settings", R"({"maxEvents":1,"keepUnconsumed":true})").status ==
          200);
    CHECK(ids_in(get("/feeds/f").body) == std::vector{ids[2], ids[3], ids[4]});
}

TEST_CASE_METHOD(Site, "a seek of a pull is refused and makes no cursor that nobody uses") {
    service.log.subscriptions().add({.name = "eu", .feed = "f", .url = "http://127.0.0.1:1/"});
    check_problem(request("PUT", "/feeds/f/cursors/eu", R"({"position":null})"), 400,
                  "invalid_argument", "subscription seek");
    CHECK(service.log.cursors().list(feed.key()).empty());
}

} // namespace feedlog::test
