#pragma once

#include "message/request.hpp"
#include "message/response.hpp"
#include "message/target.hpp"

#include <feedlog/http/server.hpp>
#include <feedlog/log.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace feedlog::http {

/// What routes work on. It outlives every request.
struct Service {
    Log log;
    ServerOptions options;
};

/// A request that has found its route, which may move it away.
struct Call {
    const Service& service;
    Request request;
    Query query;
    std::vector<std::string> arguments; ///< The segments that stand for the route's `{names}`.

    Feed feed() const { return service.log.feed(arguments.at(0)); }
};

/// An answer that may need a change to the log first. Waiting for it holds no thread.
class Wait {
public:
    virtual ~Wait() = default;

    virtual Duration timeout() const = 0;

    /// After an attempt, has `woken` called when another is worth making, as `Feed::watch` does.
    virtual Watch watch(std::function<void()> woken) const = 0;

    /// The answer, if there is one yet. The `last` attempt always gives one. It may throw.
    virtual std::optional<Response> attempt(bool last) = 0;
};

using Respond = std::function<void(Response)>;

/// An answer that comes later. `start` either throws, or has `respond` called once, on any thread.
struct Deferred {
    std::function<void(Respond respond)> start;
    bool blocks = false; ///< Whether `start` may take too long for a thread that serves sockets.
};

/// Starts the work. Whether it fails or not, `respond` is called once.
void run(const Deferred& deferred, const Respond& respond);

using Outcome = std::variant<Response, std::unique_ptr<Wait>, Deferred>;

/// Checks access and runs the request's route. A failure comes back as a problem response.
Outcome dispatch(const Service& service, Request request);

} // namespace feedlog::http
