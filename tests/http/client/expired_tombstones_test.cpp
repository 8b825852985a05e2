#include "http/subscriptions/relay.hpp"
#include "support/http_client.hpp"

#include <feedlog/http/remote.hpp>
#include <feedlog/http/replay.hpp>
#include <feedlog/http/server.hpp>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

/// A served feed that gets the subject `gone`, many others, a tombstone for `gone`, and one more.
struct Customers {
    ManualClock clock;
    Log source_log = Log::temporary({.upkeep = false, .clock = clock});
    Feed source = source_log.feed("f");
    http::Server server{source_log, {.listen = "127.0.0.1:0"}};
    http::RemoteFeed remote{server.url() + "/feeds/f"};
    Id first = source.append({.type = "t", .subject = "gone"});
    Id tombstone;

    static constexpr std::size_t survivors = 1501;

    void delete_and_expire() {
        source.append(sample_events(survivors - 1));
        tombstone =
            source.append({.type = "t", .subject = "gone", .extensions = {{"method", "DELETE"}}});
        source.append({.type = "t"});
        source.configure({.tombstone_age = 1h});
        clock.advance(2h);
        REQUIRE(source.compact() == 2);
    }
};

struct MirroredCustomers : Customers, Relay {};

TEST_CASE_METHOD(Customers, "an expired tombstone is a gap only for a reader that had started") {
    delete_and_expire();
    const bool had_started = GENERATE(true, false);
    const auto feed = GENERATE(true, false) ? Held<Readable>{source} : Held<Readable>{remote};
    const Position start = had_started ? Position{first} : Position{};
    std::vector<Id> gaps;
    std::size_t count = 0;
    const auto on_gap = [&](const Position&, Id through) { gaps.push_back(through); };

    SECTION("that reads a range") {
        RangeReader reader{*feed, {.after = start}, {.on_gap = on_gap}};
        while (const auto batch = reader.next()) {
            count += batch->size();
        }
    }
    SECTION("that consumes") {
        Consumer consumer{feed, MemoryCursors{}, "c", {.follow = false, .on_gap = on_gap}};
        consumer.seek(start);
        count = consumer.run([](const Event&) {}).handled;
    }
    CHECK(count == survivors);
    CHECK(gaps == (had_started ? std::vector{tombstone} : std::vector<Id>{}));
}

TEST_CASE_METHOD(Customers, "a reader that began after the expiry gets no gap when it resumes") {
    delete_and_expire();
    std::size_t gaps = 0;
    const auto on_gap = [&](const Position&, Id) { ++gaps; };
    const auto cursors = remote.log().cursors();
    const Feed copy = source_log.feed("copy");
    std::size_t count = 0;
    for (int run = 0; run < 2; ++run) {
        count +=
            Consumer{remote, cursors, "c", {.on_gap = on_gap}}.poll([](const Event&) {}).handled;
        count += http::replay(
            remote, http::FeedReceiver{copy},
            {.range = {.limit = 1000}, .cursors = &cursors, .cursor = "r", .on_gap = on_gap});
    }
    CHECK(count == 2 * survivors);
    CHECK(gaps == 0);
}

TEST_CASE_METHOD(Customers, "a push that is added after the expiry gets no gap") {
    delete_and_expire();
    source.trim({.keep = 3});
    http::subscribe(source_log, {.name = "s",
                                 .direction = Direction::push,
                                 .feed = "f",
                                 .url = server.url() + "/feeds/copy"});
    const auto status = [&] { return http::subscription_status(source_log, "s"); };
    const http::SubscriptionRunner runner{source_log};
    REQUIRE(eventually([&] { return status().lag == 0; }));
    CHECK_FALSE(status().last_gap_at);
}

TEST_CASE_METHOD(Customers, "a 410 for an expired tombstone skips no event") {
    delete_and_expire();
    HttpClient client{server.url()};
    const auto read_after = [&](const std::string& position) {
        return client.get("/feeds/f?onGap=error&lastEventId=" + position);
    };
    const std::string middle = read_after(to_string(first)).header("feed-position");
    const std::string before = read_after(middle).header("feed-position");
    const HttpResponse gone = read_after(before);
    CHECK(gone.status == 410);
    CHECK(gone.header("feed-position") == to_string(tombstone));
    CHECK(read_ids(source, Id::parse(before)) == read_ids(source, tombstone));

    const std::string expired = read_after("").header("feed-tombstones-expired-through");
    CHECK(read_after(before + "&tombstonesExpiredThrough=" + expired).status == 200);
}

TEST_CASE_METHOD(MirroredCustomers, "a mirror that missed a tombstone tells its readers") {
    const bool had_started = GENERATE(true, false);
    pull({.url = server.url() + "/feeds/f", .keep_ids = true, .running = had_started});
    if (had_started) {
        await(first);
        subscriptions.stop("s");
    }
    delete_and_expire();
    subscriptions.start("s");
    await(source.tip());

    CHECK(status().last_gap_at.has_value() == had_started);
    CHECK(read_ids(feed, first) == read_ids(source));
    CHECK(feed.read({.after = read_ids(source).at(survivors - 2)}).gap() == tombstone);
}

} // namespace
} // namespace feedlog::test
