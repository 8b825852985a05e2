#pragma once

#include "server/socket.hpp"

#include <feedlog/http/server.hpp>

#include <boost/asio/basic_socket_acceptor.hpp>

#include <filesystem>
#include <string>

namespace feedlog::http {

/// Throws `invalid_argument` unless `listen` is as `ServerOptions` describes it.
Protocol::endpoint resolve(const std::string& listen);

/// Whether only this machine can connect to it.
bool is_local(const Protocol::endpoint& endpoint);

/// A child of the embedding program would otherwise keep the socket open after we close it.
void close_on_exec(int descriptor);

/// A bound socket: a TCP port, or a Unix socket with its file.
class ListenSocket {
public:
    using Acceptor = asio::basic_socket_acceptor<Protocol, Executor>;

    /// Throws `io` if the address cannot be bound.
    ListenSocket(const ServerOptions& options, const Executor& executor);
    ListenSocket(const ListenSocket&) = delete;
    ListenSocket& operator=(const ListenSocket&) = delete;
    ~ListenSocket();

    /// Lets clients connect, and returns the URL for them. It throws `io` too.
    std::string listen();

    Acceptor& acceptor() noexcept { return acceptor_; }

    void close() noexcept;

private:
    const ServerOptions& options_;
    Acceptor acceptor_;
    std::filesystem::path file_; ///< Of a Unix socket, while it is ours to remove.
};

} // namespace feedlog::http
