// One suite of scenarios for a feed in a file and the same feed behind a server.

#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <feedlog/files.hpp>
#include <feedlog/http/remote.hpp>
#include <feedlog/http/server.hpp>

#include <future>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;
using Ids = std::vector<Id>;

constexpr std::string_view odd_name = "a b/c?%é";

struct InFile {
    Log log = Log::temporary();
    Feed feed = log.feed(odd_name);
};

struct OnServer {
    Log file = Log::temporary();
    http::Server server{file, {.listen = "127.0.0.1:0", .max_request_bytes = 1 << 20}};
    http::RemoteLog log{server.url()};
    http::RemoteFeed feed = log.feed(odd_name);
};

#define ON_BOTH(name) TEMPLATE_TEST_CASE(name, "", InFile, OnServer)

ON_BOTH("A feed comes into being and is dropped") {
    const TestType at;
    CHECK(at.feed.name() == odd_name);
    CHECK_FALSE(at.feed.exists());
    CHECK_FALSE(at.feed.drop());
    CHECK_FAILS(at.feed.read(), not_found, "does not exist");
    CHECK_FAILS(at.feed.tip(), not_found, "does not exist");
    CHECK_FAILS(at.feed.get({1, 0}), not_found, "");

    at.feed.create();
    CHECK(at.feed.exists());
    CHECK(at.feed.read().position() == Id{});
    at.feed.configure({.max_events = 9, .compact = true});
    at.feed.configure({.max_age = 1h, .keep_unconsumed = true});
    at.feed.create();
    CHECK(at.feed.info().settings == Settings{.max_age = 1h, .keep_unconsumed = true});

    at.log.feed("z").create();
    CHECK(at.log.feeds().size() == 2);
    CHECK(at.log.feeds({.limit = 1}).size() == 1);
    CHECK(at.log.feeds({.after = std::string{odd_name}}).at(0).name == "z");
    CHECK(at.feed.drop());
    CHECK_FALSE(at.feed.exists());
}

ON_BOTH("Requests are scheduled and listed and cancelled and delivered") {
    const TestType at;
    const std::string key{odd_name};
    CHECK_FALSE(at.feed.cancel(key));
    const Time due = parse_time("9999-12-31T23:59:59.999Z");
    const Scheduled last = at.feed.schedule(sample_events(2), {.at = due, .key = key});
    CHECK(last == Scheduled{key, due, 2});
    const Scheduled first = at.feed.schedule({.type = "t", .subject = "s"}, {.in = 1h});
    CHECK(at.feed.info().scheduled == 3);

    const SchedulePage page = at.feed.scheduled({.limit = 1});
    CHECK(page.requests == std::vector{first});
    const SchedulePage rest = at.feed.scheduled({.after = page.next.value(), .limit = 1});
    CHECK(rest.requests == std::vector{last});
    CHECK_FALSE(rest.next);

    CHECK(at.feed.erase({.subject = "s"}) == 1);
    CHECK(at.feed.cancel(key));
    CHECK(at.feed.scheduled().requests.empty());
    const auto now = GENERATE(ScheduleOptions{.in = 0s}, ScheduleOptions{.at = Time::min()});
    at.feed.schedule(sample_events(2), now);
    CHECK(at.feed.read({.wait = 30s}).size() == 2);
}

ON_BOTH("A request that cannot be scheduled is refused with its cause") {
    const TestType at;
    const Drafts one = sample_events(1);
    CHECK_FAILS(at.feed.schedule(one, {}), invalid_argument, "exactly one");
    CHECK_FAILS(at.feed.schedule(one, {.at = Time{}, .in = 1s}), invalid_argument, "exactly one");
    CHECK_FAILS(at.feed.schedule(one, {.in = -1s}), invalid_argument, "below zero");
    CHECK_FAILS(at.feed.schedule(one, {.in = Duration::max()}), invalid_argument, "year 9999");
    CHECK_FAILS(at.feed.schedule(one, {.at = Time::max()}), invalid_argument, "year 9999");
    CHECK_FAILS(at.feed.schedule(one, {.in = 1s, .key = ".."}), invalid_argument, "key");
    CHECK_FAILS(at.feed.schedule(Drafts{}, {.in = 1s}), invalid_argument, "no event");
    CHECK_FAILS(at.feed.schedule(events_with_ids({{1, 0}}), {.in = 1s}), invalid_argument, "keep");
    CHECK_FAILS(at.feed.cancel(""), invalid_argument, "key");
    CHECK_FAILS(at.feed.scheduled(), not_found, "does not exist");

    at.feed.configure({.max_scheduled = 1});
    CHECK(at.feed.info().settings.max_scheduled == 1);
    CHECK_FAILS(at.feed.schedule(sample_events(2), {.in = 1s}), conflict, "maxScheduled");
}

ON_BOTH("Appended events are read back as they were spelled") {
    const TestType at;
    const std::string data = R"({"n":19.90,"big":1e400,"s":"\u00e9 é"})";
    const std::string deep = std::string(255, '[') + std::string(255, ']');
    const Id id = at.feed.append({.type = "t", .id = "mine", .data = data});
    at.feed.append({.type = "t", .data = deep});

    const Batch batch = at.feed.read();
    REQUIRE(batch.size() == 2);
    CHECK(batch[0].data() == data);
    CHECK(batch[0].attribute("originid") == "mine");
    CHECK(batch[1].data() == deep);
    CHECK(batch.tip() == at.feed.tip());
    CHECK_FALSE(batch.cut());
    CHECK(at.feed.get(id)->json() == batch[0].json());
    CHECK_FALSE(at.feed.get({1, 1}));
}

ON_BOTH("Conditions and imports tell their outcome") {
    const TestType at;
    CHECK(at.feed.append(events_with_ids({{1, 0}, {3, 0}}), {.if_tip = Id{}}).tip == Id{3, 0});
    const AppendResult lost = at.feed.append(sample_events(1), {.if_tip = Id{1, 0}});
    CHECK_FALSE(lost.accepted);
    CHECK(lost.tip == Id{3, 0});

    const AppendResult again = at.feed.append(events_with_ids({{1, 0}}));
    CHECK(again.duplicates == 1);
    CHECK(again.tip == Id{3, 0});
    try {
        at.feed.append(events_with_ids({{1, 0}, {3, 0}}, "other"));
        FAIL("another event took an id that is in use");
    } catch (const Error& error) {
        CHECK(error.code() == ErrorCode::conflict);
        CHECK(error.index() == 0U);
    }
}

ON_BOTH("A read starts and ends where its options say") {
    const TestType at;
    const Ids ids = at.feed.append(events_with_ids({{1000, 0}, {2000, 0}, {3000, 0}})).ids;
    const Id other = at.feed.append({.type = "other"});

    const Batch page = at.feed.read({.after = ids[0], .limit = 1});
    CHECK(ids_of(page) == Ids{ids[1]});
    CHECK((page.cut() && page.stable() && page.position() == ids[1]));
    const Batch small = at.feed.read({.max_bytes = 1});
    CHECK((small.size() == 1 && small.cut() && small.position() == ids[0]));
    CHECK(ids_of(at.feed.read({.since = Time{3000ms}})) == Ids{ids[2], other});
    CHECK(ids_of(at.feed.read({.last = 1})) == Ids{other});
    CHECK(at.feed.read({.after = Position::tip()}).position() == other);

    const Batch filtered = at.feed.read({.filter = Filter::any_of("type", {"t"})});
    CHECK(ids_of(filtered) == ids);
    CHECK(filtered.position() == other);
    CHECK_FAILS(at.feed.read({.limit = 0}), invalid_argument, "limit");
}

ON_BOTH("A filtered read scans to a match unless it may be partial") {
    const TestType at;
    for (int round = 0; round < 6; ++round) {
        at.feed.append(sample_events(50, 10'000));
    }
    const Id rare = at.feed.append({.type = "rare"});
    const Filter filter = Filter::any_of("type", {"rare"});
    CHECK(ids_of(at.feed.read({.filter = filter})) == Ids{rare});
    const Batch part = at.feed.read({.filter = filter, .partial = true});
    CHECK((part.empty() && part.cut() && part.position().id() > Id{}));
}

ON_BOTH("A wait ends with an append or a stop or its time") {
    const TestType at;
    const Id first = at.feed.append({.type = "t"});
    CHECK(at.feed.read({.after = first, .wait = 20ms}).position() == first);

    auto waiting = std::async([&] { return at.feed.read({.after = first, .wait = 1h}); });
    const Id second = at.feed.append({.type = "t"});
    CHECK(ids_of(waiting.get()) == Ids{second});

    std::stop_source stop;
    waiting = std::async([&] {
        return at.feed.read({.after = second, .wait = Duration::max(), .stop = stop.get_token()});
    });
    stop.request_stop();
    const Batch stopped = waiting.get();
    CHECK((stopped.empty() && stopped.position() == second));
}

ON_BOTH("Trimming and erasing and compacting count what they remove") {
    const TestType at;
    const Ids ids = at.feed.append(events_with_ids({{1, 0}, {2, 0}, {3, 0}, {4, 0}})).ids;
    for (const char* subject : {"a", "a", "b", "c"}) {
        at.feed.append({.type = "s", .subject = subject});
    }
    for (const bool dry : {true, false}) {
        CHECK(at.feed.trim({.through = ids[0], .dry_run = dry}) == 1);
        CHECK(at.feed.trim({.before = Time{3ms}, .dry_run = dry}) == (dry ? 2 : 1));
        CHECK(at.feed.trim({.keep = 5, .dry_run = dry}) == (dry ? 3 : 1));
        CHECK(at.feed.erase({.ids = Ids{ids[3], ids[3], {9, 9}}, .dry_run = dry}) == 1);
        CHECK(at.feed.erase({.subject = "b", .dry_run = dry}) == 1);
        CHECK(at.feed.erase({.filter = Filter::any_of("subject", {"c"}), .dry_run = dry}) == 1);
    }
    CHECK(at.feed.compact() == 1);
    CHECK(at.feed.info().count == 1);
    CHECK(at.feed.read({.after = ids[0]}).gap() == ids[2]);
    CHECK_FAILS(at.feed.trim({}), invalid_argument, "");
    CHECK_FAILS(at.feed.erase({}), invalid_argument, "");
}

ON_BOTH("A cursor moves only from the version that was seen") {
    const TestType at;
    const Ids ids = at.feed.append(sample_events(3)).ids;
    const auto cursors = at.log.cursors();
    const FeedKey key = at.feed.key();
    CHECK_FALSE(cursors.load(key, "m/1"));

    const Cursor first = cursors.save(key, "m/1", ids[0], 0).value();
    CHECK_FALSE(cursors.save(key, "m/1", ids[1], 0));
    CHECK(cursors.inspect(key, "m/1")->lag == 2U);
    CHECK(cursors.save(key, "m/1", Position::tip(), first.version)->position == ids[2]);
    CHECK_FALSE(cursors.save(key, "m/1", ids[1], first.version));
    CHECK(cursors.save(key, "n", Position{}, std::nullopt)->position.is_oldest());
    CHECK_FAILS(cursors.save(key, "n", Id{ids[2].ms + 1, 0}, std::nullopt), conflict, "");

    CHECK(cursors.list(key).size() == 2);
    CHECK(cursors.list(key, {.after = "m/1"}).at(0).lag == 3U);
    CHECK_FALSE(cursors.remove(key, "n", first.version));
    CHECK(cursors.remove(key, "n"));
    CHECK_FALSE(cursors.remove(key, "n"));
}

TEST_CASE("A server keeps cursors for its own feeds under any spelling of their URL") {
    const OnServer at;
    const http::RemoteFeed respelled{at.server.url() + "/feeds/a%20b%2fc%3f%25%c3%a9"};
    CHECK(respelled.key() == at.feed.key());
    CHECK(respelled.log().url() == at.server.url());
    CHECK_FAILS(at.log.cursors().load(at.file.feed("f").key(), "m"), invalid_argument, "own feeds");
    CHECK_FAILS(http::RemoteFeed{at.server.url() + "/other"}.log(), invalid_argument,
                "/feeds/NAME");
    CHECK_FAILS(http::RemoteFeed{at.server.url() + "/other"}.exists(), not_found, "nothing at");
}

TEST_CASE("An append that is too large for the server says so and appends nothing") {
    const OnServer at;
    CHECK_FAILS(at.feed.append(sample_events(40, 500'000)), too_large, "413");
    CHECK_FALSE(at.feed.exists());
}

TEST_CASE("A remote list goes on past a page") {
    const OnServer at;
    for (int number = 0; number < 1003; ++number) {
        at.file.feed(std::to_string(number)).create();
    }
    CHECK(at.log.feeds({.limit = 1002}).size() == 1002);
    CHECK(at.log.feeds({.limit = SIZE_MAX}).size() == 1003);
}

TEST_CASE("A remote backup is streamed past the bound on answers and verifies") {
    const OnServer at;
    at.feed.append(sample_events(300, 1000));
    const http::RemoteLog log{at.server.url(), {.max_response_bytes = 1000}};
    std::string bytes;
    Progress progress;
    log.backup([&](std::string_view piece) { bytes += piece; }, {.progress = &progress});
    CHECK(progress.done == bytes.size());

    const Scratch scratch;
    write_file(scratch / "copy", bytes);
    CHECK(verify(scratch / "copy").events == 300);
    CHECK_THROWS_WITH(
        log.backup([](std::string_view) { throw Error{ErrorCode::no_space, "mine"}; }), "mine");
}

} // namespace
} // namespace feedlog::test
