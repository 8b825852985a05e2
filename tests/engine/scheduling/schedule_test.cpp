#include "engine/scheduling.hpp"
#include "engine/tamper.hpp"
#include "support/failure.hpp"

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

/// The key of the first record in a table.
std::string first_key(const std::string& path, std::string_view table) {
    return std::string{open_store(path, {})->environment().read().first_in(table)->key};
}

void flip_first(const std::string& path, std::string_view table) {
    const std::string key = first_key(path, table);
    tamper(path, [&](Txn& transaction) {
        flip_byte(transaction, key, find_record(transaction, key)->value.size() - 1);
    });
}

/// Schedules small requests until the file has no room for another, and returns how many.
std::uint64_t fill_with_requests(const Feed& feed, Duration in) {
    const Drafts drafts = sample_events(1, 300);
    for (std::uint64_t count = 0;; ++count) {
        try {
            feed.schedule(drafts, {.in = in});
        } catch (const Error& error) {
            REQUIRE(error.code() == ErrorCode::no_space);
            return count;
        }
    }
}

} // namespace

TEST_CASE_METHOD(Planner, "a request enters at its time and only once") {
    const Time due = clock() + 5s;
    CHECK(feed.schedule(about({"a", "b"}), {.in = 5s, .key = "k"}) == Scheduled{"k", due, 2});
    CHECK(feed.info().scheduled == 2);
    CHECK(deliver_after(4999ms) == due);
    CHECK(feed.tip() == Id{});

    CHECK_FALSE(deliver_after(1ms));
    CHECK(feed.read()[0].id().ms == static_cast<std::uint64_t>(due.time_since_epoch().count()));
    CHECK(feed.read()[0].attribute("time") == format_time(due));
    CHECK_FALSE(deliver_after(1h));
    CHECK(subjects_in(feed) == Texts{"a", "b"});
    CHECK(feed.info().scheduled == 0);
    CHECK_FALSE(feed.cancel("k"));
}

TEST_CASE_METHOD(Planner, "requests enter by their times and then by their arrival in all feeds") {
    const Feed other = log.feed("other");
    plan(feed, "last", 3s);
    plan(feed, "z", 2s);
    plan(other, "between", 2s);
    plan(feed, "a", 2s);
    feed.schedule(about({"past"}), {.at = Time::min()});
    deliver_after(1h);
    CHECK(subjects_in(feed) == Texts{"past", "z", "a", "last"});
    const auto ids = read_ids(feed);
    CHECK(ids[1] < other.tip());
    CHECK(other.tip() < ids[2]);
}

TEST_CASE_METHOD(Planner, "a delivered event is what an append at that time would have stored") {
    const Drafts drafts = Drafts::parse(
        R"({"type":"t"}
           {"data":{"text":"a\nb \u00e9",
                    "n":1.50},"type":"t","id":"mine","source":"/own","flag":true}
           {"type":"t","time":"2020-01-01T00:00:00+01:00","data_base64":"AAEC"}
           {"type":"t","id":"theirs","originid":"first","subject":"s","method":"DELETE"}
           {"type":"t","data":)" +
        std::string(255, '[') + std::string(255, ']') + "}");
    const Log producer = Log::open(path, {.source = "/p", .upkeep = false, .clock = clock});
    producer.feed("f").schedule(drafts, {.in = 1s});
    deliver_after(1s);
    producer.feed("appended").append(drafts);

    const Batch delivered = feed.read();
    const Batch appended = log.feed("appended").read();
    REQUIRE(delivered.size() == drafts.size());
    const auto past_id = [](std::string_view json) { return json.substr(json.find(',')); };
    for (std::size_t index = 0; index < drafts.size(); ++index) {
        CHECK(past_id(delivered[index].json()) == past_id(appended[index].json()));
    }
}

TEST_CASE_METHOD(Planner, "a key replaces or cancels the pending request of its own feed") {
    plan(feed, "k", 1s);
    plan(feed, "kk", 2s);
    plan(feed, "gone", 500ms);
    plan(log.feed("other"), "k", 1s);
    feed.schedule(about({"new", "newer"}), {.in = 3s, .key = "k"});
    CHECK(feed.cancel("gone"));
    CHECK_FALSE(feed.cancel("gone"));
    CHECK(feed.info().scheduled == 3);

    deliver_after(3s);
    plan(feed, "k", 0s);
    log.deliver();
    CHECK(subjects_in(feed) == Texts{"kk", "new", "newer", "k"});
    CHECK(subjects_in(log.feed("other")) == Texts{"k"});
}

TEST_CASE_METHOD(Planner, "a page follows the one before even if its last request is gone") {
    for (const char* key : {"e", "d", "c", "b", "a"}) {
        plan(feed, key, 1s);
    }
    const SchedulePage first = feed.scheduled({.limit = 2});
    CHECK(keys_of(first) == Texts{"e", "d"});
    feed.cancel("d");
    const SchedulePage rest = feed.scheduled({.after = first.next.value(), .limit = 3});
    CHECK(keys_of(rest) == Texts{"c", "b", "a"});
    CHECK_FALSE(rest.next);
    CHECK_FAILS(feed.scheduled({.after = "d"}), invalid_argument, "`next`");
}

TEST_CASE_METHOD(Planner, "a log that is opened for reading lists requests and changes none") {
    plan(feed, "k", 0s);
    const Log reader = Log::open(path, {.access = Access::read, .deliver = true});
    CHECK_FAILS(reader.deliver(), read_only, "");
    CHECK_FAILS(reader.feed("f").cancel("k"), read_only, "");
    CHECK_FAILS(plan(reader.feed("f"), "l", 0s), read_only, "");
    CHECK(keys_of(reader.feed("f").scheduled()) == Texts{"k"});
}

TEST_CASE_METHOD(Planner, "maxScheduled counts events and lets a replacement through") {
    feed.configure({.max_scheduled = 3});
    feed.schedule(about({"a", "b"}), {.in = 1s, .key = "k"});
    CHECK_FAILS(feed.schedule(about({"c", "d"}), {.in = 2s}), conflict, "maxScheduled of 3");
    feed.schedule(about({"a", "b", "c"}), {.in = 1s, .key = "k"});

    feed.configure({.max_scheduled = 1});
    CHECK(feed.info().scheduled == 3);
    feed.schedule(about({"x", "y"}), {.in = 1s, .key = "k"});
    deliver_after(1s);
    plan(feed, "z", 0s);
    CHECK(subjects_in(feed) == Texts{"x", "y"});
    CHECK_FAILS(feed.configure({.max_scheduled = 0}), invalid_argument, "maxScheduled");
}

TEST_CASE_METHOD(Planner, "duplicates are judged when a request enters") {
    feed.configure({.dedup_window = 10s});
    const NewEvent event{.type = "t", .id = "1"};
    for (const Duration in : {1s, 2s, 20s}) {
        feed.schedule(event, {.in = in});
    }
    deliver_after(2s);
    CHECK(feed.append(event) == feed.read()[0].id());
    CHECK(feed.info().count == 1);
    CHECK_FALSE(deliver_after(18s));
    CHECK(feed.info().count == 2);
}

TEST_CASE_METHOD(Planner, "maintain delivers and retention counts from the delivery") {
    feed.configure({.max_events = 2, .max_age = 10s});
    feed.schedule(about({"a", "b", "c"}), {.in = 1h});
    plan(feed, "later", 2h);
    CHECK(feed.trim({.keep = 0}) == 0);
    CHECK(log.maintain() == clock() + 1h);
    clock.advance(1h);
    CHECK(log.maintain() == clock() + 10s);
    CHECK(subjects_in(feed) == Texts{"b", "c"});
    clock.advance(10s);
    CHECK(log.maintain() == clock() + 1h - 10s);
    CHECK(subjects_in(feed).empty());
}

TEST_CASE_METHOD(Planner, "the requests of a dropped feed do not reach the next of its name") {
    plan(feed, "old", 1s);
    feed.drop();
    CHECK_FALSE(log.deliver());
    plan(feed, "new", 2s);
    CHECK_FALSE(feed.cancel("old"));
    deliver_after(2s);
    CHECK(subjects_in(feed) == Texts{"new"});
    const auto store = open_store(path, {});
    CHECK_FALSE(store->environment().read().first_in(keys::request_table));
    CHECK_FALSE(store->environment().read().first_in(keys::request_index_table));
}

TEST_CASE_METHOD(Planner, "an erasure cuts requests and the rest keep their key and place") {
    feed.append(about({"secret"}));
    plan(feed, "secret", 1s);
    feed.schedule(about({"a", "secret", "b"}), {.in = 2s, .key = "mixed"});
    plan(feed, "c", 2s);
    CHECK(feed.erase({.subject = "secret", .dry_run = true}) == 3);
    CHECK(feed.info().scheduled == 5);
    CHECK(feed.erase({.subject = "secret"}) == 3);
    CHECK(feed.scheduled().requests.at(0) == Scheduled{"mixed", clock() + 2s, 2});

    backup(log, scratch / "copy");
    CHECK(read_file(scratch / "copy").find("secret") == std::string::npos);
    deliver_after(2s);
    CHECK(subjects_in(feed) == Texts{"a", "b", "c"});
}

TEST_CASE_METHOD(Planner, "an erasure sees the time and the id that a request is due to get") {
    plan(feed, "a", 2h);
    const Time due = clock() + 2h;
    const Filter by_time = Filter::any_of("time", {format_time(due)});
    const std::string by_id =
        R"({"prefix":{"id":")" + std::to_string(due.time_since_epoch().count()) + R"(-"}})";
    CHECK(feed.erase({.filter = Filter::parse(R"({"not":)" + by_time.json() + '}')}) == 0);
    CHECK(feed.erase({.filter = Filter::parse(R"({"not":)" + by_id + '}')}) == 0);
    CHECK(feed.erase({.filter = by_time}) == 1);
}

TEST_CASE_METHOD(Planner, "an erasure sees the default source and goes through many requests") {
    const Feed sourced = Log::open(path, {.source = "/p", .upkeep = false}).feed("f");
    Drafts drafts = sample_events(1, 20'000);
    drafts.add({.type = "t"});
    for (int count = 0; count < 50; ++count) {
        sourced.schedule(drafts, {.in = 1h});
    }
    CHECK(feed.erase({.filter = Filter::any_of("source", {"/p"})}) == 50);
    CHECK(feed.info().scheduled == 50);
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Planner, "requests alone cannot fill a file so that the first has no room") {
    log.set_max_file_bytes(2 << 20);
    feed.configure({.max_events = 1, .dedup_window = 1ms});
    const std::size_t first = GENERATE(1U, 400U);
    feed.schedule(sample_events(first, 1000), {.in = 1s});
    const std::uint64_t count = fill_with_requests(feed, 2s);
    CHECK(count > 500);
    CHECK(feed.info().scheduled == first + count);
    CHECK_FALSE(deliver_after(2s));
    CHECK(feed.info().scheduled == 0);
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Planner, "the room kept for a large request is free again once none is pending") {
    log.set_max_file_bytes(2 << 20);
    feed.schedule(sample_events(500, 1000), {.in = 1s, .key = "large"});
    const std::uint64_t beside = fill_with_requests(feed, 1s);
    CHECK(feed.cancel("large"));
    CHECK(feed.drop());
    CHECK(fill_with_requests(feed, 1s) > 2 * beside);
}

TEST_CASE_METHOD(Planner, "a request that has no room waits and holds up only its own feed") {
    feed.schedule(sample_events(800, 1000), {.in = 1s});
    plan(feed, "behind", 2s);
    plan(log.feed("other"), "small", 3s);
    const Feed ballast = log.feed("ballast");
    ballast.configure({.max_age = 1min});
    ballast.append(sample_events(1500, 1000));
    log.set_max_file_bytes(3 << 20);

    CHECK_FAILS(deliver_after(3s), no_space, R"(cannot enter the feed "f")");
    CHECK(feed.info().scheduled == 801);
    CHECK(subjects_in(log.feed("other")) == Texts{"small"});
    clock.advance(1min);
    CHECK_FALSE(log.maintain());
    CHECK(feed.info().count == 801);
    CHECK(subjects_in(feed).back() == "behind");
}

TEST_CASE_METHOD(Planner, "a backup and a shrunk file deliver what was pending") {
    plan(feed, "b", 2s);
    plan(feed, "a", 1s);
    const std::string copy = scratch / "copy";
    backup(log, copy);
    shrink(copy);
    CHECK(verify(copy).damage.empty());

    const Log restored = Log::open(copy, {.upkeep = false, .clock = clock});
    CHECK(restored.feed("f").scheduled().requests == feed.scheduled().requests);
    clock.advance(2s);
    restored.deliver();
    CHECK(subjects_in(restored.feed("f")) == Texts{"a", "b"});
}

TEST_CASE_METHOD(Planner, "a request with no room to be cut does not keep the rest from erasure") {
    log.set_max_file_bytes(4 << 20);
    Drafts large = sample_events(900, 1000);
    large.add({.type = "t", .subject = "secret"});
    feed.append(about({"secret", "other"}));
    feed.schedule(large, {.in = 1h, .key = "large"});
    const auto fill_up = [&] {
        for (;;) {
            log.feed("filler").append(sample_events(1, 20'000));
        }
    };
    CHECK_FAILS(fill_up(), no_space, "cap");
    CHECK_FAILS(feed.erase({.subject = "secret"}), no_space, R"(request "large" cannot be cut)");
    CHECK(subjects_in(feed) == Texts{"other"});
}

TEST_CASE_METHOD(Planner, "a damaged request holds up its feed until it is cancelled") {
    plan(feed, "bad", 2s);
    plan(feed, "behind", 3s);
    plan(log.feed("other"), "free", 4s);
    flip_first(path, keys::request_table);
    plan(feed, "ahead", 1s);

    CHECK_FAILS(deliver_after(4s), damaged, R"(request "bad" of feed "f" is damaged: cancel it)");
    CHECK(subjects_in(feed) == Texts{"ahead"});
    CHECK(subjects_in(log.feed("other")) == Texts{"free"});
    feed.append(about({"secret"}));
    plan(feed, "secret", 0s);
    CHECK_FAILS(feed.erase({.subject = "secret"}), damaged, "cancel it");
    CHECK_FAILS(backup(log, scratch / "copy"), damaged, R"("bad")");

    CHECK(feed.cancel("bad"));
    log.deliver();
    CHECK(subjects_in(feed) == Texts{"ahead", "behind"});
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Planner,
                 "a salvage keeps every sound request whichever record is damaged or lost") {
    const std::string_view table = GENERATE(keys::due_table, keys::marker_table,
                                            keys::request_index_table, keys::request_table);
    const bool lost = GENERATE(false, true);
    CAPTURE(table, lost);
    plan(feed, "a", 1s);
    plan(feed, "b", 2s);
    if (lost) {
        const std::string key = first_key(path, table);
        tamper(path, [&](Txn& transaction) { transaction.erase(key); });
    } else {
        flip_first(path, table);
    }
    CHECK_FALSE(verify(path).damage.empty());
    salvage(path, scratch / "new");
    CHECK(verify(scratch / "new").damage.empty());

    const Log saved = Log::open(scratch / "new", {.upkeep = false, .clock = clock});
    const Feed found = saved.feed(lost && table == keys::marker_table ? "salvaged-1" : "f");
    const Texts sound = table == keys::request_table ? Texts{"b"} : Texts{"a", "b"};
    CHECK(keys_of(found.scheduled()) == sound);
    clock.advance(2s);
    CHECK_FALSE(saved.deliver());
    CHECK(subjects_in(found) == sound);
}

TEST_CASE_METHOD(Planner, "a due time that no request has is reported and left out of a salvage") {
    plan(feed, "k", 1h);
    tamper(path, [](Txn& transaction) { save(transaction, keys::due({5, 5}, "f"), NoFields{}); });
    CHECK_FAILS(log.deliver(), damaged, R"(the next due time of feed "f")");
    CHECK(feed.tip() == Id{});
    const Verdict verdict = salvage(path, scratch / "new");
    REQUIRE(verdict.damage.size() == 1);
    CHECK_THAT(verdict.damage[0].message, Contains("nothing due"));
    CHECK(Log::open(scratch / "new", {.upkeep = false, .clock = clock}).deliver() == clock() + 1h);
}

} // namespace feedlog::test
