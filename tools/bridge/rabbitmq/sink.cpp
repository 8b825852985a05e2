// Publishes events to an exchange, each only once the broker has confirmed the one before. With
// several on their way, a full queue could refuse one and take the next.

#include "console/output.hpp"
#include "rabbitmq/connection.hpp"

#include <feedlog/text.hpp>
#include <feedlog/transit.hpp>

#include <fmt/format.h>

namespace feedlog::bridge::rabbitmq {
namespace {

using namespace std::chrono_literals;

/// The cursor is saved this often, which bounds what a kill repeats.
constexpr auto longest_slice = 1s;

/// Giving up sooner would only repeat an event that a slow broker then stores.
constexpr auto confirm_limit = 30s;

class RabbitSink final : public Sink {
public:
    RabbitSink(Server& server, const Feed& feed, const Job& job)
        : server_{server}, job_{job}, origin_{feed.key()}, connection_{server, job} {
        amqp_confirm_select(connection_.handle(), channel);
        connection_.check_reply();
    }

    Position resume(const Position& known, Time /*saved_at*/) override {
        constexpr amqp_boolean_t passive = 1;
        amqp_exchange_declare(connection_.handle(), channel, bytes_of(job_.address.topic),
                              bytes_of("topic"), passive, 0, 0, 0, amqp_empty_table);
        connection_.check_reply();
        connection_.release_buffers();
        return known;
    }

    void store(const Batch& batch, Position& stored) override {
        const auto deadline = std::chrono::steady_clock::now() + longest_slice;
        for (const Event& event : batch) {
            try {
                publish(event);
                await_confirm(event);
            } catch (const Error& failure) {
                if (failure.code() != ErrorCode::too_large) {
                    throw;
                }
                throw Error{failure.code(),
                            fmt::format("the event {0} is too large. {1}. Pass over it with "
                                        "--after {0}",
                                        to_string(event.id()), failure.what())};
            }
            stored = event.id();
            server_.refusals = Backoff{Server::refusal_pauses()};
            if (job_.stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
                return;
            }
        }
    }

private:
    void publish(const Event& event) {
        const std::string type{event.type()};
        if (type.size() > UINT8_MAX) {
            throw Error{ErrorCode::too_large, "Its type does not fit a routing key of 255 bytes"};
        }
        const std::string id = origin_.id_of(event);
        amqp_basic_properties_t properties{};
        properties._flags = AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG |
                            AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_APP_ID_FLAG;
        properties.content_type = bytes_of("application/cloudevents+json");
        properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
        properties.message_id = bytes_of(id);
        properties.app_id = bytes_of(application);
        constexpr amqp_boolean_t mandatory = 1;
        connection_.check(amqp_basic_publish(
            connection_.handle(), channel, bytes_of(job_.address.topic), bytes_of(type), mandatory,
            0, &properties, bytes_of(origin_.mark(event))));
    }

    /// A broker that is short of memory or disk blocks the connection, and takes the message later.
    void await_confirm(const Event& event) {
        auto deadline = std::chrono::steady_clock::now() + confirm_limit;
        while (std::chrono::steady_clock::now() < deadline) {
            connection_.release_buffers();
            const auto method = connection_.next_method(100ms);
            if (method && is_confirm(*method, event)) {
                return;
            }
            if (is_blocked_ && job_.stop.stop_requested()) {
                break;
            }
            if (is_blocked_ && !job_.once) {
                deadline = std::chrono::steady_clock::now() + confirm_limit;
            }
        }
        connection_.give_up("RabbitMQ does not confirm the event " + to_string(event.id()));
    }

    bool is_confirm(const amqp_method_t& method, const Event& event) {
        switch (method.id) {
        case AMQP_BASIC_NACK_METHOD:
            throw Error{ErrorCode::unavailable,
                        "a queue refuses the event " + to_string(event.id()) +
                            ", as a full one does, and any others get it again with each try",
                        {},
                        server_.refusals.next()};
        case AMQP_BASIC_RETURN_METHOD:
            throw Error{ErrorCode::conflict,
                        fmt::format("no queue is bound for the routing key {0} of the event {1}. "
                                    "Bind one, or pass over the event with --after {1}",
                                    quote(event.type()), to_string(event.id()))};
        case AMQP_CONNECTION_BLOCKED_METHOD:
            is_blocked_ = true;
            tools::warn(
                "RabbitMQ takes no messages for now: " +
                quote(text_of(
                    static_cast<const amqp_connection_blocked_t*>(method.decoded)->reason)));
            return false;
        case AMQP_CONNECTION_UNBLOCKED_METHOD:
            is_blocked_ = false;
            return false;
        default:
            return method.id == AMQP_BASIC_ACK_METHOD;
        }
    }

    Server& server_;
    const Job& job_;
    Origin origin_;
    Connection connection_;
    bool is_blocked_ = false;
};

} // namespace

std::unique_ptr<Sink> make_sink(Server& server, const Feed& feed, const Job& job) {
    return std::make_unique<RabbitSink>(server, feed, job);
}

} // namespace feedlog::bridge::rabbitmq
