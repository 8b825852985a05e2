// What holds for every broker.

#include "bridge/crossing.hpp"
#include "brokers/kafka.hpp"
#include "brokers/postgres.hpp"
#include "brokers/rabbitmq.hpp"
#include "internal/decoding.hpp"
#include "support/scripted_server.hpp"

namespace feedlog::test {
namespace {

std::unique_ptr<Broker> start_broker(const std::string& kind) {
    if (kind == "nats") {
        return Nats::with_stream();
    }
    if (kind == "redis") {
        return std::make_unique<Redis>();
    }
    if (kind == "postgres") {
        return std::make_unique<Postgres>();
    }
    return kind == "kafka" ? std::unique_ptr<Broker>{std::make_unique<Kafka>()}
                           : std::make_unique<RabbitMq>();
}

#define EACH_BROKER                                                                                \
    start_broker(GENERATE("nats", "redis", "postgres", "rabbitmq", "kafka"));                      \
    INFO(broker->url())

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

TEST_CASE_METHOD(Crossing, "every kind of event crosses unchanged", "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    outbox.append(Drafts::parse(R"(
        {"type":"none"} {"type":"null","data":null} {"type":"empty","data":""}
        {"type":"spelling","data":{"b":19.990,"a":[1e400,"\u00e9\/\r\n"]},"id":"mine"}
        {"type":"bytes","data_base64":"AP8=","datacontenttype":"image/png"}
        {"type":"é \" ü","subject":"a:b%","dataschema":"urn:x","time":"2020-01-01T00:00:00+02:00"}
        {"type":"typed","yes":true,"n":-5,"text":"5","extensions":"x","0":"zero"}
        {"type":"gone","method":"DELETE","subject":"s"}
        {"type":"text","datacontenttype":"text/plain","data":"PUB x 1\r\n*1\r\n"})"));
    CHECK(once(to(*broker)).out == "sent 9 events\n");
    CHECK(once(from(*broker, {"--json"})).out == "{\"received\":9}\n");
    const auto sent = events_in(outbox);
    const auto got = events_in(inbox);
    REQUIRE(got.size() == sent.size());
    for (std::size_t index = 0; index < sent.size(); ++index) {
        CHECK(content_of(got[index]) == content_of(sent[index]));
    }
    CHECK(got[3].attribute("originid") == "mine");
    CHECK(once(to(*broker)).out == "sent 0 events\n");
    CHECK(once(from(*broker)).out == "received 0 events\n");
}

TEST_CASE_METHOD(Crossing, "bridges follow through a restart of the broker until they are stopped",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 3));
    Process out{to(*broker)};
    Process in{from(*broker)};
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

TEST_CASE_METHOD(Crossing, "bridges that race and are killed carry the events in order",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    constexpr int each = 500;
    for (int round = 0; round < 4; ++round) {
        const std::uint64_t before = received();
        append(numbers(round * each + 1, (round + 1) * each));
        const std::array bridges{Process{to(*broker)}, Process{to(*broker)}, Process{from(*broker)},
                                 Process{from(*broker)}};
        await(bridges[2], [&] { return received() > before; });
    }
    once(to(*broker));
    once(from(*broker));
    const Words held = broker->payloads();
    const Words all = numbers(1, 4 * each);
    CHECK((broker->knows_position() ? held : without_repeats(held)) ==
          (broker->keeps_messages() ? all : Words{}));
    CHECK(payloads_in(inbox) == (broker->keeps_messages() ? held : all));
}

TEST_CASE_METHOD(Crossing, "a bridge out that is killed in mid-transfer leaves no event out",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    constexpr int each = 300;
    for (int round = 0; round < 3; ++round) {
        const Position before = sent_through();
        append(numbers(2 * round * each + 1, (2 * round + 1) * each));
        Process out{to(*broker)};
        await(out, [&] { return sent_through() != before; });
        append(numbers((2 * round + 1) * each + 1, (2 * round + 2) * each));
    }
    once(to(*broker));
    const Words held = broker->payloads();
    CHECK((broker->knows_position() ? held : without_repeats(held)) == numbers(1, 6 * each));
}

TEST_CASE_METHOD(Crossing, "a broker that crashes in mid-transfer costs no event", "[rabbitmq]") {
    // NATS and Redis may lose what they have acknowledged, which their own tests cover.
    const auto broker = start_broker(GENERATE("postgres", "rabbitmq", "kafka"));
    const Words all = numbers(1, 1000);
    append({all.begin(), all.begin() + 500});
    Process out{to(*broker)};
    Process in{from(*broker)};
    await(in, [&] { return received() > 0; });
    append({all.begin() + 500, all.end()});
    broker->kill();
    broker->start();
    await(out, [&] { return sent_through() == outbox.tip(); });
    stop(in);
    once(from(*broker));
    CHECK(payloads_in(inbox) == (broker->keeps_messages() ? broker->payloads() : all));
    CHECK(without_repeats(payloads_in(inbox)) == all);
}

TEST_CASE_METHOD(Crossing, "a bridge waits for room in a full broker", "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(*broker));
    const Position before = sent_through();
    broker->set_full(true);
    append(numbers(2, 4));
    Process out{to(*broker)};
    await_warning(out, "trying again");
    CHECK(sent_through() == before);
    broker->set_full(false);
    await(out, [&] { return sent_through() == outbox.tip(); });
    stop(out);
    CHECK(broker->payloads() == numbers(1, 4));
}

TEST_CASE_METHOD(Crossing, "an event that is too large for the broker stops the bridge there",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(*broker));
    broker->limit_size();
    Drafts large{{.max_event_bytes = 2 << 20}};
    large.add({.type = "t", .data = json_string(std::string(1'100'000, 'x'))});
    const std::string id = to_string(outbox.append(large).ids.at(0));
    const Outcome refused = fails(to(*broker));
    check_refusal(refused, 2, "--after");
    CHECK_THAT(refused.err, Contains("event " + id));
    append(numbers(3, 3));
    once(to(*broker, {"--after", id}));
    CHECK(broker->payloads() == Words{"1", "3"});
}

TEST_CASE_METHOD(Crossing, "another writer makes the bridge lose nothing", "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(*broker));
    broker->add_event("0");
    append(numbers(2, 3));
    // A Redis stream has the feed's ids, and so has no place for those of others.
    if (broker->url().starts_with("redis")) {
        check_refusal(fails(to(*broker)), 2, "another writer");
        CHECK(broker->payloads() == Words{"1", "0"});
    } else {
        once(to(*broker));
        CHECK(broker->payloads() == Words{"1", "0", "2", "3"});
    }
}

TEST_CASE_METHOD(Crossing, "events that the feed lost before they were sent are a gap",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(*broker));
    append(numbers(2, 4));
    outbox.trim({.keep = 1});
    check_refusal(fails(to(*broker, {"--on-gap", "stop"})), 1, "were removed");
    CHECK_THAT(once(to(*broker)).err, Contains("were removed"));
    CHECK(broker->payloads() == Words{"1", "4"});
}

TEST_CASE_METHOD(Crossing,
                 "a message that is no event stops the bridge until it is wrapped or passed",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    broker->add_event("1");
    const std::string junk = broker->add_junk();
    broker->add_event("3");
    check_refusal(run(from(*broker)), 2, ' ' + junk + " cannot be stored as an event");
    CHECK(payloads_in(inbox) == Words{"1"});
    SECTION("wrapped") {
        once(from(*broker, {"--type", "raw"}));
        const auto events = events_in(inbox);
        REQUIRE(events.size() == 3);
        CHECK(events[1].type() == "raw");
        CHECK(events[2].type() == "t");
    }
    SECTION("passed") {
        const Words flags = broker->pass_over(junk);
        once(from(*broker, flags));
        once(from(*broker, flags));
        CHECK(payloads_in(inbox) == Words{"1", "3"});
    }
}

TEST_CASE_METHOD(Crossing, "an event past the size limit stops the bridge and is never wrapped",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    broker->add_event(json_string(std::string(2000, 'x')));
    check_refusal(fails(from(*broker, {"--max-event-size", "1000", "--type", "raw"})), 2,
                  "Raise --max-event-size");
    once(from(*broker, {"--max-event-size", "3000"}));
    CHECK(received() == 1);
}

TEST_CASE_METHOD(Crossing, "another spelling of the host does not start a second cursor unasked",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    append(numbers(1, 1));
    once(to(*broker));
    std::string respelled = broker->url();
    respelled.replace(respelled.find("127.0.0.1"), 9, "localhost");
    check_refusal(fails(to(respelled, broker->flags())), 2, "--name");
    const std::string name = out_log.cursors().list(outbox.key()).at(0).name;
    CHECK(once(to(respelled, broker->flags() + Words{"--name", name})).out == "sent 0 events\n");
    CHECK(out_log.cursors().list(outbox.key()).size() == 1);
}

TEST_CASE_METHOD(Crossing, "a bridge waits for room in a full file", "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    in_log.set_max_file_bytes(256 << 10);
    broker->add_event(json_string(std::string(400'000, 'x')));
    Process in{from(*broker)};
    await_warning(in, "size cap");
    in_log.set_max_file_bytes({});
    await(in, [&] { return received() == 1; });
    stop(in);
}

TEST_CASE_METHOD(Crossing, "a message is not offered for passing until those before it are stored",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    in_log.set_max_file_bytes(256 << 10);
    broker->add_event(json_string(std::string(400'000, 'x')));
    broker->add_junk();
    const Outcome outcome = fails(from(*broker));
    CHECK_THAT(outcome.err, Contains("size cap") && !Contains("cannot be stored"));
    in_log.set_max_file_bytes({});
    check_refusal(fails(from(*broker)), 2, "cannot be stored");
    CHECK(received() == 1);
}

TEST_CASE_METHOD(Crossing, "a password comes from the URL or the environment and is never shown",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    broker->require_password("p@ss,/word");
    append(numbers(1, 1));
    const Words flags = broker->flags();
    // Kafka closes the connection of a client that does not log in, and gives no reason.
    const bool is_kafka = broker->url().starts_with("kafka");
    for (const char* user_info : {is_kafka ? "nobody:x@" : "", "default:secret@"}) {
        const Outcome refused = run(to(broker->url(user_info), flags));
        CHECK(refused.status == 1);
        CHECK_THAT(refused.err, Contains("Authorization") || Contains("NOAUTH") ||
                                    Contains("WRONGPASS") || Contains("password") ||
                                    Contains("uthentication"));
        CHECK_THAT(refused.err, !Contains("secret"));
    }
    once(to(broker->url("default:p%40ss,%2Fword@"), flags));
    once(Words{"env", "FEEDLOG_BROKER_PASSWORD=p@ss,/word"} + from(broker->url("default@"), flags));
    CHECK(received() == 1);
    CHECK_THAT(out_log.cursors().list(outbox.key()).at(0).name, StartsWith(broker->url()));
}

TEST_CASE_METHOD(Crossing, "TLS checks the broker's certificate and shows the bridge's",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    const Certificate server{scratch / "server", "IP:127.0.0.1"};
    const Certificate elsewhere{scratch / "elsewhere", "DNS:example.test"};
    const Certificate issuer{scratch / "issuer", "DNS:issuer"};
    const Certificate client{scratch / "client", "DNS:client", &issuer};
    const Words identity{"--tls-cert", client.pem, "--tls-key", client.key};
    append(numbers(1, 1));
    broker->require_tls(elsewhere.pem, elsewhere.key, issuer.pem);
    check_refusal(run(to(*broker, identity + Words{"--ca-cert", elsewhere.pem})), 1, "certificate");

    broker->require_tls(server.pem, server.key, issuer.pem);
    check_refusal(run(to(*broker, identity)), 1, "certificate");
    CHECK(fails(to(*broker, {"--ca-cert", server.pem})).status == 1);
    check_refusal(run(to(*broker, {"--ca-cert", scratch / "none"})), 2, "none");
    once(to(*broker, identity + Words{"--ca-cert", server.pem}));
    once(from(*broker, identity + Words{"--ca-cert", server.pem}));
    CHECK(received() == 1);
}

TEST_CASE_METHOD(Crossing, "a broker that is away fails one run and delays a bridge that follows",
                 "[rabbitmq]") {
    const auto broker = EACH_BROKER;
    broker->kill();
    append(numbers(1, 1));
    check_refusal(fails(to(*broker)), 1, "cannot connect");
    CHECK(out_log.cursors().list(outbox.key()).empty());
    Process out{to(*broker)};
    await_warning(out, "cannot connect");
    outbox.configure({.max_events = 1, .keep_unconsumed = true});
    append(numbers(2, 3));
    CHECK(outbox.info().count == 3);
    CHECK(stop(out).out == "sent 0 events\n");
}

} // namespace feedlog::test
