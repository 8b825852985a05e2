#include "subscriptions/worker.hpp"

#include <feedlog/http/subscriptions.hpp>
#include <feedlog/text.hpp>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

namespace feedlog::http {
namespace {

/// How often to try to take over a subscription that another process runs, since no signal comes if
/// that process dies.
constexpr Duration standby_interval{100};

/// Covers a writer that died between its commit and its signal.
constexpr Duration recheck_interval = std::chrono::seconds{5};

/// The thread that runs one subscription. It releases the run when it ends, which wakes every
/// runner.
class RunThread {
public:
    RunThread(const Log& log, std::unique_ptr<SubscriptionRun> taken, const RunnerOptions& options)
        : revision_{taken->revision()}, thread_{[this, &log, &options, run = std::move(taken)](
                                                    const std::stop_token& stop) mutable {
              run_subscription(log, *run, options, stop);
              over_ = true;
              run.reset();
          }} {}

    std::uint64_t revision() const { return revision_; }
    bool is_over() const { return over_; }
    void end() { thread_.request_stop(); }

private:
    const std::uint64_t revision_;
    std::atomic<bool> over_ = false;
    std::jthread thread_;
};

} // namespace

class SubscriptionRunner::State {
public:
    State(const Log& log, RunnerOptions options) : log_{log}, options_{std::move(options)} {
        if (!board_.can_run()) {
            throw Error{ErrorCode::read_only,
                        "subscriptions cannot run on a log that was opened for reading only"};
        }
        thread_ = std::jthread{[this](const std::stop_token& stop) { supervise(stop); }};
    }

    void stop() {
        std::call_once(stopped_, [this] { thread_ = {}; });
    }

private:
    void supervise(const std::stop_token& stop) {
        const std::stop_callback wake{stop, [this] { board_.wake(); }};
        for (auto seen = board_.changes(); !stop.stop_requested(); seen = board_.changes()) {
            bool standing_by = false;
            attempt("", [&] { standing_by = reconcile(); });
            board_.wait(seen, standing_by ? standby_interval : recheck_interval);
        }
        for (auto& [name, thread] : threads_) {
            thread.end();
        }
        threads_.clear();
    }

    /// Starts and stops threads to match the subscriptions that should run. Returns whether another
    /// runner has one of them.
    bool reconcile() {
        const auto wanted = board_.wanted();
        std::erase_if(threads_, [](const auto& entry) { return entry.second.is_over(); });
        std::erase_if(failures_, [&](const auto& entry) {
            return !entry.first.empty() && !wanted.contains(entry.first);
        });
        for (auto& [name, thread] : threads_) {
            if (!wanted.contains(name) || wanted.at(name) != thread.revision()) {
                thread.end();
            }
        }
        bool standing_by = false;
        for (const auto& entry : wanted) {
            if (const std::string& name = entry.first; !threads_.contains(name)) {
                attempt(name, [&] { standing_by = !start_thread(name) || standing_by; });
            }
        }
        return standing_by;
    }

    bool start_thread(const std::string& name) {
        auto run = board_.take(name);
        return run && threads_.try_emplace(name, log_, std::move(run), options_).second;
    }

    /// Runs `work`, and reports a failure unless it repeats the last one for this name. The empty
    /// name stands for the runner itself.
    void attempt(const std::string& name, const std::function<void()>& work) {
        try {
            work();
            failures_.erase(name);
        } catch (const std::exception& failure) {
            if (std::exchange(failures_[name], failure.what()) == failure.what()) {
                return;
            }
            if (!name.empty()) {
                report_subscription_error(name, failure.what(), options_);
            } else if (options_.on_error) {
                options_.on_error("subscriptions: " + printable(failure.what()));
            }
        }
    }

    const Log log_;
    const RunnerOptions options_;
    const SubscriptionBoard board_{log_.subscriptions()};
    std::map<std::string, RunThread> threads_;
    std::map<std::string, std::string> failures_;
    std::once_flag stopped_;
    std::jthread thread_;
};

SubscriptionRunner::SubscriptionRunner(const Log& log, RunnerOptions options)
    : state_{std::make_unique<State>(log, std::move(options))} {}

SubscriptionRunner::~SubscriptionRunner() = default;

void SubscriptionRunner::stop() {
    state_->stop();
}

} // namespace feedlog::http
