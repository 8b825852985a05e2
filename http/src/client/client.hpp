#pragma once

// The blocking HTTP client behind remote feeds, deliveries and replay. `Client` holds the
// connections to one server, `Resource` adds a URL, and the public `Remote*` classes wrap
// resources. All I/O runs on the calling thread.

#include "client/client_response.hpp"
#include "client/response_parser.hpp"
#include "wire/channel.hpp"
#include "wire/request.hpp"

#include <feedlog/http/remote.hpp>

#include <mutex>
#include <vector>

namespace feedlog::http {

/// A request to send. `method` and `body` are views, and must outlive the call.
struct ClientRequest {
    std::string_view method = "GET";
    Pairs parameters{}; ///< Not encoded. Each replaces the URL's own of that name.
    Pairs headers{};
    std::string_view body{};
    Duration extra_time{}; ///< How long the server may take, on top of the timeout.
    std::stop_token stop{};
    BodySink sink{}; ///< If set, the timeout applies to each piece of the body.

    bool is_write() const { return method != "GET"; }
};

/// Throws `invalid_argument` unless the name and the value make exactly one header. The message
/// does not show the value.
void check_header(std::string_view name, std::string_view value);

/// Sends requests to one server, over a pool of keep-alive connections. It is thread-safe. Its
/// mutex guards only the pool, so calls do not wait for each other.
class Client {
public:
    /// `headers` go with every request, unless it has its own of that name.
    Client(Peer peer, Pairs headers, const RemoteOptions& options);

    /// Returns the response, whatever its status. A write that was fully sent is never sent again:
    /// if its response is lost, this throws `outcome_unknown`.
    ClientResponse send(std::string_view target, const ClientRequest& request);

private:
    using Instant = std::chrono::steady_clock::time_point;

    struct Idle {
        std::unique_ptr<Channel> channel;
        Instant since;
    };

    std::string format_head(std::string_view target, const ClientRequest& request) const;
    WaitLimit wait_limit(const ClientRequest& request, Duration extra = {}) const;
    ClientResponse exchange(std::unique_ptr<Channel> channel, std::string_view head,
                            const ClientRequest& request, ResponseParser& parser);
    void receive(Channel& channel, const ClientRequest& request, ResponseParser& parser,
                 WaitLimit wait_limit) const;
    std::unique_ptr<Channel> take_idle();
    void keep(std::unique_ptr<Channel> channel);

    Peer peer_;
    Pairs headers_;
    Duration timeout_;
    std::size_t max_response_bytes_;
    std::mutex mutex_;
    std::vector<Idle> idle_;
};

} // namespace feedlog::http
