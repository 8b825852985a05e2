#include "engine/peer.hpp"
#include "engine/tamper.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <deque>
#include <future>
#include <map>
#include <random>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

struct Ordered {
    Ordered() { group.configure({.max_attempts = 1000, .ordered = true}); }

    /// One event for each letter, which is its subject. A dash stands for none.
    std::vector<Id> add(std::string_view letters) const {
        Drafts drafts;
        for (const char letter : letters) {
            drafts.add({.type = "t", .subject = letter == '-' ? "" : std::string{letter}});
        }
        return feed.append(drafts).ids;
    }

    Claim claim_all() const { return group.claim({.limit = 1000}); }

    Scratch scratch;
    std::string path = scratch / "log";
    ManualClock clock;
    Log log = Log::open(path, {.durability = Durability::process, .upkeep = false, .clock = clock});
    Feed feed = log.feed("f");
    Group group = feed.group("g");
};

} // namespace

TEST_CASE_METHOD(Ordered, "an ordered group hands out one event of a subject at a time") {
    const auto ids = add("aab--ab");
    const Claim first = claim_all();
    CHECK(ids_of(first.events) == std::vector{ids[0], ids[2], ids[3], ids[4]});
    CHECK(group.info().lag == 3);
    CHECK(claim_all().events.empty());

    REQUIRE(group.ack({first.token, std::vector{ids[0]}}));
    REQUIRE(group.nack({first.token, std::vector{ids[2]}}, {.delay = 1s}));
    const Claim second = claim_all();
    CHECK(ids_of(second.events) == std::vector{ids[1]});
    CHECK(second.attempts == std::vector{1U});
    clock.advance(1s);
    CHECK(ids_of(claim_all().events) == std::vector{ids[2]});
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Ordered, "a parked event holds up its subject, and a dead letter does not") {
    const auto ids = add("aaa");
    group.nack({claim_all().token}, {.permanent = true});
    CHECK(claim_all().events.empty());
    group.configure({.dead_letter = "failed", .ordered = true});
    group.retry();
    group.nack({claim_all().token}, {.permanent = true});
    CHECK(ids_of(claim_all().events) == std::vector{ids[1]});
}

TEST_CASE_METHOD(Ordered, "the lag leaves out a subject's newest event once that is erased") {
    const auto ids = add("aaa");
    const Claim first = claim_all();
    feed.erase({.ids = std::vector{ids[2]}});
    REQUIRE(group.ack({first.token}));
    CHECK(ids_of(claim_all().events) == std::vector{ids[1]});
    CHECK(group.info().lag == 0);
}

TEST_CASE_METHOD(Ordered, "a waiting claim wakes when a subject is freed") {
    const auto ids = add("aa");
    const Claim first = claim_all();
    const bool erases = GENERATE(false, true);
    if (erases) {
        group.nack({first.token}, {.permanent = true});
    }
    auto waiting = std::async(std::launch::async, [&] { return group.claim({.wait = 1h}); });
    REQUIRE(eventually([&] { return statistics(log).waiters > 0; }));
    erases ? void(feed.erase({.ids = std::vector{ids[0]}})) : void(group.ack({first.token}));
    CHECK(ids_of(waiting.get().events) == std::vector{ids[1]});
}

TEST_CASE_METHOD(Ordered, "a subject that is held up costs one record, and holds up no other") {
    add(std::string(30'000, 'a'));
    const Id other = add("b")[0];
    group.nack({group.claim().token}, {.permanent = true});
    const std::uint64_t bytes = log.info().file_bytes;
    CHECK(ids_of(group.claim().events) == std::vector{other});
    CHECK(group.info().lag == 29'999);
    CHECK(log.info().file_bytes < bytes + (256 << 10));

    feed.trim({.keep = 3});
    CHECK(group.info().lost == 29'998);
    CHECK(group.info().lag == 2);
    CHECK(claim_all().events[0].id() == feed.info().first_id);
}

TEST_CASE_METHOD(Ordered, "events that wait for their subject count as unconsumed") {
    feed.configure({.max_events = 1, .keep_unconsumed = true});
    const auto ids = add("aaab");
    group.ack({claim_all().token});
    log.maintain();
    CHECK(read_ids(feed) == from(ids, 1));
}

TEST_CASE_METHOD(Ordered, "turning order off loses no event, and turning it on needs a pause") {
    const auto ids = add("aa");
    const Claim first = claim_all();
    group.configure({});
    CHECK_THROWS_WITH(group.configure({.ordered = true}), Contains("2 pending"));
    group.ack({first.token});
    CHECK_THROWS_WITH(group.configure({.ordered = true}), Contains("1 pending"));
    const Claim second = claim_all();
    CHECK(ids_of(second.events) == std::vector{ids[1]});
    group.ack({second.token});
    group.configure({.ordered = true});
    CHECK(group.info().settings.ordered);
}

TEST_CASE_METHOD(Ordered, "a copy of an ordered group skips no event that waited") {
    auto ids = add("aab");
    clock.advance(1h);
    const std::vector<Id> later = add("ac");
    const Claim claim = claim_all();
    group.ack({claim.token, std::vector{ids[2], later[1]}});
    std::vector<Id> expected{ids[0], ids[1]};
    const std::string copy = scratch / "copy";
    SECTION("as of an earlier time") {
        backup(log, copy);
        cut_back(copy, clock() - 1min);
    }
    SECTION("from a salvage") {
        tamper(path, [](Txn& transaction) {
            flip_byte(transaction, std::string{transaction.first_in(keys::lane_table)->key}, 0);
        });
        salvage(path, copy);
        expected = {ids[0], ids[2], later[1], ids[1], later[0]};
    }
    CHECK(verify(copy).damage.empty());
    const Group copied = Log::open(copy).feed("f").group("g");
    std::vector<Id> handed_out;
    for (Claim next; !(next = copied.claim({.limit = 9})).events.empty();
         copied.ack({next.token})) {
        std::ranges::copy(ids_of(next.events), std::back_inserter(handed_out));
    }
    CHECK(handed_out == expected);
    CHECK(copied.info().lag == 0);
}

namespace {

/// Makes random operations, and keeps what the group should still hold.
struct RandomWork : Ordered {
    std::mt19937_64 random{seed()};
    std::map<Id, char> open; ///< The events that are neither acked nor removed.
    std::uint64_t lost = 0;
    std::vector<Claim> claims;

    void remove_through(Id first, Id last) {
        lost +=
            std::erase_if(open, [&](auto& one) { return first <= one.first && one.first <= last; });
    }

    bool claim(std::size_t limit) {
        claims.push_back(group.claim({.limit = limit}));
        for (const Event& event : claims.back().events) {
            const char subject = open.at(event.id());
            const auto oldest =
                std::ranges::find_if(open, [&](auto& one) { return one.second == subject; });
            REQUIRE((subject == '-' || oldest->first == event.id()));
        }
        if (claims.back().events.empty()) {
            claims.pop_back();
            return false;
        }
        return true;
    }

    void ack(const Claim& held) {
        for (const Event& event : held.events) {
            // An event that was removed under its claim has been counted as lost.
            if (group.ack({held.token, std::vector{event.id()}})) {
                open.erase(event.id());
            }
        }
    }

    Id some_id() {
        return std::next(open.begin(), static_cast<long>(random() % open.size()))->first;
    }

    void take_step() {
        const auto pick = random() % 100;
        if (pick < 20) {
            const char subject = "aaabbcdef-"[random() % 10];
            open[feed.append({.type = "t",
                              .subject = subject == '-' ? "" : std::string{subject},
                              .data = json_string(std::string(random() % 9000, 'x'))})] = subject;
        } else if (pick < 55) {
            claim(1 + random() % 3);
        } else if (pick < 93 && !claims.empty()) {
            std::swap(claims[random() % claims.size()], claims.back());
            pick < 75 ? ack(claims.back()) : void(group.nack({claims.back().token}, {.delay = 1s}));
            claims.pop_back();
        } else if (pick == 98 && !open.empty()) {
            const Id id = some_id();
            feed.erase({.ids = std::vector{id}});
            remove_through(id, id);
        } else if (pick == 99 && !open.empty() && random() % 4 == 0) {
            const Id id = some_id();
            feed.trim({.through = id});
            remove_through({}, id);
        } else {
            clock.advance(random() % 20 == 0 ? 1min : 100ms);
        }
    }
};

} // namespace

TEST_CASE_METHOD(RandomWork,
                 "under random operations, each claim has only the oldest of each subject",
                 "[soak]") {
    for (std::size_t step = 0; step < rounds(4000, 100'000); ++step) {
        take_step();
        const GroupInfo info = group.info();
        REQUIRE(info.lost == lost);
        REQUIRE(info.pending + info.lag == open.size());
    }
    CHECK(verify(path).damage.empty());
    for (clock.advance(1h); claim(1000);) {
        ack(claims.back());
    }
    CHECK(open.empty());
}

TEST_CASE("eight ordered workers with nacks and kills handle no subject out of order", "[soak]") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const Log log = Log::open(path);
    const Group group = log.feed("f").group("g");
    group.configure({.max_attempts = 1000, .ordered = true});
    const std::size_t total = rounds(1500, 20'000);
    std::mt19937_64 random{seed()};
    std::map<std::string, int> counts;
    Drafts drafts;
    while (drafts.size() < total) {
        const std::string subject = std::to_string(random() % 40);
        drafts.add({.type = "t", .subject = subject, .data = std::to_string(++counts[subject])});
    }
    group.feed().append(drafts);
    const Feed handled = log.feed("handled");
    handled.create();

    std::size_t kills = 0;
    for (std::uint64_t number = 0; group.info().lag + group.info().pending > 0;) {
        std::deque<Peer> workers;
        while (workers.size() < 8) {
            workers.emplace_back(std::vector{path})
                .process()
                .write("labour_in_order " + std::to_string(seed() + number++) + '\n');
        }
        const std::uint64_t goal = handled.info().count + total / 6;
        REQUIRE(eventually([&] {
            return handled.info().count >= goal || group.info().lag + group.info().pending == 0;
        }));
        kills += workers.size();
        workers.clear();
        // Under a later clock the claims of the dead have expired. Releasing them frees them now.
        const Group later =
            Log::open(path, {.upkeep = false, .clock = [] { return system_time() + 2h; }})
                .feed("f")
                .group("g");
        std::vector<std::string> taken;
        for (Claim claim; !(claim = later.claim({.limit = 1000})).events.empty();) {
            taken.push_back(claim.token);
        }
        for (const std::string& token : taken) {
            REQUIRE(later.release({token}));
        }
    }
    CHECK(kills >= 40);

    std::map<std::string, int> done;
    std::size_t failures = 0;
    for (Batch batch = handled.read(); !batch.empty();
         batch = handled.read({.after = batch.position()})) {
        for (const Event& event : batch) {
            int& last = done[std::string{event.subject().value()}];
            const int number = std::stoi(std::string{event.data()});
            // A kill between the work and the ack repeats an event.
            REQUIRE((number == last + 1 || number == last));
            last = event.type() == "done" ? number : last;
            failures += event.type() == "done" ? 0U : 1U;
        }
    }
    CHECK(done == counts);
    CHECK(failures > 0);
}

} // namespace feedlog::test
