#pragma once

#include <feedlog/endpoint.hpp>
#include <feedlog/filter.hpp>
#include <feedlog/id.hpp>
#include <feedlog/transit.hpp>
#include <feedlog/units.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

inline constexpr std::size_t max_subscriptions = 256;

enum class Direction : std::uint8_t {
    pull, ///< From a feed at a URL into a feed of the log.
    push, ///< From a feed of the log to an endpoint.
};

enum class SubscriptionState : std::uint8_t {
    starting, ///< It should run, and has no runner or has yet to finish its first attempt.
    running,
    retrying,
    stopped,
};

/// The names as spelled above.
std::string_view to_string(Direction direction);
std::string_view to_string(SubscriptionState state);

/// A request header whose value the runner takes from its environment.
struct SecretHeader {
    std::string name{};
    std::string variable{}; ///< It must start with `FEEDLOG_SECRET_`.
};

/// The definition of a subscription, which `http::SubscriptionRunner` carries out.
struct Subscription {
    std::string name{}; ///< It follows the rules for a feed's name, and also names the cursor.
    Direction direction = Direction::pull;
    std::string feed{};
    std::string url{}; ///< It may hold credentials. `http::SubscriptionStatus` shows it without.
    Filter filter{};

    /// A pull makes its feed a mirror, which refuses other writers for as long as the subscription
    /// exists. A push asks a feedlog server to import.
    bool keep_ids = false;

    ContentMode mode = ContentMode::structured; ///< For a push.
    std::vector<SecretHeader> headers{};
    std::filesystem::path ca_cert{};

    /// It counts as fresh for this long after an event. By default the feed's setting applies.
    std::optional<Duration> stale_after{};

    Duration max_backoff = std::chrono::seconds{30};

    /// The feed for events that the endpoint refuses, or that are pulled and invalid. If it is
    /// empty, such an event blocks the subscription.
    std::string dead_letter{};

    /// Whether it stops where the source has lost events, instead of going on.
    bool stop_on_gap = false;

    bool running = true; ///< The desired state, whether or not a runner is active.

    /// For a push, the runner's variable with the secret that signs its requests as Standard
    /// Webhooks. It must start with `FEEDLOG_SECRET_`.
    std::string sign_from_env{};

    /// How long the other side may take for each of connecting, taking a request and responding.
    Duration timeout = std::chrono::seconds{30};

    /// For a push with `dead_letter`: an event goes there once this many requests in a row have
    /// failed.
    std::optional<std::uint64_t> max_attempts{};

    /// Throws `invalid_argument` if the definition is invalid in itself, whatever the log holds.
    void check() const;

    bool is_mirror() const { return direction == Direction::pull && keep_ids; }
};

/// What a subscription's runners have done and are doing.
struct Activity {
    SubscriptionState state = SubscriptionState::starting;
    bool has_runner = false; ///< Whether a living process runs it.
    Position position{};
    bool caught_up = false; ///< Whether the source had nothing more at the last contact.
    std::uint64_t dead_lettered = 0;
    std::optional<Time> last_event_at{};
    std::optional<Time> last_contact_at{};
    std::optional<Time> last_gap_at{};
    std::string last_error{}; ///< Empty once an attempt has succeeded.
};

struct AddOptions {
    /// Replaces a subscription of the same name, direction and feed, if there is one. Its position
    /// and its `running` flag stay. An existing cursor of that name is taken over too, and a new
    /// mirror treats the events already in its feed as a copy of the source's.
    bool replace = false;
};

class OpenLog;

/// The subscriptions in a log's file. This is a cheap handle that keeps the log open, any thread
/// may call it, and a change is durable when it returns and wakes the runners of all processes.
/// A name that no subscription has throws `not_found`, unless a call says otherwise.
class Subscriptions {
public:
    /// It starts at the oldest event, and a pull creates its feed. `http::subscribe` checks the URL
    /// and the headers first. Throws `conflict` if the name is taken, if a mirror would get a
    /// second writer, or if dead letters could go round in a circle.
    void add(const Subscription& subscription, const AddOptions& options = {}) const;

    /// Returns nothing if there is none.
    std::optional<Subscription> find(std::string_view name) const;

    /// In byte order.
    std::vector<std::string> names() const;

    /// The same in every process that has the file open. Returns nothing if there is none.
    std::optional<Activity> activity(std::string_view name) const;

    void start(std::string_view name) const;

    /// From its return on, a pull stores nothing more, and a push ends with the delivery that may
    /// be under way.
    void stop(std::string_view name) const;

    /// Has a running subscription try again at once. One that is stopped stays so.
    void restart(std::string_view name) const;

    /// Moves the cursor, as `Cursors::save` does, and restarts.
    void seek(std::string_view name, const Position& position) const;

    /// Removes it with its cursor. A mirror becomes an ordinary feed. Returns false if there is
    /// none.
    bool remove(std::string_view name) const;

private:
    friend class Log;
    friend class SubscriptionBoard;
    explicit Subscriptions(std::shared_ptr<OpenLog> log) : log_{std::move(log)} {}

    std::shared_ptr<OpenLog> log_;
};

} // namespace feedlog
