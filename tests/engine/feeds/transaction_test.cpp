#include "engine/peer.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <random>
#include <thread>

namespace feedlog::test {

TEST_CASE("a transaction makes all of its changes or none") {
    const auto log = Log::temporary({.max_file_bytes = 1'000'000});
    const auto input = log.feed("input");
    const Id tip = input.append({.type = "t"});
    const auto cursor = log.cursors().save(input.key(), "c", {}, 0).value();

    Transaction transaction;
    transaction.append(log.feed("a"), {.type = "t"});
    transaction.advance(input.key(), "c", tip, cursor.version);
    bool committed = false;
    SECTION("all conditions hold") {
        transaction.append(log.feed("b"), sample_events(2), {.if_tip = Id{}});
        const auto result = log.commit(transaction).value();
        CHECK(result.appends.at(1).ids == read_ids(log.feed("b")));
        CHECK(result.cursors.at(0).version == log.cursors().load(input.key(), "c")->version);
        CHECK_FALSE(log.commit(transaction));
        CHECK(log.feed("a").info().count == 1);
        committed = true;
    }
    SECTION("a later cursor has moved") {
        transaction.advance(input.key(), "other", tip, cursor.version);
        CHECK_FALSE(log.commit(transaction));
    }
    SECTION("a later feed has another tip") {
        transaction.append(input, sample_events(1), {.if_tip = Id{}});
        CHECK_FALSE(log.commit(transaction));
    }
    SECTION("a later append has no room") {
        transaction.append(log.feed("b"), sample_events(2, 600'000));
        CHECK_FAILS(log.commit(transaction), no_space, "size cap");
    }
    SECTION("a producer appends twice to a feed") {
        transaction.append(log.feed("b"), sample_events(1), {.producer = Producer{"p", 1}});
        transaction.append(log.feed("b"), sample_events(1), {.producer = Producer{"p", 2}});
        CHECK_FAILS(log.commit(transaction), invalid_argument, "appends twice");
    }
    SECTION("a feed is in another file") {
        transaction.append(Log::temporary().feed("b"), {.type = "t"});
        CHECK_FAILS(log.commit(transaction), invalid_argument, "another log");
    }
    CHECK(log.feed("a").exists() == committed);
    CHECK(log.cursors().load(input.key(), "c")->position ==
          (committed ? Position{tip} : Position{}));
}

TEST_CASE("the events of a transaction share their millisecond") {
    const ManualClock clock;
    const auto log = Log::temporary({.upkeep = false, .clock = [&] {
                                         clock.advance(Duration{1});
                                         return clock();
                                     }});
    Transaction transaction;
    transaction.append(log.feed("a"), {.type = "t"});
    transaction.append(log.feed("b"), {.type = "t"});
    REQUIRE(log.commit(transaction));
    CHECK(log.feed("a").tip().ms == log.feed("b").tip().ms);
}

TEST_CASE("a gap in a transaction is signalled to the readers that pass it") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    const auto kept = [](const std::string& id) {
        return Drafts::parse(R"({"type":"t","id":")" + id + R"("})", {.keep_ids = true});
    };
    feed.append(kept("5-0"));
    Transaction transaction;
    SECTION("through an id") {
        transaction.append(feed, kept("9-0"));
        transaction.mark_gap(feed, Id{8, 3});
        REQUIRE(log.commit(transaction));
        REQUIRE(log.commit(transaction));
        CHECK(feed.read({.after = Id{5, 0}}).gap() == Id{8, 3});
        CHECK_FALSE(feed.read({.after = Id{8, 3}}).gap());
    }
    SECTION("with no id") {
        transaction.mark_gap(feed);
        transaction.append(feed, {.type = "t"});
        const Id id = log.commit(transaction).value().appends.at(0).tip;
        CHECK(feed.read({.after = Id{5, 0}}).gap().value() < id);
    }
    CHECK(feed.info().count == 2);
    CHECK(feed.read({.after = Id{5, 0}}).size() == 1);
}

TEST_CASE("transforms that race and are killed produce each output exactly once") {
    const Scratch scratch;
    const auto log = Log::open(scratch / "log");
    const auto input = log.feed("f");
    std::mt19937 random{4};
    std::vector<Id> ids;
    for (int round = 0; round < 25; ++round) {
        Peer first{{log.path()}};
        Peer second{{log.path()}};
        const Position before = log.feed("left").exists() ? log.feed("left").tip() : Id{};
        const auto more = input.append(sample_events(100)).ids;
        ids.insert(ids.end(), more.begin(), more.end());
        log.feed("left").create();
        first.process().write("transform 3\n");
        second.process().write("transform 2\n");
        // They are killed at a random moment after their first commit.
        REQUIRE_FALSE(
            log.feed("left").read({.after = before, .wait = std::chrono::minutes{1}}).empty());
        std::this_thread::sleep_for(std::chrono::microseconds{random() % 5000});
    }
    CHECK(Peer{{log.path()}}.ask("transform 1000") == "ok");
    for (const auto* name : {"left", "right"}) {
        std::vector<Id> copied;
        for (const auto& event : log.feed(name).read({.limit = SIZE_MAX})) {
            copied.push_back(Id::parse(event.subject().value()));
        }
        CHECK(copied == ids);
    }
}

} // namespace feedlog::test
