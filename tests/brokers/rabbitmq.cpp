#include "brokers/rabbitmq.hpp"

#include "support/sample_log.hpp"

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp_tcp_socket.h>
#endif
#include <fmt/format.h>

#include <stdexcept>

namespace feedlog::test {
namespace {

amqp_bytes_t bytes(const std::string& text) {
    return {text.size(), const_cast<char*>(text.data())};
}

std::string text(amqp_bytes_t value) {
    return {static_cast<const char*>(value.bytes), value.len};
}

void amqp_ok(bool succeeded, const std::string& step) {
    if (!succeeded) {
        throw std::runtime_error{"the test's AMQP client failed to " + step};
    }
}

std::vector<amqp_table_entry_t> entries_of(const std::map<std::string, std::string>& values) {
    std::vector<amqp_table_entry_t> entries;
    for (const auto& [name, value] : values) {
        const bool is_number = value.find_first_not_of("0123456789") == std::string::npos;
        entries.push_back(
            {bytes(name), is_number
                              ? amqp_field_value_t{AMQP_FIELD_KIND_I32, {.i32 = std::stoi(value)}}
                              : amqp_field_value_t{AMQP_FIELD_KIND_UTF8, {.bytes = bytes(value)}}});
    }
    return entries;
}

} // namespace

AmqpClient::AmqpClient(std::uint16_t port, const std::string& user, const std::string& password) {
    amqp_ok(amqp_socket_open(amqp_tcp_socket_new(state_), "127.0.0.1", port) == 0, "connect");
    amqp_ok(amqp_login(state_, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN,
                       user.c_str(), password.c_str())
                    .reply_type == AMQP_RESPONSE_NORMAL,
            "log in");
    amqp_channel_open(state_, 1);
    amqp_confirm_select(state_, 1);
    check_reply();
}

AmqpClient::~AmqpClient() {
    amqp_channel_close(state_, 1, AMQP_REPLY_SUCCESS);
    amqp_connection_close(state_, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(state_);
}

void AmqpClient::check_reply() const {
    const amqp_rpc_reply_t reply = amqp_get_rpc_reply(state_);
    if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) {
        // The methods that close a channel and a connection begin alike.
        throw std::runtime_error{
            text(static_cast<const amqp_channel_close_t*>(reply.reply.decoded)->reply_text)};
    }
    amqp_ok(reply.reply_type == AMQP_RESPONSE_NORMAL, "get a reply");
}

void AmqpClient::declare_exchange(const std::string& name) const {
    amqp_exchange_declare(state_, 1, bytes(name), bytes("topic"), 0, 1, 0, 0, amqp_empty_table);
    check_reply();
}

void AmqpClient::declare_queue(const std::string& name,
                               const std::map<std::string, std::string>& arguments) const {
    auto entries = entries_of(arguments);
    amqp_queue_declare(state_, 1, bytes(name), 0, 1, 0, 0,
                       {static_cast<int>(entries.size()), entries.data()});
    check_reply();
}

void AmqpClient::delete_queue(const std::string& name) const {
    amqp_queue_delete(state_, 1, bytes(name), 0, 0);
    check_reply();
}

void AmqpClient::bind(const std::string& queue, const std::string& exchange,
                      const std::string& key) const {
    amqp_queue_bind(state_, 1, bytes(queue), bytes(exchange), bytes(key), amqp_empty_table);
    check_reply();
}

void AmqpClient::unbind(const std::string& queue, const std::string& exchange,
                        const std::string& key) const {
    amqp_queue_unbind(state_, 1, bytes(queue), bytes(exchange), bytes(key), amqp_empty_table);
    check_reply();
}

void AmqpClient::publish(const std::string& exchange, const AmqpMessage& message,
                         bool await_confirm) const {
    auto headers = entries_of(message.headers);
    amqp_basic_properties_t properties{};
    properties._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_HEADERS_FLAG;
    properties._flags |= message.id.empty() ? 0U : AMQP_BASIC_MESSAGE_ID_FLAG;
    properties._flags |= message.content_type.empty() ? 0U : AMQP_BASIC_CONTENT_TYPE_FLAG;
    properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
    properties.headers = {static_cast<int>(headers.size()), headers.data()};
    properties.message_id = bytes(message.id);
    properties.content_type = bytes(message.content_type);
    amqp_ok(amqp_basic_publish(state_, 1, bytes(exchange), bytes(message.routing_key), 1, 0,
                               &properties, bytes(message.body)) == 0,
            "publish");
    amqp_method_t confirm{};
    amqp_ok(!await_confirm ||
                amqp_simple_wait_method(state_, 1, AMQP_BASIC_ACK_METHOD, &confirm) == 0,
            "get a confirm");
}

std::optional<AmqpMessage> AmqpClient::get(const std::string& queue, bool remove) const {
    amqp_maybe_release_buffers(state_);
    const amqp_rpc_reply_t reply = amqp_basic_get(state_, 1, bytes(queue), remove ? 1 : 0);
    check_reply();
    if (reply.reply.id != AMQP_BASIC_GET_OK_METHOD) {
        return std::nullopt;
    }
    AmqpMessage got{.routing_key = text(
                        static_cast<const amqp_basic_get_ok_t*>(reply.reply.decoded)->routing_key)};
    amqp_message_t message{};
    amqp_ok(amqp_read_message(state_, 1, &message, 0).reply_type == AMQP_RESPONSE_NORMAL, "read");
    const amqp_basic_properties_t& properties = message.properties;
    got.body = text(message.body);
    got.id = text(properties.message_id);
    got.content_type = text(properties.content_type);
    got.is_persistent = properties.delivery_mode == AMQP_DELIVERY_PERSISTENT;
    amqp_destroy_message(&message);
    return got;
}

/// One node with its own port mapper, so that nothing of it stays or listens beyond 127.0.0.1.
class RabbitMq::Server {
public:
    explicit Server(const Words& settings) {
        write_file(folder_ / "rabbitmq.conf",
                   fmt::format("listeners.tcp.1 = 127.0.0.1:{}\nmax_message_size = 1048576\n"
                               "log.console = true\nlog.console.level = warning\nlog.file = false\n"
                               "distribution.listener.interface = 127.0.0.1\n{}\n",
                               port, fmt::join(settings, "\n")));
        write_file(folder_ / "plugins", "[].");
    }

    /// The server's output must be read, or it would stop once the pipe is full.
    void start() {
        if (process_) {
            return;
        }
        process_.emplace(command({"sh", "-c", "exec rabbitmq-server >&2"}));
        for (int left = 4; !eventually([&] { return is_ready(); }); --left) {
            if (left == 0) {
                throw std::runtime_error{"RabbitMQ does not start: " + process_->errors()};
            }
        }
    }

    void kill() { process_.reset(); }

    Words command(const Words& words) const {
        const std::string folder = folder_.path();
        Words all{"env", "HOME=" + folder, "ERL_EPMD_PORT=" + mapper_port_,
                  "ERL_CRASH_DUMP_SECONDS=0",
                  "ERL_FLAGS=-start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none "
                  "-kernel inet_dist_use_interface {127,0,0,1}",
                  "RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_DIST_PORT=" + cluster_port_,
                  "RABBITMQ_CONF_ENV_FILE=" + folder + "/none",
                  "RABBITMQ_CONFIG_FILE=" + folder + "/rabbitmq.conf",
                  "RABBITMQ_ADVANCED_CONFIG_FILE=" + folder + "/none.config",
                  "RABBITMQ_ENABLED_PLUGINS_FILE=" + folder + "/plugins",
                  "RABBITMQ_MNESIA_BASE=" + folder, "RABBITMQ_LOG_BASE=" + folder,
                  // With this the script becomes the server, so that a kill reaches it.
                  "RUNNING_UNDER_SYSTEMD=true"};
        all.insert(all.end(), words.begin(), words.end());
        return all;
    }

    const std::uint16_t port = free_port();

private:
    bool is_ready() const {
        return process_->errors().find("completed with") != std::string::npos && [&] {
            const std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t)> state{
                amqp_new_connection(), amqp_destroy_connection};
            return amqp_socket_open(amqp_tcp_socket_new(state.get()), "127.0.0.1", port) == 0;
        }();
    }

    Scratch folder_;
    std::string mapper_port_ = std::to_string(free_port());
    std::string cluster_port_ = std::to_string(free_port());
    Process mapper_{{"epmd", "-address", "127.0.0.1", "-port", mapper_port_}};
    std::optional<Process> process_;
};

RabbitMq::RabbitMq(const std::string& queue_type, const Words& settings) : queue_type_{queue_type} {
    static int count = 0;
    name_ = fmt::format("orders{}", ++count);
    set_up(settings);
}

void RabbitMq::set_up(const Words& settings) {
    static const auto shared = std::make_shared<Server>(Words{});
    server_ = settings.empty() ? shared : std::make_shared<Server>(settings);
    port_ = server_->port;
    server_->start();
    const AmqpClient admin = client();
    admin.declare_exchange(name_);
    admin.declare_queue(name_, {{"x-queue-type", queue_type_}});
    admin.bind(name_, name_, "#");
}

AmqpClient RabbitMq::client() const {
    return {server_->port, user_, password_};
}

std::vector<AmqpMessage> RabbitMq::messages() const {
    const AmqpClient reader = client();
    std::vector<AmqpMessage> all;
    while (const auto message = reader.get(name_, false)) {
        all.push_back(*message);
    }
    return all;
}

void RabbitMq::control(const Words& arguments) const {
    Words words{"rabbitmqctl"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    if (const Outcome outcome = run(server_->command(words)); outcome.status != 0) {
        throw std::runtime_error{outcome.out + outcome.err};
    }
}

std::string RabbitMq::url(const std::string& user_info) const {
    return fmt::format("amqp://{}127.0.0.1:{}/{}", user_info, port_, name_);
}

void RabbitMq::start(const Words& /*more_flags*/) {
    server_->start();
}

void RabbitMq::kill() {
    server_->kill();
}

Broker::Words RabbitMq::payloads() {
    Words all;
    for (const AmqpMessage& message : messages()) {
        all.push_back(data_in(message.body));
    }
    return all;
}

std::string RabbitMq::add_event(const std::string& data) {
    publish({.body = event_with(data)});
    return "message";
}

std::string RabbitMq::add_junk() {
    publish({.body = "[1]"});
    return "message";
}

Broker::Words RabbitMq::pass_over(const std::string& /*junk*/) {
    client().get(name_, true);
    return {};
}

void RabbitMq::set_full(bool is_full) {
    const AmqpClient admin = client();
    const std::string full = name_ + "-full";
    admin.declare_queue(full, {{"x-max-length", "0"}, {"x-overflow", "reject-publish"}});
    admin.bind(is_full ? full : name_, name_, "#");
    admin.unbind(is_full ? name_ : full, name_, "#");
}

void RabbitMq::require_password(const std::string& password) {
    user_ = "default";
    password_ = password;
    set_up({"default_user = " + user_, "default_pass = " + password_});
}

void RabbitMq::require_tls(const std::string& cert, const std::string& key,
                           const std::string& client_ca) {
    const std::uint16_t tls_port = free_port();
    set_up({fmt::format("listeners.ssl.1 = 127.0.0.1:{}", tls_port),
            "ssl_options.certfile = " + cert, "ssl_options.keyfile = " + key,
            "ssl_options.cacertfile = " + client_ca, "ssl_options.verify = verify_peer",
            "ssl_options.fail_if_no_peer_cert = true"});
    port_ = tls_port;
}

} // namespace feedlog::test
