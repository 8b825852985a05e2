// Sending to a stream with three replicas, where each version of NATS refuses and repeats messages
// in its own way. What counts is what the stream holds, and not what the bridge reports.

#include "bridge/crossing.hpp"
#include "support/effort.hpp"

#include <feedlog/transit.hpp>

#include <set>
#include <thread>

namespace feedlog::test {
namespace {

/// The bridge can set no condition on the messages of such a stream.
constexpr const char* republishing = R"(,"republish":{"src":"s.>","dest":"copy.>"})";

/// The `Nats-Msg-Id` with which a bridge to `s.a` first sends an event.
std::string message_id_of(const Feed& feed, const Event& event) {
    return Origin{{feed.key().place + " s.a", feed.name()}}.id_of(event);
}

std::uint64_t last_sequence_of(const Nats& nats) {
    return std::stoull(json_at(nats.client().manage("STREAM.INFO.S"), {"state", "last_seq"}));
}

std::string duplicate_window(std::chrono::nanoseconds window) {
    return fmt::format(R"(,"duplicate_window":{})", window.count());
}

/// Returns once the stream has forgotten the ids of all messages so far.
void outlast(const Nats& nats, std::chrono::milliseconds window) {
    const auto probe = [&] { return nats.publish("s.other", "x", {{"Nats-Msg-Id", "probe"}}); };
    for (const std::string first = probe(); probe() == first;) {
        std::this_thread::sleep_for(window / 10);
    }
}

} // namespace

TEST_CASE_METHOD(Crossing, "a publisher on another subject neither costs events nor holds them up",
                 "[replicas]") {
    const auto nats = Nats::with_three_replicas();
    append(numbers(1, 10));
    Process out{to(nats->url())};
    await(out, [&] { return sent_through() == outbox.tip(); });
    nats->publish("s.other", "x");
    append(numbers(11, 30));
    await(out, [&] { return sent_through() == outbox.tip(); });
    CHECK(nats->payloads() == numbers(1, 30));
    {
        const std::jthread busy{[&](const std::stop_token& stop) {
            const NatsClient client = nats->client();
            while (!stop.stop_requested()) {
                client.request("s.other", "x");
            }
        }};
        append(numbers(31, 200));
        await(out, [&] { return sent_through() == outbox.tip(); });
    }
    CHECK(nats->payloads() == numbers(1, 200));
    CHECK_THAT(stop(out).err, !Contains("another publisher"));
}

TEST_CASE_METHOD(Crossing, "feeds with the same ids share a stream and even a subject",
                 "[replicas]") {
    const auto nats = Nats::with_three_replicas();
    std::vector<Id> ids;
    for (std::uint64_t ms = 1; ms <= 200; ++ms) {
        ids.push_back({ms, 0});
    }
    outbox.append(events_with_ids(ids));
    inbox.append(events_with_ids(ids));
    const std::string other = nats->url() + "b";
    std::array bridges{Process{to(nats->url(), {"--once"})}, Process{to(other, {"--once"})},
                       Process{{BRIDGE_PROGRAM, in_log.path(), "f", "--to", other, "--once"}}};
    for (Process& bridge : bridges) {
        const Outcome outcome = bridge.finish();
        INFO(outcome.err);
        CHECK(outcome.status == 0);
    }
    std::map<std::string, std::vector<Id>> by_sender;
    for (const std::string subject : {"s.a", "s.ab"}) {
        for (const auto& message : nats->messages(subject)) {
            by_sender[subject + json_at(message.body, {"source"})].push_back(
                Id::parse(json_at(message.body, {"id"})));
        }
    }
    CHECK(by_sender.size() == 3);
    for (const auto& [sender, stored] : by_sender) {
        CHECK(stored == ids);
    }
}

TEST_CASE_METHOD(Crossing, "a full stream holds the bridge up and loses nothing", "[replicas]") {
    const auto nats = Nats::with_three_replicas(GENERATE("", R"(,"retention":"workqueue")") +
                                                std::string{R"(,"max_msgs":20,"discard":"new")"});
    const auto ids = append(numbers(1, 30));
    Process out{to(nats->url())};
    await_warning(out, "maximum messages");
    // The next bridge knows nothing of the refusal, and is refused again.
    CHECK(stop(out).out == "sent 20 events\n");
    CHECK(sent_through() == ids.at(19));
    Process next{to(nats->url())};
    await_warning(next, "maximum messages");
    CHECK(nats->payloads() == numbers(1, 20));
    nats->keep_newest(5);
    await(next, [&] { return sent_through() == outbox.tip(); });
    CHECK(nats->payloads() == numbers(16, 30));
    CHECK(stop(next).out == "sent 10 events\n");

    // An event that went out under another message id is still known as the last one sent.
    nats->keep_newest(20);
    append(numbers(31, 36));
    Process last{to(nats->url(), {"--name", "behind", "--after", to_string(ids.at(24))})};
    await_warning(last, "maximum messages");
    nats->keep_newest(19);
    await(last, [&] { return last_sequence_of(*nats) == 36; });
    stop(last);
    CHECK(once(to(nats->url(), {"--name", "new"})).out == "sent 0 events\n");
    CHECK(nats->payloads() == numbers(17, 36));
}

TEST_CASE_METHOD(Crossing, "an event that was too large is stored once the limit is raised",
                 "[replicas]") {
    const auto nats = Nats::with_three_replicas(R"(,"max_msg_size":2000)");
    const Words payloads = numbers(1, 5) + Words{std::string(3000, '6')} + numbers(7, 20);
    const auto ids = append(payloads);
    check_refusal(run(to(nats->url())), 2, "the event " + to_string(ids.at(5)) + " is too large");
    CHECK(nats->payloads() == numbers(1, 5));
    CHECK(sent_through() == ids.at(4));
    nats->update_stream(R"(,"max_msg_size":9000)");
    once(to(nats->url()));
    CHECK(nats->payloads() == payloads);
}

TEST_CASE_METHOD(Crossing, "events that were counted as sent but refused are sent again",
                 "[replicas]") {
    // This is what version 0.1 left: its cursor at the tip, and their ids known to the server.
    const auto nats = Nats::with_three_replicas();
    append(numbers(1, 30));
    for (int number = 1; const Event& event : events_in(outbox)) {
        NatsHeaders headers{{"Nats-Msg-Id", message_id_of(outbox, event)}};
        if (number++ > 10) {
            headers["Nats-Expected-Last-Sequence"] = "1";
        }
        nats->publish("s.a", std::string{event.json()}, headers);
    }
    nats->publish("s.other", "x");
    out_log.cursors().save(outbox.key(), "b", outbox.tip(), {});
    REQUIRE(nats->payloads() == numbers(1, 10));
    const Words command = to(nats->url(), {"--name", "b"});
    CHECK_THAT(once(command).err, Contains("sent again"));
    CHECK(nats->payloads() == numbers(1, 30));

    // A message that was deleted on purpose does not come back.
    nats->client().manage("STREAM.MSG.DELETE.S", R"({"seq":31})");
    once(command);
    CHECK(nats->payloads() == numbers(1, 29));
}

TEST_CASE_METHOD(Crossing, "events that are sent again behind another's message are stored once",
                 "[replicas]") {
    const auto nats = Nats::with_three_replicas();
    const Words command = to(nats->url(), {"--name", "b"});
    const auto ids = append(numbers(1, 20));
    once(command);
    nats->add_event("21");
    out_log.cursors().save(outbox.key(), "b", ids[0], {});
    append(numbers(22, 30));
    once(command);
    CHECK(nats->payloads() == numbers(1, 30));
}

TEST_CASE_METHOD(Crossing,
                 "a bridge that stalls for longer than the duplicate window repeats nothing",
                 "[replicas]") {
    const std::chrono::milliseconds window{100};
    const std::string settings = GENERATE(false, true) ? republishing : "";
    const auto nats = Nats::with_three_replicas(duplicate_window(window) + settings);
    append(numbers(1, 1));
    Process stalled{to(nats->url())};
    await(stalled, [&] { return sent_through() == outbox.tip(); });
    stalled.freeze();
    append(numbers(2, 10));
    once(to(nats->url()));
    outlast(*nats, window);
    stalled.signal(SIGCONT);
    append(numbers(11, 12));
    await(stalled, [&] { return sent_through() == outbox.tip(); });
    CHECK(nats->payloads() == numbers(1, 12));
}

TEST_CASE_METHOD(Crossing,
                 "a follower that was away for longer than the duplicate window misses nothing",
                 "[replicas][soak]") {
    const std::chrono::milliseconds window{rounds(500, 120'000)};
    const auto nats = Nats::with_three_replicas(duplicate_window(window));
    append(numbers(1, 2));
    Process out{to(nats->url())};
    await(out, [&] { return sent_through() == outbox.tip(); });
    const std::size_t follower = (nats->leader() + 1) % 3;
    nats->kill_node(follower);
    append(numbers(3, 16));
    await(out, [&] { return sent_through() == outbox.tip(); });
    stop(out);
    outlast(*nats, window);
    nats->start_node(follower);
    nats->make_leader(follower);
    CHECK(nats->payloads() == numbers(1, 16));
}

TEST_CASE_METHOD(Crossing, "events cross a cluster whose leader and bridges are killed",
                 "[replicas][soak]") {
    const auto nats = Nats::with_three_replicas();
    const int part = static_cast<int>(rounds(300, 10'000));
    outbox.create();
    std::optional<Process> out{to(nats->url())};
    std::optional<Process> in{from(nats->url())};
    std::optional<Process> rival{to(nats->url())};

    // Each blow falls while a part is on its way.
    int count = 0;
    const auto amid_next_part = [&](const std::function<void()>& blow) {
        append(numbers(count + 1, count + part));
        await(*out, [&] { return last_sequence_of(*nats) > static_cast<std::uint64_t>(count); });
        blow();
        count += part;
    };
    amid_next_part([&] { out.emplace(to(nats->url())); });
    amid_next_part([&] { in.emplace(from(nats->url())); });
    rival.reset();
    const std::size_t leader = nats->leader();
    amid_next_part([&] { nats->kill_node(leader); });
    amid_next_part([&] {
        out.emplace(to(nats->url()));
        in.emplace(from(nats->url()));
    });
    await(*out, [&] { return sent_through() == outbox.tip(); });
    await(*in, [&] { return received() >= static_cast<std::uint64_t>(count); });
    // Catch would take minutes to print a difference.
    const bool stream_is_same = nats->payloads() == numbers(1, count);
    const bool inbox_is_same = payloads_in(inbox) == numbers(1, count);
    CHECK(stream_is_same);
    CHECK(inbox_is_same);
}

TEST_CASE_METHOD(Crossing, "a bridge that stalls on an empty subject repeats nothing",
                 "[replicas]") {
    const std::chrono::milliseconds window{100};
    const auto nats = Nats::with_three_replicas(duplicate_window(window));
    const auto ids = append(numbers(0, 0));
    // The bridge saves this position once it has looked at the stream.
    const Words command = to(nats->url(), {"--after", to_string(ids[0])});
    Process stalled{command};
    await(stalled, [&] { return sent_through() == outbox.tip(); });
    stalled.freeze();
    append(numbers(1, 5));
    once(command);
    outlast(*nats, window);
    stalled.signal(SIGCONT);
    append(numbers(6, 6));
    await(stalled, [&] { return sent_through() == outbox.tip(); });
    CHECK(nats->payloads() == numbers(1, 6));
}

TEST_CASE_METHOD(Crossing, "the feed's last message is found behind those of other publishers",
                 "[replicas]") {
    const std::chrono::milliseconds window{100};
    const auto nats = Nats::with_three_replicas(duplicate_window(window));
    const Words command = to(nats->url(), {"--name", "b"});
    const auto ids = append(numbers(1, 20));
    once(command);
    for (const std::string& data : numbers(21, 30)) {
        nats->add_event(data);
        nats->publish("s.other", "x");
    }
    // A bridge that is killed during a batch leaves its cursor behind.
    out_log.cursors().save(outbox.key(), "b", ids[0], {});
    outlast(*nats, window);
    append(numbers(31, 35));
    once(command);
    CHECK(nats->payloads() == numbers(1, 35));
}

TEST_CASE_METHOD(Crossing, "every bridge fills a stream that was created anew", "[replicas]") {
    const auto nats = Nats::with_three_replicas();
    const Words first = to(nats->url(), {"--name", "a"});
    const Words second = to(nats->url() + "b", {"--name", "b"});
    append(numbers(1, 10));
    once(first);
    once(second);
    nats->wipe();
    nats->publish("s.other", "x");
    SECTION("it has removed nothing") {
        once(first);
        once(second);
        CHECK(nats->payloads_on("s.ab") == numbers(1, 10));
    }
    SECTION("it has removed messages, which may have been the feed's") {
        nats->keep_newest(0);
        check_refusal(fails(first + Words{"--on-gap", "stop"}), 1, "may never have had");
        CHECK_THAT(once(first).err, Contains("may never have had"));
        out_log.cursors().save(outbox.key(), "a", {}, {});
        once(first);
    }
    CHECK(nats->payloads() == numbers(1, 10));
}

TEST_CASE_METHOD(Crossing, "a running bridge fills a republishing stream that was created anew",
                 "[replicas]") {
    const auto nats = Nats::with_three_replicas(republishing);
    append(numbers(1, 10));
    Process out{to(nats->url())};
    await(out, [&] { return sent_through() == outbox.tip(); });
    nats->client().manage("STREAM.DELETE.S");
    nats->create_stream(republishing);
    for (int left = GENERATE(0, 12); left > 0; --left) {
        nats->publish("s.other", "x");
    }
    append(numbers(11, 15));
    await(out, [&] { return sent_through() == outbox.tip(); });
    CHECK(nats->payloads() == numbers(1, 15));
}

TEST_CASE_METHOD(Crossing, "a stream that is created anew during a batch gets every event") {
    const auto nats = Nats::with_stream(republishing);
    append(numbers(1, 1500));
    Process out{to(nats->url())};
    await(out, [&] { return last_sequence_of(*nats) > 5; });
    out.freeze();
    nats->client().manage("STREAM.DELETE.S");
    nats->create_stream(republishing);
    out.signal(SIGCONT);
    append({"1501"});
    await(out, [&] { return sent_through() == outbox.tip(); });
    // The event that was on its way may come first.
    const Words held = nats->payloads();
    CHECK(held.size() == 1501);
    CHECK(std::set(held.begin(), held.end()).size() == 1501);
}

} // namespace feedlog::test
