#pragma once

#include "brokers/broker.hpp"

#include <nats/nats.h>

#include <map>
#include <memory>

namespace feedlog::test {

using NatsHeaders = std::map<std::string, std::string>;

class NatsClient {
public:
    explicit NatsClient(std::uint16_t port, const std::string& creds_file = "");
    NatsClient(const NatsClient&) = delete;
    NatsClient& operator=(const NatsClient&) = delete;
    ~NatsClient();

    natsConnection* handle() const { return connection_; }

    /// The answer's body, or nothing if there is none within a few seconds.
    std::optional<std::string> request(const std::string& subject, const std::string& body,
                                       const NatsHeaders& headers = {}) const;

    /// Asks JetStream until it succeeds, as it does once there is a leader, or finds no message.
    std::string manage(const std::string& operation, const std::string& body = "") const;

private:
    natsConnection* connection_ = nullptr;
};

/// One server or a cluster. Its stream `S` holds the subjects `s.>`, and its URL names `s.a`.
///
/// If the variable `NATS_CLUSTER` names a program, such as `nats-server-2.10`, that is the server,
/// and `with_stream` starts three of them.
class Nats final : public HistoryBroker {
public:
    /// Servers with no stream yet.
    explicit Nats(std::vector<std::string> flags, std::size_t node_count = 1);

    /// `settings` are further members of the stream's JSON, each with a comma before it. The stream
    /// has a replica on each server.
    static std::unique_ptr<Nats> with_stream(const std::string& settings = "");
    static std::unique_ptr<Nats> with_one_replica(const std::string& settings = "");
    static std::unique_ptr<Nats> with_three_replicas(const std::string& settings = "");
    void create_stream(const std::string& settings = "") const;
    void update_stream(const std::string& settings) const;

    /// The number of the node that leads the stream, once there is one.
    std::size_t leader() const;

    /// Has the stream elect leaders until this node wins.
    void make_leader(std::size_t node) const;

    void kill_node(std::size_t node) { process_of(node).reset(); }
    void start_node(std::size_t node, const std::vector<std::string>& more_flags = {});

    /// A client of the first node that runs.
    NatsClient client() const;

    /// Returns the message's sequence.
    std::string publish(const std::string& subject, const std::string& body,
                        const NatsHeaders& headers = {}) const;

    /// Stores a message on `s.a` with no body and these header lines, which nats.c would not write.
    void publish_head(const std::string& lines) const;

    struct Stored {
        std::string body;
        std::string head; ///< The header lines.
    };
    std::vector<Stored> messages(const std::string& subject = "s.a") const;
    std::vector<std::string> payloads_on(const std::string& subject) const;

    std::string url(const std::string& user_info = "") const override;
    void start(const std::vector<std::string>& more_flags = {}) override;
    void kill() override;
    std::vector<std::string> payloads() override { return payloads_on("s.a"); }
    std::string add_event(const std::string& data) override;
    std::string add_junk() override { return publish("s.a", "[1]"); }
    void keep_newest(std::size_t count) override;
    void wipe() override;
    void set_full(bool is_full) override;
    void limit_size() override {} ///< The server has that limit by default.
    void require_password(const std::string& password) override;
    void require_tls(const std::string& cert, const std::string& key,
                     const std::string& client_ca) override;

private:
    /// The first node's process is that of the `Broker`.
    struct Node {
        std::uint16_t port = free_port();
        std::uint16_t route_port = free_port();
        std::optional<Process> process{};
    };

    std::optional<Process>& process_of(std::size_t node) {
        return node == 0 ? process_ : nodes_.at(node).process;
    }
    std::string stream_json(const std::string& settings) const;
    bool has_current_replicas() const;
    void await_log(const std::string& text);

    std::vector<std::string> flags_;
    std::vector<Node> nodes_;
    mutable bool has_stream_ = false;
};

/// The value of a member that may lie within others, as text. Empty if there is none.
std::string json_at(std::string_view json, std::initializer_list<std::string_view> path);

/// Throws unless the status is `NATS_OK`.
void nats_ok(natsStatus status);

} // namespace feedlog::test
