#include "engine/groups/team.hpp"

namespace feedlog::test {

namespace {

/// A dead letter's `deadreason`, `deadattempts`, `deadby`, `deadfeed` and `deadid`.
Texts failure_in(const Event& letter) {
    Texts values;
    for (const char* const name : {"deadreason", "deadattempts", "deadby", "deadfeed", "deadid"}) {
        values.push_back(letter.attribute(name).value_or("none"));
    }
    return values;
}

} // namespace

TEST_CASE_METHOD(Team, "only the event that kills its workers becomes a dead letter") {
    const std::uint32_t max_attempts = GENERATE(1U, 2U, 3U, 5U);
    const bool acks_each = GENERATE(true, false);
    const std::size_t place = GENERATE(0U, 2U, 9U);
    CAPTURE(max_attempts, acks_each, place);
    group.configure({.max_attempts = max_attempts, .dead_letter = "dead"});
    Ids ids = add(10);
    const Id poison = ids[place];

    Ids acked;
    std::uint32_t deaths = 0;
    for (Claim claim; !(claim = group.claim({.limit = 10})).events.empty();) {
        Ids done = ids_of(claim.events);
        const auto fatal = std::ranges::find(done, poison);
        if (fatal != done.end()) {
            done.erase(acks_each ? fatal : done.begin(), done.end());
            REQUIRE(++deaths <= max_attempts + 2);
        }
        REQUIRE(group.ack({claim.token, done}));
        acked.insert(acked.end(), done.begin(), done.end());
        clock.advance(1min);
    }

    std::erase(ids, poison);
    std::ranges::sort(acked);
    CHECK(acked == ids);
    const Batch dead = log.feed("dead").read();
    REQUIRE(dead.size() == 1);
    CHECK(failure_in(dead[0]) == Texts{"its claim expired with no ack or nack",
                                       std::to_string(max_attempts), "g", "f", to_string(poison)});
    CHECK((deaths == max_attempts || !acks_each || max_attempts == 1));
    CHECK(pending_records() == 0);
}

TEST_CASE_METHOD(Team, "one crash neither splits a claim nor costs its events their attempts") {
    group.configure({.max_attempts = 3});
    add(3);
    group.claim({.limit = 3});
    clock.advance(1min);
    Claim claim = group.claim({.limit = 3});
    CHECK(claim.attempts == Attempts{2, 1, 1});
    for (int nack = 1; nack <= 3; ++nack) {
        CHECK(group.nack({claim.token, ids_of(claim.events)})->parked == (nack == 3 ? 3 : 0));
        claim = group.claim({.limit = 3});
    }
}

TEST_CASE_METHOD(Team, "a nack of a whole claim leaves each event a last attempt of its own") {
    group.configure({.max_attempts = 3});
    const Id poison = add(10)[2];
    for (Claim claim; !(claim = group.claim({.limit = 10})).events.empty();) {
        const bool fails = std::ranges::count(ids_of(claim.events), poison) > 0;
        REQUIRE((fails ? group.nack({claim.token}).has_value() : group.ack({claim.token})));
    }
    CHECK(ids_of(group.parked().events) == Ids{poison});
    CHECK(group.parked().attempts == Attempts{3});
}

TEST_CASE_METHOD(Team, "a dead letter keeps its data and says why it is one") {
    group.configure({.dead_letter = "dead"});
    const Id id = feed.append({.type = "t", .data = "1.50"});
    const Claim claim = group.claim();
    const auto [reason, stored] = GENERATE(table<std::string, std::string>(
        {{"no \"customer\"", "no \"customer\""},
         {"", "a worker nacked it, and gave no reason"},
         {"line\nand \xff", "line\\nand \\xff"},
         {std::string(5000, 'x'), std::string(1000, 'x') + "..."}}));
    CHECK(group.nack({claim.token}, {.permanent = true, .reason = reason})->dead_lettered == 1);
    const Event letter = log.feed("dead").read()[0];
    CHECK(letter.data() == "1.50");
    CHECK(letter.attribute("originid") == Origin{feed.key()}.id_of(claim.events[0]));
    CHECK(failure_in(letter) == Texts{stored, "1", "g", "f", to_string(id)});
}

TEST_CASE_METHOD(Team, "a worker and a consumer give what the handler threw as the reason",
                 "[threads]") {
    const Feed dead = log.feed("dead");
    dead.configure({.dedup_window = 1h});
    group.configure({.max_attempts = 1, .dead_letter = "dead"});
    const std::string id = to_string(feed.append({.type = "t", .id = "p1"}));
    const auto fail = [](const Event&) { throw std::runtime_error{"out of stock"}; };
    Worker{group, {.follow = false}}.run(fail);
    const ConsumerOptions options{
        .follow = false, .backoff = {.first = 1ms}, .dead_letter = DeadLetter{dead, 2}};
    // The second run stands for a repeat after a crash.
    for (int run = 0; run < 2; ++run) {
        Consumer{feed, MemoryCursors{}, "mailer", options}.run(fail);
    }

    const Batch letters = dead.read();
    REQUIRE(letters.size() == 2);
    CHECK(failure_in(letters[0]) == Texts{"out of stock", "1", "g", "f", id});
    CHECK(failure_in(letters[1]) == Texts{"out of stock", "2", "mailer", "f", id});
}

TEST_CASE_METHOD(Team, "a dead letter enters its feed again once each time that it fails") {
    const Feed dead = log.feed("dead");
    feed.configure({.dedup_window = 1h});
    dead.configure({.dedup_window = 1h});
    group.configure({.dead_letter = "dead"});
    const NewEvent payment{.type = "t", .id = "p1"};
    const Id first = feed.append(payment);
    for (const std::string reason : {"first", "second"}) {
        const Claim claim = group.claim();
        group.nack({claim.token}, {.permanent = true, .reason = reason});
        const Event letter = dead.read({.last = 1})[0];
        CHECK(failure_in(letter) == Texts{reason, "1", "g", "f", to_string(claim.events[0].id())});
        CHECK(feed.append(Drafts::parse(letter.json())).appended() == 1);
        CHECK(feed.append(Drafts::parse(letter.json())).duplicates == 1);
        CHECK(feed.read({.last = 1})[0].attribute("originid") == "p1");
    }
    CHECK(feed.append(payment) == first);
    CHECK(feed.info().count == 3);
}

} // namespace feedlog::test
