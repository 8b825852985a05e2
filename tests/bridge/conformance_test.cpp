// What holds for every transport.

#include "bridge/crossing.hpp"
#include "internal/decoding.hpp"
#include "support/scripted_server.hpp"

#include <feedlog/files.hpp>

#include <sched.h>

namespace feedlog::test {
namespace {

std::unique_ptr<Broker> start_broker(const std::string& kind) {
    UNSCOPED_INFO(kind);
    return kind == "nats" ? std::unique_ptr<Broker>{Nats::with_stream()}
                          : std::make_unique<Redis>();
}

#define EACH_BROKER start_broker(GENERATE("nats", "redis"))

/// Every member but those that tell which feed holds the event.
std::map<std::string, std::string> content_of(const Event& event) {
    std::map<std::string, std::string> content;
    for (const JsonMember& member : members_of(event.json())) {
        if (member.name != "id" && member.name != "originid") {
            content.emplace(member.name, member.value);
        }
    }
    return content;
}

} // namespace

TEST_CASE_METHOD(Crossing, "every kind of event crosses unchanged") {
    const auto broker = EACH_BROKER;
    outbox.append(Drafts::parse(R"(
        {"type":"none"} {"type":"null","data":null} {"type":"empty","data":""}
        {"type":"spelling","data":{"b":19.990,"a":[1e400,"\u00e9\/\r\n"]},"id":"mine"}
        {"type":"bytes","data_base64":"AP8=","datacontenttype":"image/png"}
        {"type":"é \" ü","subject":"a:b%","dataschema":"urn:x","time":"2020-01-01T00:00:00+02:00"}
        {"type":"typed","yes":true,"n":-5,"text":"5","extensions":"x","0":"zero"}
        {"type":"gone","method":"DELETE","subject":"s"}
        {"type":"text","datacontenttype":"text/plain","data":"PUB x 1\r\n*1\r\n"})"));
    CHECK(once(to(broker->url())).out == "sent 9 events\n");
    CHECK(once(from(broker->url(), {"--json"})).out == "{\"received\":9}\n");
    const auto sent = events_in(outbox);
    const auto got = events_in(inbox);
    REQUIRE(got.size() == sent.size());
    for (std::size_t index = 0; index < sent.size(); ++index) {
        CHECK(content_of(got[index]) == content_of(sent[index]));
    }
    CHECK(got[3].attribute("originid") == "mine");
    CHECK(once(to(broker->url())).out == "sent 0 events\n");
    CHECK(once(from(broker->url())).out == "received 0 events\n");
}

TEST_CASE_METHOD(Crossing,
                 "bridges follow through a restart of the broker until they are stopped") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 3));
    Process out{to(broker->url())};
    Process in{from(broker->url())};
    await(in, [&] { return received() == 3; });
    await(out, [&] { return sent_through() == outbox.tip(); });
    const Position before = sent_through();
    broker->kill();
    append(numbers(4, 6));
    await_warning(out, "cannot connect");
    CHECK(sent_through() == before);
    broker->start();
    await(in, [&] { return received() == 6; });
    CHECK(stop(out).out == "sent 6 events\n");
    CHECK(stop(in).out == "received 6 events\n");
    CHECK(payloads_in(inbox) == numbers(1, 6));
    CHECK(sent_through() == outbox.tip());
}

TEST_CASE_METHOD(Crossing, "bridges that race and are killed carry each event once and in order") {
    const auto broker = EACH_BROKER;
    constexpr int each = 500;
    for (int round = 0; round < 4; ++round) {
        const std::uint64_t before = received();
        append(numbers(round * each + 1, (round + 1) * each));
        const std::array bridges{Process{to(broker->url())}, Process{to(broker->url())},
                                 Process{from(broker->url())}, Process{from(broker->url())}};
        await(bridges[2], [&] { return received() > before; });
    }
    once(to(broker->url()));
    once(from(broker->url()));
    CHECK(broker->payloads() == numbers(1, 4 * each));
    CHECK(payloads_in(inbox) == numbers(1, 4 * each));
}

TEST_CASE_METHOD(Crossing,
                 "a restart resumes from the broker's last message and not from the cursor") {
    const auto broker = EACH_BROKER;
    const auto ids = append(numbers(1, 3));
    const Words command = to(broker->url(), {"--name", "b"});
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
    const auto broker = EACH_BROKER;
    append(numbers(1, 3));
    once(to(broker->url()));
    broker->keep_newest(0);
    append(numbers(4, 4));
    once(to(broker->url()));
    CHECK(broker->payloads() == numbers(4, 4));
}

TEST_CASE_METHOD(Crossing, "events that the feed lost before they were sent are a gap") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(broker->url()));
    append(numbers(2, 4));
    outbox.trim({.keep = 1});
    check_refusal(fails(to(broker->url(), {"--on-gap", "stop"})), 1, "were removed");
    CHECK_THAT(once(to(broker->url())).err, Contains("were removed"));
    CHECK(broker->payloads() == Words{"1", "4"});
}

TEST_CASE_METHOD(Crossing, "events that were sent and then lost to a restore are reported") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(broker->url()));
    backup(out_log, scratch / "restored");
    append(numbers(2, 2));
    once(to(broker->url()));
    Log::open(scratch / "restored").feed("f").append({.type = "t", .data = "3"});
    const Words command{BRIDGE_PROGRAM, scratch / "restored", "f", "--to", broker->url()};
    check_refusal(fails(command + Words{"--on-gap", "stop"}), 1, "rewound");
    CHECK_THAT(once(command).err, Contains("rewound"));
    CHECK(once(command).err.empty());
    CHECK(broker->payloads() == numbers(1, 3));
}

TEST_CASE_METHOD(Crossing, "messages that the broker lost before they were read are a gap") {
    const auto broker = EACH_BROKER;
    broker->add_event("0");
    broker->add_event("1");
    broker->keep_newest(1);
    CHECK(once(from(broker->url(), {"--on-gap", "stop"})).err.empty());
    broker->add_event("2");
    broker->keep_newest(1);
    CHECK(once(from(broker->url(), {"--on-gap", "stop"})).err.empty());

    const Id read = inbox.tip();
    broker->add_event("3");
    broker->add_event("4");
    const std::size_t kept = GENERATE(0U, 1U);
    broker->keep_newest(kept);
    check_refusal(fails(from(broker->url(), {"--on-gap", "stop"})), 1, "unread");
    CHECK_THAT(once(from(broker->url())).err, Contains("unread"));
    CHECK(inbox.read({.after = read}).gap());
    CHECK(payloads_in(inbox, read) == Words(kept, "4"));
    CHECK(once(from(broker->url())).err.empty());
}

TEST_CASE_METHOD(Crossing,
                 "a message that is no event stops the bridge until it is wrapped or passed") {
    const auto broker = EACH_BROKER;
    broker->add_event("1");
    const std::string junk = broker->add_junk();
    broker->add_event("3");
    check_refusal(run(from(broker->url())), 2, ' ' + junk + " cannot be stored as an event");
    CHECK(payloads_in(inbox) == Words{"1"});
    SECTION("wrapped") {
        once(from(broker->url(), {"--type", "raw"}));
        const auto events = events_in(inbox);
        REQUIRE(events.size() == 3);
        CHECK(events[1].type() == "raw");
        CHECK(events[2].type() == "t");
    }
    SECTION("passed") {
        once(from(broker->url(), {"--after", junk}));
        once(from(broker->url(), {"--after", junk}));
        CHECK(payloads_in(inbox) == Words{"1", "3"});
    }
}

TEST_CASE_METHOD(Crossing, "an event past the size limit stops the bridge and is never wrapped") {
    const auto broker = EACH_BROKER;
    broker->add_event(json_string(std::string(2000, 'x')));
    check_refusal(fails(from(broker->url(), {"--max-event-size", "1000", "--type", "raw"})), 2,
                  "Raise --max-event-size");
    once(from(broker->url(), {"--max-event-size", "3000"}));
    CHECK(received() == 1);
}

TEST_CASE_METHOD(Crossing, "a broker that has lost everything does not hide a gap in the feed") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(broker->url()));
    append(numbers(2, 4));
    outbox.trim({.keep = 1});
    broker->wipe();
    check_refusal(fails(to(broker->url(), {"--on-gap", "stop"})), 1, "were removed");
    CHECK_THAT(once(to(broker->url())).err, Contains("were removed"));
    CHECK(broker->payloads() == Words{"4"});
}

TEST_CASE_METHOD(Crossing, "a stream that was empty at the first run can have a gap") {
    const auto broker = EACH_BROKER;
    if (const auto* const redis = dynamic_cast<const Redis*>(broker.get())) {
        redis->ask({"XGROUP", "CREATE", Redis::key, "g", "$", "MKSTREAM"});
    }
    once(from(broker->url()));
    broker->add_event("1");
    broker->add_event("2");
    broker->keep_newest(1);
    check_refusal(fails(from(broker->url(), {"--on-gap", "stop"})), 1, "unread");
}

TEST_CASE_METHOD(Crossing, "a stream that was created anew and trimmed does not pass for the old") {
    const auto broker = EACH_BROKER;
    for (const std::string& data : numbers(1, 3)) {
        broker->add_event(data);
    }
    once(from(broker->url()));
    broker->wipe();
    const bool is_redis = broker->url().starts_with("redis");
    for (const std::string& data : numbers(11, is_redis ? 13 : 14)) {
        broker->add_event(data);
    }
    broker->keep_newest(1);
    check_refusal(fails(from(broker->url(), {"--on-gap", "stop"})), is_redis ? 1 : 2,
                  is_redis ? "unread" : "is newer");
    CHECK(payloads_in(inbox) == numbers(1, 3));
}

TEST_CASE_METHOD(Crossing, "a feed with another history than the broker's is not passed over") {
    const auto broker = EACH_BROKER;
    outbox.append(events_with_ids({{9, 0}}));
    once(to(broker->url()));
    outbox.drop();
    outbox.append(events_with_ids({{5, 0}}));
    check_refusal(fails(to(broker->url())), 2, "--after 9-0");
    CHECK(sent_through().is_oldest());
    once(to(broker->url(), {"--after", "9-0"}));
}

TEST_CASE_METHOD(Crossing, "another spelling of the host does not start a second cursor unasked") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(broker->url()));
    std::string respelled = broker->url();
    respelled.replace(respelled.find("127.0.0.1"), 9, "localhost");
    check_refusal(fails(to(respelled)), 2, "--name");
    CHECK(once(to(respelled, {"--name", broker->url()})).out == "sent 0 events\n");
    CHECK(out_log.cursors().list(outbox.key()).size() == 1);
}

TEST_CASE_METHOD(Crossing, "a dropped feed is filled again from the start") {
    const auto broker = EACH_BROKER;
    broker->add_event("1");
    once(from(broker->url()));
    inbox.drop();
    once(from(broker->url()));
    CHECK(payloads_in(inbox) == Words{"1"});
}

TEST_CASE_METHOD(Crossing, "a bridge waits for room in a full file") {
    const auto broker = EACH_BROKER;
    in_log.set_max_file_bytes(256 << 10);
    broker->add_event(json_string(std::string(400'000, 'x')));
    Process in{from(broker->url())};
    await_warning(in, "size cap");
    in_log.set_max_file_bytes({});
    await(in, [&] { return received() == 1; });
    stop(in);
}

TEST_CASE_METHOD(Crossing,
                 "a message is not offered for passing until those before it are stored") {
    const auto broker = EACH_BROKER;
    in_log.set_max_file_bytes(256 << 10);
    broker->add_event(json_string(std::string(400'000, 'x')));
    broker->add_junk();
    const Outcome outcome = fails(from(broker->url()));
    CHECK_THAT(outcome.err, Contains("size cap") && !Contains("--after"));
    in_log.set_max_file_bytes({});
    check_refusal(fails(from(broker->url())), 2, "--after");
    CHECK(received() == 1);
}

TEST_CASE_METHOD(Crossing, "a password comes from the URL or the environment and is never shown") {
    const auto broker = EACH_BROKER;
    broker->kill();
    broker->start(broker->with_password("p@ss,/word"));
    append(numbers(1, 1));
    for (const char* user_info : {"", "default:secret@"}) {
        const Outcome refused = run(to(broker->url(user_info)));
        CHECK(refused.status == 1);
        CHECK_THAT(refused.err,
                   Contains("Authorization") || Contains("NOAUTH") || Contains("WRONGPASS"));
        CHECK_THAT(refused.err, !Contains("secret"));
    }
    once(to(broker->url("default:p%40ss,%2Fword@")));
    once(Words{"env", "FEEDLOG_BROKER_PASSWORD=p@ss,/word"} + from(broker->url("default@")));
    CHECK(received() == 1);
    CHECK(out_log.cursors().list(outbox.key()).at(0).name == broker->url());
}

TEST_CASE_METHOD(Crossing, "TLS checks the broker's certificate and shows the bridge's") {
    const auto broker = EACH_BROKER;
    const Certificate server{scratch / "server", "IP:127.0.0.1"};
    const Certificate elsewhere{scratch / "elsewhere", "DNS:example.test"};
    const Certificate client{scratch / "client", "DNS:client"};
    const Words identity{"--tls-cert", client.pem, "--tls-key", client.key};
    append(numbers(1, 1));
    broker->kill();
    broker->start(broker->with_tls(elsewhere.pem, elsewhere.key, client.pem));
    check_refusal(run(to(broker->url(), identity + Words{"--ca-cert", elsewhere.pem})), 1,
                  "certificate");

    broker->kill();
    broker->start(broker->with_tls(server.pem, server.key, client.pem));
    check_refusal(run(to(broker->url(), identity)), 1, "certificate");
    CHECK(fails(to(broker->url(), {"--ca-cert", server.pem})).status == 1);
    check_refusal(run(to(broker->url(), {"--ca-cert", scratch / "none"})), 2, "none");
    once(to(broker->url(), identity + Words{"--ca-cert", server.pem}));
    once(from(broker->url(), identity + Words{"--ca-cert", server.pem}));
    CHECK(received() == 1);
}

TEST_CASE_METHOD(Crossing, "a broker that is away fails one run and delays a bridge that follows") {
    const auto broker = EACH_BROKER;
    broker->kill();
    append(numbers(1, 1));
    check_refusal(fails(to(broker->url())), 1, "cannot connect");
    CHECK(out_log.cursors().list(outbox.key()).empty());
    Process out{to(broker->url())};
    await_warning(out, "cannot connect");
    outbox.configure({.max_events = 1, .keep_unconsumed = true});
    append(numbers(2, 3));
    CHECK(outbox.info().count == 3);
    CHECK(stop(out).out == "sent 0 events\n");
}

TEST_CASE_METHOD(Crossing, "a bridge in runs as a batch job unless it was given another policy") {
    const auto policy_under = [&](const std::string& flag) {
        const Process bridge{Words{"chrt", flag, "0"} +
                             from(fmt::format("nats://127.0.0.1:{}/s", free_port()))};
        await_warning(bridge, "cannot connect");
        return ::sched_getscheduler(bridge.pid());
    };
    CHECK(policy_under("--other") == SCHED_BATCH);
    CHECK(policy_under("--idle") == SCHED_IDLE);
}

TEST_CASE_METHOD(Crossing, "bad usage of the bridge is refused with its cause") {
    outbox.create();
    const std::string nats = fmt::format("nats://127.0.0.1:{}/s", free_port());
    const std::string redis_host = fmt::format("redis://127.0.0.1:{}/", free_port());
    const std::string redis = redis_host + "k";
    const std::vector<std::pair<Words, std::string>> cases{
        {{BRIDGE_PROGRAM}, "see `feedlog-bridge --help`"},
        {{BRIDGE_PROGRAM, scratch / "out", "f"}, "--to and --from"},
        {to(nats, {"--from", nats}), "--to and --from"},
        {to("http://127.0.0.1/s"), "must start with nats://"},
        {to("nats://127.0.0.1"), "must end in a subject"},
        {to("redis://:pa/ss@127.0.0.1/k"), "percent-encode"},
        {to("redis://127.0.0.1:99999/k"), "host and port"},
        {to(redis_host + "0"), "--database 0"},
        {from(redis_host + "12/orders"), "--database 12"},
        {to(redis_host + "3?timeout=5", {"--database", "3"}), "must end in the stream's key"},
        {to(nats + " x"), "is not a subject"},
        {to(nats + ".*"), "no wildcard"},
        {to(nats, {"--type", "t"}), "are for --from"},
        {to(nats, {"--database", "1"}), "is for Redis"},
        {to(redis, {"--creds", "x"}), "is for NATS"},
        {to(nats, {"--creds", scratch / "none"}), "credentials file"},
        {to(nats, {"--after", "17982000000000-0"}), "in the future"},
        {to(nats, {"nats://user:secret@127.0.0.1/s"}), "nats://...@127.0.0.1/s"},
        {to(redis, {"--tls-cert", "x"}), "go together"},
        {from(nats, {"--after", "1-0"}), "1-0"},
        {from(redis, {"--after", "7"}), "\"7\""},
    };
    for (const auto& [command, cause] : cases) {
        check_refusal(fails(command), 2, cause);
    }
    check_refusal(run({BRIDGE_PROGRAM, scratch / "out", "typo", "--to", nats}), 1, "typo");
    CHECK_THAT(run({BRIDGE_PROGRAM, "--help"}).out, Contains("Usage: feedlog-bridge FILE FEED"));
}

TEST_CASE_METHOD(Crossing, "tombstones that expired before a bridge began are no gap") {
    const auto broker = EACH_BROKER;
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
    const Words command = to(broker->url(), {"--name", "b", "--on-gap", "stop"});
    once(command);
    out_log.cursors().save(outbox.key(), "b", ids[0], {});
    once(command);
    // Catch would take minutes to print a difference.
    const bool same = broker->payloads() == payloads;
    CHECK(same);

    expire_a_tombstone();
    check_refusal(fails(command), 1, "were removed");
}

} // namespace feedlog::test
