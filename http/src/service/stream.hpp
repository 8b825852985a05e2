#pragma once

#include "access/authorization.hpp"
#include "message/response.hpp"

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace feedlog::http {

using Instant = std::chrono::steady_clock::time_point;

/// A response that continues until either side ends it, which also closes the connection. It works
/// in turns and touches no socket. The next turn comes only when the previous output has been
/// written, so a slow client falls behind in the log and uses no more memory. One thread makes all
/// calls.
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

    /// Whether it can accept more input. The connection checks after each turn.
    virtual bool wants_input() const = 0;

    /// Takes at most 64 KiB that the client sent. A turn follows.
    virtual void receive(std::string_view input) = 0;

    /// Called on shutdown, or when authorisation is lost. The next turn sends `problem` and ends.
    virtual void end(const Response& problem) = 0;

private:
    Authorization authorization_;
};

} // namespace feedlog::http
