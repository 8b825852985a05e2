#include "brokers/rabbitmq.hpp"

#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bench {
namespace {

/// Waits for a frame with this method, and passes over the others.
template <class Method>
Method await_method(const test::AmqpClient& client, amqp_method_number_t number) {
    amqp_frame_t frame{};
    while (frame.frame_type != AMQP_FRAME_METHOD || frame.payload.method.id != number) {
        amqp_maybe_release_buffers(client.handle());
        expect(amqp_simple_wait_frame(client.handle(), &frame) == AMQP_STATUS_OK,
               "RabbitMQ has gone");
    }
    return *static_cast<const Method*>(frame.payload.method.decoded);
}

Figures send_bare(const Source& source, const test::RabbitMq& rabbit) {
    const test::AmqpClient client = rabbit.client();
    const Stopwatch watch;
    std::uint64_t sent = 0;
    std::uint64_t confirmed = 0;
    for (const Event& event : source.batch) {
        client.publish(rabbit.name(),
                       {.body = std::string{event.json()}, .id = to_string(event.id())}, false);
        ++sent;
        while (confirmed + (sent == source.batch.size() ? 0 : pipeline) < sent) {
            confirmed = await_method<amqp_basic_ack_t>(client, AMQP_BASIC_ACK_METHOD).delivery_tag;
        }
    }
    return source.rate_since(watch);
}

Figures consume_bare(const Source& source, const test::RabbitMq& rabbit) {
    const test::AmqpClient client = rabbit.client();
    const Stopwatch watch;
    amqp_basic_qos(client.handle(), 1, 0, 500, 0);
    amqp_basic_consume(client.handle(), 1, amqp_cstring_bytes(rabbit.name().c_str()),
                       amqp_empty_bytes, 0, 0, 0, amqp_empty_table);
    client.check_reply();
    for (std::size_t left = source.batch.size(); left-- > 0;) {
        const auto delivery = await_method<amqp_basic_deliver_t>(client, AMQP_BASIC_DELIVER_METHOD);
        if (left % 250 == 0) {
            amqp_basic_ack(client.handle(), 1, delivery.delivery_tag, 1);
        }
    }
    return source.rate_since(watch);
}

} // namespace

void compare_rabbitmq() {
    compare_both_ways(
        "rabbitmq", 10'000, [] { return std::make_unique<test::RabbitMq>(); }, send_bare,
        consume_bare);
}

} // namespace feedlog::bench
