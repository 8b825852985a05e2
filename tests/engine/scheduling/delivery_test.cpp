// Delivery that nobody asks for: on opening, on a thread, and in other processes.

#include "engine/peer.hpp"
#include "engine/scheduling.hpp"
#include "support/effort.hpp"
#include "support/failure.hpp"

#include <array>
#include <csignal>
#include <future>
#include <set>

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

/// Schedules requests of two events each, and adds their subjects to `expected`.
void plan_pairs(const Feed& feed, std::size_t count, Time at, Texts& expected) {
    for (; count > 0; --count) {
        const Texts pair{std::to_string(expected.size()), std::to_string(expected.size() + 1)};
        feed.schedule(about(pair), {.at = at});
        expected.insert(expected.end(), pair.begin(), pair.end());
    }
}

bool is_drained(const Feed& feed) {
    return eventually([&] { return feed.info().scheduled == 0; });
}

} // namespace

TEST_CASE_METHOD(Planner, "what fell due while nobody delivered enters on opening", "[threads]") {
    Texts expected;
    plan_pairs(feed, 1500, clock() + 1s, expected);
    plan(log.feed("other"), "first", 500ms);
    plan(log.feed("other"), "later", 1h);
    clock.advance(1s);
    CHECK(Log::open(path, {.deliver = false, .clock = clock}).feed("f").tip() == Id{});

    const Log opened = Log::open(path, {.clock = clock});
    CHECK(subjects_in(log.feed("other")) == Texts{"first"});
    REQUIRE(is_drained(feed));
    CHECK((subjects_in(feed) == expected));
    CHECK(log.feed("other").info().scheduled == 1);
}

TEST_CASE("a waiting reader gets a request that comes before all others", "[threads]") {
    const Feed feed = Log::temporary().feed("f");
    feed.schedule({.type = "distant"}, {.in = 1h});
    const Time due = feed.schedule({.type = "near"}, {.in = 20ms}).at;
    const Batch batch = feed.read({.wait = 1min});
    REQUIRE(batch.size() == 1);
    CHECK(batch[0].type() == "near");
    CHECK(Time{Duration{batch[0].id().ms}} >= due);
}

TEST_CASE_METHOD(Planner, "a request enters once the clock has jumped past it", "[threads]") {
    const Log delivering = Log::open(path, {.upkeep = false, .deliver = true, .clock = clock});
    plan(feed, "k", 24h);
    clock.advance(24h);
    CHECK(feed.read({.wait = 1min}).size() == 1);
}

TEST_CASE_METHOD(Planner, "a failed delivery is reported and tried again", "[threads]") {
    feed.schedule(sample_events(800, 1000), {.in = 0s});
    plan(log.feed("other"), "k", 1s);
    log.feed("ballast").append(sample_events(1500, 1000));
    log.set_max_file_bytes(3 << 20);
    std::atomic<int> reports = 0;
    const auto count = [&](const Error& error) { reports += error.code() == ErrorCode::no_space; };
    const Log delivering = Log::open(path, {.on_upkeep_error = count, .clock = clock});
    REQUIRE(eventually([&] { return reports > 0; }));
    clock.advance(1s);
    REQUIRE(is_drained(log.feed("other")));

    log.feed("ballast").drop();
    REQUIRE(is_drained(feed));
    CHECK(feed.info().count == 800);
    CHECK(reports == 1);
}

TEST_CASE("a request that races with its delivery is either cancelled or delivered", "[threads]") {
    const Feed feed = Log::temporary().feed("f");
    const auto race = [&](const std::string& prefix) {
        Texts missed;
        for (int round = 0; round < 300; ++round) {
            const std::string key = prefix + std::to_string(round);
            Planner::plan(feed, key, 0s);
            if (!feed.cancel(key)) {
                missed.push_back(key);
            }
        }
        return missed;
    };
    auto rival = std::async(std::launch::async, race, "a");
    std::multiset<std::string> missed;
    for (const Texts& keys : {race("b"), rival.get()}) {
        missed.insert(keys.begin(), keys.end());
    }
    const Texts delivered = subjects_in(feed);
    CHECK(std::multiset(delivered.begin(), delivered.end()) == missed);
    CHECK(feed.info().scheduled == 0);
}

TEST_CASE("an erasure that races with delivery leaves no chosen event", "[threads]") {
    const Feed feed = Log::temporary().feed("f");
    for (int round = 0; round < 100; ++round) {
        feed.schedule(about({"secret", "kept"}), {.in = Duration{round % 2}});
        REQUIRE(feed.erase({.subject = "secret"}) == 1);
    }
    REQUIRE(is_drained(feed));
    CHECK(subjects_in(feed) == Texts(100, "kept"));
}

TEST_CASE_METHOD(Planner, "scheduling without blocking answers each caller", "[threads]") {
    feed.configure({.max_scheduled = 1});
    std::array<std::promise<Scheduled>, 2> answers;
    for (auto& answer : answers) {
        feed.schedule_async(
            about({"s"}), {.in = 1s}, [&answer](Scheduled made, const std::exception_ptr& failure) {
                failure ? answer.set_exception(failure) : answer.set_value(std::move(made));
            });
    }
    const Scheduled first = answers[0].get_future().get();
    CHECK_FAILS(answers[1].get_future().get(), conflict, "maxScheduled");
    CHECK(feed.scheduled().requests == std::vector{first});
}

TEST_CASE_METHOD(Planner, "two other processes deliver each request once and in order") {
    Peer first{{path}};
    Peer second{{path}};
    REQUIRE(first.opening() == "ok");
    REQUIRE(second.opening() == "ok");
    Texts expected;
    const Time start = system_time();
    for (int round = 0; round < 100; ++round) {
        plan_pairs(feed, 10, start + round * 2ms, expected);
    }
    REQUIRE(is_drained(feed));
    CHECK((subjects_in(feed) == expected));
}

TEST_CASE_METHOD(Planner, "kills during delivery lose and repeat nothing", "[soak]") {
    Texts expected;
    for (std::size_t round = 0; round < rounds(6, 100); ++round) {
        plan_pairs(feed, 3000, Time{}, expected);
        // The backlog takes several commits, and the kills follow the first.
        const Id tip = feed.tip();
        Process first{{TEST_PEER, path}};
        Process second{{TEST_PEER, path}};
        REQUIRE_FALSE(feed.read({.after = tip, .wait = 1min}).empty());
        for (Process* peer : {&first, &second}) {
            peer->signal(SIGKILL);
            peer->finish();
        }
        const FeedInfo info = feed.info();
        REQUIRE(info.count + info.scheduled == expected.size());
        REQUIRE(info.count % 2 == 0);
    }
    log.deliver();
    CHECK((subjects_in(feed) == expected));
    CHECK(verify(path).damage.empty());
}

} // namespace feedlog::test
