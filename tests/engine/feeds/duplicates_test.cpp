#include "engine/peer.hpp"
#include "engine/tamper.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

Drafts with_origins(int first, int last) {
    Drafts drafts;
    for (int origin = first; origin <= last; ++origin) {
        drafts.add({.type = "t", .id = std::to_string(origin), .subject = "s"});
    }
    return drafts;
}

} // namespace

TEST_CASE("a duplicate has the same source and originid") {
    const auto feed = Log::temporary({.source = "/here"}).feed("f");
    feed.append({.type = "t", .id = "off"});
    CHECK(feed.append(Drafts::parse(R"({"type":"t","id":"off"})")).duplicates == 0);

    feed.configure({.dedup_window = 1h});
    const auto result = feed.append(Drafts::parse(R"(
        {"type":"t","id":"é"}
        {"type":"other","id":"\u00e9","source":"\/here"}
        {"type":"t","id":"other","originid":"é"}
        {"type":"t","id":"é","source":"/there"}
        {"type":"t","id":"eé","source":"/her"}
        {"type":"t"}
        {"type":"t"})"));
    CHECK(result.duplicates == 2);
    CHECK(result.ids[1] == result.ids[0]);
    CHECK(result.ids[2] == result.ids[0]);
    CHECK(feed.info().count == 7);
}

TEST_CASE("a retry gets the first ids even where new events are refused") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    feed.configure({.dedup_window = 1h});
    const auto first = feed.append(with_origins(1, 3000), {.if_tip = Id{}});
    log.set_max_file_bytes(300'000);

    const auto retry = feed.append(with_origins(1, 3000), {.if_tip = Id{}});
    CHECK(retry.ids == first.ids);
    CHECK(retry.appended() == 0);
    CHECK_FALSE(feed.append(with_origins(3000, 3001), {.if_tip = Id{}}).accepted);
}

TEST_CASE("duplicates are known across restarts and processes and removals") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    std::vector<Id> ids;
    {
        const auto feed = Log::open(path).feed("f");
        feed.configure({.dedup_window = 1h});
        ids = feed.append(with_origins(0, 2)).ids;
        Peer peer{{path}};
        CHECK(peer.ask("offer 1") == to_string(ids[1]));
        ids.push_back(Id::parse(peer.ask("offer 3")));
        CHECK(feed.append(with_origins(0, 3)).ids == ids);
        ids.push_back(feed.append(with_origins(4, 4)).tip);
        CHECK(peer.ask("offer 4") == to_string(ids[4]));
        feed.compact();
        feed.trim({.keep = 0});
    }
    shrink(path);
    const auto feed = Log::open(path).feed("f");
    CHECK(feed.append(with_origins(0, 4)).ids == ids);

    feed.drop();
    feed.configure({.dedup_window = 1h});
    CHECK(feed.append(with_origins(0, 4)).duplicates == 0);
}

TEST_CASE("an origin is forgotten at the end of its window and frees its space") {
    const ManualClock clock;
    const auto log = Log::temporary({.upkeep = false, .clock = clock});
    const auto feed = log.feed("f");
    feed.configure({.max_events = 1, .dedup_window = 1h});
    feed.append(with_origins(1, 20'000));
    clock.advance(1h - 1ms);
    CHECK(feed.append(with_origins(1, 1)).duplicates == 1);
    clock.advance(1ms);
    const auto again = feed.append(with_origins(1, 1));
    CHECK(again.duplicates == 0);
    CHECK(feed.append(with_origins(1, 1)).ids == again.ids);

    clock.advance(1s);
    CHECK(log.maintain() == clock() + 1h);
    CHECK(log.info().file_bytes - log.info().free_bytes < 400'000);
    feed.configure({});
    CHECK_FALSE(log.maintain());
}

TEST_CASE("an event that was rolled back is no duplicate") {
    const auto log = Log::temporary({.clock = ManualClock{}});
    const auto feed = log.feed("f");
    feed.configure({.dedup_window = 1h});
    Transaction transaction;
    transaction.append(feed, with_origins(1, 2000));
    transaction.append(feed, with_origins(0, 0), {.if_tip = Id{}});
    REQUIRE_FALSE(log.commit(transaction));

    // These take the very ids that the table in memory still gives for the others.
    feed.append(with_origins(5001, 7000));
    CHECK(feed.append(with_origins(1, 2000)).duplicates == 0);
    CHECK(feed.append(with_origins(1, 2000)).duplicates == 2000);
}

TEST_CASE("imported events keep their ids and count as first ones") {
    const auto original = Log::temporary().feed("f");
    const Id first = original.append(with_origins(1, 1)).tip;
    original.append(with_origins(1, 1));
    const auto mirror = Log::temporary().feed("f");
    mirror.configure({.dedup_window = 1h});
    CHECK(mirror.append(Drafts::parse(original.read().json(), {.keep_ids = true})).appended() == 2);
    CHECK(mirror.append({.type = "t", .id = "1", .source = original.get(first)->source()}) ==
          first);
}

TEST_CASE("damaged origins refuse an append rather than let a duplicate in") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    feed.configure({.dedup_window = 1h});
    const Id id = feed.append(with_origins(1, 1)).tip;
    tamper(log.path(),
           [&](Txn& transaction) { flip_byte(transaction, keys::dedup_records(1, id), 25); });
    CHECK_FAILS(feed.append(with_origins(1, 1)), damaged, "is damaged");
    feed.configure({});
    CHECK(verify(log.path()).damage.empty());
}

} // namespace feedlog::test
