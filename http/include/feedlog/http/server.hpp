#pragma once

#include <feedlog/drafts.hpp>
#include <feedlog/log.hpp>
#include <feedlog/units.hpp>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

inline constexpr Duration default_cache_max_age = std::chrono::days{365};

/// Every count, size and timeout must be above zero.
struct ServerOptions {
    /// `HOST:PORT`, with an IPv6 address in brackets, or `unix:PATH`. Port 0 picks a free one.
    std::string listen = "127.0.0.1:7420";

    /// How many threads serve connections.
    std::size_t threads = 1;

    /// PEM files: the certificate with its chain, and its key. With them, the server speaks TLS.
    std::filesystem::path tls_cert{};
    std::filesystem::path tls_key{};

    /// Requires tokens even if the log never had one. So do TLS, `tokens_file` and `public_read`.
    bool require_auth = false;

    /// Lets anyone who can reach the server use it: it may listen beyond loopback, and accepts any
    /// `Host`. It is an error if the log or another option requires tokens.
    bool no_auth = false;

    /// A JSON array of further tokens, each with its secret. It is read again when it changes.
    std::filesystem::path tokens_file{};

    /// Feeds whose events anyone may read.
    std::vector<std::string> public_read{};

    /// Origins whose pages may use the server, such as `https://shop.example`.
    std::vector<std::string> cors{};

    /// Refuses every request that would change the log, and runs no subscription.
    bool read_only = false;

    /// Lets shared caches keep the full batches of feeds that need no token.
    bool public_cache = false;

    /// How long a cache may keep a batch that is full. It may be zero.
    Duration cache_max_age = default_cache_max_age;

    std::size_t max_event_bytes = default_max_event_bytes;
    std::size_t max_request_bytes = std::size_t{16} << 20;

    /// A connection over this limit gets 503.
    std::size_t max_connections = 20'000;

    /// The most bytes of request bodies held at once. A request that would exceed it gets 503. It
    /// is raised to `max_request_bytes` if it is less.
    std::size_t max_body_memory_bytes = std::size_t{128} << 20;

    /// The most bytes of responses buffered for slow clients. Beyond it, a read gets a batch of 16
    /// KiB, or of one event if that is larger.
    std::size_t max_response_memory_bytes = std::size_t{256} << 20;

    /// The most regexes in the filters of all polls and streams under way. One more gets 503.
    std::size_t max_regexes = 1024;

    /// Each backup in progress holds a copy of the log on disk. One over this limit gets 503.
    std::size_t max_backups = 2;

    /// How long a client may take over a request's headers.
    Duration header_timeout = std::chrono::seconds{10};

    /// How long a request's body or a response may make no progress. A stream may stall for longer,
    /// unless response memory runs out.
    Duration transfer_timeout = std::chrono::seconds{30};

    /// How long a connection is kept between requests.
    Duration idle_timeout = std::chrono::seconds{120};

    /// How long a stream stays silent before it sends a heartbeat.
    Duration heartbeat = std::chrono::seconds{15};

    /// How long `Server::stop` waits for clients.
    Duration stop_timeout = std::chrono::seconds{5};

    /// Receives what an operator should see: responses of 500 and above, failures to accept a
    /// connection, and subscription errors. The message is one printable line. It is called on the
    /// server's threads, and must not throw.
    std::function<void(std::string_view message)> on_error{};

    // These run the checks of `Server`'s constructor without opening a log.

    /// Throws `invalid_argument` for options that are invalid whatever the log holds.
    void check() const;

    /// Throws `invalid_argument` if a log that never had a token would lie open to the network.
    void check_without_tokens() const;

    /// Throws `io` if the address is in use or cannot be bound.
    void check_address() const;
};

/// Serves a log over HTTP, on threads of its own, from construction until it is stopped. It has a
/// `SubscriptionRunner` unless it or the log is read-only.
class Server {
public:
    /// Throws `invalid_argument` for a bad option, or an address beyond loopback with neither
    /// tokens nor `no_auth`, and `io` if the address cannot be listened on.
    explicit Server(Log log, ServerOptions options = {});
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;

    /// Stops the server.
    ~Server();

    /// `http://HOST:PORT` or `https://HOST:PORT`, with the port that was picked, or `unix:PATH`.
    const std::string& url() const noexcept;

    /// Reads the certificate and its key again, for new connections. If it throws, the previous
    /// pair stays in use. Without TLS it does nothing. Any thread may call it.
    void reload();

    /// Stops listening, responds to waiting polls and finishes the requests in progress. Further
    /// requests get 503, as do the scans, erasures, compactions and backups that it interrupts.
    /// Clients that are not done within `stop_timeout` are disconnected. Any thread but the
    /// server's own may call it, more than once.
    void stop();

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace feedlog::http
