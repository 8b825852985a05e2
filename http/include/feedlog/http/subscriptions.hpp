#pragma once

#include <feedlog/http/remote.hpp>
#include <feedlog/log.hpp>
#include <feedlog/subscriptions.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// Throws `invalid_argument` for what `Subscription::check` refuses, and for a URL, a header or a
/// certificate that no request could be made with. It does not connect.
void check_subscription(const Subscription& subscription);

/// `check_subscription`, and then `Subscriptions::add`.
void subscribe(const Log& log, const Subscription& subscription, const AddOptions& options = {});

/// A subscription at one moment, with no credentials in it.
struct SubscriptionStatus {
    std::string name{};
    Direction direction = Direction::pull;
    std::string from{}; ///< One of these two is the feed's name, and the other is the URL
    std::string to{};   ///< with no user, password or query.
    bool desired_running = false;
    SubscriptionState state = SubscriptionState::stopped;
    bool has_runner = false; ///< Whether a living process runs it.

    /// Whether an event was transferred within `stale_after`. Unknown without that setting.
    std::optional<bool> fresh{};

    Position position{};

    /// For a push, the retained events after the position. For a pull it is 0 while it is running
    /// and caught up, and otherwise unknown.
    std::optional<std::uint64_t> lag{};

    std::uint64_t dead_lettered = 0;
    std::optional<Time> last_event_at{};
    std::optional<Time> last_contact_at{}; ///< While no events flow, it moves once a minute.
    std::optional<Time> last_gap_at{};
    std::optional<std::string> last_error{};  ///< Unset once an attempt has succeeded.
    std::optional<std::string> dead_letter{}; ///< The feed.

    /// The name of the local feed.
    const std::string& feed() const { return direction == Direction::pull ? to : from; }
};

/// The JSON object of the HTTP API:
///
///     {"name":"eu","direction":"pull","from":"https://eu.example/feeds/orders","to":"orders",
///      "desired":"running","state":"retrying","hasRunner":true,"fresh":false,
///      "position":"1766656800123-0","lag":null,"deadLettered":0,
///      "lastEventAt":"2025-12-25T10:00:00.125Z","lastContactAt":"2025-12-25T10:07:00.000Z",
///      "lastGapAt":null,"lastError":"https://eu.example/feeds/orders answered 503"}
std::string to_json(const SubscriptionStatus& status);

struct StatusOptions {
    bool count_lags = true; ///< If false, a push's lag is left unknown.
};

/// Sorted by name. Every process that opens the file gets the same result, even a read-only one.
/// Counting a push's lag takes time in proportion to the lag.
std::vector<SubscriptionStatus> subscription_statuses(const Log& log,
                                                      const StatusOptions& options = {});

/// Throws `not_found`.
SubscriptionStatus subscription_status(const Log& log, std::string_view name);

struct RunnerOptions {
    /// Receives failures, gaps and dead letters, each as one printable line with no credentials. It
    /// is called on the runner's threads, and must not throw.
    std::function<void(std::string_view message)> on_error{};

    /// Gives the value of a `FEEDLOG_SECRET_*` variable. By default it is the environment's.
    std::function<std::optional<std::string>(const std::string& variable)> secret{};
};

/// Runs a log's subscriptions, each on a thread of its own, from construction until it is stopped.
/// It listens on no port, and follows changes that any process makes. Of all the runners on one
/// file, one runs each subscription, and another takes over when that one stops or dies.
class SubscriptionRunner {
public:
    /// Throws `read_only` for a log that was opened for reading.
    explicit SubscriptionRunner(const Log& log, RunnerOptions options = {});
    SubscriptionRunner(const SubscriptionRunner&) = delete;
    SubscriptionRunner& operator=(const SubscriptionRunner&) = delete;

    /// Stops the runner.
    ~SubscriptionRunner();

    /// Cancels requests in progress and joins the threads. Each subscription keeps its desired
    /// state. Any thread but the runner's own may call it, more than once.
    void stop();

private:
    class State;
    std::unique_ptr<State> state_;
};

/// The subscriptions of a feedlog server, for a client with `admin` on all feeds. It is a handle
/// like those in `remote.hpp`, and fails as they do.
class RemoteSubscriptions {
public:
    /// `url` is the server's, with a proxy's path prefix if there is one.
    explicit RemoteSubscriptions(std::string_view url, const RemoteOptions& options = {});

    std::vector<SubscriptionStatus> list() const;
    SubscriptionStatus status(std::string_view name) const;

    /// These do what those of `Subscriptions` do.
    void start(std::string_view name) const;
    void stop(std::string_view name) const;
    void restart(std::string_view name) const;

private:
    std::shared_ptr<const Resource> resource_;
};

} // namespace feedlog::http
