#pragma once

// What the bridge needs from a broker. Each object is one connection. A failure that may pass
// throws `unavailable`, and the object is then spent.

#include "address.hpp"
#include "console/output.hpp"

#include <feedlog/log.hpp>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>

namespace feedlog::bridge {

/// How long a broker may be silent before its connection counts as lost.
inline constexpr std::chrono::seconds broker_timeout{5};

/// What is asked of the bridge.
struct Job {
    Address address{};
    std::string name{}; ///< Of its cursor.
    bool once = false;

    /// Pass over everything up to this id or sequence.
    std::string after{};

    /// The type of the events that wrap messages which are none.
    std::string wrap_type{};
    std::size_t max_event_bytes = default_max_event_bytes;

    /// Told of a loss before the bridge goes past it. It may throw.
    std::function<void(const Position& after, Id through)> on_gap{};
    bool stop_on_gap = false;

    /// The first ends the work, and the second the wait for what has been sent.
    std::stop_token stop{};
    std::stop_token abandon{};

    /// Reports that the broker has lost events, or may have. Throws under `--on-gap stop`.
    void report_loss(const std::string& description) const {
        if (stop_on_gap) {
            throw std::runtime_error{description + ", and --on-gap is stop"};
        }
        tools::warn(description);
    }
};

/// The broker refused a write because the stream had changed since the bridge last looked, as when
/// another publisher gets in between. Resuming again settles it or shows the cause.
struct StreamChanged : Error {
    explicit StreamChanged(const std::string& message) : Error{ErrorCode::unavailable, message} {}
};

/// Stores a feed's events in a broker, in order and each once.
class Sink {
public:
    virtual ~Sink() = default;

    /// Asks the broker for the position after which sending must start. `known` is the position of
    /// the bridge's cursor, which was saved at `saved_at`.
    virtual Position resume(const Position& known, Time saved_at) = 0;

    /// Whether the broker refuses the next write if the stream has changed since the last one. If
    /// not, the caller must call `resume` before each batch.
    virtual bool is_conditional() const { return true; }

    /// Stores a batch that is not empty, or only its first part. It moves `stored` to each event
    /// that the broker acknowledges, so a failure still tells how far the batch got.
    virtual void store(const Batch& batch, Position& stored) = 0;
};

/// Events that a broker has removed unread.
struct Loss {
    std::string description{};   ///< Empty for what was removed before the bridge first ran.
    std::optional<Id> through{}; ///< Where ids are kept.
};

/// What is to be committed together.
struct Arrival {
    std::optional<Loss> loss{}; ///< It lies before the events.
    Drafts events{};
    std::string position{};
    bool caught_up = false; ///< With what the stream held when this connection began.
};

/// Reads a broker's stream in order.
class Source {
public:
    virtual ~Source() = default;

    /// Tells the stream from others, whichever host serves it.
    virtual std::string place() const = 0;

    /// Starts after the position of an earlier arrival, or at the oldest message if it is empty.
    virtual void resume(const std::string& position) = 0;

    /// Waits for a few seconds at most. A message that is no event ends the arrival before it, and
    /// throws once it comes first.
    virtual Arrival receive() = 0;

    /// Brings along what the broker keeps beside the stream, once an arrival is committed.
    virtual void follow_up(const Log& /*log*/, const Feed& /*feed*/, bool /*caught_up*/) {}
};

/// Makes connections to one broker. The job must outlive it, and it must outlive them.
class Transport {
public:
    virtual ~Transport() = default;

    virtual std::unique_ptr<Sink> outlet(const Feed& feed) = 0;
    virtual std::unique_ptr<Source> inlet() = 0;
};

/// Both throw `invalid_argument` for settings that cannot work.
std::unique_ptr<Transport> nats_transport(const Job& job);
std::unique_ptr<Transport> redis_transport(const Job& job);

/// Adds one message to an arrival's events. If it is refused, this returns false, or throws with
/// `name()` in the message if it would be the first.
template <class Add, class Name>
bool add_message(Arrival& arrival, const Job& job, const Add& add, const Name& name) {
    try {
        add(arrival.events);
        return true;
    } catch (const Error& refusal) {
        if (!arrival.events.empty() || arrival.loss) {
            return false;
        }
        const std::string remedy =
            refusal.code() == ErrorCode::too_large ? "Raise --max-event-size, or pass"
            : job.wrap_type.empty()                ? "Wrap such messages with --type, or pass"
                                                   : "Pass";
        throw Error{refusal.code(), name() + " cannot be stored as an event: " + refusal.what() +
                                        ". " + remedy + " over it with --after"};
    }
}

} // namespace feedlog::bridge
