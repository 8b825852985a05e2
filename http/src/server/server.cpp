#include "internal/subscription_run.hpp"
#include "server/listener.hpp"
#include "server/loop.hpp"

#include <feedlog/http/server.hpp>
#include <feedlog/http/subscriptions.hpp>
#include <feedlog/text.hpp>

#include <deque>
#include <mutex>

namespace feedlog::http {
namespace {

void require(bool holds, const std::string& rule) {
    if (!holds) {
        throw Error{ErrorCode::invalid_argument, "the server's " + rule};
    }
}

ServerOptions checked(ServerOptions options) {
    require(options.threads > 0 && options.threads <= 256, "threads must be from 1 to 256");
    require(options.max_event_bytes > 0, "limit on an event's size must be above zero");
    require(options.max_request_bytes > 0, "limit on a request's size must be above zero");
    require(options.max_connections > 0, "limit on connections must be above zero");
    require(options.max_body_memory_bytes > 0, "limit on body memory must be above zero");
    require(options.max_response_memory_bytes > 0, "limit on response memory must be above zero");
    require(options.max_regexes > 0, "limit on regexes must be above zero");
    require(options.max_backups > 0, "limit on backups must be above zero");
    require(options.cache_max_age >= Duration{}, "cache age must not be negative");
    for (const Duration timeout : {options.header_timeout, options.transfer_timeout,
                                   options.idle_timeout, options.heartbeat, options.stop_timeout}) {
        require(timeout > Duration{} && timeout <= std::chrono::days{365},
                "timeouts must be above zero and at most a year");
    }
    return options;
}

std::deque<Loop> start_loops(Resources& resources) {
    std::deque<Loop> loops;
    while (loops.size() < resources.service.options.threads) {
        loops.emplace_back(resources);
    }
    return loops;
}

std::unique_ptr<SubscriptionRunner> start_runner(const Service& service) {
    if (service.options.read_only || !SubscriptionBoard{service.log.subscriptions()}.can_run()) {
        return nullptr;
    }
    return std::make_unique<SubscriptionRunner>(
        service.log, RunnerOptions{.on_error = service.options.on_error});
}

} // namespace

void ServerOptions::check() const {
    resolve(checked(*this).listen);
    load_certificate(*this);
    AccessControl::check(*this);
}

void ServerOptions::check_without_tokens() const {
    if (!AccessControl::asks_for_tokens(*this) && !no_auth && !is_local(resolve(listen))) {
        throw Error{ErrorCode::invalid_argument,
                    "listening on " + quote(listen) +
                        " would let anyone on the network read and change the log; make a token "
                        "with `feedlog token create`, listen on loopback (127.0.0.1), or allow it "
                        "with --no-auth"};
    }
}

void ServerOptions::check_address() const {
    asio::io_context context;
    const ListenSocket socket{*this, context.get_executor()};
}

class Server::State {
public:
    State(Log log, ServerOptions options)
        : resources_{std::move(log), std::move(options)}, loops_{start_loops(resources_)},
          listener_{loops_}, runner_{start_runner(resources_.service)} {
        loops_.front().post([this] { listener_.accept(); });
    }

    const std::string& url() const noexcept { return listener_.url(); }

    void reload() const {
        if (resources_.certificate) {
            resources_.certificate->reload();
        }
    }

    void stop() {
        std::call_once(stopped_, [this] {
            runner_.reset();
            resources_.service.stopping.request_stop();
            // The listener closes first, so that no loop is dealt a connection after it has ended.
            loops_.front().post([this] {
                listener_.close();
                for (Loop& loop : loops_) {
                    loop.stop();
                }
            });
            for (Loop& loop : loops_) {
                loop.join();
            }
            for (const Pool pool : {Pool::commit, Pool::compute, Pool::bulk}) {
                resources_.workers(pool).join();
            }
        });
    }

private:
    Resources resources_;
    std::deque<Loop> loops_;
    Listener listener_;
    std::unique_ptr<SubscriptionRunner> runner_;
    std::once_flag stopped_;
};

Server::Server(Log log, ServerOptions options) {
    if (log.tokens().revision() == 0) {
        options.check_without_tokens();
    }
    state_ = std::make_unique<State>(std::move(log), checked(std::move(options)));
}

// NOLINTNEXTLINE(bugprone-exception-escape): if its threads cannot be joined, nothing can go on.
Server::~Server() {
    stop();
}

const std::string& Server::url() const noexcept {
    return state_->url();
}

void Server::reload() {
    state_->reload();
}

void Server::stop() {
    state_->stop();
}

} // namespace feedlog::http
