// What holds where the bridge can ask the broker for its position, or read its messages again.

#include "bridge/crossing.hpp"
#include "brokers/postgres.hpp"

#include <feedlog/files.hpp>

namespace feedlog::test {
namespace {

std::unique_ptr<HistoryBroker> with_history(const std::string& kind) {
    UNSCOPED_INFO(kind);
    if (kind == "nats") {
        return Nats::with_stream();
    }
    return kind == "redis" ? std::unique_ptr<HistoryBroker>{std::make_unique<Redis>()}
                           : std::make_unique<Postgres>();
}

} // namespace

TEST_CASE_METHOD(Crossing,
                 "a restart resumes from the broker's last message and not from the cursor") {
    const auto broker = with_history(GENERATE("nats", "redis", "postgres"));
    const auto ids = append(numbers(1, 3));
    const Words command = to(*broker, {"--name", "b"});
    once(command);
    append(numbers(4, 5));
    SECTION("the cursor is behind") {
        out_log.cursors().save(outbox.key(), "b", ids[0], {});
        CHECK(once(command).out == "sent 2 events\n");
    }
    SECTION("the cursor is ahead") {
        out_log.cursors().save(outbox.key(), "b", outbox.tip(), {});
        CHECK_THAT(once(command).err, Contains("sent again"));
    }
    SECTION("the broker has lost everything") {
        broker->wipe();
        CHECK(once(command).out == "sent 5 events\n");
    }
    CHECK(broker->payloads() == numbers(1, 5));
}

TEST_CASE_METHOD(Crossing, "what the broker has trimmed is not sent again") {
    const auto broker = with_history(GENERATE("nats", "redis", "postgres"));
    append(numbers(1, 3));
    once(to(*broker));
    broker->keep_newest(0);
    append(numbers(4, 4));
    once(to(*broker));
    CHECK(broker->payloads() == numbers(4, 4));
}

TEST_CASE_METHOD(Crossing, "events that were sent and then lost to a restore are reported") {
    const auto broker = with_history(GENERATE("nats", "redis", "postgres"));
    append(numbers(1, 1));
    once(to(*broker));
    append(numbers(2, 2));
    backup(out_log, scratch / "restored");
    append(numbers(3, 3));
    once(to(*broker));
    Log::open(scratch / "restored").feed("f").append({.type = "t", .data = "4"});
    const Words command =
        Words{BRIDGE_PROGRAM, scratch / "restored", "f", "--to", broker->url()} + broker->flags();
    check_refusal(fails(command + Words{"--on-gap", "stop"}), 1, "rewound");
    CHECK_THAT(once(command).err, Contains("rewound"));
    CHECK(once(command).err.empty());
    CHECK(broker->payloads() == numbers(1, 4));
}

TEST_CASE_METHOD(Crossing, "events that come back after a restore are not sent again") {
    const auto broker = with_history(GENERATE("nats", "redis", "postgres"));
    append(numbers(1, 1));
    backup(out_log, scratch / "restored");
    const Id shared = outbox.tip();
    append(numbers(2, 3));
    once(to(*broker));
    Process bridge{Words{BRIDGE_PROGRAM, scratch / "restored", "f", "--to", broker->url()} +
                   broker->flags()};
    await_warning(bridge, "rewound");

    append(numbers(4, 4));
    const Feed restored = Log::open(scratch / "restored").feed("f");
    restored.append(Drafts::parse(outbox.read({.after = shared}).json(), {.keep_ids = true}));
    await(bridge, [&] { return broker->payloads().back() == "4"; });
    stop(bridge);
    CHECK(broker->payloads() == numbers(1, 4));
}

TEST_CASE_METHOD(Crossing,
                 "a bridge whose cursor is behind goes on after its last event is erased") {
    const auto broker = with_history(GENERATE("nats", "redis", "postgres"));
    const auto ids = append(numbers(1, 3));
    const Words command = to(*broker, {"--name", "b"});
    once(command);
    out_log.cursors().save(outbox.key(), "b", ids[0], {});
    outbox.erase({.ids = std::vector{ids[2]}});
    append(numbers(4, 4));
    once(command);
    CHECK(broker->payloads() == numbers(1, 4));
}

TEST_CASE_METHOD(Crossing, "a broker that has lost everything does not hide a gap in the feed") {
    const auto broker = with_history(GENERATE("nats", "redis", "postgres"));
    append(numbers(1, 1));
    once(to(*broker));
    append(numbers(2, 4));
    outbox.trim({.keep = 1});
    broker->wipe();
    check_refusal(fails(to(*broker, {"--on-gap", "stop"})), 1, "were removed");
    CHECK_THAT(once(to(*broker)).err, Contains("were removed"));
    CHECK(broker->payloads() == Words{"4"});
}

TEST_CASE_METHOD(Crossing, "a feed with another history than the broker's is not passed over") {
    const auto broker = with_history(GENERATE("nats", "redis", "postgres"));
    outbox.append(events_with_ids({{9, 0}}));
    once(to(*broker));
    outbox.drop();
    outbox.append(events_with_ids({{5, 0}}));
    check_refusal(fails(to(*broker)), 2, "--after 9-0");
    CHECK(sent_through().is_oldest());
    once(to(*broker, {"--after", "9-0"}));
}

TEST_CASE_METHOD(Crossing, "tombstones that expired before a bridge began are no gap") {
    const auto broker = with_history(GENERATE("nats", "redis", "postgres"));
    // These take more than one batch.
    const std::string large(600'000, '2');
    const Words payloads{"1", large, large, large, large, large};
    const auto ids = append(payloads);
    const auto expire_a_tombstone = [&] {
        outbox.append(Drafts::parse(R"({"type":"t","method":"DELETE","subject":"s"})"));
        REQUIRE(eventually([&] {
            outbox.compact();
            return outbox.info().count == payloads.size();
        }));
    };
    outbox.configure({.compact = true, .tombstone_age = std::chrono::milliseconds{1}});
    expire_a_tombstone();
    const Words command = to(*broker, {"--name", "b", "--on-gap", "stop"});
    once(command);
    out_log.cursors().save(outbox.key(), "b", ids[0], {});
    once(command);
    // Catch would take minutes to print a difference.
    const bool same = broker->payloads() == payloads;
    CHECK(same);

    expire_a_tombstone();
    check_refusal(fails(command), 1, "were removed");
}

TEST_CASE_METHOD(Crossing, "messages that the broker lost before they were read are a gap") {
    const auto broker = with_history(GENERATE("nats", "redis"));
    broker->add_event("0");
    broker->add_event("1");
    broker->keep_newest(1);
    CHECK(once(from(*broker, {"--on-gap", "stop"})).err.empty());
    broker->add_event("2");
    broker->keep_newest(1);
    CHECK(once(from(*broker, {"--on-gap", "stop"})).err.empty());

    const Id read = inbox.tip();
    broker->add_event("3");
    broker->add_event("4");
    const std::size_t kept = GENERATE(0U, 1U);
    broker->keep_newest(kept);
    check_refusal(fails(from(*broker, {"--on-gap", "stop"})), 1, "unread");
    CHECK_THAT(once(from(*broker)).err, Contains("unread"));
    CHECK(inbox.read({.after = read}).gap());
    CHECK(payloads_in(inbox, read) == Words(kept, "4"));
    CHECK(once(from(*broker)).err.empty());
}

TEST_CASE_METHOD(Crossing, "a stream that was empty at the first run can have a gap") {
    const auto broker = with_history(GENERATE("nats", "redis"));
    if (const auto* const redis = dynamic_cast<const Redis*>(broker.get())) {
        redis->ask({"XGROUP", "CREATE", Redis::key, "g", "$", "MKSTREAM"});
    }
    once(from(*broker));
    broker->add_event("1");
    broker->add_event("2");
    broker->keep_newest(1);
    check_refusal(fails(from(*broker, {"--on-gap", "stop"})), 1, "unread");
}

TEST_CASE_METHOD(Crossing, "a stream that was created anew and trimmed does not pass for the old") {
    const auto broker = with_history(GENERATE("nats", "redis"));
    for (const std::string& data : numbers(1, 3)) {
        broker->add_event(data);
    }
    once(from(*broker));
    broker->wipe();
    const bool is_redis = broker->url().starts_with("redis");
    for (const std::string& data : numbers(11, is_redis ? 13 : 14)) {
        broker->add_event(data);
    }
    broker->keep_newest(1);
    check_refusal(fails(from(*broker, {"--on-gap", "stop"})), is_redis ? 1 : 2,
                  is_redis ? "unread" : "is newer");
    CHECK(payloads_in(inbox) == numbers(1, 3));
}

TEST_CASE_METHOD(Crossing, "a dropped feed is filled again from the start") {
    const auto broker = with_history(GENERATE("nats", "redis"));
    broker->add_event("1");
    once(from(*broker));
    inbox.drop();
    once(from(*broker));
    CHECK(payloads_in(inbox) == Words{"1"});
}

} // namespace feedlog::test
