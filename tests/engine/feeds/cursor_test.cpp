#include "support/failure.hpp"
#include "support/sample_log.hpp"

#include <future>
#include <set>

namespace feedlog::test {

using namespace std::chrono_literals;

TEST_CASE("a cursor advances only from the version that was read") {
    const auto log = Log::temporary({.clock = ManualClock{}});
    const auto ids = log.feed("f").append(sample_events(3)).ids;
    const FeedKey feed = log.feed("f").key();
    const auto cursors = log.cursors();
    CHECK_FALSE(cursors.load(feed, "c"));

    const auto first = cursors.save(feed, "c", ids[0], 0).value();
    CHECK_FALSE(cursors.save(feed, "c", ids[1], 0));
    const auto second = cursors.save(feed, "c", ids[1], first.version).value();
    CHECK_FALSE(cursors.save(feed, "c", ids[2], first.version));

    SECTION("a seek to the same position") {
        cursors.save(feed, "c", ids[1], {});
    }
    SECTION("a reset") {
        CHECK(cursors.save(feed, "c", {}, {})->position.is_oldest());
    }
    SECTION("removing it and making it again") {
        CHECK(cursors.remove(feed, "c"));
        CHECK_FALSE(cursors.remove(feed, "c"));
        cursors.save(feed, "c", ids[1], 0);
    }
    CHECK_FALSE(cursors.save(feed, "c", ids[2], second.version));
    CHECK(cursors.load(feed, "c")->version > second.version);
}

TEST_CASE("of threads that race on a cursor one wins each version", "[threads]") {
    const auto log = Log::temporary();
    const FeedKey feed{.place = "https://example.com/feed"};
    log.cursors().save(feed, "c", Id{1, 0}, 0);
    std::vector<std::future<void>> racers(4);
    for (auto& racer : racers) {
        racer = std::async(std::launch::async, [&] {
            for (int wins = 0; wins < 200;) {
                const auto seen = log.cursors().load(feed, "c").value();
                const Id next{1, seen.position.id()->seq + 1};
                wins += log.cursors().save(feed, "c", next, seen.version) ? 1 : 0;
            }
        });
    }
    racers.clear();
    CHECK(log.cursors().load(feed, "c")->position == Id{1, 800});
}

TEST_CASE("a cursor stays within its own feed") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    const auto cursors = log.cursors();
    CHECK_FAILS(cursors.save(feed.key(), "c", Id{1, 0}, {}), not_found, "does not exist");
    CHECK(cursors.save(feed.key(), "c", Position::tip(), 0)->position == Id{});

    const Id tip = feed.append({.type = "t"});
    CHECK(cursors.inspect(feed.key(), "c")->lag == 1);
    CHECK(cursors.save(feed.key(), "c", Position::tip(), {})->position == tip);
    CHECK_FAILS(cursors.save(feed.key(), "c", Id{tip.ms, tip.seq + 1}, {}), conflict,
                "past the tip");
    CHECK_FAILS(cursors.save(feed.key(), "c", Position::from_text("x"), {}), invalid_argument,
                "id");
    CHECK_FAILS(cursors.save(feed.key(), "", tip, {}), invalid_argument, "consumer");

    feed.drop();
    feed.create();
    CHECK(cursors.list(feed.key()).empty());
    CHECK(cursors.save(feed.key(), "c", feed.read({.after = tip}).position(), 0));
}

TEST_CASE("no two pairs of feed and consumer share a cursor") {
    const auto log = Log::temporary();
    const std::string longest(200, 'n');
    const std::vector<std::pair<FeedKey, std::string>> pairs{
        {log.feed("a:b").key(), "c"},        {log.feed("a").key(), "b:c"},
        {log.feed("a").key(), ":bc"},        {log.feed(longest).key(), longest},
        {{"urn:feedlog:x", "a"}, "c"},       {{"urn:feedlog:xa", ""}, "c"},
        {{std::string(4000, 'u'), ""}, "c"}, {{std::string(4001, 'u'), ""}, "c"}};
    std::set<std::uint64_t> versions;
    for (const auto& [feed, name] : pairs) {
        CHECK(log.cursors().save(feed, name, {}, 0));
    }
    for (const auto& [feed, name] : pairs) {
        versions.insert(log.cursors().load(feed, name)->version);
    }
    CHECK(versions.size() == pairs.size());

    const auto page = log.cursors().list(log.feed("a").key(), {.after = ":bc"});
    REQUIRE(page.size() == 1);
    CHECK(page[0].name == "b:c");
}

TEST_CASE("a cursor for a remote feed holds any text") {
    const auto cursors = Log::temporary({.clock = ManualClock{}}).cursors();
    const FeedKey feed{.place = "https://example.com/feed"};
    cursors.save(feed, "c", Position::from_text("007-\"é\""), 0);
    CHECK(to_json(cursors.inspect(feed, "c").value()) ==
          R"({"name":"c","position":"007-\"é\"","version":1766656800000000,)"
          R"("updatedAt":"2025-12-25T10:00:00.000Z"})");
    CHECK_FAILS(cursors.save(feed, "c", Position::from_text(std::string(4097, 'x')), {}),
                invalid_argument, "4 KiB");
}

TEST_CASE("lag is exact after trimming and erasure") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    const auto ids = feed.append(sample_events(100, 3000)).ids;
    feed.trim({.through = ids[9]});
    feed.erase({.ids = {{ids[12], ids[50], ids[51], ids[99]}}});
    for (const Id position : ids) {
        log.cursors().save(feed.key(), to_string(position), position, {});
    }
    const auto cursors = log.cursors().list(feed.key());
    CHECK(cursors.size() == ids.size());
    for (const auto& cursor : cursors) {
        CHECK(cursor.lag == read_ids(feed, cursor.position).size());
        CHECK(cursor.lag == log.cursors().inspect(feed.key(), cursor.name)->lag);
    }
}

TEST_CASE("keepUnconsumed holds retention back to the slowest cursor") {
    const ManualClock clock;
    const auto log = Log::temporary({.upkeep = false, .clock = clock});
    const auto feed = log.feed("f");
    const auto cursors = log.cursors();
    cursors.save(feed.key(), "slow", {}, 0);
    feed.configure({.max_events = 10, .max_age = 1h, .keep_unconsumed = true});
    const auto ids = feed.append(sample_events(100, 3000)).ids;
    cursors.save(feed.key(), "quick", ids[94], 0);
    CHECK(read_ids(feed) == ids);
    CHECK_FALSE(log.maintain());

    cursors.save(feed.key(), "slow", ids[49], {});
    CHECK(read_ids(feed) == from(ids, 50));
    CHECK(feed.trim({.through = ids[59]}) == 10);
    cursors.remove(feed.key(), "slow");
    CHECK(read_ids(feed) == from(ids, 90));

    clock.advance(2h);
    CHECK_FALSE(log.maintain());
    CHECK(read_ids(feed) == from(ids, 95));
}

TEST_CASE("a cursor drains a file that unconsumed events have filled") {
    const auto log = Log::temporary({.max_file_bytes = 1'000'000});
    const auto feed = log.feed("f");
    feed.configure({.max_events = 1, .keep_unconsumed = true});
    log.cursors().save(feed.key(), "c", {}, 0);
    const auto fill = [&] {
        for (;;) {
            feed.append(sample_events(1, 1000));
        }
    };
    CHECK_FAILS(fill(), no_space, "size cap");
    CHECK(log.cursors().save(feed.key(), "new", Position::tip(), 0));
    CHECK(log.cursors().save(feed.key(), "c", Position::tip(), {}));
    CHECK(feed.append(sample_events(100, 1000)).accepted);
}

TEST_CASE("retention never passes the slowest of many cursors, and follows it at upkeep") {
    const Log log = Log::temporary({.upkeep = false});
    const Feed feed = log.feed("f");
    const auto ids = feed.append(sample_events(10)).ids;
    const auto move_all = [&](Id position) {
        for (int number = 0; number < 40; ++number) {
            log.cursors().save(feed.key(), std::to_string(number), position, std::nullopt);
        }
    };
    move_all(ids[3]);
    feed.configure({.max_events = 10, .keep_unconsumed = true});
    log.cursors().save(feed.key(), "7", ids[1], std::nullopt);
    feed.append(sample_events(10));
    CHECK(feed.info().first_id == ids[2]);

    move_all(ids[6]);
    if (GENERATE(false, true)) {
        log.maintain();
    } else {
        CHECK(tidy(log, {}).trimmed == 5);
    }
    CHECK(feed.info().first_id == ids[7]);
    CHECK_FALSE(log.maintain());
    CHECK(verify(log.path()).damage.empty());
}

} // namespace feedlog::test
