#pragma once

#include "access/access_control.hpp"
#include "message/response.hpp"
#include "service/quota.hpp"
#include "service/stream.hpp"
#include "wire/request.hpp"
#include "wire/target.hpp"

#include <feedlog/http/server.hpp>
#include <feedlog/log.hpp>

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

namespace feedlog::http {

/// What a server counts about its clients. Any thread may count and read.
struct Traffic {
    using Count = std::atomic<std::uint64_t>;
    static constexpr int status_end = 600;

    Count accepted = 0;
    Count connections = 0; ///< Those that are open, and have not become streams.
    Count streams = 0;
    Count stream_failures = 0;
    std::array<Count, status_end> responses{}; ///< By status.

    void count_response(int status) {
        responses.at(static_cast<std::size_t>(status)).fetch_add(1, std::memory_order_relaxed);
    }
};

/// What routes work on. It outlives every request.
struct Service {
    Log log;
    ServerOptions options;
    AccessControl access{log, options};
    mutable Quota response_memory{options.max_response_memory_bytes};
    mutable Quota regexes{options.max_regexes};
    mutable Quota backups{options.max_backups};
    mutable Traffic traffic{};
    mutable std::atomic<Time> found_writable_at{}; ///< By the last health check that tried.
    std::stop_source stopping{};

    /// Ends long work when the server stops.
    Control control() const { return {.stop = stopping.get_token()}; }

    /// Throws `read_only` if the options forbid changes.
    void check_not_read_only() const;
};

/// A request that has found its route, which may move it away.
struct Call {
    const Service& service;
    Request request;
    Query query;
    std::vector<std::string> arguments; ///< The segments that stand for the route's `{names}`.
    Authorization authorization{};

    Feed feed() const { return service.log.feed(arguments.at(0)); }
};

/// An answer that may need many turns, or a change to the log first. Waiting for it holds no
/// thread.
class Wait {
public:
    virtual ~Wait() = default;

    virtual Duration timeout() const = 0;

    /// Whether the attempt before left work undone, so that the next is due at once.
    virtual bool unfinished() const = 0;

    /// After an attempt that finished, has `woken` called when another is worth making, as
    /// `Feed::watch` does.
    virtual Watch watch(std::function<void()> woken) const = 0;

    /// The answer, if there is one yet. Once `expired`, every attempt that finishes gives one. It
    /// may throw.
    virtual std::optional<Response> attempt(bool expired) = 0;

    /// After an attempt that finished, how soon another is worth making even if `watch` is silent.
    virtual std::optional<Duration> due_in() const { return std::nullopt; }

    /// After an attempt with no answer, the commit that has to come before the next, if any. It
    /// runs on `Pool::commit` while nothing else uses the wait, and does not throw.
    virtual std::function<void()> pending_commit() { return {}; }

    /// At the wait's end, what takes back an errand whose result no answer holds, if any. It runs
    /// on `Pool::commit`, outlives the wait and does not throw.
    virtual std::function<void()> rollback() { return {}; }
};

using Respond = std::function<void(Response)>;

/// Where work runs. Each lane has threads of its own, so that no kind of work holds up another.
enum class Pool {
    socket,  ///< It is quick enough for a thread that serves sockets.
    commit,  ///< It waits for one small commit.
    compute, ///< It takes a while, but waits for no commit.
    bulk,    ///< It may rewrite or copy a whole feed or file.
};

/// An answer that comes later. `start` either throws, or has `respond` called once, on any thread.
struct Deferred {
    std::function<void(Respond respond)> start;
    Pool pool = Pool::socket;
};

/// Moves the call to a lane, where `work` answers it if its pass still holds.
Deferred defer(Pool pool, Call& call, std::function<Response(const Call&)> work);

/// Starts the work. Whether it fails or not, `respond` is called once.
void run(const Deferred& deferred, const Respond& respond);

using Outcome = std::variant<Response, std::unique_ptr<Wait>, Deferred, std::unique_ptr<Stream>>;

/// One page of those of `names`, which are in order, that exist. Other feeds are not even looked
/// at, so that no error can name one.
std::vector<FeedInfo> feeds_among(std::span<const std::string> names, const Log& log,
                                  const ListOptions& options);

} // namespace feedlog::http
