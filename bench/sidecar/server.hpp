#pragma once

#include "harness/workload.hpp"
#include "support/process.hpp"

#include <cstdint>
#include <functional>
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
struct ServerKind {
    std::string name;
    std::function<std::vector<std::string>(const Folder& folder, std::uint16_t port)> command;
    std::string_view ready; ///< It prints this once it serves.
    std::unique_ptr<Dialect> (*dialect)();
};

ServerKind feedlog_server();

/// Whether Redis rewrites its file as it grows. That slows its appends and speeds up its restart.
enum class Rewriting : bool { off, on };

/// The `redis-server` on the path.
ServerKind redis_server(Rewriting rewriting);

/// A running server on a free loopback port, with its files in `folder`. It is killed at the end.
class Server {
public:
    Server(ServerKind kind, const Folder& folder);

    const ServerKind& kind() const { return kind_; }
    std::uint16_t port() const { return port_; }
    std::string url() const { return "http://127.0.0.1:" + std::to_string(port_); }
    double private_bytes() const;
    Seconds cpu_time() const;
    bool has_children() const;

private:
    ServerKind kind_;
    std::uint16_t port_;
    test::Process process_;
};

} // namespace feedlog::bench
