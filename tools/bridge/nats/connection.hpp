#pragma once

// The bridge's use of nats.c: a connection to one JetStream stream, and the calls on it that the
// sink and the source need. Every call blocks, for `broker_timeout` at most, and throws `Error`.
// A connection is used by one thread, though nats.c runs threads of its own behind it. The
// `Cluster` closes the library, so it must outlive its connections.

#include "nats/subjects.hpp"
#include "owned.hpp"
#include "transport.hpp"

#include <boost/json/value.hpp>
#include <nats/nats.h>

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::bridge::nats {

using ConsumerInfo = Owned<jsConsumerInfo, jsConsumerInfo_Destroy>;
using Message = Owned<natsMsg, natsMsg_Destroy>;
using Options = Owned<natsOptions, natsOptions_Destroy>;
using StreamInfo = Owned<jsStreamInfo, jsStreamInfo_Destroy>;

std::string_view body_of(const Message& message);

/// Empty if the message has no such header.
std::string_view header_of(const Message& message, const char* name);

/// Whether messages have been removed from the middle or the end of a stream.
inline bool has_holes(const jsStreamState& state) {
    return state.Msgs != state.LastSeq - state.FirstSeq + 1;
}

/// JetStream's JSON response to a request or a publish.
struct ApiResponse {
    /// A message that holds no JSON object gives a response with no members.
    explicit ApiResponse(const Message& message);

    /// The member at a JSON pointer, such as `/error/code`. It is 0 or empty if there is none.
    std::uint64_t number(std::string_view pointer) const;
    std::string text(std::string_view pointer) const;

    /// The same for a member of any type. It is null if there is none.
    const boost::json::value* find(std::string_view pointer) const;

    jsErrCode error() const { return static_cast<jsErrCode>(number("/error/err_code")); }

    boost::json::value json;
};

/// Keeps nats.c open. Its threads must be gone before the process runs its exit handlers.
struct Library {
    Library();
    Library(const Library&) = delete;
    Library& operator=(const Library&) = delete;
    ~Library() { nats_CloseAndWait(Duration{broker_timeout}.count()); }
};

/// What the connections of one bridge share.
struct Cluster {
    explicit Cluster(const Address& target);

    Library library;
    const Address& address;
    Options options;

    /// The servers that were given, and those that were discovered through them.
    std::set<std::string> servers;
};

/// A connection to the stream that holds the address's subject. It never reconnects by itself,
/// since the caller must first find out what was stored.
class Connection {
public:
    explicit Connection(Cluster& cluster);

    natsConnection* handle() const { return connection_.get(); }
    jsCtx* jetstream() const { return jetstream_.get(); }
    const std::string& subject() const { return subject_; }
    const std::string& stream() const { return stream_; }

    StreamInfo info() const;

    /// Nothing if the stream stores messages under the subjects that they were published to.
    std::optional<Transform> transform() const;

    /// Each is null if there is no such message.
    Message message_at(std::uint64_t sequence) const;
    Message last_on(const std::string& filter) const;

    /// The sequence of the next message that matches the filter, or 0 if there is none.
    std::uint64_t sequence_after(std::uint64_t sequence, const std::string& filter) const;

    /// The subjects that match the filter and hold at least `count` messages.
    std::vector<std::string> subjects_holding(std::int64_t count, const std::string& filter) const;

    /// Whether any consumer of the stream takes messages that are stored under this subject.
    bool has_consumer_of(const std::string& subject) const;

    /// A connection has one subscription at most.
    natsSubscription* subscription() const { return subscription_.get(); }
    void adopt(natsSubscription* subscription) { subscription_.reset(subscription); }

    /// Subscribes to a new consumer of the messages from this sequence on, which needs no
    /// acknowledgements. `unsubscribe` deletes it.
    void consume(const std::string& filter, std::uint64_t first_sequence);
    ConsumerInfo consumer_info() const;
    void unsubscribe();

    /// The subscription's next message, or null if none comes in time.
    Message next(Duration wait, const std::stop_token& stop) const;

    /// Throws unless the status is `NATS_OK`. `activity` is such as "publish".
    void check(natsStatus status, std::string_view activity, jsErrCode code = {}) const;

private:
    void connect(Cluster& cluster);
    void find_stream();

    /// Calls a JetStream function of nats.c that returns an object for this stream. `arguments` are
    /// those after the stream's name. The result is null if there is no such message.
    template <class Pointer>
    Pointer get(std::string_view activity, auto function, auto... arguments) const {
        typename Pointer::pointer made = nullptr;
        jsErrCode code{};
        const natsStatus status =
            function(&made, jetstream(), stream_.c_str(), arguments..., nullptr, &code);
        check(code == JSNoMessageFoundErr ? NATS_OK : status, activity, code);
        return Pointer{made};
    }

    /// Calls JetStream's API directly, for what nats.c 3.4 cannot express. `operation` is such as
    /// "STREAM.INFO". A refusal throws, unless it only says that there is no such message.
    ApiResponse request(const std::string& operation, const boost::json::object& body,
                        std::string_view activity) const;

    /// It must outlive `connection_`: nats.c 3.4 crashes if it is freed while a message comes in.
    Owned<natsSubscription, natsSubscription_Destroy> subscription_;
    Owned<natsConnection, natsConnection_Destroy> connection_;
    Owned<jsCtx, jsCtx_Destroy> jetstream_;
    std::string subject_;
    std::string stream_;
    std::string consumer_;
};

/// A subject for replies that no other client uses.
std::string new_inbox();

/// Maps JetStream's error code to feedlog's.
ErrorCode code_of(jsErrCode code);

std::unique_ptr<Sink> make_sink(Cluster& cluster, const Feed& feed, const Job& job);
std::unique_ptr<Source> make_source(Cluster& cluster, const Log& log, const Feed& feed,
                                    const Job& job);

} // namespace feedlog::bridge::nats
