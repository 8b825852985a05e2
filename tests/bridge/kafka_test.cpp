#include "bridge/crossing.hpp"
#include "brokers/kafka.hpp"

namespace feedlog::test {
namespace {

void add_to_partition(const Kafka& kafka, int partition, const Words& payloads) {
    std::string lines;
    for (const std::string& data : payloads) {
        lines += R"({"type":"t","data":)" + data + "}\n";
    }
    kafka.kcat({"-P", "-p", std::to_string(partition)}, lines);
}

/// Makes retention take what the first partition holds.
void overfill(const Kafka& kafka) {
    add_to_partition(kafka, 0, Words(8, json_string(std::string(800'000, 'x'))));
}

} // namespace

TEST_CASE_METHOD(Crossing, "each subject keeps its partition and its order while requests fail") {
    Kafka kafka{4, 3};
    Drafts drafts;
    std::map<std::string, Words> expected;
    for (int number = 0; number < 300; ++number) {
        const std::string subject = number % 10 == 0 ? "" : fmt::format("s{}", number % 10);
        drafts.add({.type = "t", .subject = subject, .data = std::to_string(number)});
        expected[subject].push_back(std::to_string(number));
    }
    outbox.append(drafts);
    kafka.fail(Kafka::produce,
               {RD_KAFKA_RESP_ERR_NO_ERROR, RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS,
                RD_KAFKA_RESP_ERR_NO_ERROR, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION,
                RD_KAFKA_RESP_ERR__TRANSPORT, RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT,
                RD_KAFKA_RESP_ERR_NO_ERROR, RD_KAFKA_RESP_ERR_UNKNOWN});
    once(to(kafka, {"--kafka-option", "batch.num.messages=10"}));

    std::map<std::string, Words> held;
    std::map<std::string, std::set<char>> partitions;
    for (const std::string& line : kafka.messages("%p%k %h %s")) {
        const std::string key = line.substr(1, line.find(' ') - 1);
        REQUIRE_THAT(line, Contains(" content-type=application/cloudevents+json {"));
        held[key].push_back(data_in(line.substr(line.find('{'))));
        partitions[key].insert(line[0]);
    }
    for (const auto& [subject, payloads] : expected) {
        CHECK(without_repeats(held[subject]) == payloads);
        CHECK(partitions[subject].size() == 1);
    }

    // A repeat has the same identity, so a feed that deduplicates stores it once.
    out_log.cursors().save(outbox.key(), out_log.cursors().list(outbox.key()).at(0).name, {}, {});
    once(to(kafka));
    inbox.configure({.dedup_window = std::chrono::hours{1}});
    CHECK(once(from(kafka)).out == "received 300 events\n");
}

TEST_CASE_METHOD(Crossing, "no event passes one of its subject that the broker refuses") {
    Kafka kafka;
    const Words payloads = Words{json_string(std::string(1'010'000, 'x'))} + numbers(2, 6);
    for (const std::string& data : payloads) {
        outbox.append({.type = "t", .subject = "s", .data = data});
    }
    rd_kafka_mock_broker_set_rtt(kafka.cluster(), 1, 20);
    kafka.limit_size();
    check_refusal(fails(to(kafka)), 2, "--after");
    CHECK(kafka.payloads().empty());
}

TEST_CASE_METHOD(Crossing, "a partition that gives no messages is named") {
    Kafka kafka;
    kafka.add_event("1");
    kafka.fail(Kafka::fetch, std::vector(1000, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION));
    const Process in{from(kafka)};
    await_warning(in, "partition 0 gives no messages");
}

TEST_CASE_METHOD(Crossing, "a request that is too large is not blamed on its first event") {
    Kafka kafka;
    append(numbers(1, 20));
    kafka.limit_size();
    CHECK_THAT(once(to(kafka)).err, Contains("20 events at once"));
    CHECK(kafka.payloads() == numbers(1, 20));
}

TEST_CASE_METHOD(Crossing, "a topic that is missing or forbidden is named") {
    Kafka kafka;
    append(numbers(1, 1));
    kafka.fail(Kafka::produce, {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED});
    check_refusal(run(to(kafka)), 1, "authorization failed");
    CHECK(sent_through().is_oldest());
    rd_kafka_mock_topic_set_error(kafka.cluster(), "orders",
                                  RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    check_refusal(run(to(kafka)), 1, "Unknown topic");
    check_refusal(run(from(kafka)), 1, "Unknown topic");
}

TEST_CASE_METHOD(Crossing, "each partition is read once and in order while fetches fail") {
    const Kafka kafka{3, 3};
    add_to_partition(kafka, 0, numbers(1, 3));
    add_to_partition(kafka, 2, numbers(4, 6));
    once(from(kafka));
    add_to_partition(kafka, 2, numbers(7, 9));
    kafka.fail(Kafka::fetch,
               {RD_KAFKA_RESP_ERR__TRANSPORT, RD_KAFKA_RESP_ERR_NO_ERROR,
                RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION, RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE});
    once(from(kafka));
    std::map<bool, Words> is_in_first;
    for (const std::string& data : payloads_in(inbox)) {
        is_in_first[data < "4"].push_back(data);
    }
    CHECK(is_in_first[true] + is_in_first[false] == numbers(1, 9));
}

TEST_CASE_METHOD(Crossing, "both modes of the Kafka binding and plain records come in") {
    const Kafka kafka;
    kafka.kcat({"-P", "-H", "content-type=application/cloudevents+json; charset=UTF-8"},
               R"({"specversion":"1.0","id":"1","source":"/s","type":"structured"})");
    kafka.kcat({"-P", "-H", "ce_specversion=1.0", "-H", "ce_id=2", "-H", "ce_source=/s", "-H",
                "ce_type=binary", "-H", "ce_subject=\"é%20\"", "-H", "content-type=text/plain"},
               "hello");
    kafka.kcat({"-P", "-K", ":", "-Z", "-H", "ce_type=tombstone"}, "key:");
    kafka.kcat({"-P", "-K", ":"}, R"(1042:{"type":"plain"})");
    once(from(kafka, {"--type", "raw"}));
    const auto events = events_in(inbox);
    REQUIRE(events.size() == 4);
    CHECK(events[0].type() == "structured");
    CHECK(events[1].type() == "binary");
    CHECK(events[1].attribute("originid") == "2");
    CHECK(events[1].attribute("subject") == "\"é%20\"");
    CHECK(events[1].data() == "\"hello\"");
    CHECK(events[2].type() == "tombstone");
    CHECK(events[3].type() == "raw");
    CHECK(events[3].attribute("subject") == "1042");
}

TEST_CASE_METHOD(Crossing, "offsets that retention removed unread are a gap") {
    Kafka kafka;
    kafka.add_event("1");
    overfill(kafka);
    CHECK(once(from(kafka, {"--on-gap", "stop"})).err.empty());
    const Id read = inbox.tip();
    kafka.add_event("2");
    overfill(kafka);
    check_refusal(fails(from(kafka, {"--on-gap", "stop"})), 1, "unread");
    CHECK(inbox.tip() == read);
    CHECK_THAT(once(from(kafka)).err, Contains("offsets 9 to"));
    CHECK(inbox.read({.after = read}).gap());
    CHECK(payloads_in(inbox, read).size() == kafka.messages("%o").size());
    CHECK(once(from(kafka)).err.empty());
}

TEST_CASE_METHOD(Crossing, "a partition that is added is read from its start") {
    Kafka kafka{2};
    add_to_partition(kafka, 0, {"1"});
    add_to_partition(kafka, 1, {"2"});
    kafka.start_gateway({"--grow"});
    Process in{from(kafka)};
    await(in, [&] { return received() > 0; });
    CHECK(payloads_in(inbox) == Words{"1"});
    kafka.signal_gateway();
    await(in, [&] { return received() == 2; });
    CHECK_THAT(stop(in).err, !Contains("warning"));
}

TEST_CASE_METHOD(Crossing, "a topic that was created anew does not pass for the old") {
    Kafka kafka;
    add_to_partition(kafka, 0, numbers(1, 2));
    once(from(kafka));
    // The mock cannot delete a topic, so the position moves to another.
    const std::string cluster = fmt::format("kafka:{}/", kafka.cluster_id());
    const auto cursor = in_log.cursors().load({cluster + "orders", "f"}, "bridge");
    REQUIRE(cursor);
    in_log.cursors().save({cluster + "anew", "f"}, "bridge", cursor->position, {});
    kafka.topic = "anew";
    rd_kafka_mock_topic_create(kafka.cluster(), "anew", 1, 1);
    add_to_partition(kafka, 0, numbers(11, GENERATE(11, 12, 13)));
    check_refusal(fails(from(kafka)), 2, "created anew");
    CHECK(payloads_in(inbox) == numbers(1, 2));
    once(from(kafka, {"--name", "again"}));
    CHECK(payloads_in(inbox).at(2) == "11");
}

} // namespace feedlog::test
