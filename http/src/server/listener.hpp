#pragma once

#include "server/listen_socket.hpp"
#include "server/loop.hpp"

#include <deque>
#include <string>

namespace feedlog::http {

/// Accepts connections on the first loop's thread, and assigns them to the loops round-robin.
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
    ListenSocket socket_;
    std::string url_;
    Timer pause_;
    std::size_t accepted_ = 0;
    bool failing_ = false;
};

} // namespace feedlog::http
