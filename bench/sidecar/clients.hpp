#pragma once

#include "sidecar/server.hpp"

#include <deque>
#include <functional>

namespace feedlog::bench {

/// Connections to one server, all driven by the calling thread. Each has one request open at most.
class Clients {
public:
    /// Takes a client's number and its reply, whose views last until the handler returns.
    using Handler = std::function<void(std::size_t client, const Reply&)>;

    Clients(const Server& server, std::size_t count);
    Clients(const Clients&) = delete;
    Clients& operator=(const Clients&) = delete;
    ~Clients();

    void append(std::size_t client, Events events);
    void read(std::size_t client, std::string_view after, bool wait);

    /// Waits until bytes arrive, for `most` at most, and passes on each reply that is then whole.
    /// Returns whether any arrived.
    bool poll(Seconds most, const Handler& handle);

    /// Polls until no request is open.
    void finish(const Handler& handle);

private:
    struct Client {
        int socket = -1;
        std::unique_ptr<Dialect> dialect;
        std::string buffer{};
        std::size_t received = 0;
    };

    void send(std::size_t client, const std::string& request);
    void receive(std::size_t client, const Handler& handle);

    int epoll_;
    std::deque<Client> clients_;
    std::size_t open_requests_ = 0;
};

} // namespace feedlog::bench
