#pragma once

#include "brokers/broker.hpp"

#include <librdkafka/rdkafka.h>
// This one must come second.
#include <librdkafka/rdkafka_mock.h>

#include <memory>

namespace feedlog::test {

/// librdkafka's mock cluster, in this process, with kcat as the client. Its URL names the topic
/// `orders`. A partition keeps its newest 5 MiB.
class Kafka final : public Broker {
public:
    /// The numbers of the protocol's requests.
    enum Request : std::int16_t { produce = 0, fetch = 1 };

    explicit Kafka(int partitions = 1, int brokers = 1);

    rd_kafka_mock_cluster_t* cluster() const { return cluster_.get(); }

    /// The next requests of this kind get these errors.
    void fail(Request request, const std::vector<rd_kafka_resp_err_t>& errors) const;

    /// Runs kcat on the topic, which must succeed, and returns the lines that it prints.
    Words kcat(const Words& arguments, std::string_view input = {}) const;

    /// A line for each message, in kcat's `format`.
    Words messages(const std::string& format) const;

    /// Clients go through a gateway with these flags from now on. It adds what the mock lacks.
    void start_gateway(const Words& flags);
    void signal_gateway() { process_.value().write("\n"); }

    std::string cluster_id() const;

    std::string url(const std::string& user_info = "") const override;
    bool knows_position() const override { return false; }
    void start(const Words& more_flags = {}) override;
    void kill() override;
    Words payloads() override;
    std::string add_event(const std::string& data) override { return add(event_with(data)); }
    std::string add_junk() override { return add("[1]"); }
    void set_full(bool is_full) override;
    void limit_size() override { fail(produce, {RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE}); }
    void require_password(const std::string& password) override {
        start_gateway({"--password", password});
    }
    void require_tls(const std::string& cert, const std::string& key,
                     const std::string& client_ca) override {
        start_gateway({"--cert", cert, "--key", key, "--ca", client_ca});
    }

    std::string topic = "orders";

private:
    std::string add(const std::string& value) const;

    std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> owner_;
    std::unique_ptr<rd_kafka_mock_cluster_t, void (*)(rd_kafka_mock_cluster_t*)> cluster_;
    std::string hosts_; ///< Those of the mock.
};

} // namespace feedlog::test
