#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <map>
#include <thread>

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

Id put(const Feed& feed, const std::string& subject, std::size_t data_bytes = 0) {
    return feed.append(
        {.type = "t", .subject = subject, .data = json_string(std::string(data_bytes, 'x'))});
}

Id tombstone(const Feed& feed, const std::string& subject) {
    return feed.append({.type = "t", .subject = subject, .extensions = {{"method", "DELETE"}}});
}

} // namespace

TEST_CASE("compaction keeps the newest event of each subject and those with none") {
    const auto feed = Log::temporary().feed("f");
    const Id replaced = put(feed, "é");
    const Id plain = put(feed, "");
    put(feed, "gone");
    const Id escaped = feed.append(Drafts::parse(R"({"type":"t","subject":"\u00e9"})")).tip;
    const Id deleted = tombstone(feed, "gone");
    const Id last = put(feed, "");

    CHECK(feed.compact({.dry_run = true}) == 2);
    CHECK(feed.read({.after = Id{}, .limit = 1}).stable());
    CHECK(feed.compact() == 2);
    CHECK(feed.compact() == 0);
    const Batch resumed = feed.read({.after = replaced});
    CHECK(ids_of(resumed) == std::vector{plain, escaped, deleted, last});
    CHECK_FALSE(feed.read({.after = Id{}}).gap());
    CHECK_FALSE(feed.read({.after = Id{}, .limit = 1}).stable());
    CHECK(feed.info().first_id == plain);
    CHECK(feed.append(events_with_ids({replaced})).skipped == 1);
}

TEST_CASE("a reader gets the gap for an expired tombstone that has left its feed empty") {
    const ManualClock clock;
    const auto feed = Log::temporary({.upkeep = false, .clock = clock}).feed("f");
    feed.configure({.tombstone_age = 1h});
    const Id seen = put(feed, "a");
    const Id deleted = tombstone(feed, "a");
    clock.advance(2h);
    REQUIRE(feed.compact() == 2);
    CHECK(feed.read({.after = seen}).gap() == deleted);
}

TEST_CASE("background compaction follows appends and expires tombstones") {
    const ManualClock clock;
    const auto log = Log::temporary({.upkeep = false, .clock = clock});
    const auto feed = log.feed("f");
    feed.configure({.keep_unconsumed = true, .compact = true, .tombstone_age = 1h});
    CHECK_FALSE(log.maintain());
    const Time start = clock();
    put(feed, "a");
    const Id kept = put(feed, "b");
    const Id deleted = tombstone(feed, "a");

    clock.advance(log.maintain().value() - clock());
    CHECK(log.maintain() == start + 1h);
    CHECK(read_ids(feed) == std::vector{kept, deleted});

    log.cursors().save(feed.key(), "c", kept, 0);
    clock.advance(1h);
    CHECK_FALSE(log.maintain());
    CHECK(feed.compact() == 0);

    log.cursors().save(feed.key(), "c", deleted, {});
    clock.advance(1min);
    CHECK_FALSE(log.maintain());
    CHECK(read_ids(feed) == std::vector{kept});
    CHECK(feed.info().tombstones_expired_through == deleted);
    CHECK(feed.read({.after = kept}).gap() == deleted);
    CHECK_FALSE(feed.read({.after = deleted}).gap());
}

TEST_CASE("a compaction that is cut short never brings a deleted subject back", "[threads]") {
    const ManualClock clock;
    const auto log = Log::temporary({.upkeep = false, .clock = clock});
    const auto feed = log.feed("f");
    feed.configure({.tombstone_age = 1s});
    for (int subject = 0; subject < 300; ++subject) {
        put(feed, std::to_string(subject), 9000);
        tombstone(feed, std::to_string(subject / 2));
    }
    clock.advance(1h);
    std::jthread compactor{[&] { feed.compact(); }};
    for (bool done = false; !done;) {
        const Batch snapshot = feed.read({.max_bytes = SIZE_MAX});
        std::map<int, bool> alive;
        for (const auto& event : snapshot) {
            alive[std::stoi(*event.subject())] = !event.attribute("method");
        }
        REQUIRE(
            std::none_of(alive.begin(), alive.lower_bound(150), [](auto e) { return e.second; }));
        done = snapshot.size() == 150;
    }
}

TEST_CASE("erasure removes what it names and leaves all else byte for byte") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    for (int index = 0; index < 400; ++index) {
        put(feed, index % 40 == 39 ? "ann" : "other", 2000);
    }
    std::vector<std::string> others;
    std::vector<Id> ids;
    for (const auto& event : feed.read()) {
        if (event.subject() == "ann") {
            ids.insert(ids.begin(), 2, event.id());
        } else {
            others.emplace_back(event.json());
        }
    }
    ids.push_back({1, 1});
    auto options =
        GENERATE_COPY(EraseOptions{.subject = "ann"}, EraseOptions{},
                      EraseOptions{.filter = Filter::parse(R"({"prefix":{"subject":"a"}})")});
    if (!options.subject && options.filter.empty()) {
        CHECK_FAILS(feed.erase(options), invalid_argument, "exactly one");
        options.ids = ids;
    }
    options.dry_run = true;
    CHECK(feed.erase(options) == 10);
    options.dry_run = false;
    CHECK(feed.erase(options) == 10);

    std::vector<std::string> left;
    for (const auto& event : feed.read({.after = Id{}})) {
        left.emplace_back(event.json());
    }
    CHECK((left == others));
    CHECK(feed.tip() == ids.front());
    CHECK(verify(log.path()).damage.empty());
}

TEST_CASE("long work ends at a stop") {
    const auto feed = Log::temporary().feed("f");
    put(feed, "a");
    put(feed, "a");
    const std::stop_source stop;
    stop.request_stop();
    CHECK_FAILS(feed.compact({}, {.stop = stop.get_token()}), cancelled, "stopped");
    Progress progress;
    CHECK(feed.compact({}, {.progress = &progress}) == 1);
    CHECK(progress.done == progress.total);
}

TEST_CASE("compaction merges what it leaves and works in a full file") {
    const auto log = Log::temporary({.max_file_bytes = 8'000'000});
    const auto feed = log.feed("f");
    const auto fill = [&] {
        for (int index = 0;; ++index) {
            put(feed, index % 10 == 0 ? std::to_string(index) : "busy", 500);
        }
    };
    CHECK_FAILS(fill(), no_space, "size cap");
    CHECK(feed.compact() > 5000);
    CHECK(segments(feed).size() < feed.info().bytes / 25'000);
    CHECK(verify(log.path()).damage.empty());
}

TEST_CASE("erasure works in a file at its cap") {
    const auto log = Log::temporary({.max_file_bytes = GENERATE(1UL << 20, 4UL << 20)});
    const std::size_t data_bytes = GENERATE(200UL, 1000UL);
    const auto feed = log.feed("f");
    const auto fill = [&] {
        for (int index = 0;; ++index) {
            put(feed, index % 10 == 0 ? "erased" : "kept", data_bytes);
        }
    };
    CHECK_FAILS(fill(), no_space, "size cap");
    const std::uint64_t count = feed.info().count;
    CHECK(feed.erase({.subject = "erased"}) == (count + 9) / 10);
    CHECK(verify(log.path()).damage.empty());
}

TEST_CASE("turning compaction off ends one that is under way") {
    const Scratch scratch;
    const ManualClock clock;
    const auto feed = Log::open(scratch / "log", {.upkeep = false, .clock = clock}).feed("f");
    feed.configure({.compact = true});
    put(feed, "a");
    put(feed, "a");
    clock.advance(1min);
    // Upkeep asks the time first to see what is due, and then once compaction has begun.
    int calls = 0;
    const auto meddling_clock = [&] {
        if (++calls == 2) {
            feed.configure({});
        }
        return clock();
    };
    Log::open(scratch / "log", {.upkeep = false, .clock = meddling_clock}).maintain();
    CHECK(calls >= 2);
    CHECK(feed.info().count == 2);
}

} // namespace feedlog::test
