#include "bridge/crossing.hpp"

#include <regex>

namespace feedlog::test {

TEST_CASE_METHOD(Crossing, "each message is a structured event with an id of its own") {
    const auto nats = Nats::with_stream();
    const auto ids = append(numbers(1, 3));
    once(to(nats->url()));
    const auto messages = nats->messages();
    REQUIRE(messages.size() == 3);
    for (std::size_t index = 0; index < messages.size(); ++index) {
        const std::string id = to_string(ids[index]);
        CHECK_THAT(messages[index].head, Contains("Content-Type: application/cloudevents+json") &&
                                             Contains('/' + id + "\r\n") &&
                                             !Contains("Nats-Expected-Last-Msg-Id"));
        CHECK(json_at(messages[index].body, {"id"}) == id);
    }
}

TEST_CASE_METHOD(Crossing, "a message that is too large stops the bridge at its event") {
    const auto nats =
        Nats::with_stream(GENERATE(R"(,"max_msg_size":5000)", R"(,"max_bytes":5000)"));
    const std::size_t bytes = GENERATE(6000U, 1048'500U);
    const auto ids = append({"1", json_string(std::string(bytes, 'x')), "3"});
    check_refusal(run(to(nats->url())), 2, "the event " + to_string(ids[1]) + " is too large");
    CHECK(nats->payloads() == Words{"1"});
    CHECK(sent_through() == ids[0]);
    once(to(nats->url(), {"--after", to_string(ids[1])}));
    CHECK(nats->payloads() == Words{"1", "3"});
}

TEST_CASE_METHOD(Crossing, "a stream that is missing or unfit is named") {
    append(numbers(1, 1));
    SECTION("no JetStream") {
        const Nats nats{{}};
        check_refusal(fails(to(nats.url())), 1, "--jetstream");
    }
    SECTION("no stream") {
        const Nats nats{{"--jetstream"}};
        check_refusal(run(to(nats.url())), 1, "no stream holds the subject \"s.a\"");
        check_refusal(run(from(nats.url())), 1, "no stream holds the subject \"s.a\"");
    }
    SECTION("a work queue") {
        const auto nats = Nats::with_stream(R"(,"retention":"workqueue")");
        once(to(nats->url()));
        check_refusal(run(from(nats->url())), 2, "`limits`");
    }
    SECTION("no acknowledgements") {
        check_refusal(run(to(Nats::with_stream(R"(,"no_ack":true)")->url())), 2,
                      "acknowledge nothing");
    }
}

TEST_CASE_METHOD(Crossing, "a stream that was created anew is not mistaken for the old one") {
    const auto nats = Nats::with_stream();
    nats->add_event("1");
    once(from(nats->url()));
    nats->wipe();
    check_refusal(fails(from(nats->url())), 1, "ends at sequence 0");
    nats->add_event("2");
    nats->add_event("3");
    check_refusal(run(from(nats->url())), 2, "another message at sequence 1");
    once(from(nats->url(), {"--name", "second"}));
    CHECK(payloads_in(inbox) == numbers(1, 3));
}

TEST_CASE_METHOD(Crossing, "binary mode and plain records come in from any subject of a wildcard") {
    const auto nats = Nats::with_stream();
    const NatsHeaders event{
        {"ce-specversion", "1.0"}, {"Ce-Type", "a%20b"}, {"ce-id", "7"}, {"ce-tenant", "x"}};
    const auto with = [&](const std::string& name, const std::string& value) {
        NatsHeaders headers = event;
        headers[name] = value;
        return headers;
    };
    nats->publish("s.a", R"({"total": 19.990})", with("ce-datacontenttype", "application/json"));
    nats->publish("s.b", "hello", with("content-type", "text/plain"));
    nats->publish("s.x.y", "on another subject");
    nats->publish("s.c", std::string{"\0\xff", 2}, event);
    nats->publish("s.d", R"({"type":"plain"})", {{"Nats-Msg-Id", "m"}});
    nats->publish("s.e", "{broken", {{"Content-Type", "application/json"}});
    nats->publish("s.f", "");
    once(from(fmt::format("nats://127.0.0.1:{}/s.*", nats->port()), {"--type", "raw"}));

    CHECK(payloads_in(inbox) ==
          Words{R"({"total":19.990})", R"("hello")", "", R"({"type":"plain"})", "", ""});
    const auto events = events_in(inbox);
    CHECK(events.at(0).type() == "a b");
    CHECK(events.at(0).attribute("originid") == "7");
    CHECK(events.at(0).attribute("tenant") == "x");
    CHECK(events.at(1).attribute("datacontenttype") == "text/plain");
    CHECK(events.at(2).attribute("data_base64") == "AP8=");
    CHECK(events.at(3).type() == "raw");
    CHECK(events.at(3).subject() == "s.d");
    CHECK(events.at(3).attribute("originid") == "m");
    CHECK(events.at(4).attribute("data_base64") == "e2Jyb2tlbg==");
}

TEST_CASE_METHOD(Crossing, "a message that looks like the server's signal is one like any other") {
    const std::string head = GENERATE("\r\nStatus: 503", " 503", " 100", " 100 FlowControl Request",
                                      " 100 Idle Heartbeat\r\nNats-Last-Consumer: 9");
    INFO(head);
    // A cluster takes these for signals too, and does not store them.
    const auto nats = head.starts_with(" 100 ") ? Nats::with_one_replica() : Nats::with_stream();
    nats->add_event("1");
    nats->publish("s.other", "");
    nats->publish_head("NATS/1.0" + head);
    nats->publish_head("NATS/1.0" + head);
    nats->add_event("2");
    nats->add_event("3");
    nats->publish_head("NATS/1.0" + head);
    check_refusal(run(from(nats->url())), 2, "sequence 3 cannot be stored as an event");
    CHECK(payloads_in(inbox) == Words{"1"});
    CHECK(once(from(nats->url(), {"--type", "raw"})).err.empty());
    CHECK(payloads_in(inbox) == Words{"1", "", "", "2", "3", ""});
}

TEST_CASE_METHOD(Crossing, "messages that look like signals use up no consumers") {
    const auto nats = Nats::with_stream(R"(,"max_consumers":1)");
    for (const std::string& data : numbers(1, 5)) {
        nats->publish_head("NATS/1.0 100");
        nats->add_event(data);
    }
    CHECK(once(from(nats->url(), {"--type", "raw"})).err.empty());
    CHECK(received() == 10);
}

TEST_CASE_METHOD(Crossing, "a missed message is not looked for in a stream that was created anew") {
    const auto nats = Nats::with_stream();
    nats->add_event("1");
    Process in{from(nats->url(), {"--type", "raw"})};
    await(in, [&] { return received() == 1; });
    in.freeze();
    nats->publish_head("NATS/1.0 503");
    await(in, [&] {
        const std::string list = nats->client().manage("CONSUMER.LIST.S");
        return list.find(R"("delivered":{"consumer_seq":2)") != std::string::npos;
    });
    nats->wipe();
    nats->add_event("11");
    nats->add_event("12");
    in.signal(SIGCONT);
    check_refusal(in.finish(), 2, "holds another message at sequence");
    // From some servers the empty message comes through, and so is not missed.
    Words payloads = payloads_in(inbox);
    std::erase(payloads, "");
    CHECK(payloads == Words{"1"});
}

TEST_CASE_METHOD(Crossing, "a token goes in the URL or in the environment") {
    const auto nats = Nats::with_stream();
    nats->kill();
    nats->start({"--auth", "right"});
    append(numbers(1, 1));
    check_refusal(run(to(nats->url("wrong@"))), 1, "Authorization");
    once(to(nats->url("right@")));
    once(Words{"env", "FEEDLOG_BROKER_PASSWORD=right"} + from(nats->url()));
    CHECK(received() == 1);
}

TEST_CASE_METHOD(Crossing, "a credentials file admits its user and no stranger") {
    REQUIRE(run({"node", NATS_ACCOUNTS, scratch.path()}).status == 0);
    const Nats nats{{"--jetstream", "--config", scratch / "conf"}};
    const std::string creds = scratch / "user.creds";
    NatsClient{nats.port(), creds}.manage("STREAM.CREATE.S", R"({"name":"S","subjects":["s.a"]})");
    append(numbers(1, 1));
    check_refusal(run(to(nats.url())), 1, "Authorization");
    const auto refusals = [&] {
        const std::string log = nats.process().errors();
        const std::regex refusal{"authentication error"};
        return std::distance(std::sregex_iterator{log.begin(), log.end(), refusal}, {});
    };
    const auto before = refusals();
    check_refusal(run(to(nats.url(), {"--creds", scratch / "stranger.creds"})), 1, "Authorization");
    // One refusal proves nothing, since nats.c now and then leaves out the signature.
    CHECK(eventually([&] { return refusals() >= before + 4; }));
    for (const std::string ending : {"\r", " "}) {
        write_file(scratch / "edited", run({"sed", "s/$/" + ending + '/', creds}).out);
        check_refusal(run(to(nats.url(), {"--creds", scratch / "edited"})), 2, "end of a line");
    }
    once(to(nats.url(), {"--creds", creds}));
    once(from(nats.url(), {"--creds", creds}));
    CHECK(payloads_in(inbox) == Words{"1"});
}

TEST_CASE_METHOD(Crossing, "a subject that the bridge may not use is named") {
    const auto nats = Nats::with_stream();
    write_file(
        scratch / "conf",
        R"(authorization { users = [{user: u, password: p, permissions: {publish: {deny: "s.>"}}}] })");
    nats->kill();
    nats->start({"--config", scratch / "conf"});
    append(numbers(1, 1));
    check_refusal(run(to(nats->url("u:p@"))), 1, "Permissions Violation");
}

TEST_CASE_METHOD(Crossing, "a backlog larger than the server's flow control window comes in") {
    const auto nats = Nats::with_stream();
    append(Words(100, json_string(std::string(400'000, 'x'))));
    once(to(nats->url()));
    CHECK(once(from(nats->url())).err.empty());
    // Catch would take minutes to print a difference.
    const bool same = payloads_in(inbox) == payloads_in(outbox);
    CHECK(same);
}

TEST_CASE_METHOD(Crossing, "a delete marker is passed over") {
    const auto nats = Nats::with_stream();
    const NatsHeaders marker{{"Nats-Marker-Reason", "MaxAge"}};
    nats->add_event("1");
    nats->publish("s.a", "", marker);
    nats->add_event("2");
    nats->publish("s.a", "", marker);
    CHECK(once(from(nats->url(), GENERATE(Words{}, Words{"--type", "raw"}))).err.empty());
    CHECK(payloads_in(inbox) == numbers(1, 2));
}

TEST_CASE_METHOD(Crossing,
                 "the marker that the server leaves for an expired message is passed over",
                 "[replicas][nats-2.11]") {
    const auto nats =
        Nats::with_stream(R"(,"allow_msg_ttl":true,"subject_delete_marker_ttl":1000000000)");
    nats->publish("s.a", one_event, {{"Nats-TTL", "1s"}});
    Process in{from(nats->url())};
    await(in, [&] {
        return json_at(nats->client().manage("STREAM.INFO.S"), {"state", "last_seq"}) == "2";
    });
    nats->add_event("3");
    await(in, [&] { return received() > 0 && payloads_in(inbox).back() == "3"; });
    stop(in);
}

TEST_CASE_METHOD(Crossing, "a stream's limits for its consumers do not hold the bridge back",
                 "[replicas][nats-2.10]") {
    const auto nats = Nats::with_stream(
        R"(,"consumer_limits":{"max_ack_pending":2,"inactive_threshold":3000000000})");
    append(numbers(1, 50));
    once(to(nats->url()));
    once(from(nats->url()));
    CHECK(payloads_in(inbox) == numbers(1, 50));
}

TEST_CASE_METHOD(Crossing,
                 "a bridge waits until an interest stream has a consumer of its subject") {
    const auto nats = Nats::with_stream(R"(,"retention":"interest")");
    const auto add_consumer = [&](const std::string& name, const std::string& filter) {
        nats->client().manage(
            "CONSUMER.DURABLE.CREATE.S." + name,
            R"({"stream_name":"S","config":{"ack_policy":"explicit","durable_name":")" + name +
                R"(","filter_subject":")" + filter + "\"}}");
    };
    append(numbers(1, 10));
    check_refusal(fails(to(nats->url())), 1, "no consumer");
    add_consumer("other", "s.other");
    Process out{to(nats->url())};
    await_warning(out, "no consumer");
    add_consumer("reader", GENERATE("", "s.*"));
    await(out, [&] { return sent_through() == outbox.tip(); });
    CHECK(nats->payloads() == numbers(1, 10));
}

TEST_CASE_METHOD(Crossing, "unread messages that a limit per subject may have removed are a gap") {
    const auto nats = Nats::with_stream(R"(,"max_msgs_per_subject":5)");
    const Words command = from(nats->url(), {"--on-gap", "stop"});
    const auto add = [&](int first, int last) {
        for (const std::string& data : numbers(first, last)) {
            nats->publish("s.other", "x");
            nats->add_event(data);
        }
    };
    nats->publish("s.old", "x");
    add(1, 7);
    once(command);
    add(8, 10);
    once(command);
    CHECK(payloads_in(inbox) == numbers(3, 10));
    const Id read = inbox.tip();
    add(11, 20);
    check_refusal(fails(command), 1, "may have removed");
    CHECK_THAT(once(from(nats->url())).err, Contains("max_msgs_per_subject"));
    CHECK(inbox.read({.after = read}).gap());
    CHECK(payloads_in(inbox, read) == numbers(16, 20));
    once(command);
}

} // namespace feedlog::test
