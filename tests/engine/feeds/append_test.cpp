#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <future>
#include <set>
#include <thread>

namespace feedlog::test {

using namespace std::chrono_literals;

TEST_CASE("an event gets an id and a source and a time from its feed") {
    const auto log = Log::temporary({.clock = ManualClock{}});
    const auto feed = log.feed("a b/c");
    const Id id = feed.append({.type = "t", .data = "{ \"total\": 19.990 }"});
    CHECK(to_string(id) == "1766656800000-0");
    CHECK(
        feed.get(id)->json() ==
        R"({"id":"1766656800000-0","specversion":"1.0","source":"urn:feedlog:)" + log.info().uuid +
            R"(:a%20b%2Fc","time":"2025-12-25T10:00:00.000Z","type":"t","data":{"total":19.990}})");
    CHECK(log.info().uuid != Log::temporary().info().uuid);
}

TEST_CASE("a configured source goes only to events that have none") {
    const auto feed = Log::temporary({.source = "/shop"}).feed("f");
    CHECK(feed.get(feed.append({.type = "t"}))->source() == "/shop");
    CHECK(feed.get(feed.append({.type = "t", .source = "/own"}))->source() == "/own");
    CHECK_FAILS(Log::temporary({.source = "a\nb"}), invalid_argument, "URI reference");
}

TEST_CASE("the feeds of a file never mint the same id") {
    const auto log = Log::temporary({.clock = ManualClock{}});
    const Id first = log.feed("a").append({.type = "t"});
    CHECK(log.feed("b").append({.type = "t"}) == Id{first.ms, 1});
}

TEST_CASE("ids rise after emptying a feed and reopening with the clock set back") {
    const Scratch scratch;
    const ManualClock clock;
    const bool drop = GENERATE(false, true);
    Id before;
    {
        const auto feed = Log::open(scratch / "log", {.clock = clock}).feed("f");
        before = feed.append(sample_events(12)).tip;
        CHECK((drop ? feed.drop() : feed.trim({.keep = 0}) == 12));
    }
    clock.advance(-24h);
    CHECK(Log::open(scratch / "log", {.clock = clock}).feed("f").append({.type = "t"}) > before);
}

TEST_CASE("a conditional append happens only at the tip it names") {
    const auto feed = Log::temporary().feed("f");
    CHECK_FALSE(feed.append(sample_events(1), {.if_tip = Id{1, 1}}).accepted);
    CHECK_FALSE(feed.exists());

    const auto first = feed.append(sample_events(2), {.if_tip = Id{}});
    CHECK(first.accepted);
    const auto late = feed.append(sample_events(1), {.if_tip = first.ids[0]});
    CHECK_FALSE(late.accepted);
    CHECK(late.tip == first.ids[1]);
    CHECK(late.ids.empty());

    feed.trim({.keep = 0});
    CHECK_FALSE(feed.append(sample_events(1), {.if_tip = Id{}}).accepted);
    CHECK(feed.append(sample_events(1), {.if_tip = first.tip}).accepted);
}

TEST_CASE("an import keeps its ids and puts only its own feed ahead") {
    const ManualClock clock;
    const auto log = Log::temporary({.clock = clock});
    const auto ahead = static_cast<std::uint64_t>((clock() + 5min).time_since_epoch().count());
    const std::vector<Id> ids{{5, 9}, {5, 10}, {ahead, UINT64_MAX}};
    CHECK(log.feed("f").append(events_with_ids(ids)).ids == ids);
    CHECK(read_ids(log.feed("f")) == ids);
    CHECK(log.feed("other").append({.type = "t"}).ms == ahead - 300'000);
    CHECK(log.feed("f").append({.type = "t"}).ms == ahead + 1);
    CHECK_FAILS(events_with_ids({{253'402'300'800'000, 0}}), invalid_event, "past the year 9999");
}

TEST_CASE("an interrupted import can be run again") {
    const auto feed = Log::temporary().feed("f");
    const std::vector<Id> ids{{1, 0}, {2, 0}, {3, 0}, {5, 0}, {6, 0}};
    feed.append(events_with_ids({ids.begin(), ids.end() - 1}));
    feed.trim({.through = ids[0]});

    const auto again = feed.append(events_with_ids(ids));
    CHECK(again.ids == ids);
    CHECK(again.skipped == 1);
    CHECK(again.duplicates == 3);
    CHECK(again.appended() == 1);
    CHECK(feed.append(events_with_ids(ids), {.if_tip = Id{}}).accepted);

    CHECK_FAILS(feed.append(events_with_ids({{3, 0}, {7, 0}}, "other")), conflict, "another event");
    CHECK_FAILS(feed.append(events_with_ids({{4, 0}, {7, 0}})), conflict, "no event");
    CHECK(read_ids(feed) == from(ids, 1));
}

TEST_CASE("what one feed stored another imports byte for byte") {
    const auto original = Log::temporary().feed("a");
    const std::string frame = R"({"type":"t","data":""})";
    const std::string filling(default_max_event_bytes - frame.size(), 'x');
    original.append(Drafts::parse(R"({"type":"t","data":")" + filling + "\"}"));
    original.append({.type = "t", .id = "mine", .subject = "é", .data = "1e400"});

    const auto copy = Log::temporary().feed("b");
    copy.append(Drafts::parse(original.read().json(), {.keep_ids = true}));
    CHECK((copy.read().json() == original.read().json()));
}

TEST_CASE("batches from many threads stay whole and in order", "[threads]") {
    const Scratch scratch;
    const auto feed = Log::open(scratch / "log").feed("f");
    std::vector<std::future<std::vector<std::vector<Id>>>> writers(16);
    for (auto& writer : writers) {
        writer = std::async(std::launch::async, [&] {
            std::vector<std::vector<Id>> batches(20);
            for (auto& batch : batches) {
                batch = feed.append(sample_events(7, 500)).ids;
            }
            return batches;
        });
    }
    std::set<std::vector<Id>> batches;
    for (auto& writer : writers) {
        const auto own = writer.get();
        CHECK(std::ranges::is_sorted(own));
        batches.insert(own.begin(), own.end());
    }
    std::vector<Id> acknowledged;
    for (const auto& batch : batches) {
        acknowledged.insert(acknowledged.end(), batch.begin(), batch.end());
    }
    CHECK(acknowledged.size() == 16UL * 20 * 7);
    CHECK(read_ids(feed) == acknowledged);
}

TEST_CASE("in a shared commit a refusal fails its caller alone", "[threads]") {
    std::promise<void> release;
    std::vector<std::string> outcomes;
    const auto record = [&](const AppendResult& result, const std::exception_ptr& failure) {
        try {
            failure ? std::rethrow_exception(failure) : void();
            outcomes.emplace_back(result.accepted ? "ok" : "lost");
        } catch (const Error& error) {
            outcomes.emplace_back(to_string(error.code()));
        }
    };
    {
        const auto feed = Log::temporary({.max_file_bytes = 1 << 20}).feed("f");
        // The jobs pile up behind this callback, and so make one group.
        feed.append_async(sample_events(1), {}, [&](auto&&...) { release.get_future().wait(); });
        feed.append_async(sample_events(1), {}, record);
        feed.append_async(events_with_ids({{1, 1}}), {}, record);
        feed.append_async(sample_events(1), {.if_tip = Id{}}, record);
        feed.append_async(sample_events(3, 500'000), {}, record);
        feed.append_async(sample_events(1), {}, record);
        release.set_value();
        feed.create();
        CHECK(feed.info().count == 3);
    }
    CHECK(outcomes == std::vector<std::string>{"ok", "conflict", "lost", "no_space", "ok"});
}

TEST_CASE("a callback may hold the last handle to its log", "[threads]") {
    std::promise<void> release;
    std::atomic<bool> later_one_done = false;
    std::filesystem::path path;
    {
        const auto log = Log::temporary();
        path = log.path();
        log.feed("f").append_async(sample_events(1), {},
                                   [log, &release](auto&&...) { release.get_future().wait(); });
        log.feed("f").append_async(sample_events(1), {}, [&](auto&&...) { later_one_done = true; });
    }
    release.set_value();
    CHECK(eventually([&] { return !std::filesystem::exists(path.parent_path()); }));
    CHECK(later_one_done);
}

TEST_CASE("the size of a file does not depend on how its events arrived") {
    const std::size_t data_bytes = GENERATE(150U, 2000U, 4200U, 8300U, 33'000U, 70'000U);
    const std::size_t batch = GENERATE(1U, 40U);
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    const Drafts drafts = sample_events(batch, data_bytes);
    for (std::size_t bytes = 0; bytes < 6'000'000; bytes += drafts.bytes()) {
        feed.append(drafts);
    }
    CAPTURE(data_bytes, batch);
    constexpr std::uint64_t journal_bytes = 1 << 20;
    CHECK(log.info().file_bytes - log.info().free_bytes <
          feed.info().bytes * 6 / 5 + journal_bytes);
}

TEST_CASE("a callback may close its own log or another", "[threads]") {
    for (int round = 0; round < 100; ++round) {
        std::promise<void> release;
        std::promise<void> closed;
        std::optional own = Log::temporary().feed("f");
        own->append_async(sample_events(1), {}, [&](auto&&...) {
            release.get_future().wait();
            own.reset();
            closed.set_value();
        });
        release.set_value();
        closed.get_future().wait();

        bool done = false;
        Log::temporary().feed("f").append_async(
            sample_events(1), {}, [&done, other = Log::temporary()](auto&&...) { done = true; });
        REQUIRE(done);
    }
}

TEST_CASE("an import from before all that a feed ever held is a conflict") {
    const auto feed = Log::temporary().feed("f");
    feed.append(sample_events(3));
    feed.trim({.keep = 1});
    CHECK_FAILS(feed.append(events_with_ids({{5, 0}})), conflict, "no event");
}

} // namespace feedlog::test
