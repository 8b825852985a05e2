#include "subscriptions/worker.hpp"

#include "internal/pausing.hpp"
#include "subscriptions/secrets.hpp"
#include "subscriptions/transfer.hpp"

#include <feedlog/backoff.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <cstdlib>

namespace feedlog::http {
namespace {

/// How soon a pause ends after a seek, or after a push's missing feed has come.
constexpr Duration pause_slice{250};

std::optional<std::string> secret_of(const std::string& variable, const RunnerOptions& options) {
    if (options.secret) {
        return options.secret(variable);
    }
    const char* const value = ::secure_getenv(variable.c_str());
    return value ? std::optional<std::string>{value} : std::nullopt;
}

class Worker {
public:
    Worker(const Log& log, const SubscriptionRun& run, const RunnerOptions& options,
           const std::stop_token& stop)
        : run_{run}, options_{options},
          context_{log, run, stop, [this](const std::string& message) { warn(message); },
                   [this](std::string_view text) { return secrets_.redact(std::string{text}); }} {}

    void work() {
        while (!context_.stop.stop_requested()) {
            try {
                if (!run_.is_current()) {
                    return;
                }
                attempt();
            } catch (const Error& failure) {
                recover(failure);
            } catch (const std::exception& failure) {
                recover({ErrorCode::io, failure.what()});
            }
        }
    }

private:
    /// The cursor's version, and whether the feed exists. A change to either ends a backoff early.
    using WatchedState = std::pair<std::uint64_t, bool>;

    void attempt() {
        before_ = watched_state();
        if (const auto left =
                std::exchange(is_new_, false) ? run_.resume_retry_after() : std::nullopt) {
            pause(new_backoff().next(left));
            return;
        }
        if (!transfer_) {
            Pairs headers = read_headers();
            secrets_ = Secrets{run_.subscription().url, headers};
            transfer_ = make_transfer(std::move(headers));
        }
        if (transfer_->step()) {
            backoff_ = new_backoff();
            last_failure_.clear();
        }
    }

    std::unique_ptr<Transfer> make_transfer(Pairs headers) const {
        const Subscription& subscription = run_.subscription();
        if (subscription.direction == Direction::pull) {
            return make_pull(context_, std::move(headers));
        }
        const std::string& variable = subscription.sign_from_env;
        return make_push(context_,
                         receiver_for(subscription, std::move(headers),
                                      variable.empty()
                                          ? std::nullopt
                                          : std::optional{read_secret(variable, "signatures")}));
    }

    std::string read_secret(const std::string& variable, const std::string& purpose) const {
        auto value = secret_of(variable, options_);
        if (!value || value->empty()) {
            throw Error{
                ErrorCode::invalid_argument,
                fmt::format(
                    "the variable {}, for {}, is not set in the process that runs the subscription",
                    variable, purpose)};
        }
        return std::move(*value);
    }

    Pairs read_headers() const {
        Pairs headers;
        for (const auto& [name, variable] : run_.subscription().headers) {
            headers.emplace_back(name, read_secret(variable, "the header " + name));
        }
        return headers;
    }

    void recover(const Error& failure) {
        if (context_.stop.stop_requested()) {
            return;
        }
        // If the cursor has moved, this is a new outage, which starts with the shortest backoff.
        if (const auto now = watched_state(); !now || !before_ || now->first != before_->first) {
            backoff_ = now ? new_backoff() : backoff_;
            before_ = now;
        }
        const bool is_new = std::exchange(last_failure_, failure.what()) != failure.what();
        if (is_new) {
            warn(failure.what());
        }
        const Duration delay = backoff_.next(failure.retry_after());
        try {
            run_.fail(secrets_.redact(failure.what()),
                      failure.retry_after() ? std::optional{std::min(delay, *failure.retry_after())}
                                            : std::nullopt);
        } catch (const std::exception& unstored) {
            if (is_new) {
                warn(std::string{"the error cannot be stored: "} + unstored.what());
            }
        }
        pause(delay);
    }

    void pause(Duration time) const {
        for (; time > Duration{}; time -= pause_slice) {
            if (!pause_for(std::min(time, pause_slice), context_.stop) ||
                watched_state() != before_) {
                return;
            }
        }
    }

    /// Nothing if the log cannot be read, which the next attempt reports.
    std::optional<WatchedState> watched_state() const try {
        return WatchedState{run_.cursor().version,
                            context_.log.feed(run_.subscription().feed).exists()};
    } catch (const Error&) {
        return std::nullopt;
    }

    Backoff new_backoff() const {
        const Duration longest = run_.subscription().max_backoff;
        return Backoff{{.first = std::min(BackoffOptions{}.first, longest), .longest = longest}};
    }

    void warn(const std::string& message) const {
        report_subscription_error(run_.subscription().name, secrets_.redact(message), options_);
    }

    const SubscriptionRun& run_;
    const RunnerOptions& options_;
    TransferContext context_;
    Secrets secrets_{run_.subscription().url, {}};
    Backoff backoff_ = new_backoff();
    std::optional<WatchedState> before_;
    std::string last_failure_; ///< One that repeats is reported once.
    std::unique_ptr<Transfer> transfer_;
    bool is_new_ = true;
};

} // namespace

void run_subscription(const Log& log, const SubscriptionRun& run, const RunnerOptions& options,
                      const std::stop_token& stop) {
    Worker{log, run, options, stop}.work();
}

void report_subscription_error(std::string_view name, std::string_view message,
                               const RunnerOptions& options) {
    if (options.on_error) {
        options.on_error(fmt::format("subscription {}: {}", quote(name), printable(message)));
    }
}

} // namespace feedlog::http
