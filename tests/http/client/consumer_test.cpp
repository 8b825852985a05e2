#include "http/running.hpp"
#include "support/consuming.hpp"
#include "support/failure.hpp"

#include <feedlog/http/remote.hpp>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;
using End = Consumed::End;

/// A server keeps cursors under a feed's URL, so a feed that is read from the file goes by that.
struct UnderUrl final : CursorStore {
    explicit UnderUrl(const http::RemoteFeed& feed)
        : store{feed.log().cursors()}, key{feed.key()} {}

    std::optional<Cursor> load(const FeedKey& /*feed*/, std::string_view name) const override {
        return store.load(key, name);
    }
    std::optional<Cursor> save(const FeedKey& /*feed*/, std::string_view name,
                               const Position& position,
                               std::optional<std::uint64_t> if_version) const override {
        return store.save(key, name, position, if_version);
    }

    http::RemoteCursors store;
    FeedKey key;
};

/// The feed "orders", which does not exist yet, through each pairing of feed and cursor store.
struct Pairing {
    Pairing() { UNSCOPED_INFO((is_remote ? "remote feed, " : "local feed, ") << kind); }

    Held<CursorStore> make_store() const {
        if (kind == "memory") {
            return MemoryCursors{};
        }
        if (kind == "server") {
            return is_remote ? Held<CursorStore>{remote.log().cursors()} : UnderUrl{remote};
        }
        return (kind == "same file" ? site.log : Log::temporary()).cursors();
    }

    Consumer consumer(ConsumerOptions options = {}) const {
        return {feed, store, "c", std::move(options)};
    }
    Ids append(std::size_t count) const { return orders.append(sample_events(count)).ids; }
    Cursor stored() const { return store->load(feed->key(), "c").value(); }
    void seek_from_outside(const Position& position) const {
        store->save(feed->key(), "c", position, std::nullopt);
    }

    bool is_remote = GENERATE(false, true);
    std::string kind = GENERATE("same file", "other file", "memory", "server");
    Running site;
    Feed orders = site.log.feed("orders");
    http::RemoteFeed remote{site.url + "/feeds/orders"};
    std::shared_ptr<WatchedFeed> feed =
        std::make_shared<WatchedFeed>(is_remote ? Held<Readable>{remote} : orders);
    Held<CursorStore> store = make_store();
};

void ignore(const Event& /*event*/) {}

} // namespace

TEST_CASE("A consumer starts at the oldest event and a stored position wins over the start") {
    const Pairing pairing;
    const Ids ids = pairing.append(5);
    Consumer first = pairing.consumer({.limit = 2});
    CHECK(!first.position());
    CHECK(drain(first) == ids);
    CHECK(first.position() == Position{ids[4]});

    const Ids later = pairing.append(2);
    Consumer second = pairing.consumer({.start = Start::tip});
    CHECK(drain(second) == later);
}

TEST_CASE("The tip is pinned and stored at first contact") {
    const Pairing pairing;
    const bool exists = GENERATE(false, true);
    const Id tip = exists ? pairing.append(2).back() : Id{};
    if (exists) {
        CHECK(pairing.consumer({.start = Start::tip}).poll(ignore).handled == 0);
    } else {
        CHECK_FAILS(pairing.consumer({.start = Start::tip}).poll(ignore), not_found, "orders");
    }
    CHECK(pairing.stored().position == tip);

    const Ids ids = pairing.append(2);
    Consumer restarted = pairing.consumer({.start = Start::tip});
    CHECK(drain(restarted) == ids);
}

TEST_CASE("A failing event blocks those behind it until a seek to its id") {
    const Pairing pairing;
    const Ids ids = pairing.append(4);
    Consumer consumer = pairing.consumer();
    const Consumed declined =
        consumer.poll([&](const Event& event) { return event.id() != ids[2]; });
    CHECK(declined.end == End::declined);
    CHECK(declined.handled == 2);
    const auto fail = [](const Event& event) { throw std::logic_error{to_string(event.id())}; };
    CHECK_THROWS_WITH(consumer.poll(fail), to_string(ids[2]));
    CHECK(pairing.stored().position == ids[1]);

    consumer.seek(ids[2]);
    CHECK(drain(consumer) == Ids{ids[3]});
}

TEST_CASE("A chunk is handled whole or not at all") {
    const Pairing pairing;
    const Ids ids = pairing.append(5);
    Consumer consumer = pairing.consumer({.limit = 3, .follow = false});
    CHECK(consumer.poll_chunk([](const Batch&) { return false; }).end == End::declined);
    std::vector<Ids> chunks;
    const Consumed all =
        consumer.run_chunks([&](const Batch& chunk) { chunks.push_back(ids_of(chunk)); });
    CHECK(chunks == std::vector<Ids>{{ids[0], ids[1], ids[2]}, {ids[3], ids[4]}});
    CHECK(all.handled == 5);
    CHECK(pairing.stored().position == ids[4]);
}

TEST_CASE("A seek or a reset during a handler wins over the handler's advance") {
    const Pairing pairing;
    const Ids ids = pairing.append(5);
    const bool from_outside = GENERATE(false, true);
    Consumer consumer = pairing.consumer({.start = Start::tip});
    consumer.seek(ids[0]);
    const auto seek_to = [&](const Position& position) {
        return consumer.poll([&](const Event&) {
            from_outside ? pairing.seek_from_outside(position) : consumer.seek(position);
        });
    };
    CHECK(seek_to(ids[3]).handled == 1);
    CHECK(pairing.stored().position == ids[3]);
    CHECK(seek_to({}).handled == 1);
    CHECK(drain(consumer) == ids);

    pairing.append(1);
    consumer.seek(Position::tip());
    CHECK(drain(consumer).empty());
}

TEST_CASE("A batch that was read from before someone else's seek is not handled") {
    const Pairing pairing;
    const Ids ids = pairing.append(3);
    Consumer consumer = pairing.consumer();
    pairing.feed->after_next_read = [&] { pairing.seek_from_outside(ids[1]); };
    CHECK(drain(consumer) == Ids{ids[2]});
}

TEST_CASE("A run waits for its feed and for events and a seek or a stop ends its long poll") {
    const Pairing pairing;
    std::atomic<bool> missed = false;
    const auto on_retry = [&](const Error& failure, Duration) {
        missed = failure.code() == ErrorCode::not_found;
    };
    Consumer consumer = pairing.consumer(
        {.wait = 1h, .backoff = {.first = 1ms, .longest = 5ms, .on_retry = on_retry}});
    Background running{consumer};
    REQUIRE(eventually([&] { return missed.load(); }));
    const Id id = pairing.append(1).front();
    REQUIRE(eventually([&] { return consumer.position() == Position{id}; }));
    consumer.reset();
    CHECK(running.seen(2) == Ids{id, id});
    const Consumed all = running.stop();
    CHECK(all.end == End::stopped);
    CHECK(all.handled == 2);
}

TEST_CASE("Someone else's seek ends the pause after a failing event") {
    const Pairing pairing;
    const Ids ids = pairing.append(2);
    Consumer consumer = pairing.consumer({.wait = 5ms, .backoff = {.first = 1h, .longest = 1h}});
    Background running{consumer, [&](const Event& event) { return event.id() != ids[0]; }};
    running.seen(1);
    pairing.seek_from_outside(ids[0]);
    CHECK(running.seen(2) == ids);
}

TEST_CASE("A filtered consumer passes other events and writes nothing while idle") {
    const Pairing pairing;
    const Id wanted = pairing.orders.append({.type = "wanted"});
    const Ids others = pairing.append(3);
    Consumer consumer = pairing.consumer({.filter = Filter::any_of("type", {"wanted"})});
    CHECK(drain(consumer) == Ids{wanted});
    CHECK(pairing.stored().position == others.back());

    const Id other = pairing.append(1).front();
    CHECK(drain(consumer).empty());
    const Cursor idle = pairing.stored();
    CHECK(idle.position == other);
    CHECK(consumer.poll(ignore, 1ms).end == End::caught_up);
    CHECK(pairing.stored().version == idle.version);
}

TEST_CASE("A gap is reported and the application may stop before it or go on") {
    const Pairing pairing;
    const Ids ids = pairing.append(4);
    std::vector<std::pair<Position, Id>> gaps;
    Consumer consumer = pairing.consumer({.on_gap = [&](const Position& after, Id through) {
        gaps.emplace_back(after, through);
        if (gaps.size() == 1) {
            throw Error{ErrorCode::unavailable, "not yet"};
        }
    }});
    consumer.seek(ids[0]);
    pairing.orders.trim({.through = ids[2]});
    CHECK_FAILS(consumer.run(ignore), unavailable, "not yet");
    CHECK(pairing.stored().position == ids[0]);

    CHECK(consumer.poll([](const Event&) { return false; }).gaps == 1);
    CHECK(drain(consumer) == Ids{ids[3]});
    CHECK(gaps == std::vector<std::pair<Position, Id>>(2, {ids[0], ids[2]}));
}

TEST_CASE("A consumer with no handler for gaps stops before one") {
    const Pairing pairing;
    const Ids ids = pairing.append(3);
    Consumer consumer = pairing.consumer({});
    consumer.seek(ids[0]);
    pairing.orders.trim({.through = ids[1]});
    CHECK_FAILS(consumer.run(ignore), gap, to_string(ids[1]));
    CHECK(pairing.stored().position == ids[0]);
}

TEST_CASE("A feed that is dropped and made again gives one gap and no skip") {
    const Pairing pairing;
    pairing.append(1);
    int gaps = 0;
    Consumer consumer =
        pairing.consumer({.start = Start::tip, .on_gap = [&](const Position&, Id) { ++gaps; }});
    CHECK(drain(consumer).empty());
    pairing.append(2);
    pairing.orders.drop();
    CHECK_FAILS(consumer.poll(ignore), not_found, "orders");
    if (GENERATE(false, true)) {
        pairing.orders.create();
        CHECK(drain(consumer).empty());
    }
    const Ids ids = pairing.append(2);
    CHECK(drain(consumer) == ids);
    CHECK(gaps == 1);
}

TEST_CASE("An event that uses up its attempts goes to the dead-letter feed") {
    const Pairing pairing;
    const Ids ids = pairing.append(3);
    const Feed dead = pairing.site.log.feed("dead");
    std::vector<std::pair<std::uint64_t, bool>> failures;
    ConsumerOptions options{.follow = false, .backoff = {.first = 1ms, .longest = 1ms}};
    options.dead_letter = DeadLetter{
        pairing.is_remote ? Held<Appendable>{pairing.remote.log().feed("dead")} : dead, 2};
    options.on_failure = [&](const HandlerFailure& failure) {
        failures.emplace_back(failure.attempt, failure.dead_lettered);
    };
    const Consumed all =
        pairing.consumer(options).run([&](const Event& event) { return event.id() != ids[1]; });
    CHECK(all.handled == 2);
    CHECK(all.dead_lettered == 1);
    CHECK(failures == decltype(failures){{1, false}, {2, true}});
    REQUIRE(dead.read().size() == 1);
    CHECK_THAT(dead.read()[0].attribute("originid").value(), EndsWith(to_string(ids[1])));
    CHECK(pairing.stored().position == ids[2]);
}

} // namespace feedlog::test
