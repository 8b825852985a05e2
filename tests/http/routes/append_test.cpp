#include "http/site.hpp"

namespace feedlog::test {

namespace {

Event newest(const Site& site) {
    return site.feed.read({.last = 1})[0];
}

/// The event that a request in binary mode stores.
Event stored(const Site& site, std::string_view body, HttpHeaders headers) {
    headers.emplace_back("ce-type", "t");
    const auto response = site.post("/feeds/f", body, headers);
    INFO(response.body);
    REQUIRE(response.status == 201);
    return newest(site);
}

} // namespace

TEST_CASE_METHOD(Site, "an append creates the feed and answers with the ids in order") {
    const auto response = post("/feeds/f", R"([{"type":"a"},{"type":"b"}])");
    const Batch batch = feed.read();
    CHECK(response.status == 201);
    CHECK(response.header("content-type") == "application/json");
    CHECK(response.body == R"({"ids":[")" + to_string(batch[0].id()) + R"(",")" +
                               to_string(batch[1].id()) + R"("],"duplicates":0,"skipped":0})");
    CHECK(batch[1].type() == "b");
}

TEST_CASE_METHOD(Site, "an empty batch is 200 and an empty body is refused") {
    CHECK(post("/feeds/f", "[]").status == 200);
    check_problem(post("/feeds/f", ""), 400, "invalid_event", "empty");
}

TEST_CASE_METHOD(Site, "every framing works under every structured or plain content type") {
    const std::string type = GENERATE(
        "application/cloudevents+json", "Application/CloudEvents-Batch+JSON; charset=utf-8",
        "application/cloudevents", "application/x-www-form-urlencoded", "text/plain");
    for (const auto* body : {R"({"type":"a"})", R"([{"type":"a"}])",
                             "\xEF\xBB\xBF{\"type\":\"a\"}\r\n\r\n{\n \"type\": \"a\"\n}"}) {
        CHECK(post("/feeds/f", body, {{"Content-Type", type}}).status == 201);
    }
    CHECK(feed.info().count == 4);
}

TEST_CASE_METHOD(Site, "a structured content type wins over ce headers") {
    CHECK(stored(*this, R"({"type":"body"})", {{"Content-Type", "application/cloudevents+json"}})
              .type() == "body");
}

TEST_CASE_METHOD(Site, "another event format is 415") {
    check_problem(post("/feeds/f", an_event, {{"Content-Type", "application/cloudevents+avro"}}),
                  415, "unsupported_media_type", "avro");
    CHECK_FALSE(feed.exists());
}

TEST_CASE_METHOD(Site, "a bad event is named by its index and nothing is appended") {
    check_problem(post("/feeds/f", R"([{"type":"a"},{"data":1}])"), 400, "invalid_event",
                  R"("index":1)");
    CHECK_FALSE(feed.exists());
}

TEST_CASE_METHOD(Site, "an event may be as large as the limit and no larger") {
    const auto event = [](std::size_t size) {
        return R"({"type":"t","data":")" + std::string(size - 22, 'x') + R"("})";
    };
    CHECK(post("/feeds/f", event(1 << 20)).status == 201);
    check_problem(post("/feeds/f", event((1 << 20) + 1)), 413, "too_large");
    service.options.max_event_bytes = 100;
    CHECK(post("/feeds/f", event(100)).status == 201);
    check_problem(post("/feeds/f", event(101)), 413, "too_large");
    check_problem(post("/feeds/f?type=t", std::string(101, 'x')), 413, "too_large");
}

TEST_CASE_METHOD(Site, "an event may nest 256 deep and no deeper") {
    const auto nested = [](std::size_t depth) {
        return std::string(depth, '[') + std::string(depth, ']');
    };
    const HttpHeaders json{{"Content-Type", "application/json"}};
    CHECK(post("/feeds/f?type=t", nested(255), json).status == 201);
    check_problem(post("/feeds/f?type=t", nested(256), json), 413, "too_large", "256");
    check_problem(post("/feeds/f?type=t", nested(256)), 413, "too_large", "256");
    CHECK(feed.info().count == 1);
}

TEST_CASE_METHOD(Site, "only a large body is validated away from the sockets' thread") {
    CHECK(std::get<http::Deferred>(start("POST", "/feeds/f", an_event)).pool == http::Pool::socket);
    CHECK(std::get<http::Deferred>(start("POST", "/feeds/f", std::string(1 << 20, ' '))).pool ==
          http::Pool::compute);
}

TEST_CASE_METHOD(Site, "If-Match appends only at that tip") {
    CHECK(post("/feeds/f", an_event, {{"If-Match", R"("0-0")"}}).status == 201);
    const std::string tip = to_string(feed.tip());
    check_problem(post("/feeds/f", an_event, {{"If-Match", R"("0-0")"}}), 412, "tip_mismatch",
                  R"("tip":")" + tip + '"');
    CHECK(post("/feeds/f", an_event, {{"If-Match", '"' + tip + '"'}}).status == 201);
    CHECK(post("/feeds/f", an_event, {{"If-Match", to_string(feed.tip())}}).status == 201);
    for (const auto* value : {"\"", "", R"(W/"0-0")", R"("1-1", "2-2")"}) {
        check_problem(post("/feeds/f", an_event, {{"If-Match", value}}), 400, "invalid_argument",
                      "If-Match");
    }
    CHECK(feed.info().count == 3);
}

TEST_CASE_METHOD(Site, "If-Match with a star appends only to a feed that exists") {
    check_problem(post("/feeds/f", an_event, {{"If-Match", "*"}}), 412, "tip_mismatch", "exist");
    CHECK_FALSE(feed.exists());
    feed.create();
    CHECK(post("/feeds/f", an_event, {{"If-Match", "*"}}).status == 201);
}

TEST_CASE_METHOD(Site, "an append ignores the conditions of reads and refuses those of changes") {
    const std::string date = "Sat, 01 Jan 2000 00:00:00 GMT";
    CHECK(post("/feeds/f", an_event, {{"If-Modified-Since", date}, {"If-Range", date}}).status ==
          201);
    check_problem(post("/feeds/f", an_event, {{"If-Unmodified-Since", date}}), 400,
                  "invalid_argument", "if-unmodified-since");
    check_problem(post("/feeds/f", an_event, {{"If-None-Match", "*"}}), 400, "invalid_argument",
                  "if-none-match");
    CHECK(feed.info().count == 1);
}

TEST_CASE_METHOD(Site, "an import keeps ids and may be run again") {
    const std::string events = R"({"type":"t","id":"5-1"} {"type":"t","id":"5-3"})";
    CHECK(post("/feeds/f?keepIds=true", events).status == 201);
    feed.trim({.keep = 1});
    const auto again = post("/feeds/f?keepIds=true", events);
    CHECK(again.status == 200);
    CHECK(again.body == R"({"ids":["5-1","5-3"],"duplicates":1,"skipped":1})");
    check_problem(post("/feeds/f?keepIds=true", R"({"type":"t","id":"5-2"})"), 409, "conflict");
    CHECK(post("/feeds/f?keepIds=true", "", {{"ce-type", "t"}, {"ce-id", "6-0"}}).status == 201);
    CHECK(feed.tip() == Id{6, 0});
    CHECK(post("/feeds/f?keepIds=false", events).status == 201);
    CHECK(newest(*this).attribute("originid") == "5-3");
}

TEST_CASE_METHOD(Site, "a parameter that an append would not obey is refused") {
    const std::string query =
        GENERATE("keepIds=yes", "keepids=true", "subject=s", "type=a&type=b", "in=5s");
    check_problem(post("/feeds/f?" + query, an_event), 400, "invalid_argument");
    check_problem(post("/feeds/f?type=a", "1", {{"ce-type", "b"}}), 400, "invalid_argument");
    check_problem(
        post("/feeds/f?type=a", an_event, {{"Content-Type", "application/cloudevents+json"}}), 400,
        "invalid_argument");
    CHECK_FALSE(feed.exists());
}

TEST_CASE_METHOD(Site, "the type parameter makes the body the data of one event") {
    CHECK(post("/feeds/f?type=a.b&subject=x+y%2B", R"([{"total": 19.990}])").status == 201);
    const Event event = newest(*this);
    CHECK(event.type() == "a.b");
    CHECK(event.subject() == "x y+");
    CHECK(event.data() == R"([{"total":19.990}])");
}

TEST_CASE_METHOD(Site, "ce headers beside the type parameter are kept") {
    CHECK(post("/feeds/f?type=t", "1", {{"ce-id", "mine"}, {"ce-subject", "s"}}).status == 201);
    CHECK(newest(*this).attribute("originid") == "mine");
    CHECK(newest(*this).subject() == "s");
    check_problem(post("/feeds/f?type=t&subject=a", "1", {{"ce-subject", "b"}}), 400,
                  "invalid_argument", "ce-subject");
}

TEST_CASE_METHOD(Site, "ce headers become attributes") {
    const Event event = stored(*this, "",
                               {{"CE-SpecVersion", "1.0"},
                                {"ce-id", "mine"},
                                {"ce-source", "/s"},
                                {"ce-time", "2020-01-01T00:00:00Z"},
                                {"ce-dataschema", "urn:x"},
                                {"Ce-TraceId", "7"}});
    CHECK(event.attribute("originid") == "mine");
    CHECK(event.source() == "/s");
    CHECK(event.attribute("time") == "2020-01-01T00:00:00Z");
    CHECK(event.attribute("dataschema") == "urn:x");
    CHECK_THAT(std::string{event.json()}, Contains(R"("traceid":"7")"));
}

TEST_CASE_METHOD(Site, "ce headers are corrected as the attributes of a JSON event are") {
    const Event event = stored(*this, "",
                               {{"ce-source", GENERATE("my app", "my%20app")},
                                {"ce-time", "2026-03-04T10:00:00+0000"},
                                {"ce-dataschema", GENERATE("urn:a%20b", "urn:a%2520b")},
                                {"ce-txId", "7"},
                                {"ce-txid", "7"}});
    CHECK(event.source() == "my%20app");
    CHECK(event.attribute("time") == "2026-03-04T10:00:00+00:00");
    CHECK(event.attribute("dataschema") == "urn:a%20b");
    CHECK(event.attribute("txid") == "7");
    check_problem(post("/feeds/f?type=t", "1", {{"content-type", "json"}}), 400, "invalid_event",
                  "not a media type");
}

TEST_CASE_METHOD(Site, "a ce value is unquoted and then percent-decoded once") {
    const auto [sent, kept] =
        GENERATE(table<std::string, std::string>({{"caf%C3%A9", "café"},
                                                  {"café", "café"},
                                                  {"100%", "100%"},
                                                  {"%4", "%4"},
                                                  {"%zz%%41", "%zz%A"},
                                                  {"%2541", "%41"},
                                                  {"a+b", "a+b"},
                                                  {R"("a \"b\" %41")", R"(a "b" A)"},
                                                  {"%22a%22", R"("a")"},
                                                  {R"("a" or "b")", R"("a" or "b")"},
                                                  {R"("a\")", R"("a\")"},
                                                  {"\"", "\""}}));
    CHECK(stored(*this, "", {{"ce-subject", sent}}).subject() == kept);
}

TEST_CASE_METHOD(Site, "a bad ce header is refused by name") {
    const auto [name, value, cause] = GENERATE(table<std::string, std::string, std::string>(
        {{"ce-subject", "%FF", "UTF-8"},
         {"ce-subject", "a%0Ab", "subject"},
         {"ce-specversion", "0.3", "0.3"},
         {"ce-id", "again", "more than once"},
         {"ce-data", "1", "ce-data"},
         {"ce-data_base64", "AA==", "ce-data_base64"},
         {"ce-my-name", "x", "my-name"},
         {"ce-time", "noon", "time"},
         {"ce-dataschema", "order.json", "not a URI"},
         {"ce-datacontenttype", "text/plain", "Content-Type"}}));
    check_problem(post("/feeds/f", "1", {{"ce-type", "t"}, {"ce-id", "1"}, {name, value}}), 400,
                  "invalid_event", cause);
    check_problem(post("/feeds/f", an_event, {{"ce-specversion", "1.0"}}), 400, "invalid_event",
                  "type");
    CHECK_FALSE(feed.exists());
}

TEST_CASE_METHOD(Site, "the content type decides what the body becomes") {
    const std::string form = "application/x-www-form-urlencoded";
    using Row = std::tuple<std::string, std::string, std::string, std::string, bool>;
    const std::vector<Row> rows{
        // Content type, body, data, data_base64, whether the type is kept.
        {"application/json", "", "", "", true},
        {"text/plain", "", "", "", true},
        {"image/png", "", "", "", true},
        {form, "", "", "", false},
        {"", R"({"a": 1e400})", R"({"a":1e400})", "", false},
        {form, "\xEF\xBB\xBF[1]\r\n", "[1]", "", false},
        {"application/json; charset=utf-8", R"( {"a":1.50})", R"({"a":1.50})", "", true},
        {"Application/Vnd.X+JSON", "null", "null", "", true},
        {"application/json", "12", "12", "", true},
        {"application/json", "12x", R"("12x")", "", true},
        {"application/json", R"(1,"subject":"s")", R"("1,\"subject\":\"s\"")", "", true},
        {"text/plain", "[1]\n", R"("[1]\n")", "", true},
        {"application/xml", "<é/>", R"("<é/>")", "", true},
        {"image/svg+xml", "<a/>", R"("<a/>")", "", true},
        {"text/plain", "\xFF", "", "/w==", true},
        {"application/octet-stream", {"\0\1\2\3", 4}, "", "AAECAw==", true},
        {form, "a=1", "", "YT0x", true},
        {"", "{x", "", "e3g=", false},
    };
    for (const auto& [type, body, data, base64, kept] : rows) {
        CAPTURE(type, body);
        const Event event =
            stored(*this, body, type.empty() ? HttpHeaders{} : HttpHeaders{{"Content-Type", type}});
        CHECK(event.data() == data);
        CHECK(event.attribute("data_base64").value_or("") == base64);
        CHECK(event.attribute("datacontenttype").value_or("") == (kept ? type : ""));
    }
}

TEST_CASE_METHOD(Site, "broken JSON under a JSON content type is refused") {
    const auto* body = GENERATE(R"({"a":)", " [1,]", R"("open)", "{} {}", "\xFF");
    check_problem(post("/feeds/f?type=t", body, {{"Content-Type", "application/json"}}), 400,
                  "invalid_event");
}

} // namespace feedlog::test
