#include "server/loop.hpp"

#include "message/problem.hpp"
#include "server/connection.hpp"
#include "server/stream_connection.hpp"

#include <feedlog/text.hpp>

#include <boost/asio/dispatch.hpp>

#include <algorithm>
#include <csignal>
#include <utility>
#include <vector>

namespace feedlog::http {
namespace {

/// A silent stream outlives its token by at most this long.
constexpr Duration tick_interval{250};

constexpr std::size_t turns_between_polls = 8;

/// A copy, since a connection leaves its set as it closes.
template <class Set>
auto each_of(const Set& connections) {
    return std::vector(connections.begin(), connections.end());
}

void block_broken_pipes() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

} // namespace

Resources::Resources(Log log, ServerOptions options)
    : service{std::move(log), std::move(options)}, certificate{load_certificate(service.options)},
      connections{service.options.max_connections},
      body_memory{
          std::max(service.options.max_body_memory_bytes, service.options.max_request_bytes)} {}

void Resources::report(const std::string& message) const {
    if (service.options.on_error) {
        service.options.on_error(message);
    }
}

asio::thread_pool& Resources::workers(Pool pool) {
    if (pool == Pool::commit) {
        return commit_pool;
    }
    return pool == Pool::compute ? compute_pool : bulk_pool;
}

Loop::Loop(Resources& resources) : resources_{resources}, thread_{[this] { run(); }} {}

Loop::~Loop() {
    context_.stop();
    join();
    // A task can have run, and ended the loop, before the thread that posted it has left `post`.
    const std::scoped_lock lock{posting_};
}

void Loop::post(Task task) {
    const std::scoped_lock lock{posting_};
    if (tasks_.empty()) {
        asio::post(context_, [this] { run_waiting_tasks(); });
    }
    tasks_.push_back(std::move(task));
}

void Loop::run_waiting_tasks() {
    std::unique_lock lock{posting_};
    std::vector<Task> waiting = std::exchange(tasks_, {});
    lock.unlock();
    for (Task& task : waiting) {
        run_task(task);
    }
}

void Loop::post_turn(Task turn) {
    const std::scoped_lock lock{posting_};
    if (turns_.empty()) {
        asio::post(context_, [this] { run_some_turns(); });
    }
    turns_.push_back(std::move(turn));
}

bool Loop::has_turns() {
    const std::scoped_lock lock{posting_};
    return !turns_.empty();
}

/// Asio polls the sockets before it runs the rest, which is posted anew.
void Loop::run_some_turns() {
    run_waiting_tasks();
    std::vector<Task> some;
    some.reserve(turns_between_polls);
    std::unique_lock lock{posting_};
    for (; !turns_.empty() && some.size() < turns_between_polls; turns_.pop_front()) {
        some.push_back(std::move(turns_.front()));
    }
    if (!turns_.empty()) {
        asio::post(context_, [this] { run_some_turns(); });
    }
    lock.unlock();
    for (Task& turn : some) {
        run_task(turn);
    }
}

void Loop::run_task(Task& task) const {
    try {
        task();
    } catch (const std::exception& error) {
        report_failure(error);
    }
}

void Loop::stop() {
    asio::dispatch(context_, [this] {
        cutoff_ = Instant::clock::now() + resources_.service.options.stop_timeout;
        for (const auto& connection : each_of(connections_)) {
            connection->stop();
        }
        for (const auto& stream : each_of(streams_)) {
            stream->end(stopping_problem());
        }
        end_if_done();
    });
}

void Loop::join() {
    if (thread_.joinable()) {
        thread_.join();
    }
}

/// Asio allocates a small record for each concurrently open socket, and never frees it. Allocated
/// one at a time, the records would be scattered and pin many heap pages, so this allocates a
/// batch.
void Loop::reserve_socket_records() {
    constexpr std::size_t records_at_once = 64;
    std::vector<Socket> sockets;
    sockets.reserve(records_at_once);
    boost::system::error_code error;
    while (sockets.size() < records_at_once && !error) {
        std::ignore = sockets.emplace_back(executor()).open(Protocol{AF_UNIX, 0}, error);
    }
    reserve_at_connections_ += records_at_once;
}

void Loop::adopt(Socket socket) {
    if (connections_.size() + streams_.size() >= reserve_at_connections_) {
        reserve_socket_records();
    }
    const auto connection = std::make_shared<Connection>(*this, std::move(socket));
    connections_.insert(connection);
    ++resources_.service.traffic.accepted;
    ++resources_.service.traffic.connections;
    connection->start();
}

void Loop::forget(const std::shared_ptr<Connection>& connection) {
    resources_.service.traffic.connections -= connections_.erase(connection);
    end_if_done();
}

void Loop::adopt(const std::shared_ptr<StreamConnection>& stream) {
    if (streams_.empty()) {
        await_tick();
    }
    streams_.insert(stream);
    ++resources_.service.traffic.streams;
}

void Loop::forget(const std::shared_ptr<StreamConnection>& stream) {
    resources_.service.traffic.streams -= streams_.erase(stream);
    if (streams_.empty()) {
        ticker_.cancel();
    }
    end_if_done();
}

void Loop::await_tick() {
    ticker_.expires_after(tick_interval);
    ticker_.async_wait([this](boost::system::error_code cancelled) {
        if (!cancelled && !streams_.empty()) {
            await_tick();
            tick();
        }
    });
}

/// Other processes can change tokens, so this polls the revision, once for all streams.
void Loop::tick() {
    std::optional<std::uint64_t> revision;
    const Instant now = Instant::clock::now();
    for (const auto& stream : each_of(streams_)) {
        try {
            revision = revision ? *revision : resources_.service.access.revision();
            stream->recheck(*revision);
        } catch (const std::exception&) {
            stream->end(problem(std::current_exception()));
        }
        stream->tick(now);
    }
}

void Loop::end_if_done() {
    if (stopping() && connections_.empty() && streams_.empty()) {
        work_.reset();
    }
}

// One connection that runs out of memory must not end the others.
void Loop::run() {
    block_broken_pipes();
    while (!context_.stopped()) {
        try {
            context_.run();
        } catch (const std::exception& error) {
            report_failure(error);
        }
    }
}

void Loop::report_failure(const std::exception& error) const {
    resources_.report("a connection failed: " + printable(error.what()));
}

} // namespace feedlog::http
