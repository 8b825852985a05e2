#pragma once

#include "harness/workload.hpp"
#include "support/process.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace feedlog::bench {

/// An event in a reply. The reply to an append has only ids.
struct Entry {
    std::string_view id;
    std::string_view json;
};

using Reply = std::vector<Entry>;

/// One connection's side of a protocol, with no socket in it. It has one request open at a time.
class Dialect {
public:
    virtual ~Dialect() = default;

    virtual std::string append(Events events) = 0;

    /// Asks for up to 1,000 events, and waits for the first if `wait` is set.
    virtual std::string read(std::string_view after, bool wait) = 0;

    /// Takes all that has come of the reply, and gives it once it is whole. Throws for a refusal.
    virtual std::optional<Reply> parse(std::string_view received) = 0;
};

/// A kind of server.
struct Peer {
    std::string name;
    std::vector<std::string> (*command)(const Folder& folder, std::uint16_t port);
    std::string_view ready; ///< It prints this once it serves.
    std::unique_ptr<Dialect> (*dialect)();
};

Peer feedlog_peer();

/// The `redis-server` on the path.
Peer redis_peer();

/// A running server on a free loopback port, with its files in `folder`. It is killed at the end.
class Server {
public:
    Server(Peer peer, const Folder& folder);

    const Peer& peer() const { return peer_; }
    std::uint16_t port() const { return port_; }
    double private_bytes() const;
    Seconds cpu_time() const;

private:
    Peer peer_;
    std::uint16_t port_;
    test::Process process_;
};

} // namespace feedlog::bench
