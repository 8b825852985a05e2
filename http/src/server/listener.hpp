#pragma once

#include "server/loop.hpp"

#include <boost/asio/steady_timer.hpp>

#include <deque>
#include <string>

namespace feedlog::http {

/// The address to listen on. Throws `invalid_argument` if it is malformed or not allowed.
asio::ip::tcp::endpoint endpoint_of(const ServerOptions& options, const Executor& executor);

/// A socket that has that address and does not listen yet. Throws `io` if it cannot be had.
asio::ip::tcp::acceptor bind_to(const ServerOptions& options, const Executor& executor);

/// Accepts connections on the first loop's thread, and deals them out to all loops in turn.
class Listener {
public:
    /// Binds to the address in the options, and throws as `Server` does.
    explicit Listener(std::deque<Loop>& loops);

    const std::string& url() const noexcept { return url_; }

    // These two are for the first loop's thread.
    void accept();
    void close();

private:
    void back_off(const boost::system::error_code& error);

    std::deque<Loop>& loops_;
    asio::ip::tcp::acceptor acceptor_;
    asio::steady_timer pause_;
    std::string url_;
    std::size_t accepted_ = 0;
    bool failing_ = false;
};

} // namespace feedlog::http
