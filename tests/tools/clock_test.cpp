// A clock that was wrong once. These are [unsanitized] because libfaketime must be loaded first,
// and so must a sanitizer.

#include "tools/mishap.hpp"

namespace feedlog::test {
namespace {

/// The static program loads no library, so this runs the other.
Words with_faketime(const Words& variables, const Words& arguments) {
    return Words{"env", "-i", "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1"} + variables +
           Words{DYNAMIC_PROGRAM} + arguments;
}

Outcome run_at(const std::string& offset, const Words& arguments, std::string_view input = {}) {
    Outcome outcome = run(with_faketime({"FAKETIME=" + offset}, arguments), input);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome;
}

std::string time_in(std::chrono::hours hours) {
    return format_time(system_time() + hours);
}

TEST_CASE_METHOD(Shop, "after a clock that was a year ahead, times are right in every feed",
                 "[unsanitized]") {
    run_at("-2h", {"append", log, "f"}, numbered(1, 1));
    run_at("+365d", {"append", log, "f"}, numbered(2, 2));
    run_at("+0", {"append", log, "f"}, numbered(3, 3));
    run_at("+2h", {"append", log, "f"}, numbered(4, 4));
    run_at("+2h", {"append", log, "other"}, numbered(5, 5));
    CHECK(feed_in(log).info().ids_ahead > std::chrono::days{364});
    CHECK(feed_in(log, "other").info().ids_ahead < std::chrono::hours{3});

    reach(EACH_WAY);
    CHECK(numbers_in(dump({"--since", "1h"})) == numbers(2, 4));
    CHECK(numbers_in(dump({"--since", time_in(std::chrono::hours{1})})) == numbers(4, 4));
    CHECK(numbers_in(dump({"--until", time_in(std::chrono::hours{1})})) == numbers(1, 3));
    CHECK(numbers_in(dump({"--until", time_in(std::chrono::hours{1}), "--last", "1"})) ==
          numbers(3, 3));
    CHECK_THAT(does({"info"}), Contains("ahead of the clock"));
    CHECK_THAT(
        output_of({"trim", log, "f", "--before", time_in(std::chrono::hours{1}), "--dry-run"}),
        Contains("3 events"));
    sidecar.reset();

    run_at("+2h", {"configure", log, "f", "--max-age", "1h"});
    CHECK(numbers_in(output_of({"dump", log, "f"})) == numbers(4, 4));
    output_of({"verify", log});
}

// Release 0.1 wrote this file: an event in the feed `wrong` under a clock that said 2200, and then
// one in `f` under the right clock.
TEST_CASE_METHOD(Shop, "in a file that 0.1 left ahead, new events go by the clock",
                 "[unsanitized]") {
    write_file(
        log,
        run({"gzip", "-dc", PROJECT_FOLDER "/tests/engine/compatibility/ahead1.feedlog.gz"}).out);
    run_at("@2100-01-01 00:00:00", {"append", log, "f"}, numbered(2, 2));
    const std::string later = "@2100-01-03 00:00:00";
    run_at(later, {"append", log, "f"}, numbered(3, 3));
    run_at(later, {"append", log, "other"}, one_event);
    CHECK_THAT(run_at(later, {"info", log, "f"}).out, Contains("ahead of the clock"));
    CHECK_THAT(run_at(later, {"info", log, "other"}).out, !Contains("ahead of the clock"));
    CHECK(numbers_in(dump()) == numbers(1, 3));
    CHECK(numbers_in(run_at(later, {"dump", log, "f", "--since", "1h"}).out) == numbers(3, 3));
    run_at(later, {"configure", log, "f", "--max-age", "1h"});
    CHECK(numbers_in(dump()) == numbers(3, 3));
    output_of({"verify", log});
}

// The wrong clock leaves the file counting versions one by one, so a restore repeats them.
TEST_CASE_METHOD(Shop, "a push skips nothing after a wrong clock and a restore", "[unsanitized]") {
    reach(by_feed_url);
    const std::string backup = scratch / "backup";
    const auto push = [&](int first, int last) {
        output_of({"subscription", "start", copy, "source"});
        const Sidecar pusher{serve(copy)};
        for (const int number : numbers(first, last)) {
            output_of({"append", copy, "source"}, numbered(number, number));
            REQUIRE(eventually([&] {
                return Log::open(copy).subscriptions().activity("source")->position ==
                       feed_in(copy, "source").tip();
            }));
        }
    };
    output_of({"subscription", "add", copy, "--from", "source", "--to", feed[0], "--mode",
               GENERATE("batch", "structured"), "--max-backoff", "20ms"});
    output_of({"append", copy, "other"}, one_event);
    run_at("+365d", {"cursor", "seek", copy, "other", "c", "tip"});
    push(1, 1);
    output_of({"backup", copy, backup});
    push(2, 4);
    std::filesystem::rename(backup, copy);
    push(5, 7);
    CHECK(numbers_in(dump()) == numbers(1, 7));
}

TEST_CASE_METHOD(Shop, "a window for duplicates ends in a feed whose ids are ahead",
                 "[unsanitized]") {
    const std::string event = R"({"type":"t","id":"x"})";
    output_of({"configure", log, "f", "--dedup-window", "1h"});
    run_at("+365d", {"append", log, "f"}, one_event);
    CHECK_THAT(run_at("+0", {"append", log, "f"}, event).out, Contains("appended 1 event"));
    CHECK_THAT(run_at("+30m", {"append", log, "f"}, event).out, Contains("1 already there"));
    CHECK_THAT(run_at("+2h", {"append", log, "f"}, event).out, Contains("appended 1 event"));
}

TEST_CASE_METHOD(Shop, "a clock that was a year behind costs no event once it is right",
                 "[unsanitized]") {
    output_of({"configure", log, "f", "--max-age", "7d"});
    run_at("-1d", {"append", log, "f"}, numbered(1, 1));
    if (GENERATE(false, true)) {
        // A trim under this clock would stand, so the age is off meanwhile.
        output_of({"configure", log, "f", "--unset", "max-age"});
        run_at("+365d", {"append", log, "f"}, one_event);
        output_of({"configure", log, "f", "--max-age", "7d"});
    }
    run_at("-365d", {"append", log, "f"}, numbered(2, 2));
    output_of({"compact", log});
    output_of({"append", log, "f"}, numbered(3, 3));
    CHECK(numbers_in(dump()) == numbers(1, 3));
}

TEST_CASE_METHOD(Shop, "a feed whose ids are ahead is mirrored, imported and shown",
                 "[unsanitized]") {
    run_at("+365d", {"append", log, "f"}, numbered(1, 1));
    output_of({"append", log, "f"}, numbered(2, 2));
    output_of({"append", copy, "imported", "--keep-ids"}, dump());
    CHECK(output_of({"dump", copy, "imported"}) == dump());

    output_of({"cursor", "seek", log, "f", "reader", "0-0"});
    reach(by_feed_url);
    output_of({"subscription", "add", copy, "--from", feed[0], "--to", "f", "--keep-ids"});
    const Sidecar mirror{serve(copy)};
    REQUIRE(eventually([&] { return feed_in(copy).info().count == 2; }));
    CHECK(output_of({"dump", copy, "f"}) == dump());

    const std::string metrics = HttpClient{sidecar->url}.get("/metrics").body;
    CHECK_THAT(metrics, Contains(R"(feedlog_feed_ids_ahead_seconds{feed="f"} 315)"));
    CHECK_THAT(metrics, !Contains(R"(feedlog_cursor_lag_seconds{feed="f",cursor="reader"} 0)"
                                  "\n"));
}

TEST_CASE_METHOD(Shop, "the server logs a step of the clock, and the trim that follows",
                 "[unsanitized]") {
    output_of({"configure", log, "f", "--max-age", "7d"});
    output_of({"append", log, "f"}, one_event);
    const std::string offset = scratch / "offset";
    write_file(offset, "+0\n");
    const Sidecar server{with_faketime({"FAKETIME_TIMESTAMP_FILE=" + offset, "FAKETIME_NO_CACHE=1",
                                        "FAKETIME_DONT_FAKE_MONOTONIC=1"},
                                       {"serve", log, "--listen", "127.0.0.1:0"})};
    REQUIRE(HttpClient{server.url}.post("/feeds/f", one_event).status == 201);
    write_file(offset + ".new", "+365d\n");
    std::filesystem::rename(offset + ".new", offset);
    CHECK(eventually([&] {
        return server.process.errors().find("maxAge removes all events of the feed \"f\"") !=
               std::string::npos;
    }));
    CHECK_THAT(server.process.errors(), Contains("the clock has stepped forward by 365d"));
}

} // namespace
} // namespace feedlog::test
