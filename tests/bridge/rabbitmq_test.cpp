#include "bridge/crossing.hpp"
#include "brokers/rabbitmq.hpp"

namespace feedlog::test {
namespace {

AmqpMessage numbered(const std::string& data) {
    return {.body = R"({"type":"t","data":)" + data + '}', .id = "id" + data};
}

} // namespace

TEST_CASE_METHOD(Crossing, "a message is persistent, has an id, and is routed by the event's type",
                 "[rabbitmq]") {
    RabbitMq rabbit{GENERATE("classic", "quorum")};
    rabbit.client().unbind(rabbit.name(), rabbit.name(), "#");
    rabbit.client().bind(rabbit.name(), rabbit.name(), "order.*");
    const auto ids = outbox
                         .append(Drafts::parse(R"({"type":"order.placed"} {"type":"unheard"}
                                                  {"type":"order.paid"})"))
                         .ids;
    const Words command = to(rabbit, {"--name", "b"});
    check_refusal(run(command), 2, "routing key \"unheard\"");
    CHECK(sent_through() == ids[0]);
    out_log.cursors().save(outbox.key(), "b", {}, {});
    rabbit.client().bind(rabbit.name(), rabbit.name(), "unheard");
    once(command);

    const auto messages = rabbit.messages();
    REQUIRE(messages.size() == 4);
    CHECK(messages[0].routing_key == "order.placed");
    CHECK(messages[0].content_type == "application/cloudevents+json");
    CHECK(messages[0].is_persistent);
    CHECK(messages[0].id == messages[1].id);
    CHECK(messages[0].body == messages[1].body);
    CHECK(messages[1].id != messages[2].id);
    CHECK(once(from(rabbit)).out == "received 3 events\n");
    CHECK(rabbit.messages().empty());

    outbox.append({.type = std::string(256, 't')});
    check_refusal(run(command), 2, "routing key of 255 bytes");
}

TEST_CASE_METHOD(Crossing, "a redelivery with a message id is stored once", "[rabbitmq]") {
    RabbitMq rabbit{GENERATE("classic", "quorum")};
    // These fill more than a page of digests.
    const Words all = numbers(1, 600);
    const auto publish_all = [&] {
        const AmqpClient publisher = rabbit.client();
        for (const std::string& data : all) {
            publisher.publish(rabbit.name(), numbered(data));
        }
    };
    publish_all();
    once(from(rabbit));
    inbox.trim({.keep = 0});

    // The queue is now as it is when it has forgotten the acknowledgements.
    publish_all();
    rabbit.publish({.body = numbered("601").body, .id = "id1"});
    REQUIRE(rabbit.messages().size() == 601);
    // A first delivery is a new message, whatever its id.
    rabbit.publish(numbered("2"));
    once(from(rabbit));
    CHECK_THAT(payloads_in(inbox), Catch::Matchers::UnorderedEquals(Words{"601", "2"}));
    CHECK(rabbit.messages().empty());
}

TEST_CASE_METHOD(Crossing, "a message that ends the bridge costs those behind it no delivery",
                 "[rabbitmq]") {
    RabbitMq rabbit;
    const std::string queue = rabbit.name() + "-limited";
    rabbit.client().declare_queue(queue, {{"x-queue-type", "quorum"}, {"x-delivery-limit", "2"}});
    rabbit.client().bind(queue, rabbit.name(), "#");
    rabbit.add_junk();
    rabbit.add_event("1");
    const Words command = from(rabbit.url() + "-limited");
    CHECK_THAT(fails(command).err, !Contains("delivery-limit"));
    CHECK_THAT(fails(command).err, Contains("delivery-limit"));
    REQUIRE(eventually([&] { return fails(command).status == 0; }));
    CHECK(payloads_in(inbox) == Words{"1"});
}

TEST_CASE_METHOD(Crossing, "binary mode and plain messages come in from a queue", "[rabbitmq]") {
    RabbitMq rabbit;
    rabbit.publish({.body = "100%",
                    .content_type = "text/plain",
                    .headers = {{"cloudEvents_type", "a"},
                                {"cloudEvents:subject", "\"50%25\""},
                                {"cloudEvents_count", "7"}}});
    rabbit.publish({.body = R"({"n":1})", .id = "mine", .routing_key = "order.placed"});
    once(from(rabbit, {"--type", "raw"}));
    const auto events = events_in(inbox);
    REQUIRE(events.size() == 2);
    CHECK(events[0].type() == "a");
    CHECK(events[0].attribute("subject") == "\"50%25\"");
    CHECK(events[0].attribute("count") == "7");
    CHECK(events[0].data() == "\"100%\"");
    CHECK(events[1].type() == "raw");
    CHECK(events[1].attribute("subject") == "order.placed");
    CHECK(events[1].attribute("originid") == "mine");
    CHECK(events[1].data() == R"({"n":1})");
}

TEST_CASE_METHOD(Crossing, "a bridge goes on with a queue that is created anew", "[rabbitmq]") {
    RabbitMq rabbit;
    rabbit.add_event("1");
    Process in{from(rabbit)};
    await(in, [&] { return received() == 1; });
    rabbit.client().delete_queue(rabbit.name());
    await_warning(in, "NOT_FOUND");
    rabbit.client().declare_queue(rabbit.name());
    rabbit.client().bind(rabbit.name(), rabbit.name(), "#");
    rabbit.add_event("2");
    await(in, [&] { return received() == 2; });
}

TEST_CASE_METHOD(Crossing, "an exchange, queue or virtual host that is missing is named",
                 "[rabbitmq]") {
    const RabbitMq rabbit;
    outbox.create();
    check_refusal(run(to(rabbit.url() + "x")), 1, "no exchange");
    check_refusal(run(from(rabbit.url() + "x")), 1, "no queue");
    check_refusal(run(from(rabbit, {"--vhost", "elsewhere"})), 1, "elsewhere");
}

TEST_CASE_METHOD(Crossing, "a stream is not read as if it were a queue", "[rabbitmq]") {
    RabbitMq rabbit{"stream"};
    Process in{from(rabbit)};
    await(in, [&] {
        rabbit.add_event("1");
        return in.errors().find("keep no position") != std::string::npos;
    });
    CHECK(in.finish().status == 2);
    CHECK(received() == 0);
}

TEST_CASE_METHOD(Crossing, "a bridge waits while RabbitMQ is short of disk, and repeats nothing",
                 "[rabbitmq]") {
    RabbitMq rabbit;
    append(numbers(1, 3));
    rabbit.control({"eval", "rabbit_alarm:set_alarm({{resource_limit, disk, node()}, []})."});
    Process out{to(rabbit)};
    await_warning(out, "low on disk");
    CHECK(sent_through().is_oldest());
    rabbit.control({"eval", "rabbit_alarm:clear_alarm({resource_limit, disk, node()})."});
    await(out, [&] { return sent_through() == outbox.tip(); });
    CHECK(rabbit.payloads() == numbers(1, 3));
}

} // namespace feedlog::test
