#pragma once

// The interface between the bridge and a broker. A `Sink` stores a feed's events in the broker, and
// a `Source` reads the broker's messages. Each is one connection and is used by one thread.
//
// Neither reconnects. A transient failure throws `unavailable`, and the caller then makes a new one
// from the `Transport` and resumes, since only the broker can tell what the failed one had stored.

#include "address.hpp"
#include "flags/range_flags.hpp"

#include <feedlog/log.hpp>

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

namespace feedlog::bridge {

/// How long a broker may be silent before its connection counts as lost.
inline constexpr std::chrono::seconds broker_timeout{5};

/// The settings of one run of the bridge.
struct Job {
    Address address{};
    std::string name{}; ///< The name of the bridge's cursor.
    bool once = false;

    /// Skip everything up to this id or sequence.
    std::string after{};

    /// If set, a message that is not an event is wrapped in an event of this type.
    std::string wrap_type{};
    std::size_t max_event_bytes = default_max_event_bytes;

    /// Reports a loss before the bridge goes past it, and throws under `--on-gap stop`.
    tools::GapFlag gap{};

    /// `stop` ends the work. `abandon` also ends the wait for an outstanding acknowledgement.
    std::stop_token stop{};
    std::stop_token abandon{};
};

/// The broker refused a write because the stream had changed since the bridge last looked, as when
/// another publisher gets in between. Resuming again either succeeds or reports the cause.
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
    std::optional<Id> through{}; ///< The last id lost, if the broker uses event ids.
};

/// Events and the stream position after them, which are committed together.
struct ReceivedBatch {
    std::optional<Loss> loss{}; ///< A gap that comes before the events.
    Drafts events{};
    std::string position{};
    bool caught_up = false; ///< Whether it reaches the stream's end as of connecting.
};

/// Reads a broker's stream in order.
class Source {
public:
    virtual ~Source() = default;

    /// Identifies the stream, independently of the host that serves it.
    virtual std::string stream_id() const = 0;

    /// Starts after the position of an earlier batch, or at the oldest message if it is empty.
    virtual void resume(const std::string& position) = 0;

    /// Waits for a few seconds at most. A batch ends before a message that is not an event, and
    /// the next call throws for that message.
    virtual ReceivedBatch receive() = 0;

    /// Called after each commit, to copy other state from the broker, such as consumers' positions.
    virtual void after_commit(const Log& /*log*/, const Feed& /*feed*/, bool /*caught_up*/) {}
};

/// Makes connections to one broker. The job must outlive it, and it must outlive them.
class Transport {
public:
    virtual ~Transport() = default;

    virtual std::unique_ptr<Sink> sink(const Feed& feed) = 0;
    virtual std::unique_ptr<Source> source() = 0;
};

/// The transport of one kind of broker. `Shared` is what its connections share, and its namespace
/// has the functions `make_sink` and `make_source`.
template <class Shared>
class BrokerTransport final : public Transport {
public:
    explicit BrokerTransport(const Job& job) : job_{job}, shared_{job.address} {}

    std::unique_ptr<Sink> sink(const Feed& feed) override { return make_sink(shared_, feed, job_); }
    std::unique_ptr<Source> source() override { return make_source(shared_, job_); }

private:
    const Job& job_;
    Shared shared_;
};

/// Both throw `invalid_argument` for settings that cannot work.
std::unique_ptr<Transport> nats_transport(const Job& job);
std::unique_ptr<Transport> redis_transport(const Job& job);

/// Adds one message to a batch. If it cannot be stored as an event, this returns false so that the
/// batch is committed first. If the batch is still empty, it throws with `name()` in the message.
template <class Add, class Name>
bool add_message(ReceivedBatch& batch, const Job& job, const Add& add, const Name& name) {
    try {
        add(batch.events);
        return true;
    } catch (const Error& refusal) {
        if (!batch.events.empty() || batch.loss) {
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
