#include "server/listen_socket.hpp"

#include <feedlog/text.hpp>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <fcntl.h>
#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <cstring>

namespace feedlog::http {
namespace {

using asio::ip::tcp;
using boost::system::error_code;

constexpr std::string_view unix_prefix = "unix:";

bool is_port(std::string_view text) {
    std::uint16_t port = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
    return error == std::errc{} && end == text.data() + text.size();
}

tcp::endpoint resolve_tcp(const std::string& listen) {
    const std::size_t colon = listen.rfind(':');
    const std::string host = listen.substr(0, colon);
    const std::string port = colon == std::string::npos ? "" : listen.substr(colon + 1);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (host.empty() || !is_port(port) || (!bracketed && host.find(':') != std::string::npos)) {
        throw Error{ErrorCode::invalid_argument,
                    quote(listen) +
                        " is not HOST:PORT, as in 127.0.0.1:7420 or [::1]:7420, or unix:PATH"};
    }
    asio::io_context context;
    error_code error;
    const auto found = tcp::resolver{context}.resolve(
        bracketed ? tcp::v6() : tcp::v4(), bracketed ? host.substr(1, host.size() - 2) : host, port,
        tcp::resolver::numeric_service, error);
    if (error) {
        throw Error{ErrorCode::invalid_argument,
                    "cannot find the address of " + quote(host) + ": " + error.message()};
    }
    return found.begin()->endpoint();
}

tcp::endpoint as_tcp(const Protocol::endpoint& endpoint) {
    tcp::endpoint same;
    std::memcpy(same.data(), endpoint.data(), endpoint.size());
    return same;
}

bool is_unix(const Protocol::endpoint& endpoint) {
    return endpoint.protocol().family() == AF_UNIX;
}

Error cannot_listen(const ServerOptions& options, const std::string& cause) {
    return {ErrorCode::io, "cannot listen on " + quote(options.listen) + ": " + cause};
}

/// Whether nobody listens on a Unix socket's file, as after a server was killed.
bool is_abandoned(const Protocol::endpoint& endpoint, const Executor& executor) {
    Socket probe{executor, endpoint.protocol()};
    probe.non_blocking(true);
    return ::connect(probe.native_handle(), endpoint.data(),
                     static_cast<socklen_t>(endpoint.size())) != 0 &&
           errno == ECONNREFUSED;
}

} // namespace

Protocol::endpoint resolve(const std::string& listen) {
    if (!listen.starts_with(unix_prefix)) {
        return resolve_tcp(listen);
    }
    constexpr std::size_t max_path_bytes = sizeof sockaddr_un::sun_path - 1;
    const std::string path = listen.substr(unix_prefix.size());
    if (path.empty() || path.size() > max_path_bytes || path.find('\0') != std::string::npos) {
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("{} needs a path of 1 to {} bytes after unix:", quote(listen),
                                max_path_bytes)};
    }
    return asio::local::stream_protocol::endpoint{path};
}

bool is_local(const Protocol::endpoint& endpoint) {
    return is_unix(endpoint) || as_tcp(endpoint).address().is_loopback();
}

void close_on_exec(int descriptor) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

ListenSocket::ListenSocket(const ServerOptions& options, const Executor& executor) try
    : options_{options}, acceptor_{executor} {
    const Protocol::endpoint endpoint = resolve(options.listen);
    acceptor_.open(endpoint.protocol());
    close_on_exec(acceptor_.native_handle());
    if (!is_unix(endpoint)) {
        acceptor_.set_option(Acceptor::reuse_address{true});
        acceptor_.bind(endpoint);
        return;
    }
    const auto file = std::filesystem::absolute(options.listen.substr(unix_prefix.size()));
    std::error_code unknown;
    const auto status = std::filesystem::symlink_status(file, unknown);
    if (exists(status) && !is_socket(status)) {
        throw cannot_listen(options, "a file that is no socket has that name");
    }
    if (exists(status) && is_abandoned(endpoint, executor)) {
        std::filesystem::remove(file, unknown);
    }
    acceptor_.bind(endpoint);
    file_ = file;
} catch (const boost::system::system_error& error) {
    throw cannot_listen(options, error.code().message());
}

ListenSocket::~ListenSocket() {
    close();
}

std::string ListenSocket::listen() {
    if (error_code error; acceptor_.listen(Acceptor::max_listen_connections, error)) {
        throw cannot_listen(options_, error.message());
    }
    if (!file_.empty()) {
        return options_.listen;
    }
    const tcp::endpoint endpoint = as_tcp(acceptor_.local_endpoint());
    const std::string address = endpoint.address().to_string();
    return fmt::format("{}://{}:{}", options_.tls_cert.empty() ? "http" : "https",
                       endpoint.address().is_v6() ? "[" + address + "]" : address, endpoint.port());
}

/// Unlink before closing. Otherwise another server could replace the file, and we would remove its
/// file.
void ListenSocket::close() noexcept {
    if (!file_.empty()) {
        ::unlink(file_.c_str());
        file_.clear();
    }
    error_code ignored;
    std::ignore = acceptor_.close(ignored);
}

} // namespace feedlog::http
