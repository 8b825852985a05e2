#include "server/listener.hpp"

#include <feedlog/text.hpp>

#include <boost/asio/dispatch.hpp>
#include <fcntl.h>
#include <fmt/core.h>

#include <charconv>
#include <cstdint>

namespace feedlog::http {
namespace {

using asio::ip::tcp;
using boost::system::error_code;

constexpr Duration accept_pause{100};

bool is_port(std::string_view text) {
    std::uint16_t port = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
    return error == std::errc{} && end == text.data() + text.size();
}

tcp::endpoint resolve(const std::string& listen, const Executor& executor) {
    const std::size_t colon = listen.rfind(':');
    const std::string host = listen.substr(0, colon);
    const std::string port = colon == std::string::npos ? "" : listen.substr(colon + 1);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (host.empty() || !is_port(port) || (!bracketed && host.find(':') != std::string::npos)) {
        throw Error{ErrorCode::invalid_argument,
                    quote(listen) + " is not HOST:PORT, as in 127.0.0.1:7420 or [::1]:7420"};
    }
    error_code error;
    const auto found = tcp::resolver{executor}.resolve(
        bracketed ? tcp::v6() : tcp::v4(), bracketed ? host.substr(1, host.size() - 2) : host, port,
        tcp::resolver::numeric_service, error);
    if (error) {
        throw Error{ErrorCode::invalid_argument,
                    "cannot find the address of " + quote(host) + ": " + error.message()};
    }
    return found.begin()->endpoint();
}

Error cannot_listen(const ServerOptions& options, const error_code& error) {
    return {ErrorCode::io, "cannot listen on " + quote(options.listen) + ": " + error.message()};
}

/// A child of the embedding program would otherwise keep the socket open after we close it.
void close_on_exec(int descriptor) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

} // namespace

tcp::endpoint endpoint_of(const ServerOptions& options, const Executor& executor) {
    tcp::endpoint endpoint = resolve(options.listen, executor);
    if (!endpoint.address().is_loopback() && !options.no_auth) {
        throw Error{ErrorCode::invalid_argument,
                    "listening on " + quote(options.listen) +
                        " would let anyone on the network read and change the log; listen on "
                        "loopback (127.0.0.1), or allow it with --no-auth"};
    }
    return endpoint;
}

tcp::acceptor bind_to(const ServerOptions& options, const Executor& executor) {
    const tcp::endpoint endpoint = endpoint_of(options, executor);
    try {
        tcp::acceptor acceptor{executor, endpoint.protocol()};
        acceptor.set_option(tcp::acceptor::reuse_address{true});
        acceptor.bind(endpoint);
        return acceptor;
    } catch (const boost::system::system_error& error) {
        throw cannot_listen(options, error.code());
    }
}

Listener::Listener(std::deque<Loop>& loops)
    : loops_{loops}, acceptor_{loops.front().executor()}, pause_{loops.front().executor()} {
    const ServerOptions& options = loops.front().resources().service.options;
    acceptor_ = bind_to(options, loops.front().executor());
    if (error_code error; acceptor_.listen(tcp::acceptor::max_listen_connections, error)) {
        throw cannot_listen(options, error);
    }
    const tcp::endpoint endpoint = acceptor_.local_endpoint();
    close_on_exec(acceptor_.native_handle());
    const std::string address = endpoint.address().to_string();
    url_ = fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address,
                       endpoint.port());
}

void Listener::accept() {
    Loop& loop = loops_[accepted_ % loops_.size()];
    acceptor_.async_accept(loop.executor(), [this, &loop](error_code error, Socket socket) {
        if (!acceptor_.is_open()) {
            return;
        }
        if (error) {
            back_off(error);
            return;
        }
        failing_ = false;
        ++accepted_;
        close_on_exec(socket.native_handle());
        asio::dispatch(loop.executor(), [&loop, socket = std::move(socket)]() mutable {
            loop.adopt(std::move(socket));
        });
        accept();
    });
}

/// With no descriptor left, the client stays in the queue, and accepting at once would spin.
void Listener::back_off(const error_code& error) {
    if (!std::exchange(failing_, true)) {
        loops_.front().resources().report("cannot accept a connection: " + error.message());
    }
    pause_.expires_after(accept_pause);
    pause_.async_wait([this](error_code) {
        if (acceptor_.is_open()) {
            accept();
        }
    });
}

void Listener::close() {
    acceptor_.close();
    pause_.cancel();
}

} // namespace feedlog::http
