#include "internal/scan.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"

#include <future>

namespace feedlog::test {

using namespace std::chrono_literals;

TEST_CASE("paging in threes crosses digit and segment borders without a skip or a repeat") {
    const auto feed = Log::temporary({.clock = ManualClock{}}).feed("f");
    std::vector<Id> ids;
    for (const std::size_t data_bytes : {10U, 9000U, 70'000U, 300U}) {
        const auto more = feed.append(sample_events(29, data_bytes)).ids;
        ids.insert(ids.end(), more.begin(), more.end());
    }
    REQUIRE(ids.back().seq == 115);
    CHECK(read_ids(feed, {}, 3) == ids);
    for (std::size_t index = 0; index < ids.size(); ++index) {
        CHECK(read_ids(feed, ids[index], 3) == from(ids, index + 1));
        CHECK(feed.get(ids[index])->id() == ids[index]);
        CHECK(ids_of(feed.read({.last = ids.size() - index})) == from(ids, index));
    }
}

TEST_CASE("a position need not be the id of an event") {
    const auto feed = Log::temporary().feed("f");
    feed.append(events_with_ids({{5, 9}, {5, 11}, {7, 0}}));
    CHECK(read_ids(feed, Id{5, 10}) == std::vector<Id>{{5, 11}, {7, 0}});
    CHECK(read_ids(feed, Id{5, UINT64_MAX}) == std::vector<Id>{{7, 0}});
    CHECK_FALSE(feed.get({5, 10}));
    CHECK_FALSE(feed.get({}));
    CHECK_FAILS(feed.read({.after = Position::from_text("abc")}), invalid_argument, "not an id");
}

TEST_CASE("the largest id works as a position and does not wrap") {
    const Id largest{UINT64_MAX, UINT64_MAX};
    const auto feed = Log::temporary().feed("f");
    feed.append(sample_events(3));
    const Batch batch = feed.read({.after = largest, .wait = 1ms});
    CHECK(batch.json() == "[]");
    CHECK(batch.position() == largest);
    CHECK_FALSE(feed.get(largest));
    CHECK(feed.trim({.through = largest}) == 3);
    const Id next = feed.append({.type = "t"});
    CHECK(read_ids(feed) == std::vector{next});
}

TEST_CASE("a batch is cut by count or by size but never to nothing") {
    const auto feed = Log::temporary({.clock = ManualClock{}}).feed("f");
    const auto ids = feed.append(sample_events(5)).ids;
    const std::size_t two = feed.read({.limit = 2}).json().size();

    const Batch fitting = feed.read({.after = Id{}, .max_bytes = two});
    CHECK(fitting.size() == 2);
    CHECK(fitting.position() == ids[1]);
    CHECK(fitting.tip() == ids[4]);
    CHECK(fitting.stable());
    CHECK(feed.read({.max_bytes = two - 1}).size() == 1);
    CHECK(feed.read({.max_bytes = 1}).size() == 1);
    CHECK_FALSE(feed.read({.limit = 2}).stable());
    CHECK_FALSE(feed.read({.after = Id{}, .limit = 6}).cut());
    CHECK_FAILS(feed.read({.limit = 0}), invalid_argument, "at least 1");
}

TEST_CASE("a read can start at the tip or a time or the newest events") {
    const ManualClock clock;
    const auto feed = Log::temporary({.clock = clock}).feed("f");
    const Id old = feed.append({.type = "t"});
    clock.advance(1ms);
    const auto ids = feed.append(sample_events(2)).ids;

    CHECK(feed.read({.after = Position::tip()}).position() == ids[1]);
    CHECK(ids_of(feed.read({.since = clock()})) == ids);
    CHECK(ids_of(feed.read({.since = clock(), .last = 1})) == from(ids, 1));
    CHECK(feed.read({.since = Time{} - 1h, .last = 9}).size() == 3);
    CHECK(feed.read({.last = 0}).position() == ids[1]);
    CHECK(ids_of(feed.read({.after = old, .last = 1})) == ids);

    const Position future = feed.read({.since = clock() + 1h}).position();
    feed.append({.type = "early"});
    clock.advance(1h);
    const Id on_time = feed.append({.type = "t"});
    CHECK(read_ids(feed, future) == std::vector{on_time});
}

TEST_CASE("an event outlives its batch and its log") {
    const Event event = [] {
        const auto feed = Log::temporary().feed("f");
        feed.append({.type = "kept"});
        return feed.read()[0];
    }();
    CHECK(event.type() == "kept");
}

TEST_CASE("a feed exists once it is created") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    CHECK_FAILS(feed.read(), not_found, "\"f\" does not exist");
    CHECK_FAILS(feed.trim({.keep = 1}), not_found, "does not exist");
    CHECK_FALSE(feed.drop());
    CHECK_FAILS(log.feed(".."), invalid_argument, "feed");

    feed.create();
    CHECK(feed.read().position() == Id{});
    CHECK(
        to_json(feed.info())
            .starts_with(
                R"({"name":"f","count":0,"bytes":0,"storedBytes":0,"appended":0,"firstId":null,)"));
}

TEST_CASE("feeds are listed in pages by name") {
    const auto log = Log::temporary();
    for (const auto* name : {"b", "ab", "a", "é"}) {
        log.feed(name).create();
    }
    std::string names;
    for (auto page = log.feeds({.limit = 3}); !page.empty();
         page = log.feeds({.after = page.back().name, .limit = 3})) {
        for (const auto& feed : page) {
            names += feed.name + ' ';
        }
        names += '|';
    }
    CHECK(names == "a ab b |é |");
}

TEST_CASE("a waiting read ends with an append or a stop or a drop", "[threads]") {
    const auto feed = Log::temporary().feed("f");
    const Id tip = feed.append({.type = "t"});
    std::stop_source stop;
    auto reader = std::async(std::launch::async, [&] {
        return feed.read({.after = tip, .wait = Duration::max(), .stop = stop.get_token()});
    });
    CHECK(feed.read({.after = tip, .wait = 20ms}).empty());

    SECTION("append") {
        const Id id = feed.append({.type = "t"});
        CHECK(ids_of(reader.get()) == std::vector{id});
    }
    SECTION("stop") {
        stop.request_stop();
        CHECK(reader.get().position() == tip);
    }
    SECTION("drop") {
        feed.drop();
        CHECK_FAILS(reader.get(), not_found, "does not exist");
    }
}

TEST_CASE("a watch fires once and only for its own feed") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    std::atomic<int> calls = 0;
    const Watch watch = feed.watch({}, [&] { ++calls; });
    Watch cancelled = feed.watch({}, [&] { calls += 100; });
    cancelled.reset();

    log.feed("other").append({.type = "t"});
    feed.create();
    CHECK(calls == 0);
    feed.append({.type = "t"});
    feed.append({.type = "t"});
    CHECK(calls == 1);

    const Watch late = feed.watch({}, [&] { ++calls; });
    CHECK(calls == 2);
}

TEST_CASE("a watch on a feed that was just dropped ends at once") {
    const auto feed = Log::temporary().feed("f");
    const Id tip = feed.append({.type = "t"});
    feed.drop();
    bool woken = false;
    const Watch watch = feed.watch(tip, [&] { woken = true; });
    CHECK(woken);
}

TEST_CASE("a filtered read scans to the tip unless it may be partial") {
    const auto feed = Log::temporary().feed("f");
    std::vector<Id> hits;
    for (int round = 0; round < 3; ++round) {
        feed.append(sample_events(300, 10'000));
        hits.push_back(feed.append({.type = "t", .subject = "hit"}));
    }
    const Id tip = feed.append({.type = "t"});
    const Filter filter = Filter::parse(R"({"prefix":{"subject":"hit"}})");

    const Batch whole = feed.read({.filter = filter});
    CHECK(ids_of(whole) == hits);
    CHECK(whole.position() == tip);
    CHECK_FALSE(whole.cut());
    CHECK(feed.read({.filter = filter, .limit = 2}).position() == hits[1]);
    CHECK(ids_of(feed.read({.last = 2, .filter = filter})) == from(hits, 1));
    CHECK(ids_of(feed.read({.last = 9, .filter = filter})) == hits);

    const Batch first = feed.read({.filter = filter, .partial = true, .wait = 1h});
    CHECK(first.empty());
    CHECK(first.cut());
    CHECK(first.position().id() > Id{});
    CHECK(ids_of(feed.read({.after = first.position(), .filter = filter})) == hits);
}

TEST_CASE("a trim that overtakes a scan ends its batch before the gap") {
    const auto feed = Log::temporary().feed("f");
    const Id hit = feed.append({.type = "t", .subject = "hit"});
    const Id trimmed = feed.append(sample_events(300, 10'000)).tip;
    const Id later = feed.append({.type = "t", .subject = "hit"});
    ReadOptions options{.filter = Filter::parse(R"({"prefix":{"subject":"hit"}})")};

    Scan scan{feed, options};
    CHECK_FALSE(scan.step());
    feed.trim({.through = trimmed});
    const Batch before = scan.step().value();
    CHECK(ids_of(before) == std::vector{hit});
    CHECK(before.cut());
    CHECK_FALSE(before.gap());

    options.after = before.position();
    CHECK(feed.read(options).gap() == trimmed);
    CHECK(ids_of(feed.read(options)) == std::vector{later});
}

TEST_CASE("a start at a time before a drop is no gap") {
    const ManualClock clock;
    const auto feed = Log::temporary({.clock = clock}).feed("f");
    const Time since = clock();
    feed.append(sample_events(2));
    feed.drop();
    const auto ids = feed.append(sample_events(2)).ids;
    const Batch batch = feed.read({.since = since, .last = 5});
    CHECK(ids_of(batch) == ids);
    CHECK_FALSE(batch.gap());
}

} // namespace feedlog::test
