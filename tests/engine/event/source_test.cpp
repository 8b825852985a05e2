// A source may be given as free text. These tests follow it through filters, deduplication and
// copies, also where release 0.1 stored it without encoding.

#include "engine/scheduling.hpp"
#include "engine/tamper.hpp"
#include "store/open_log.hpp"
#include "support/failure.hpp"
#include "tables/schedule_table.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

std::string stored_source(const std::string& source) {
    Drafts drafts;
    drafts.add({.type = "t", .source = source});
    return std::string{drafts[0].source};
}

bool finds(const std::string& dialect, const std::string& wanted, const std::string& source) {
    return Filter::parse(fmt::format(R"({{"{}":{{"source":{}}}}})", dialect, json_string(wanted)))
        .matches(R"({"type":"t","source":)" + json_string(source) + '}');
}

} // namespace

TEST_CASE("a source that is a URI reference is stored unchanged") {
    const std::string source = GENERATE(
        "/shop", "shop", "urn:a:b", "mailto:a@b", "me@host", "/a:b", "a%2fb", "?a:b/?", "#a:b/?",
        "https://u:p@[::1]:80/a;b=c?d=e&f#g", "//host:/", "file:///x", "localhost:8080");
    CHECK(stored_source(source) == json_string(source));
}

TEST_CASE("a source is encoded where it must be, and a filter finds either spelling") {
    const auto [given, encoded] = GENERATE(table<std::string, std::string>({
        {"my app", "my%20app"},
        {"/café/100%", "/caf%C3%A9/100%25"},
        {"a%20b c%2", "a%20b%20c%252"},
        {R"(C:\x "<^`{|}>)", "C:%5Cx%20%22%3C%5E%60%7B%7C%7D%3E"},
        {"10.0.0.1:8080/a:b", "10.0.0.1%3A8080/a:b"},
        {"a#b#c", "a#b%23c"},
        {"/jobs[3]?a[]", "/jobs%5B3%5D?a%5B%5D"},
        {"http://a@b@c:d/", "http://a%40b@c%3Ad/"},
        {"http://[x]:80", "http://%5Bx%5D:80"},
    }));
    CHECK(stored_source(given) == json_string(encoded));
    CHECK(stored_source(encoded) == json_string(encoded));
    for (const std::string& held : {given, encoded}) {
        for (const std::string& wanted : {given, encoded}) {
            CAPTURE(held, wanted);
            CHECK(finds("exact", wanted, held));
            CHECK(finds("prefix", wanted, held));
            CHECK(finds("suffix", wanted, held));
            CHECK_FALSE(finds("prefix", wanted + "x", held));
            CHECK_FALSE(finds("suffix", "x" + wanted, held));
            CHECK(Filter::any_of("source", {"/other", wanted})
                      .matches(R"({"source":)" + json_string(held) + '}'));
        }
    }
}

TEST_CASE("a part of a source is found in either spelling, and other escapes stay distinct") {
    CHECK(finds("prefix", "my ", "my%20app"));
    CHECK(finds("prefix", "my%20a", "my app"));
    CHECK(finds("suffix", "é", "caf%C3%A9"));
    CHECK(finds("suffix", ":8080", "10.0.0.1%3A8080"));
    CHECK_FALSE(finds("suffix", ":b", "urn:a%3Ab"));
    CHECK_FALSE(finds("prefix", "/a/", "/a%2Fb"));
    CHECK_FALSE(finds("exact", "/a/b", "/a%2Fb"));
    CHECK_FALSE(finds("exact", "a%20b", "a%2520b"));
}

TEST_CASE("the default source is encoded too") {
    const auto feed = Log::temporary({.source = "my app"}).feed("f");
    feed.configure({.dedup_window = 1h});
    const Id first = feed.append({.type = "t", .id = "1"});
    CHECK(feed.read()[0].source() == "my%20app");
    CHECK(feed.append({.type = "t", .id = "1", .source = "my app"}) == first);
}

TEST_CASE_METHOD(Planner, "a retry is a duplicate of an event whose source was not encoded") {
    feed.configure({.dedup_window = 1h});
    const Id first{static_cast<std::uint64_t>(clock().time_since_epoch().count()), 0};
    Drafts old{{.keep_ids = true}};
    old.add({.type = "t",
             .id = to_string(first),
             .source = "my app",
             .extensions = {{"originid", "1"}}});
    if (GENERATE(true, false)) {
        feed.append(old);
    } else {
        // The record of origins as release 0.1 wrote it: an id, a size, and the source as given.
        const std::string origin = std::string{"my app"} + '\0' + '1';
        const std::array<std::uint64_t, 3> head{first.ms, first.seq, origin.size()};
        const std::string entry = std::string{reinterpret_cast<const char*>(&head), 20} + origin;
        tamper(path, [&](Txn& transaction) {
            save_bytes(transaction,
                       keys::dedup_records(TipMarker::find(transaction, "f")->number, first),
                       entry);
        });
    }
    clock.advance(1s);
    CHECK(feed.append({.type = "t", .id = "1", .source = "my app"}) == first);
    CHECK(feed.append({.type = "t", .id = "1", .source = "my%20app"}) == first);
    CHECK(feed.append({.type = "t", .id = "2", .source = "my app"}) != first);
}

TEST_CASE_METHOD(Planner, "a request that release 0.1 scheduled is delivered as valid events") {
    feed.create();
    OpenLog::of(log).write([](WriteContext& changes) {
        ScheduleTable{changes, "f"}.add(
            "old", {.due_ms = 1, .serial = 1},
            {.source = R"("my app")",
             .events = R"({"type":"t","dataschema":"v1","datacontenttype":"json"})"
                       "\n"
                       R"({"type":"t","source":"your app"})"
                       "\n"});
    });
    log.deliver();
    const Batch batch = feed.read();
    REQUIRE(batch.size() == 2);
    CHECK(batch[0].source() == "my%20app");
    CHECK(batch[0].attribute("invaliddataschema") == "v1");
    CHECK(batch[0].attribute("invaliddatacontenttype") == "json");
    CHECK(batch[1].source() == "your%20app");
}

} // namespace feedlog::test
