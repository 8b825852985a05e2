#pragma once

// The interface between the bridge and a broker. A `Sink` stores a feed's events in the broker, and
// a `Source` reads the broker's messages. Each is one connection and is used by one thread.
//
// Neither reconnects. A transient failure throws `unavailable`, and the caller then makes a new one
// from the `Transport` and resumes, since only the broker can tell what the failed one had stored.

#include "flags/range_flags.hpp"
#include "formats/address.hpp"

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

    /// `stop` ends the work. `abandon` follows it a few seconds later, or at a second signal, and
    /// also ends the wait for an outstanding acknowledgement.
    std::stop_token stop{};
    std::stop_token abandon{};
};

/// The broker refused a write because the stream had changed since the bridge last looked, as when
/// another publisher gets in between. Resuming again either succeeds or reports the cause.
struct StreamChanged : Error {
    explicit StreamChanged(const std::string& message) : Error{ErrorCode::unavailable, message} {}
};

/// Stores a feed's events in a broker, in order.
class Sink {
public:
    virtual ~Sink() = default;

    /// Asks the broker for the position after which sending must start. `known` is the position of
    /// the bridge's cursor, which was saved at `saved_at`. A broker that cannot tell gives `known`,
    /// and so gets an event again if the bridge ends before it has saved the cursor.
    virtual Position resume(const Position& known, Time saved_at) = 0;

    /// Whether the caller must call `resume` before each batch, because the broker would accept
    /// the next write even if the stream had changed.
    virtual bool resumes_each_batch() const { return false; }

    /// Stores a batch that is not empty, or only its first part. It moves `stored` to each event
    /// that the broker acknowledges, so a failure still tells how far the batch got.
    virtual void store(const Batch& batch, Position& stored) = 0;
};

/// Whether a restore or an erasure explains that the feed lacks an event that a broker has.
bool was_discarded_or_erased(const Feed& feed, Id id);

/// Throws if resuming after `sent`, the last event in a subject or a table, could skip events that
/// were never sent. That happens when the feed was dropped and filled again.
void check_skips_nothing(const Feed& feed, const Position& known, Id sent, std::string_view noun);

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

    /// Whether `after_commit` removes the batch from the broker. If so, each batch is committed
    /// before the next is received.
    virtual bool removes_messages() const { return false; }

    /// Waits for a few seconds at most. A batch ends before a message that is not an event, and
    /// the next call throws for that message.
    virtual ReceivedBatch receive() = 0;

    /// Called after each commit: to remove the batch from the broker, or to copy other state from
    /// there, such as consumers' positions.
    virtual void after_commit(bool /*caught_up*/) {}
};

/// Makes connections to one broker. The job must outlive it, and it must outlive them.
class Transport {
public:
    virtual ~Transport() = default;

    virtual std::unique_ptr<Sink> sink(const Feed& feed) = 0;
    virtual std::unique_ptr<Source> source(const Log& log, const Feed& feed) = 0;
};

/// The transport of one kind of broker. `Shared` is what its connections share, and its namespace
/// has the functions `make_sink` and `make_source`.
template <class Shared>
class BrokerTransport final : public Transport {
public:
    explicit BrokerTransport(const Job& job) : job_{job}, shared_{job.address} {}

    std::unique_ptr<Sink> sink(const Feed& feed) override { return make_sink(shared_, feed, job_); }
    std::unique_ptr<Source> source(const Log& log, const Feed& feed) override {
        return make_source(shared_, log, feed, job_);
    }

private:
    const Job& job_;
    Shared shared_;
};

/// Throws `invalid_argument` for settings that cannot work, or a broker that this build lacks.
std::unique_ptr<Transport> make_transport(const Job& job);

/// Throws `invalid_argument` unless the address's certificates and key can be loaded.
void check_tls_files(const Address& address);

/// Each is defined only where the broker's client library was found.
std::unique_ptr<Transport> nats_transport(const Job& job);
std::unique_ptr<Transport> redis_transport(const Job& job);
std::unique_ptr<Transport> postgres_transport(const Job& job);
std::unique_ptr<Transport> rabbitmq_transport(const Job& job);
std::unique_ptr<Transport> kafka_transport(const Job& job);

/// Adds one message to a batch. If it cannot be stored as an event, this returns false so that the
/// batch is committed first. If the batch is still empty, it throws with `name()` in the message.
/// `way_past` says how the user can get past the message.
template <class Add, class Name>
bool add_message(ReceivedBatch& batch, const Job& job, const Add& add, const Name& name,
                 std::string_view way_past = "pass over it with --after") {
    try {
        add(batch.events);
        return true;
    } catch (const Error& refusal) {
        if (!batch.events.empty() || batch.loss) {
            return false;
        }
        const std::string remedy = refusal.code() == ErrorCode::too_large
                                       ? "Raise --max-event-size, or "
                                   : job.wrap_type.empty() ? "Wrap such messages with --type, or "
                                                           : "To go on, ";
        throw Error{refusal.code(), name() + " cannot be stored as an event: " + refusal.what() +
                                        ". " + remedy + std::string{way_past}};
    }
}

} // namespace feedlog::bridge
