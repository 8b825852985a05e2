#pragma once

// The server's threads. Each `Loop` is one event loop: a thread with its own connections, which the
// `Listener` assigns in turn. Blocking work runs on the pools in `Resources`, and posts its result
// back to the loop. `posting_` is the only lock, and is not held while a task runs. `Resources`
// must outlive the loops.

#include "routes/table.hpp"
#include "server/socket.hpp"
#include "server/tls.hpp"

#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_set>
#include <vector>

namespace feedlog::http {

using Timer =
    asio::basic_waitable_timer<Instant::clock, asio::wait_traits<Instant::clock>, Executor>;

/// What all the threads of one server share.
struct Resources {
    Resources(Log log, ServerOptions options);

    /// Passes the message to `on_error`.
    void report(const std::string& message) const;

    /// The threads of any pool but `Pool::socket`.
    asio::thread_pool& workers(Pool pool);

    Service service;
    std::unique_ptr<Certificate> certificate; ///< Null without TLS.
    Quota connections;
    Quota body_memory;
    asio::thread_pool commit_pool{4};
    asio::thread_pool compute_pool{4};
    asio::thread_pool bulk_pool{4};
};

class Connection;
class StreamConnection;

/// One thread and the connections that it alone serves, so that they need no locks.
class Loop {
public:
    explicit Loop(Resources& resources);
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;
    ~Loop();

    Resources& resources() const noexcept { return resources_; }
    Executor executor() noexcept { return context_.get_executor(); }

    using Task = asio::any_completion_handler<void()>;

    /// Runs `task` on the loop's thread. Any thread may call this.
    void post(Task task);

    /// Like `post`, for a reader that an append has woken. Other tasks and sockets are served
    /// between such turns, so no request waits behind the thousands of readers that one event can
    /// wake.
    void post_turn(Task turn);
    bool has_turns();

    /// Makes the thread exit once its connections have closed. Any thread may call these.
    void stop();
    bool stopping() const noexcept { return cutoff() != Instant::max(); }
    void join();

    // The rest is for the loop's own thread.

    void adopt(Socket socket);
    void adopt(const std::shared_ptr<StreamConnection>& stream);
    void forget(const std::shared_ptr<Connection>& connection);
    void forget(const std::shared_ptr<StreamConnection>& stream);

    /// During shutdown, the time at which the remaining clients are disconnected.
    Instant cutoff() const noexcept { return cutoff_; }

    /// Where sockets are read into. It is shared, so that a quiet connection holds no buffer.
    std::span<char> buffer() noexcept { return buffer_; }

private:
    void run();
    void run_waiting_tasks();
    void run_some_turns();
    void run_task(Task& task) const;
    void report_failure(const std::exception& error) const;
    void reserve_socket_records();
    void await_tick();
    void tick();
    void end_if_done();

    Resources& resources_;
    std::mutex posting_;
    std::vector<Task> tasks_; ///< Under `posting_`.
    std::deque<Task> turns_;  ///< The same.
    asio::io_context context_{1};
    asio::executor_work_guard<Executor> work_{context_.get_executor()};
    std::unordered_set<std::shared_ptr<Connection>> connections_;
    std::unordered_set<std::shared_ptr<StreamConnection>> streams_;
    Timer ticker_{context_.get_executor()}; ///< Runs while there are streams.
    std::size_t reserve_at_connections_ = 256;
    std::atomic<Instant> cutoff_ = Instant::max();
    std::array<char, std::size_t{64} << 10> buffer_{};
    std::thread thread_;
};

} // namespace feedlog::http
