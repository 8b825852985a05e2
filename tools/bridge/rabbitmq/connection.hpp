#pragma once

// A connection to RabbitMQ with one channel, used by one thread. Every call blocks, and throws
// `Error`. `Job::abandon` ends any wait.

#include "owned.hpp"
#include "transport.hpp"

#include <feedlog/backoff.hpp>

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#else
#include <amqp.h>
#endif

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog::bridge::rabbitmq {

inline constexpr amqp_channel_t channel = 1;

/// The `app_id` of the bridge's messages.
inline constexpr std::string_view application = "feedlog";

/// Both are views of the same bytes.
amqp_bytes_t bytes_of(std::string_view text);
std::string_view text_of(amqp_bytes_t bytes);

/// What the connections of one bridge share.
struct Server {
    explicit Server(const Address& target) : address{target} { check_tls_files(address); }

    /// They grow long, since each try repeats the event in the queues that are not full.
    static BackoffOptions refusal_pauses() {
        return {.first = std::chrono::seconds{1}, .longest = std::chrono::minutes{2}};
    }

    const Address& address;
    Backoff refusals{refusal_pauses()};
};

class Connection {
public:
    Connection(const Server& server, const Job& job);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;

    /// Waits for the broker to take what was sent, unless the connection has failed.
    ~Connection();

    amqp_connection_state_t handle() const { return state_.get(); }

    /// Throws for a status below zero.
    void check(int status);

    /// Throws if the last call that awaits a reply has failed.
    void check_reply() { check(amqp_get_rpc_reply(handle())); }
    void check(const amqp_rpc_reply_t& reply);

    /// The next method that the broker sends, or nothing after `longest`. It throws if that method
    /// closes the channel or the connection. The result lasts until `release_buffers`.
    std::optional<amqp_method_t> next_method(Duration longest);

    /// Throws `unavailable`, and leaves the broker without a wait.
    [[noreturn]] void give_up(const std::string& cause) {
        has_failed_ = true;
        throw Error{ErrorCode::unavailable, cause};
    }

    void release_buffers() const { amqp_maybe_release_buffers(handle()); }

private:
    void open_socket(const Address& address) const;
    void log_in(const Address& address);
    void check_not_closed(const amqp_method_t& method);

    Owned<amqp_connection_state_t_, amqp_destroy_connection> state_{amqp_new_connection()};
    std::optional<std::stop_callback<std::function<void()>>> on_abandon_;
    bool has_failed_ = false;
};

std::unique_ptr<Sink> make_sink(Server& server, const Feed& feed, const Job& job);
std::unique_ptr<Source> make_source(const Server& server, const Log& log, const Feed& feed,
                                    const Job& job);

} // namespace feedlog::bridge::rabbitmq
