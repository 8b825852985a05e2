// Produces events with their subjects as keys. The idempotent producer retries without repeating or
// reordering. It has one request under way to each broker, never lets a message time out, and stops
// at the first that fails. So no event of a partition is stored unless those before it are.

#include "kafka/client.hpp"

#include <feedlog/transit.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bridge::kafka {
namespace {

using namespace std::chrono_literals;

/// It is enough for a partition to get a new leader. A new producer may repeat events.
constexpr auto delivery_limit = 30s;

/// The broker's answer for one event, once it has come.
using Report = std::optional<rd_kafka_resp_err_t>;

Config producer_config(const Cluster& cluster) {
    Config config = cluster.config({{"acks", "all"},
                                    {"enable.idempotence", "true"},
                                    {"enable.gapless.guarantee", "true"},
                                    {"max.in.flight", "1"},
                                    {"message.timeout.ms", "0"}});
    rd_kafka_conf_set_dr_msg_cb(
        config.get(), [](rd_kafka_t* /*client*/, const rd_kafka_message_t* message, void* /*own*/) {
            *static_cast<Report*>(message->_private) = message->err;
        });
    return config;
}

bool is_delivered(const Report& report) {
    return report == RD_KAFKA_RESP_ERR_NO_ERROR;
}

/// Whether the broker has refused the message, and not only the producer given it up.
bool is_refused(const Report& report) {
    return report > RD_KAFKA_RESP_ERR_NO_ERROR;
}

class KafkaSink final : public Sink {
public:
    KafkaSink(Cluster& cluster, const Feed& feed, const Job& job)
        : cluster_{cluster}, job_{job}, origin_{feed.key()},
          client_{RD_KAFKA_PRODUCER, producer_config(cluster), job} {}

    Position resume(const Position& known, Time /*saved_at*/) override {
        client_.poll({});
        client_.count_partitions();
        return known;
    }

    void store(const Batch& batch, Position& stored) override {
        reports_.assign(std::min(batch.size(), cluster_.max_events), std::nullopt);
        std::optional<Error> failure;
        try {
            produce(batch);
            await_reports();
        } catch (const Error& cause) {
            failure = cause;
            // The error that stops the producer comes before the report that has its cause.
            rd_kafka_flush(client_.handle(), 100);
        }
        const auto first_open = std::ranges::find_if_not(reports_, is_delivered);
        if (const auto count = static_cast<std::size_t>(first_open - reports_.begin()); count > 0) {
            stored = batch[count - 1].id();
        }
        if (const auto refused = std::ranges::find_if(reports_, is_refused);
            refused != reports_.end()) {
            throw refusal(**refused, batch[static_cast<std::size_t>(refused - reports_.begin())]);
        }
        if (first_open != reports_.end()) {
            throw failure.value_or(error_of(first_open->value_or(RD_KAFKA_RESP_ERR__TIMED_OUT),
                                            "the broker does not acknowledge the events"));
        }
        if (reports_.size() == cluster_.max_events) {
            cluster_.max_events += 1 + cluster_.max_events / 8;
        }
    }

private:
    /// An event that the client itself refuses gets a batch of its own.
    void produce(const Batch& batch) {
        for (std::size_t index = 0; index < reports_.size(); ++index) {
            const std::string value = origin_.mark(batch[index]);
            const std::string key = batch[index].attribute("subject").value_or("");
            const auto code = rd_kafka_producev(
                client_.handle(), RD_KAFKA_V_RKT(client_.topic()),
                RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                RD_KAFKA_V_KEY(key.empty() ? nullptr : key.data(), key.size()),
                RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()),
                RD_KAFKA_V_HEADER("content-type", "application/cloudevents+json", -1),
                RD_KAFKA_V_OPAQUE(&reports_[index]), RD_KAFKA_V_END);
            if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
                reports_.resize(std::max<std::size_t>(index, 1));
                if (index == 0) {
                    reports_.front() = code;
                }
            }
        }
    }

    void await_reports() {
        const auto deadline = std::chrono::steady_clock::now() + delivery_limit;
        while (!std::ranges::all_of(reports_, &Report::has_value) &&
               !job_.abandon.stop_requested() && std::chrono::steady_clock::now() < deadline) {
            client_.poll(100ms);
        }
    }

    /// The broker refuses all the events of a request for the sake of one, or for their total size.
    /// So the bridge sends fewer and fewer, and blames an event only if it went alone.
    Error refusal(rd_kafka_resp_err_t code, const Event& event) {
        const Error error = error_of(code, "the topic refuses the event " + to_string(event.id()));
        if (error.code() != ErrorCode::too_large && error.code() != ErrorCode::invalid_event) {
            return error;
        }
        if (reports_.size() == 1) {
            return Error{error.code(),
                         fmt::format("{}. Change the topic, or pass over the event with --after {}",
                                     error.what(), to_string(event.id()))};
        }
        cluster_.max_events = std::max<std::size_t>(reports_.size() / 4, 1);
        return Error{ErrorCode::unavailable, fmt::format("the topic refuses {} events at once: {}",
                                                         reports_.size(), rd_kafka_err2str(code))};
    }

    Cluster& cluster_;
    const Job& job_;
    Origin origin_;
    std::vector<Report> reports_; ///< By event. The client points into it, so it must outlive that.
    Client client_;
};

} // namespace

std::unique_ptr<Sink> make_sink(Cluster& cluster, const Feed& feed, const Job& job) {
    return std::make_unique<KafkaSink>(cluster, feed, job);
}

} // namespace feedlog::bridge::kafka
