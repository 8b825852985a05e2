#include "rabbitmq/connection.hpp"

#include <feedlog/text.hpp>

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

namespace feedlog::bridge::rabbitmq {
namespace {

/// An idle sender asks the broker something twice in this time, which counts as a heartbeat.
constexpr int heartbeat_s = 60;

timeval timeval_of(Duration time) {
    return {.tv_sec = time.count() / 1000, .tv_usec = time.count() % 1000 * 1000};
}

/// For a failure of TLS, only OpenSSL knows more than that there was one.
std::string cause_of(int status) {
    const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
    const bool is_tls =
        status == AMQP_STATUS_SSL_ERROR || status == AMQP_STATUS_SSL_CONNECTION_FAILED;
    return is_tls && reason != nullptr ? reason : amqp_error_string2(status);
}

Error closed_with(int code, std::string_view reason) {
    const std::string message = "RabbitMQ answers: " + printable(reason);
    const auto says = [&](std::string_view words) { return reason.find(words) != reason.npos; };
    switch (code) {
    case AMQP_NOT_FOUND:
        return Error{ErrorCode::not_found,
                     message + ". The URL ends in an exchange for --to and in a queue for --from, "
                               "and --vhost names the virtual host"};
    case AMQP_ACCESS_REFUSED:
    case AMQP_NOT_ALLOWED:
        return Error{says("exclusive use") || says("limit") ? ErrorCode::unavailable
                                                            : ErrorCode::denied,
                     message};
    case AMQP_PRECONDITION_FAILED:
        return Error{says("message size") ? ErrorCode::too_large : ErrorCode::unavailable, message};
    default:
        return Error{ErrorCode::unavailable, message};
    }
}

/// OpenSSL checks the host, since rabbitmq-c does not know a certificate for an IP address.
amqp_socket_t* tls_socket(amqp_connection_state_t state, const Address& address) {
    amqp_socket_t* const socket = amqp_ssl_socket_new(state);
    auto* const context = static_cast<SSL_CTX*>(amqp_ssl_socket_get_context(socket));
    X509_VERIFY_PARAM* const checks = SSL_CTX_get0_param(context);
    const char* const host = address.hosts.front().name.c_str();
    amqp_ssl_socket_set_verify_peer(socket, 1);
    amqp_ssl_socket_set_verify_hostname(socket, 0);
    const bool is_set =
        (X509_VERIFY_PARAM_set1_ip_asc(checks, host) == 1 ||
         X509_VERIFY_PARAM_set1_host(checks, host, 0) == 1) &&
        (address.ca_cert.empty()
             ? SSL_CTX_set_default_verify_paths(context) == 1
             : amqp_ssl_socket_set_cacert(socket, address.ca_cert.c_str()) == AMQP_STATUS_OK) &&
        (address.tls_cert.empty() ||
         amqp_ssl_socket_set_key(socket, address.tls_cert.c_str(), address.tls_key.c_str()) ==
             AMQP_STATUS_OK);
    if (!is_set) {
        throw Error{ErrorCode::invalid_argument, "cannot load the files for TLS"};
    }
    return socket;
}

} // namespace

amqp_bytes_t bytes_of(std::string_view text) {
    return {text.size(), const_cast<char*>(text.data())};
}

std::string_view text_of(amqp_bytes_t bytes) {
    return {static_cast<const char*>(bytes.bytes), bytes.len};
}

Connection::Connection(const Server& server, const Job& job) {
    timeval timeout = timeval_of(broker_timeout);
    amqp_set_handshake_timeout(handle(), &timeout);
    amqp_set_rpc_timeout(handle(), &timeout);
    open_socket(server.address);
    // rabbitmq-c closes its descriptor when it fails, so the callback needs one of its own.
    const std::shared_ptr<int> socket{new int{::dup(amqp_get_sockfd(handle()))},
                                      [](const int* own) {
                                          ::close(*own);
                                          delete own;
                                      }};
    on_abandon_.emplace(job.abandon, [socket] { ::shutdown(*socket, SHUT_RDWR); });
    log_in(server.address);
    amqp_channel_open(handle(), channel);
    check_reply();
}

Connection::~Connection() {
    if (!has_failed_ && amqp_channel_close(handle(), channel, AMQP_REPLY_SUCCESS).reply_type ==
                            AMQP_RESPONSE_NORMAL) {
        amqp_connection_close(handle(), AMQP_REPLY_SUCCESS);
    }
}

void Connection::open_socket(const Address& address) const {
    amqp_socket_t* const socket =
        address.tls ? tls_socket(handle(), address) : amqp_tcp_socket_new(handle());
    const Host& host = address.hosts.front();
    timeval timeout = timeval_of(broker_timeout);
    const int status = amqp_socket_open_noblock(socket, host.name.c_str(), host.port, &timeout);
    if (status == AMQP_STATUS_SSL_PEER_VERIFY_FAILED) {
        throw Error{ErrorCode::denied,
                    "the broker's certificate is not trusted, or is for another host"};
    }
    if (status != AMQP_STATUS_OK) {
        throw Error{ErrorCode::unavailable, "cannot connect: " + cause_of(status)};
    }
}

/// The broker tells a client that it is blocked, or has lost its queue, only if the client asks.
void Connection::log_in(const Address& address) {
    const auto capability = [](std::string_view name) {
        return amqp_table_entry_t{bytes_of(name), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}}};
    };
    std::array capabilities{capability("connection.blocked"), capability("consumer_cancel_notify")};
    amqp_table_entry_t entry{
        bytes_of("capabilities"),
        {AMQP_FIELD_KIND_TABLE, {.table = {std::ssize(capabilities), capabilities.data()}}}};
    const amqp_table_t properties{1, &entry};
    const bool is_guest = address.user.empty() && address.password.empty();
    check(amqp_login_with_properties(handle(), address.vhost.empty() ? "/" : address.vhost.c_str(),
                                     0, AMQP_DEFAULT_FRAME_SIZE, heartbeat_s, &properties,
                                     AMQP_SASL_METHOD_PLAIN,
                                     address.user.empty() ? "guest" : address.user.c_str(),
                                     is_guest ? "guest" : address.password.c_str()));
}

void Connection::check(int status) {
    if (status < 0) {
        give_up("the connection failed: " + cause_of(status));
    }
}

void Connection::check(const amqp_rpc_reply_t& reply) {
    if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) {
        check_not_closed(reply.reply);
    }
    if (reply.reply_type != AMQP_RESPONSE_NORMAL) {
        check(reply.library_error < 0 ? reply.library_error : AMQP_STATUS_UNEXPECTED_STATE);
    }
}

void Connection::check_not_closed(const amqp_method_t& method) {
    const auto fail = [&](const auto* close) {
        has_failed_ = true;
        throw closed_with(close->reply_code, text_of(close->reply_text));
    };
    if (method.id == AMQP_CHANNEL_CLOSE_METHOD) {
        fail(static_cast<const amqp_channel_close_t*>(method.decoded));
    } else if (method.id == AMQP_CONNECTION_CLOSE_METHOD) {
        fail(static_cast<const amqp_connection_close_t*>(method.decoded));
    }
}

std::optional<amqp_method_t> Connection::next_method(Duration longest) {
    amqp_frame_t frame{};
    timeval timeout = timeval_of(longest);
    const int status = amqp_simple_wait_frame_noblock(handle(), &frame, &timeout);
    if (status == AMQP_STATUS_TIMEOUT) {
        return std::nullopt;
    }
    check(status);
    check(frame.frame_type == AMQP_FRAME_METHOD ? AMQP_STATUS_OK : AMQP_STATUS_UNEXPECTED_STATE);
    check_not_closed(frame.payload.method);
    return frame.payload.method;
}

} // namespace feedlog::bridge::rabbitmq

std::unique_ptr<feedlog::bridge::Transport> feedlog::bridge::rabbitmq_transport(const Job& job) {
    return std::make_unique<BrokerTransport<rabbitmq::Server>>(job);
}
