#pragma once

#include "brokers/broker.hpp"

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#else
#include <amqp.h>
#endif

#include <map>
#include <memory>

namespace feedlog::test {

struct AmqpMessage {
    std::string body{};
    std::string id{};
    std::string content_type{};
    std::string routing_key = "key";
    std::map<std::string, std::string> headers{}; ///< Only for publishing.
    bool is_persistent = true;
};

/// A connection with one channel, on which publishing waits for the confirm. A failure throws.
class AmqpClient {
public:
    AmqpClient(std::uint16_t port, const std::string& user, const std::string& password);
    AmqpClient(const AmqpClient&) = delete;
    AmqpClient& operator=(const AmqpClient&) = delete;
    ~AmqpClient();

    amqp_connection_state_t handle() const { return state_; }
    void check_reply() const;

    void declare_exchange(const std::string& name) const;

    /// It is durable. Values of digits are numbers.
    void declare_queue(const std::string& name,
                       const std::map<std::string, std::string>& arguments = {}) const;
    void delete_queue(const std::string& name) const;
    void bind(const std::string& queue, const std::string& exchange, const std::string& key) const;
    void unbind(const std::string& queue, const std::string& exchange,
                const std::string& key) const;

    /// Without `await_confirm`, the caller reads the confirms.
    void publish(const std::string& exchange, const AmqpMessage& message,
                 bool await_confirm = true) const;

    /// Unless it is removed, the message returns to the queue when the client closes.
    std::optional<AmqpMessage> get(const std::string& queue, bool remove) const;

private:
    amqp_connection_state_t state_ = amqp_new_connection();
};

/// Its URL names a topic exchange, and a queue of the same name that gets all of its messages.
/// RabbitMQ takes seconds to start, so those that need no settings of their own share one server.
class RabbitMq final : public Broker {
public:
    /// `settings` are lines of rabbitmq.conf.
    explicit RabbitMq(const std::string& queue_type = "classic", const Words& settings = {});

    AmqpClient client() const;
    const std::string& name() const { return name_; }
    void publish(const AmqpMessage& message) const { client().publish(name_, message); }

    /// The queue's messages. This makes each a redelivery.
    std::vector<AmqpMessage> messages() const;

    /// Runs `rabbitmqctl`, which must succeed.
    void control(const Words& arguments) const;

    std::string url(const std::string& user_info = "") const override;
    bool knows_position() const override { return false; }
    bool keeps_messages() const override { return false; }
    void start(const Words& more_flags = {}) override;
    void kill() override;
    Words payloads() override;
    std::string add_event(const std::string& data) override;
    std::string add_junk() override;
    Words pass_over(const std::string& junk) override;
    void set_full(bool is_full) override;
    void limit_size() override {} ///< The server has that limit from the start.
    void require_password(const std::string& password) override;
    void require_tls(const std::string& cert, const std::string& key,
                     const std::string& client_ca) override;

private:
    class Server;

    void set_up(const Words& settings);

    std::shared_ptr<Server> server_;
    std::string queue_type_;
    std::string name_;
    std::string user_ = "guest";
    std::string password_ = "guest";
};

} // namespace feedlog::test
