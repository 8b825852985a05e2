#include "engine/groups/team.hpp"
#include "internal/claim_poll.hpp"

namespace feedlog::test {

TEST_CASE_METHOD(Team, "a worker acks and retries and gives up", "[threads]") {
    group.configure({.max_attempts = 2, .dead_letter = "dead"});
    feed.append(about({"good", "flaky", "hopeless", "poison"}));
    Texts failures;
    const auto note = [&](const HandlerFailure& failure) {
        failures.push_back(failure.cause + std::to_string(failure.attempt) +
                           (failure.dead_lettered ? " dead" : ""));
    };
    const Worker worker{group, {.limit = 3, .follow = false, .on_failure = note}};
    const auto handler = [&](const Event& event) {
        if (event.subject() == "poison") {
            throw PermanentFailure{"poison"};
        }
        if (event.subject() == "hopeless" || (event.subject() == "flaky" && failures.empty())) {
            throw std::runtime_error{*event.subject()};
        }
    };
    CHECK(worker.run(handler).failed == 3);
    CHECK(counts() == Counts{0, 2, 0, 0});
    clock.advance(100ms);
    CHECK(worker.run(handler).handled == 1);
    std::ranges::sort(failures);
    CHECK(failures == Texts{"flaky1", "hopeless1", "hopeless2 dead", "poison1 dead"});
    CHECK(subjects_in(log.feed("dead")) == Texts{"poison", "hopeless"});
}

TEST_CASE_METHOD(Team, "a worker extends its claim while the handler works", "[threads]") {
    add(2);
    const auto lease_is_whole = [&] {
        ClaimPoll claiming{group, {}};
        claiming.look(false);
        return claiming.due_in() == 30ms;
    };
    const Worker worker{group, {.limit = 2, .lease = 30ms, .follow = false}};
    bool kept = true;
    const Worked worked = worker.run([&](const Event&) {
        clock.advance(20ms);
        kept = kept && eventually(lease_is_whole);
        clock.advance(20ms);
        kept = kept && group.claim().events.empty() && eventually(lease_is_whole);
    });
    CHECK(kept);
    CHECK(worked.handled == 2);
}

TEST_CASE_METHOD(Team, "a worker that was overtaken starts no more of its claim", "[threads]") {
    add(2);
    int calls = 0;
    const Worked worked =
        Worker{group, {.limit = 2, .lease = 1h, .follow = false}}.run([&](const Event&) {
            ++calls;
            clock.advance(1h);
            group.claim({.limit = 2});
        });
    CHECK(calls == 1);
    CHECK(worked.overtaken == 1);
}

TEST_CASE_METHOD(Team, "a worker waits for its group and gives events back at a stop",
                 "[threads]") {
    add(3);
    group.remove();
    const std::stop_source stop;
    const BackoffOptions backoff{.first = 1ms,
                                 .on_retry = [&](const Error&, Duration) { group.configure(); }};
    const Worked worked = Worker{group, {.limit = 3, .backoff = backoff}}.run(
        [&](const Event&) { stop.request_stop(); }, stop.get_token());
    CHECK(worked.handled == 1);
    CHECK(group.claim({.limit = 3}).attempts == Attempts{1, 1});
}

} // namespace feedlog::test
