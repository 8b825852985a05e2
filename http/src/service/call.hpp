#pragma once

// What route handlers work with. A handler takes a `Call` and returns an `Outcome`: a finished
// `Response`, a `Wait` (long poll), `Deferred` work or a `Stream`. None of these touches a socket;
// the connection drives them. All threads share the `Service`. Everything else belongs to one
// request, and is used by one thread at a time.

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

/// The state that all requests share. It is thread-safe, and outlives every request.
struct Service {
    Log log;
    ServerOptions options;
    AccessControl access{log, options};
    mutable Quota response_memory{options.max_response_memory_bytes};
    mutable Quota regexes{options.max_regexes};
    mutable Quota backups{options.max_backups};
    mutable Traffic traffic{};
    mutable std::atomic<Time> found_writable_at{};   ///< The last write probe that succeeded.
    mutable std::atomic<Time> reported_webhook_at{}; ///< The last report of a refused webhook.
    std::stop_source stopping{};

    mutable std::array<std::atomic<std::size_t>, 251> reported_damage{}; ///< Hashes of causes.

    /// Whether this is a response to damage that an earlier one has had too.
    bool repeats_damage(const Response& response) const;

    /// Ends long work when the server stops.
    Control control() const { return {.stop = stopping.get_token()}; }

    /// Throws `read_only` if the options forbid changes.
    void check_not_read_only() const;
};

/// A routed and authorised request. The handler may move from it.
struct Call {
    const Service& service;
    Request request;
    Query query;
    std::vector<std::string> arguments; ///< The segments that stand for the route's `{names}`.
    Authorization authorization{};

    Feed feed() const { return service.log.feed(arguments.at(0)); }
};

/// A response that is not ready yet, such as a long poll's. The connection calls `attempt` on its
/// event loop until that returns one. No thread is blocked between attempts.
class Wait {
public:
    virtual ~Wait() = default;

    virtual Duration timeout() const = 0;

    /// Whether the last attempt left work undone, so that the next should follow without waiting.
    virtual bool unfinished() const = 0;

    /// After a finished attempt, arranges for `woken` to be called when another may succeed, as
    /// `Feed::watch` does.
    virtual Watch watch(std::function<void()> woken) const = 0;

    /// Returns the response if it is ready. With `expired`, every finished attempt returns one. It
    /// may throw.
    virtual std::optional<Response> attempt(bool expired) = 0;

    /// After a finished attempt, how soon to make another even if `watch` does not fire.
    virtual std::optional<Duration> due_in() const { return std::nullopt; }

    /// After an attempt with no response, the commit that must run before the next, if any. It runs
    /// on `Pool::commit` while nothing else uses the wait, and must not throw.
    virtual std::function<void()> pending_commit() { return {}; }

    /// When the wait ends, a task that undoes a commit whose result is in no response, if any. It
    /// runs on `Pool::commit` after the wait is destroyed, and must not throw.
    virtual std::function<void()> rollback() { return {}; }
};

using Respond = std::function<void(Response)>;

/// The thread pool that runs a piece of work. They are separate so that slow work cannot delay fast
/// work.
enum class Pool {
    socket,  ///< Inline on the event loop, for work that never blocks.
    commit,  ///< For work that waits for one small commit.
    compute, ///< For longer work that does not commit.
    bulk,    ///< For work that may rewrite or copy a whole feed or file.
};

/// Work that responds later. `start` runs on `pool`, and either throws or arranges for `respond` to
/// be called once, on any thread.
struct Deferred {
    std::function<void(Respond respond)> start;
    Pool pool = Pool::socket;
};

/// Moves the call to a pool, which checks its authorisation again and then runs `work`.
Deferred defer(Pool pool, Call& call, std::function<Response(const Call&)> work);

/// Starts the work. Whether it fails or not, `respond` is called once.
void run(const Deferred& deferred, const Respond& respond);

using Outcome = std::variant<Response, std::unique_ptr<Wait>, Deferred, std::unique_ptr<Stream>>;

/// One page of the existing feeds among `names`, which must be sorted. No other feed is read, so no
/// error can reveal another's name.
std::vector<FeedInfo> feeds_among(std::span<const std::string> names, const Log& log,
                                  const ListOptions& options);

/// One page of the feeds that the call's token may see.
std::vector<FeedInfo> visible_feeds(const Call& call, const ListOptions& options);

/// Visits all of them after a name, for as long as `visit` returns true.
void for_each_visible_feed(const Call& call, std::string after,
                           const std::function<bool(const FeedInfo&)>& visit);

} // namespace feedlog::http
