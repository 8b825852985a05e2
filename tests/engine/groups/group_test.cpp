#include "engine/groups/team.hpp"
#include "engine/peer.hpp"
#include "engine/tamper.hpp"
#include "internal/claim_poll.hpp"

#include <feedlog/statistics.hpp>

#include <future>

namespace feedlog::test {

TEST_CASE_METHOD(Team, "a group hands each event to one claim until its lease ends") {
    const Ids ids = add(3);
    const Claim first = group.claim({.limit = 2, .lease = 10s});
    CHECK(ids_of(first.events) == Ids{ids[0], ids[1]});
    CHECK(ids_of(group.claim({.limit = 2}).events) == Ids{ids[2]});
    clock.advance(10s - 1ms);
    CHECK(group.claim().token.empty());

    clock.advance(1ms);
    const Claim second = group.claim();
    CHECK(ids_of(second.events) == Ids{ids[0]});
    CHECK(second.attempts == Attempts{2});
    CHECK(!group.ack({first.token}));
    CHECK(!group.ack({first.token, Ids{ids[0], ids[1]}}));
    CHECK(counts() == Counts{0, 3, 0, 0});
    CHECK(group.ack({first.token, Ids{ids[1]}}));
    CHECK(group.ack({second.token}));
    CHECK(counts() == Counts{0, 1, 0, 0});
    CHECK(pending_records() == 3);
}

TEST_CASE_METHOD(Team, "a group refuses bad settings and options by name") {
    const Ids ids = add(1);
    const Group other = feed.group("other");
    CHECK_FAILS(other.configure({.dead_letter = "f"}), invalid_argument, "own feed");
    CHECK_FAILS(other.configure({.dead_letter = ""}), invalid_argument, "dead-letter");
    CHECK_FAILS(other.configure({.max_attempts = 0}), invalid_argument, "maxAttempts");
    CHECK_FAILS(other.configure({.start = Id{ids[0].ms + 1, 0}}), conflict, "past the tip");
    CHECK_FAILS(other.configure({.filter = Filter::any_of("type", {std::string(17'000, 'x')})}),
                invalid_argument, "16384");
    CHECK_FAILS(other.claim(), not_found, "no group \"other\"");
    CHECK_FAILS(group.claim({.limit = 0}), invalid_argument, "limit");
    CHECK_FAILS(group.claim({.lease = Duration::max()}), invalid_argument, "lease");
    CHECK_FAILS(group.ack({"nonsense"}), invalid_argument, "token");
    CHECK_FAILS(group.nack({"c1"}, {.delay = 1s, .permanent = true}), invalid_argument, "delay");
    for (std::size_t count = 1; count < max_groups_per_feed; ++count) {
        feed.group(std::to_string(count)).configure();
    }
    CHECK_FAILS(other.configure(), conflict, "1000 groups");
}

TEST_CASE_METHOD(Team, "claims and pages of parked events are cut by size") {
    const Ids ids = add(3, 1000);
    const Claim claim = group.claim({.limit = 3, .max_bytes = 2500});
    CHECK(claim.events.size() == 2);
    group.nack({claim.token}, {.permanent = true});
    CHECK(group.claim({.limit = 3, .max_bytes = 1}).events.size() == 1);
    CHECK(group.parked({.max_bytes = 1}).next == ids[0]);
    CHECK(ids_of(group.parked({.after = ids[0]}).events) == Ids{ids[1]});
}

TEST_CASE_METHOD(Team, "a group keeps one record of a stuck event while the others pass") {
    add(1);
    const Claim stuck = group.claim({.lease = 24h});
    for (int round = 0; round < 20; ++round) {
        add(1000);
        REQUIRE(group.ack({group.claim({.limit = 1000}).token}));
    }
    CHECK(pending_records() == 3);
    CHECK(group.ack({stuck.token}));
    CHECK(pending_records() == 0);
}

TEST_CASE_METHOD(Team, "a filtered claim scans in slices and stores what it passed") {
    group.configure({.filter = Filter::any_of("type", {"rare"})});
    add(3000, 1000);
    const Id rare = feed.append({.type = "rare"});
    add(5);
    CHECK(ClaimPoll{group, {}}.look(false) == ClaimPoll::Next::look);
    CHECK(ids_of(group.claim().events) == Ids{rare});
    CHECK(group.claim().events.empty());
    CHECK(group.info().position == feed.tip());
}

TEST_CASE_METHOD(Team, "a filtered claim adds a distant new event to one that is due again") {
    group.configure({.filter = Filter::any_of("type", {"rare"})});
    const Id due = feed.append({.type = "rare"});
    REQUIRE(group.release({group.claim().token}));
    add(300, 1000);
    const Id distant = feed.append({.type = "rare"});
    CHECK(ids_of(group.claim({.limit = 2}).events) == Ids{due, distant});
}

TEST_CASE_METHOD(Team, "an idle claim commits nothing") {
    feed.configure({.keep_unconsumed = true});
    add(1);
    group.claim();
    const std::string before = read_file(path);
    CHECK(group.claim({.wait = 20ms}).events.empty());
    CHECK((read_file(path) == before));
}

TEST_CASE_METHOD(Team, "a waiting claim is woken from this process or another", "[threads]") {
    const std::string cause = GENERATE("append", "nack", "retry", "drop");
    const bool from_afar = GENERATE(false, true);
    CAPTURE(cause, from_afar);
    add(1);
    const Claim held = group.claim({.lease = 1h});
    if (cause == "retry") {
        group.nack({held.token}, {.permanent = true});
    }
    ClaimPoll claiming{group, {}};
    REQUIRE(claiming.look(false) == ClaimPoll::Next::wait);
    std::atomic<bool> woken = false;
    const Watch watch = claiming.watch([&] { woken = true; });
    CHECK(!woken);

    const std::map<std::string, std::function<void()>> nearby{
        {"append", [&] { add(1); }},
        {"nack", [&] { group.nack({held.token}); }},
        {"retry", [&] { group.retry(); }},
        {"drop", [&] { feed.drop(); }}};
    if (from_afar) {
        const std::string number = cause == "nack" ? held.token.substr(1) : "1";
        REQUIRE(Peer{{path}}.ask(cause + ' ' + number) == "ok");
    } else {
        nearby.at(cause)();
    }
    REQUIRE(eventually([&] { return woken.load(); }));
    if (cause == "drop") {
        CHECK_FAILS(claiming.look(false), not_found, "does not exist");
    } else {
        CHECK(claiming.look(false) == ClaimPoll::Next::take);
    }
}

TEST_CASE("a waiting claim ends with a lease or a stop or its group", "[threads]") {
    const Log log = Log::temporary();
    const Group group = log.feed("f").group("g");
    group.configure();
    group.feed().append({.type = "t"});
    group.claim({.lease = 30ms});
    CHECK(group.claim({.lease = 1h, .wait = Duration::max()}).attempts == Attempts{2});

    const std::stop_source stop;
    auto stopped = std::async([&] { return group.claim({.wait = 1h, .stop = stop.get_token()}); });
    auto orphaned = std::async([&] { return group.claim({.wait = 1h}); });
    // The first waits for the feed and for the group, and the second for the first.
    CHECK(eventually([&] { return statistics(log).waiters == 3; }));
    stop.request_stop();
    CHECK(stopped.get().events.empty());
    group.remove();
    CHECK_FAILS(orphaned.get(), not_found, "no group");
}

TEST_CASE("waiting claims are served in turn, whoever leaves the line", "[threads]") {
    const Log log = Log::temporary();
    const Group group = log.feed("f").group("g");
    group.configure();
    const std::stop_source stop;
    std::vector<std::future<Claim>> claims;
    for (const Duration lease : {Duration{1h}, Duration{20ms}, Duration{1h}, Duration{1h}}) {
        const std::stop_token token = claims.empty() ? stop.get_token() : std::stop_token{};
        claims.push_back(std::async(std::launch::async, [=] {
            return group.claim({.limit = 1, .lease = lease, .wait = 1h, .stop = token});
        }));
        REQUIRE(eventually([&] { return statistics(log).waiters == claims.size() + 1; }));
    }
    stop.request_stop();
    CHECK(claims[0].get().events.empty());

    // The third learns when the second's lease ends, although it was not watching at that claim.
    group.feed().append({.type = "t"});
    CHECK(claims[1].get().attempts == Attempts{1});
    CHECK(claims[2].get().attempts == Attempts{2});
    const Id last = group.feed().append({.type = "t"});
    CHECK(ids_of(claims[3].get().events) == std::vector{last});
}

TEST_CASE("a list of groups gives each its own lag") {
    const Feed feed = Log::temporary().feed("f");
    const auto ids = feed.append(sample_events(90, 3000)).ids;
    for (const std::size_t start : {50U, 3U, 89U, 51U}) {
        feed.group(std::to_string(start)).configure({.start = ids[start]});
    }
    feed.group("oldest").configure();
    std::vector<std::uint64_t> lags;
    for (const GroupInfo& group : feed.groups()) {
        lags.push_back(group.lag);
    }
    CHECK(lags == std::vector<std::uint64_t>{86, 39, 38, 0, 90});
}

TEST_CASE_METHOD(Team, "workers drain a full file and park what its dead letters cannot take") {
    log.set_max_file_bytes(1 << 20);
    feed.configure({.max_events = 1, .keep_unconsumed = true});
    group.configure({.dead_letter = "dead"});
    add(1, 30'000);
    const auto fill = [&] {
        for (;;) {
            add(10);
        }
    };
    CHECK_FAILS(fill(), no_space, "cap");
    const std::uint64_t total = feed.info().count;
    group.configure({.dead_letter = "dead"});
    CHECK(group.nack({group.claim().token}, {.permanent = true})->parked == 1);
    std::uint64_t acked = 0;
    for (Claim claim; !(claim = group.claim({.limit = 1000})).events.empty();) {
        REQUIRE(group.ack({claim.token}));
        acked += claim.events.size();
    }
    CHECK(acked == total - 1);
    CHECK(feed.info().count == total);
    CHECK_FAILS(group.discard({}), invalid_argument, "which events");
    CHECK(group.retry({}) == 1);
    CHECK(group.ack({group.claim().token}));
    CHECK(feed.info().count == 1);
    CHECK(add(10).size() == 10);
    CHECK(counts() == Counts{10, 0, 0, 0});
}

TEST_CASE_METHOD(Team, "claims that have used up the reserve wedge no group") {
    const Group other = feed.group("other");
    other.configure();
    group.configure({.max_attempts = 1});
    log.set_max_file_bytes(1 << 20);
    const auto repeat = [](const auto& step) {
        for (;;) {
            step();
        }
    };
    CHECK_FAILS(repeat([&] { add(10); }), no_space, "cap");
    CHECK_FAILS(repeat([&] { group.claim(); }), no_space, "cap");
    const std::uint64_t held = group.info().pending;
    CHECK(other.ack({other.claim({.limit = 10}).token}));

    clock.advance(1h);
    try {
        group.claim();
    } catch (const Error& error) {
        // Parking may not have freed room for a new event.
        CHECK(error.code() == ErrorCode::no_space);
    }
    CHECK(group.info().parked == held);
}

TEST_CASE_METHOD(Team, "an event that was removed under its claim holds back no retention") {
    feed.configure({.max_events = 1, .keep_unconsumed = true});
    add(1);
    group.claim({.lease = 24h});
    feed.trim({.keep = 0});
    add(5);
    CHECK(group.ack({group.claim({.limit = 5}).token}));
    CHECK(feed.info().count == 1);
}

TEST_CASE_METHOD(Team, "a backup keeps claims and a removal frees them") {
    add(600);
    const Claim claim = group.claim({.limit = 600});
    backup(log, scratch / "copy");
    CHECK(Log::open(scratch / "copy").feed("f").group("g").ack({claim.token}));
    CHECK((GENERATE(true, false) ? group.remove() : feed.drop()));
    CHECK(pending_records() == 0);
    CHECK(verify(path).damage.empty());
    group.configure();
    CHECK(!group.ack({claim.token}));
}

TEST_CASE_METHOD(Team, "a salvage of a damaged group repeats events and skips none") {
    const std::string tables = GENERATE("q", "r", "v", "w", "y", "vw", "m");
    CAPTURE(tables);
    const Ids ids = add(4);
    group.ack({group.claim().token});
    group.claim({.limit = 2});
    tamper(path, [&](Txn& transaction) {
        for (const char table : tables) {
            const auto record = transaction.first_in(std::string(1, table)).value();
            flip_byte(transaction, std::string{record.key}, record.value.size() - 1);
        }
    });
    CHECK(!verify(path).damage.empty());
    CHECK_FAILS(backup(log, scratch / "backup"), damaged, "salvage");
    salvage(path, scratch / "saved");
    CHECK(verify(scratch / "saved").damage.empty());

    clock.advance(1min);
    const Group saved = Log::open(scratch / "saved", {.clock = clock}).feed("f").group("g");
    const bool rewound = tables == "q" || tables == "vw";
    CHECK(ids_of(saved.claim({.limit = 10}).events) == from(ids, rewound ? 0 : 1));
    if (tables != "m") {
        CHECK(feed.trim({.keep = 1}) == 3);
        CHECK(group.remove());
        CHECK(verify(path).damage.empty());
    }
}

} // namespace feedlog::test
