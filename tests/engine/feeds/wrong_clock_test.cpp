#include "support/catch.hpp"
#include "support/sample_log.hpp"

#include <feedlog/feedlog.hpp>

#include <set>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

constexpr Duration a_year = std::chrono::days{365};

struct WrongClock {
    ManualClock clock;
    Log log = Log::temporary({.upkeep = false, .clock = clock});
    Feed feed = log.feed("f");
};

TEST_CASE_METHOD(WrongClock, "no two feeds mint the same id, however the clock steps") {
    std::set<Id> minted;
    for (const Duration step :
         {Duration{}, a_year, -a_year, a_year / 2, -a_year / 2, -a_year, a_year, a_year, -a_year}) {
        clock.advance(step);
        for (const std::string& name :
             {std::string{"a"}, std::string{"b"}, std::to_string(minted.size())}) {
            log.feed(name).create();
            const Id tip = log.feed(name).tip();
            const Id id = log.feed(name).append({.type = "t"});
            CHECK(id > tip);
            CHECK(minted.insert(id).second);
        }
    }
}

TEST_CASE_METHOD(WrongClock, "a dropped feed that was ahead puts no other name ahead") {
    clock.advance(a_year);
    const Id tip = feed.append({.type = "t"});
    clock.advance(-a_year);
    feed.drop();
    // Dropped feeds share 1,024 records, so some of these names share that of `feed`.
    for (int number = 0; number < 4000; ++number) {
        REQUIRE(log.feed(std::to_string(number)).append({.type = "t"}).ms < tip.ms);
    }
    CHECK(feed.append({.type = "t"}) > tip);
}

TEST_CASE_METHOD(WrongClock,
                 "a lease and a claim from a clock that was ahead end once it is right") {
    feed.group("g").configure({});
    feed.append(sample_events(2));
    const Claim delayed = feed.group("g").claim({.limit = 1});
    REQUIRE(feed.group("g").nack({delayed.token}, {.delay = 1h}));
    clock.advance(a_year);
    REQUIRE(log.leases().acquire("l", {.duration = 30s}));
    REQUIRE(feed.group("g").claim({.limit = 1, .lease = 30s}).events.size() == 1);

    clock.advance(-10s);
    CHECK_FALSE(log.leases().acquire("l", {}));
    CHECK(feed.group("g").claim({}).events.size() == 1);

    clock.advance(10s - a_year);
    CHECK(log.leases().acquire("l", {}));
    std::size_t again = 0;
    for (int claims = 0; claims < 3; ++claims) {
        again += feed.group("g").claim({}).events.size();
    }
    CHECK(again == 2);
}

TEST_CASE_METHOD(WrongClock, "a clock that is behind costs a feed with ids ahead no event") {
    feed.configure({.max_age = 24h});
    const auto ahead = static_cast<std::uint64_t>((clock() + 2min).time_since_epoch().count());
    feed.append(events_with_ids({{ahead, 0}, {ahead, 1}}));
    const Duration step = GENERATE(false, true) ? a_year : clock().time_since_epoch();
    clock.advance(-step);
    feed.append({.type = "t"});
    clock.advance(step);
    log.maintain();
    feed.append({.type = "t"});
    CHECK(feed.info().count == 4);
}

TEST_CASE_METHOD(WrongClock, "retention goes on after a second, small step back") {
    feed.configure({.max_age = 10s});
    for (const Duration step : {a_year, -a_year, Duration{-3s}}) {
        clock.advance(step);
        feed.append({.type = "t"});
    }
    for (int second = 0; second < 30; ++second) {
        clock.advance(1s);
        feed.append({.type = "t"});
    }
    CHECK(feed.info().count == 10);
}

TEST_CASE_METHOD(WrongClock, "times stay right through many later steps of the clock") {
    clock.advance(a_year);
    feed.append({.type = "t"});
    clock.advance(-a_year);
    std::vector<std::pair<Time, Id>> days;
    for (int day = 0; day < 10; ++day) {
        clock.advance(24h);
        days.emplace_back(clock(), feed.append({.type = "t"}));
        clock.advance(1h);
        for (const Duration step : {0s, -3s, 2s, 2s, -3s, 2s, 2s}) {
            clock.advance(step);
            feed.append({.type = "t"});
        }
    }
    for (const auto& [time, id] : std::span{days}.subspan(1)) {
        CHECK(feed.read({.since = time - 1min})[0].id() == id);
    }
}

TEST_CASE_METHOD(WrongClock, "a clock that was ahead and then behind costs no event") {
    feed.configure({.max_age = 24h});
    feed.append({.type = "t"});
    for (const Duration step : {a_year, -2 * a_year}) {
        clock.advance(step);
        feed.append({.type = "t"});
    }
    REQUIRE(feed.info().count == 2);
    clock.advance(a_year);
    log.maintain();
    CHECK(feed.info().count == 2);
}

TEST_CASE_METHOD(WrongClock, "a later copy of a feed that is ahead has the times of its source") {
    for (const Duration step : {a_year, -a_year, Duration{24h}, Duration{24h}}) {
        clock.advance(step);
        feed.append({.type = "t"});
    }
    clock.advance(240h);
    const Feed copy = log.feed("copy");
    copy.append(Drafts::parse(feed.read().json(), {.keep_ids = true}));
    CHECK(copy.read({.since = clock() - 250h}).size() == 1);
    copy.configure({.max_age = 250h});
    CHECK(copy.info().count == 1);
}

TEST_CASE_METHOD(WrongClock, "upkeep trims and compacts a feed whose ids are ahead") {
    feed.configure({.max_age = 1h, .compact = true});
    clock.advance(a_year);
    feed.append({.type = "t", .subject = "s"});
    clock.advance(-a_year);
    feed.append({.type = "t", .subject = "s"});
    clock.advance(1min);
    log.maintain();
    CHECK(feed.info().count == 1);
    clock.advance(1h);
    log.maintain();
    CHECK(feed.info().count == 0);
}

} // namespace
} // namespace feedlog::test
