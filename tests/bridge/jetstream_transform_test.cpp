// Streams that store a message under another subject than it was published to.

#include "bridge/crossing.hpp"

namespace feedlog::test {
namespace {

std::string renaming(const std::string& source, const std::string& destination) {
    return R"(,"subject_transform":{"src":)" + json_string(source) + R"(,"dest":)" +
           json_string(destination) + '}';
}

std::string url_of(const Nats& nats, const std::string& subject) {
    return nats.url().substr(0, nats.url().rfind('/') + 1) + subject;
}

} // namespace

TEST_CASE_METHOD(Crossing, "a bridge reads what was published to its subject under any transform",
                 "[replicas][nats-2.10]") {
    struct Case {
        std::string source, destination, subject;
        Words expected;
    };
    const Words published{"s.a", "s.b", "s.a.x", "s.b.x", "s.a.y"};
    const std::vector<Case> cases{
        {"s.>", "t.>", "s.a", {"0"}},
        {"", "t.>", "s.a.*", {"2", "4"}},
        {"s.a.>", "t.>", "s.>", {"0", "1", "2", "3", "4"}},
        {"s.a.>", "t.>", "s.*.x", {"2", "3"}},
        {"s.b", "t", "s.a", {"0"}},
        {"s.*.*", "t.$2.{{ Wildcard(1) }}", "s.a.x", {"2"}},
        {"s.*", "t.{{partition(3,1)}}.{{wildcard(1)}}", "s.b", {"1"}},
        {"s.*", "t.{{SliceFromLeft(1,1)}}", "s.*", {"0", "1"}},
    };
    const auto nats = Nats::with_stream();
    for (const Case& one : cases) {
        INFO(one.source << " to " << one.destination << ", reading " << one.subject);
        nats->keep_newest(0);
        nats->update_stream(renaming(one.source, one.destination));
        for (std::size_t index = 0; index < published.size(); ++index) {
            nats->publish(published[index], R"({"type":"t","data":)" + std::to_string(index) + '}');
        }
        once(from(url_of(*nats, one.subject)));
        CHECK(payloads_in(inbox) == one.expected);
        inbox.drop();
    }

    nats->update_stream(renaming("s.*", "t.{{partition(3,1)}}"));
    check_refusal(run(from(nats->url())), 2, "read all of \"s.*\"");
    nats->update_stream(renaming("s.old.*", "s.new.{{wildcard(1)}}"));
    check_refusal(run(from(url_of(*nats, "s.old.a"))), 2, "read all of \"s.new.a\"");
}

TEST_CASE_METHOD(Crossing, "events cross once and in order while a transform comes and goes",
                 "[replicas][nats-2.10]") {
    // With so short a window, only the stream's messages can tell the bridge what it has sent.
    const std::string window = R"(,"duplicate_window":100000000)";
    const auto nats = Nats::with_stream(window);
    Process in{from(nats->url())};
    await(in, [&] { return inbox.exists(); });
    int count = 0;
    for (const std::string& settings : {window, window + renaming("s.>", "t.>"), window}) {
        nats->update_stream(settings);
        const auto ids = append(numbers(count + 1, count + 3));
        count += 3;
        CHECK(once(to(nats->url(), {"--name", "b"})).out == "sent 3 events\n");
        out_log.cursors().save(outbox.key(), "b", ids[0], {});
        CHECK(once(to(nats->url(), {"--name", "b"})).out == "sent 0 events\n");
        await(in, [&] { return received() >= static_cast<std::uint64_t>(count); });
    }
    CHECK(nats->payloads_on(">") == numbers(1, 9));
    CHECK(payloads_in(inbox) == numbers(1, 9));
}

TEST_CASE_METHOD(Crossing, "messages that are unread when the transform changes still come in",
                 "[replicas][nats-2.10]") {
    const std::string window = R"(,"duplicate_window":100000000)";
    const auto nats = Nats::with_stream(window + renaming("s.>", "t.>"));
    const Words command = from(nats->url(), {"--on-gap", "stop"});
    const auto send = [&](int first, int last) {
        append(numbers(first, last));
        once(to(nats->url()));
        nats->publish("s.other", R"({"type":"t","data":0})");
    };
    send(1, 5);
    once(command);
    send(6, 10);
    nats->update_stream(window + GENERATE(renaming("s.>", "u.>"), std::string{}));
    send(11, 15);
    once(command);
    CHECK(payloads_in(inbox) == numbers(1, 15));
}

} // namespace feedlog::test
