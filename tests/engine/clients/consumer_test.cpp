#include "engine/peer.hpp"
#include "support/consuming.hpp"
#include "support/failure.hpp"
#include "support/scratch.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;
using End = Consumed::End;

/// An application's store, whose next save fails if it is told to.
struct FlakyStore final : CursorStore {
    std::optional<Cursor> load(const FeedKey& feed, std::string_view name) const override {
        return store.load(feed, name);
    }
    std::optional<Cursor> save(const FeedKey& feed, std::string_view name, const Position& position,
                               std::optional<std::uint64_t> if_version) const override {
        const auto failure = std::exchange(next_failure, std::nullopt);
        auto saved = !failure || failure == ErrorCode::outcome_unknown
                         ? store.save(feed, name, position, if_version)
                         : std::nullopt;
        return failure ? throw Error{*failure, "the store failed"} : saved;
    }

    MemoryCursors store;
    mutable std::optional<ErrorCode> next_failure;
};

struct Shop {
    Consumer consumer(ConsumerOptions options = {}) const {
        return {orders, store, "c", std::move(options)};
    }

    Log log = Log::temporary();
    Feed orders = log.feed("orders");
    Feed dead = log.feed("dead");
    Ids ids = orders.append(sample_events(5)).ids;
    std::shared_ptr<FlakyStore> store = std::make_shared<FlakyStore>();
};

const BackoffOptions hasty{.first = 1ms, .longest = 1ms};

void ignore(const Event& /*event*/) {}
bool decline(const Event& /*event*/) {
    return false;
}

} // namespace

TEST_CASE_METHOD(Shop, "A save that fails does not move the position in memory") {
    Consumer mailer = consumer();
    mailer.seek(ids[0]);
    store->next_failure = ErrorCode::io;
    CHECK_FAILS(mailer.seek(ids[3]), io, "the store failed");
    CHECK(mailer.position() == Position{ids[0]});

    const bool happened = GENERATE(false, true);
    store->next_failure = happened ? ErrorCode::outcome_unknown : ErrorCode::io;
    CHECK_THROWS_WITH(mailer.poll(ignore), "the store failed");
    CHECK(mailer.position() == Position{ids[0]});
    CHECK(drain(mailer) == from(ids, happened ? 2 : 1));
}

TEST_CASE_METHOD(Shop, "Events that arrive while saving the pinned tip fails are not skipped") {
    Consumer mailer = consumer({.start = Start::tip});
    store->next_failure = ErrorCode::unavailable;
    CHECK_FAILS(mailer.poll(ignore), unavailable, "the store failed");
    CHECK(!mailer.position());
    const Id id = orders.append({.type = "t"});
    CHECK(drain(mailer) == Ids{id});
}

TEST_CASE_METHOD(Shop, "A run retries a failure that may pass and throws any other") {
    store->next_failure = ErrorCode::damaged;
    CHECK_FAILS(consumer().run(ignore), damaged, "the store failed");
    store->next_failure = ErrorCode::unavailable;
    CHECK(consumer({.follow = false, .backoff = hasty}).run(ignore).handled == 5);
}

TEST_CASE_METHOD(Shop, "A stop keeps what was handled and costs the failing event no attempt") {
    std::stop_source stop;
    const bool succeeds = GENERATE(false, true);
    Consumer mailer = consumer({.dead_letter = DeadLetter{dead, 1}});
    const Consumed done =
        mailer.run([&](const Event&) { return stop.request_stop() && succeeds; }, stop.get_token());
    CHECK(done.end == End::stopped);
    CHECK(!dead.exists());
    CHECK(drain(mailer) == from(ids, succeeds ? 1 : 0));
}

TEST_CASE_METHOD(Shop, "A handler that seeks and then fails causes no pause and no dead letter") {
    Consumer mailer = consumer({.follow = false,
                                .backoff = {.first = 1h, .longest = 1h},
                                .dead_letter = DeadLetter{dead, 1}});
    const Consumed done = mailer.run([&](const Event& event) {
        if (event.id() == ids[0]) {
            mailer.seek(ids[2]);
            throw std::runtime_error{"poison"};
        }
    });
    CHECK(done.handled == 2);
    CHECK(!dead.exists());
}

TEST_CASE_METHOD(Shop,
                 "An event that is removed while it is handled is a dead letter unless erased") {
    const bool erases = GENERATE(true, false);
    const bool trims = GENERATE(true, false);
    consumer({.follow = false,
              .backoff = hasty,
              .dead_letter = DeadLetter{dead, 1},
              .on_gap = [](const Position&, Id) {}})
        .run([&](const Event& event) {
            if (event.id() == ids[1] && erases) {
                orders.erase({.ids = std::vector{ids[1]}});
            }
            if (event.id() == ids[1] && trims) {
                orders.trim({.through = ids[2]});
            }
            return event.id() != ids[1];
        });
    CHECK(dead.exists() == !erases);
}

TEST_CASE_METHOD(Shop, "The cursor stays until the dead letter is appended") {
    const Feed closed = Log::open(log.path(), {.access = Access::read}).feed("dead");
    Consumer mailer = consumer({.dead_letter = DeadLetter{closed, 1}});
    CHECK_FAILS(mailer.poll(decline), read_only, "");
    CHECK(drain(mailer) == ids);
}

TEST_CASE_METHOD(Shop, "A consumer that is stuck at its first event is told of a trim") {
    consumer().poll(decline);
    orders.trim({.keep = 1});
    CHECK_FAILS(consumer().poll(ignore), gap, "on_gap");
}

TEST_CASE_METHOD(Shop, "A dead letter is not lost to another with the same producer's id") {
    dead.configure({.dedup_window = 1h});
    Consumer mailer = consumer({.follow = false, .dead_letter = DeadLetter{dead, 1}});
    mailer.seek(Position::tip());
    orders.append({.type = "placed", .id = "1"});
    orders.append({.type = "paid", .id = "1"});
    CHECK(mailer.run(decline).dead_lettered == 2);
    CHECK(dead.read()[0].type() == "placed");
    CHECK(dead.read()[1].type() == "paid");
}

TEST_CASE_METHOD(Shop, "A dead letter that is repeated has the same originid") {
    Consumer mailer = consumer({.limit = 1, .dead_letter = DeadLetter{dead, 1}});
    mailer.seek(Id{});
    store->next_failure = ErrorCode::io;
    CHECK_FAILS(mailer.poll(decline), io, "the store failed");
    CHECK(mailer.poll(decline).dead_lettered == 1);
    const Batch letters = dead.read();
    REQUIRE(letters.size() == 2);
    CHECK(letters[0].attribute("originid").value() == letters[1].attribute("originid").value());
    CHECK(letters[0].source() == letters[1].source());
}

TEST_CASE_METHOD(Shop, "Only the failing event of a chunk becomes a dead letter") {
    std::vector<std::size_t> sizes;
    consumer({.limit = 3, .follow = false, .backoff = hasty, .dead_letter = DeadLetter{dead, 2}})
        .run_chunks([&](const Batch& chunk) {
            sizes.push_back(chunk.size());
            return std::ranges::count(ids_of(chunk), ids[1]) == 0;
        });
    CHECK(sizes == std::vector<std::size_t>{3, 3, 1, 1, 1, 1, 2});
    REQUIRE(dead.read().size() == 1);
    CHECK_THAT(dead.read()[0].attribute("originid").value(), EndsWith(to_string(ids[1])));
}

TEST_CASE_METHOD(Shop, "A feed that is dropped during a handler gives a gap") {
    Consumer mailer{orders, log.cursors(), "c", {.on_gap = [](const Position&, Id) {}}};
    Id fresh;
    mailer.poll([&](const Event& event) {
        if (event.id() == ids[1]) {
            orders.drop();
            fresh = orders.append({.type = "t"});
        }
    });
    Ids seen;
    CHECK(mailer.poll([&](const Event& event) { seen.push_back(event.id()); }).gaps == 1);
    CHECK(seen == Ids{fresh});
}

TEST_CASE_METHOD(Shop, "A consumer refuses options and calls that cannot work") {
    CHECK_FAILS((Consumer{orders, store, ""}), invalid_argument, "consumer");
    CHECK_FAILS((Consumer{orders, std::shared_ptr<FlakyStore>{}, "c"}), invalid_argument, "null");
    CHECK_FAILS(consumer({.limit = 0}), invalid_argument, "limit");
    CHECK_FAILS(consumer({.wait = 0s}), invalid_argument, "wait");
    CHECK_FAILS(consumer({.dead_letter = DeadLetter{dead, 0}}), invalid_argument, "max_attempts");
    CHECK_FAILS(consumer({.dead_letter = DeadLetter{orders}}), invalid_argument, "dead-letter");
    Consumer mailer = consumer();
    CHECK_FAILS(mailer.poll([&](const Event&) { mailer.poll(ignore); }), invalid_argument,
                "already in a poll");
}

TEST_CASE("Processes that race on one cursor never lose a seek or a reset") {
    const Scratch scratch;
    const Log log = Log::open(scratch / "log", {.durability = Durability::process});
    const Ids ids = log.feed("f").append(sample_events(3000)).ids;
    std::array<Peer, 3> peers{Peer{{log.path()}}, Peer{{log.path()}}, Peer{{log.path()}}};
    for (Peer& peer : peers) {
        peer.process().write("race 400\n");
    }
    // Each peer tells its saves. In the order of their versions they are the cursor's history.
    std::map<std::uint64_t, std::pair<std::string, std::string>> history;
    for (Peer& peer : peers) {
        std::istringstream saves{peer.process().read_line()};
        std::string cause;
        std::string position;
        for (std::uint64_t version = 0; saves >> version >> cause >> position;) {
            REQUIRE(history.try_emplace(version, cause, position).second);
        }
        INFO(saves.str());
        REQUIRE(saves.eof());
    }
    std::map<std::string, int> causes;
    std::string previous = "oldest";
    for (const auto& [version, save] : history) {
        const auto& [cause, position] = save;
        ++causes[cause];
        if (cause == "advance" && previous == "oldest") {
            REQUIRE(position == "0-0");
        } else if (cause == "advance") {
            const Id after = Id::parse(previous);
            REQUIRE(Id::parse(position) == *std::ranges::upper_bound(ids, after));
        }
        previous = position;
    }
    CHECK(causes["seek"] == 3 * 40);
    CHECK(causes["advance"] >= 100);
    const Position last = log.cursors().load(log.feed("f").key(), "race").value().position;
    CHECK((last.is_oldest() ? "oldest" : to_string(last)) == previous);
}

} // namespace feedlog::test
