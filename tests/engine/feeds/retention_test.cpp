#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

namespace feedlog::test {

using namespace std::chrono_literals;

TEST_CASE("nothing is trimmed unless someone asks") {
    const ManualClock clock;
    const auto log = Log::temporary({.clock = clock});
    const auto ids = log.feed("f").append(sample_events(5000)).ids;
    clock.advance(std::chrono::years{50});
    CHECK_FALSE(log.maintain());
    CHECK(read_ids(log.feed("f")) == ids);
}

TEST_CASE("retention by count is exact after every append") {
    const auto feed = Log::temporary().feed("f");
    const std::size_t cap = GENERATE(1U, 7U, 100U);
    feed.configure({.max_events = cap});
    std::vector<Id> ids;
    for (const std::size_t batch : {1U, 3U, 1U, 250U, 1U, 30U, 99U, 1U}) {
        const auto more = feed.append(sample_events(batch, 2000)).ids;
        ids.insert(ids.end(), more.begin(), more.end());
        const auto kept = from(ids, ids.size() - std::min(cap, ids.size()));
        CHECK(read_ids(feed) == kept);
        CHECK(feed.info().count == kept.size());
        CHECK(feed.info().first_id == kept.front());
        CHECK(feed.info().bytes == feed.read().json().size() - kept.size() - 1);
    }
}

TEST_CASE("retention by bytes keeps what fits and always the newest event") {
    const auto feed = Log::temporary({.clock = ManualClock{}}).feed("f");
    const auto ids = feed.append(sample_events(9)).ids;
    const auto each = static_cast<std::int64_t>(feed.get(ids[0])->json().size());
    feed.configure({.max_bytes = 4 * each});
    CHECK(read_ids(feed) == from(ids, 5));
    feed.configure({.max_bytes = 4 * each - 1});
    CHECK(read_ids(feed) == from(ids, 6));
    const auto large = feed.append(sample_events(1, 100'000)).ids;
    CHECK(read_ids(feed) == large);
}

TEST_CASE("retention by age goes by the id and says when it is next due") {
    const ManualClock clock;
    const auto log = Log::temporary({.upkeep = false, .clock = clock});
    const auto feed = log.feed("f");
    feed.configure({.max_age = 1h});
    const Time start = clock();
    feed.append({.type = "t", .time = "2001-01-01T00:00:00Z"});
    clock.advance(10min);
    const Id second = feed.append({.type = "t"});

    clock.advance(50min - 1ms);
    CHECK(log.maintain() == start + 1h);
    CHECK(feed.info().count == 2);
    clock.advance(1ms);
    CHECK(log.maintain() == start + 70min);
    CHECK(read_ids(feed) == std::vector{second});

    feed.configure({});
    clock.advance(24h);
    CHECK_FALSE(log.maintain());
    CHECK(feed.info().count == 1);
}

TEST_CASE("the upkeep of one opener ages out what another appended") {
    const Scratch scratch;
    const auto keeper = Log::open(scratch / "log");
    const auto feed = Log::open(scratch / "log", {.upkeep = false}).feed("f");
    feed.configure({.max_age = 20ms});
    const Id id = feed.append({.type = "t"});
    CHECK(eventually([&] { return feed.info().trimmed_through == id; }));
}

TEST_CASE("a setting below one is refused and changes nothing") {
    const auto feed = Log::temporary().feed("f");
    CHECK_FAILS(feed.configure({.max_events = 0}), invalid_argument, "maxEvents");
    CHECK_FAILS(feed.configure({.max_bytes = -1}), invalid_argument, "maxBytes");
    CHECK_FAILS(feed.configure({.max_age = 0s}), invalid_argument, "maxAge");
    CHECK_FALSE(feed.exists());
}

TEST_CASE("settings go to JSON and back") {
    const Settings settings{.max_events = 1, .max_bytes = 2, .max_age = 36h, .stale_after = 1ms};
    CHECK(Settings::from_json(to_json(settings)) == settings);
    CHECK(Settings::from_json(to_json(Settings{})) == Settings{});
    CHECK_FAILS(Settings::from_json(R"({"maxevents":1})"), invalid_argument, "is unknown");
    CHECK_FAILS(Settings::from_json(R"({"maxEvents":1.5})"), invalid_argument, "whole number");
    CHECK_FAILS(Settings::from_json(R"({"maxAge":5})"), invalid_argument, "duration");
    CHECK_FAILS(Settings::from_json("[]"), invalid_argument, "JSON object");
}

TEST_CASE("a feed is fresh for a while after an append") {
    const ManualClock clock;
    const auto feed = Log::temporary({.clock = clock}).feed("f");
    feed.append({.type = "t"});
    CHECK_FALSE(feed.info().fresh.has_value());
    feed.configure({.stale_after = 1min});
    clock.advance(1min - 1ms);
    CHECK(feed.info().fresh == true);
    clock.advance(1ms);
    CHECK(feed.info().fresh == false);
}

TEST_CASE("a trim removes exactly what it names") {
    const auto feed = Log::temporary().feed("f");
    const std::vector<Id> ids{{1, 0}, {2, 0}, {2, 1}, {3, 0}, {4, 0}, {5, 0}};
    feed.append(events_with_ids(ids));
    CHECK(feed.trim({.keep = 2, .dry_run = true}) == 4);
    CHECK(feed.trim({.before = Time{2ms}}) == 1);
    CHECK(feed.trim({.through = Id{2, 5}}) == 2);
    CHECK(feed.info().trimmed_through == ids[2]);
    CHECK_FALSE(feed.get(ids[2]));
    CHECK(feed.trim({.keep = 5}) == 0);
    CHECK(feed.trim({.keep = 1}) == 2);
    CHECK(read_ids(feed) == from(ids, 5));
    CHECK_FAILS(feed.trim({}), invalid_argument, "exactly one");
    CHECK_FAILS(feed.trim({.through = ids[0], .keep = 1}), invalid_argument, "exactly one");
}

TEST_CASE("removing hundreds of segments is exact and frees their space") {
    const auto log = Log::temporary({.upkeep = false});
    const auto feed = log.feed("f");
    const auto ids = feed.append(sample_events(3000, 5000)).ids;
    SECTION("trim") {
        CHECK(feed.trim({.keep = 5}) == 2995);
        CHECK(read_ids(feed) == from(ids, 2995));
    }
    SECTION("configure") {
        feed.configure({.max_events = 5});
        CHECK(read_ids(feed) == from(ids, 2995));
    }
    SECTION("drop") {
        CHECK(feed.drop());
        CHECK(log.feeds().empty());
    }
    // Of the 15 MB, the reserve stays, and rings that the next checkpoint has made small again.
    log.maintain();
    CHECK(log.info().file_bytes - log.info().free_bytes < 500'000);
}

TEST_CASE("a reader that retention has overtaken is told so") {
    const auto feed = Log::temporary().feed("f");
    const auto ids = feed.append(sample_events(5)).ids;
    feed.trim({.through = ids[2]});

    const Batch overtaken = feed.read({.after = ids[1], .limit = 1});
    CHECK(overtaken.gap() == ids[2]);
    CHECK(ids_of(overtaken) == std::vector{ids[3]});
    CHECK_FALSE(overtaken.stable());
    CHECK(feed.read({.after = Id{}}).gap() == ids[2]);
    CHECK_FALSE(feed.read({.after = ids[2]}).gap());
    CHECK_FALSE(feed.read().gap());
    CHECK_FALSE(feed.read({.since = Time{}}).gap());

    feed.trim({.keep = 0});
    const Batch emptied = feed.read({.after = ids[0], .wait = 1ms});
    CHECK(emptied.gap() == ids[4]);
    CHECK(emptied.position() == ids[4]);
}

TEST_CASE("a position from before a drop gets the gap signal once") {
    const auto feed = Log::temporary({.clock = ManualClock{}}).feed("f");
    const auto ids = feed.append(sample_events(3)).ids;
    const Id position = ids[GENERATE(0U, 2U)];
    for (int life = 0; life < 2; ++life) {
        feed.drop();
        feed.create();
    }
    CHECK(feed.tip() == Id{});
    CHECK_FALSE(feed.read({.after = Id{}}).gap());

    const Batch told = feed.read({.after = position});
    CHECK(told.gap() == ids[2]);
    CHECK_FALSE(feed.read({.after = told.position()}).gap());

    const Id next = feed.append({.type = "t"});
    CHECK(feed.read({.after = position}).gap() == ids[2]);
    CHECK(read_ids(feed, told.position()) == std::vector{next});
}

TEST_CASE("a dropped feed that is imported again pages without gaps") {
    const auto feed = Log::temporary().feed("f");
    const std::vector<Id> ids{{1, 0}, {2, 0}, {3, 0}};
    feed.append(events_with_ids(ids));
    feed.drop();
    CHECK(feed.append(events_with_ids(ids)).appended() == 3);
    CHECK_FALSE(feed.read({.after = ids[0]}).gap());
    CHECK(read_ids(feed, {}, 1) == ids);
}

} // namespace feedlog::test
