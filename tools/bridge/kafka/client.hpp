#pragma once

// A producer or a consumer of librdkafka, for one topic. It is used by one thread, though the
// library runs threads of its own behind it. Every call blocks, and throws `Error`.

#include "owned.hpp"
#include "transport.hpp"

#include <librdkafka/rdkafka.h>

#include <string>
#include <vector>

namespace feedlog::bridge::kafka {

using Config = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;

/// What the clients of one bridge share.
struct Cluster {
    explicit Cluster(const Address& target);

    /// The defaults, and over them the user's settings. `required` are those that the bridge's
    /// guarantees rest on.
    Config config(const std::vector<Setting>& required) const;

    const Address& address;

    /// The most events to send at once. It falls when the broker finds them too large.
    std::size_t max_events = SIZE_MAX;
};

/// `context` is what failed, as in "cannot read the topic".
Error error_of(rd_kafka_resp_err_t code, const std::string& context);

class Client {
public:
    Client(rd_kafka_type_t type, Config config, const Job& job);
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;

    rd_kafka_t* handle() const { return handle_.get(); }
    rd_kafka_topic_t* topic() const { return topic_.get(); }

    /// Asks the broker. Throws `not_found` if there is no such topic.
    std::size_t count_partitions();

    /// Why the client cannot go on, as of the library's last callbacks.
    const std::optional<Error>& failure() const { return failure_; }

    /// Runs those callbacks, and throws that failure.
    void poll();

private:
    void note_error(rd_kafka_resp_err_t code, const std::string& reason);

    const Job& job_;
    std::string last_reason_;
    bool lacks_leader_ = false;
    std::optional<Error> failure_;
    Owned<rd_kafka_t, rd_kafka_destroy> handle_;
    Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
};

std::unique_ptr<Sink> make_sink(Cluster& cluster, const Feed& feed, const Job& job);
std::unique_ptr<Source> make_source(const Cluster& cluster, const Log& log, const Feed& feed,
                                    const Job& job);

} // namespace feedlog::bridge::kafka
