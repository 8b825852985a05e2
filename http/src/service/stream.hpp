#pragma once

#include "access/authorization.hpp"
#include "message/response.hpp"

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace feedlog::http {

using Instant = std::chrono::steady_clock::time_point;

/// An answer that goes on until either side ends it, and its connection with it. It knows no
/// socket. It is asked for more only once the client has taken what it gave before, so a slow
/// client is paced from the log. One thread calls all of it.
class Stream {
public:
    enum class Next {
        more, ///< It has more to do at once.
        idle, ///< It has nothing to do until it calls `woken`, receives something, or is `due`.
        end,
    };

    explicit Stream(Authorization authorization) : authorization_{std::move(authorization)} {}
    virtual ~Stream() = default;

    Authorization& authorization() noexcept { return authorization_; }

    /// Called once, first. Returns the status and the headers. `woken` is for `Feed::watch`.
    virtual Response start(std::function<void()> woken) = 0;

    /// Does a turn's work, and appends what there is to send to `output`, which comes empty. If it
    /// throws, the connection is cut.
    virtual Next produce(std::string& output, Instant now) = 0;

    /// When an idle stream wants its next turn.
    virtual Instant due() const = 0;

    /// Whether it has room for more of what the client sends. It is asked again after each turn.
    virtual bool wants_input() const = 0;

    /// Takes at most 64 KiB that the client sent. A turn follows.
    virtual void receive(std::string_view input) = 0;

    /// The server stops, or the pass is void. The next turn gives the last words, and the end.
    virtual void end(const Response& problem) = 0;

private:
    Authorization authorization_;
};

} // namespace feedlog::http
