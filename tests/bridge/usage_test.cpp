#include "bridge/crossing.hpp"

#include <sched.h>

namespace feedlog::test {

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
    const std::string host = fmt::format("127.0.0.1:{}/", free_port());
    const std::string postgres = "postgres://" + host + "d";
    const std::string amqp = "amqp://" + host + "q";
    const std::string kafka = "kafka://" + host + "t";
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
        {to(postgres), "needs --table"},
        {to(postgres + "?sslmode", {"--table", "t"}), "has no value"},
        {to(postgres + "?colour=red", {"--table", "t"}), "colour"},
        {from(postgres, {"--table", "t", "--after", "1"}), "remove it"},
        {to(amqp, {"--table", "t"}), "is for Postgres"},
        {from(amqp, {"--after", "1"}), "remove it"},
        {to(amqp + std::string(255, 'q')), "255 bytes"},
        {to(kafka, {"--vhost", "v"}), "is for RabbitMQ"},
        {to(kafka + "/u"), "must end in a topic"},
        {to(nats, {"--kafka-option", "linger.ms=1"}), "is for Kafka"},
        {to(kafka, {"--kafka-option", "linger.ms"}), "NAME=VALUE"},
        {to(kafka, {"--kafka-option", "colour=red"}), "colour"},
        {to(kafka, {"--kafka-option", "topic.acks=1"}), "guarantees"},
        {from(kafka, {"--kafka-option", "isolation.level=read_uncommitted"}), "guarantees"},
        {to(kafka, {"--kafka-option", "partitioner=random"}), "guarantees"},
        {to(amqp + "?password=x"), "goes before the host"},
        {from(kafka, {"--after", "7"}), "PARTITION:OFFSET"},
    };
    for (const auto& [command, cause] : cases) {
        check_refusal(fails(command), 2, cause);
    }
    check_refusal(run({BRIDGE_PROGRAM, scratch / "out", "typo", "--to", nats}), 1, "typo");
    CHECK_THAT(run({BRIDGE_PROGRAM, "--help"}).out, Contains("Usage: feedlog-bridge FILE FEED"));
}

} // namespace feedlog::test
