// Produces events with their subjects as keys, in rounds. The idempotent producer retries without
// repeating or reordering, but may go on past a message that the broker refuses. So a round has at
// most one event of each subject, and the next begins only once all of it is acknowledged.

#include "console/output.hpp"
#include "kafka/client.hpp"

#include <feedlog/transit.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

namespace feedlog::bridge::kafka {
namespace {

using namespace std::chrono_literals;

/// It is enough for a partition to get a new leader.
constexpr auto delivery_limit = 30s;

/// The cursor is saved this often, which bounds what a kill repeats.
constexpr auto longest_batch = 1s;

/// The broker's answer for one event, once it has come.
using Report = std::optional<rd_kafka_resp_err_t>;

Config producer_config(const Cluster& cluster) {
    Config config = cluster.config(
        {{"acks", "all"}, {"enable.idempotence", "true"}, {"message.timeout.ms", "0"}});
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
        client_.poll();
        client_.count_partitions();
        return known;
    }

    void store(const Batch& batch, Position& stored) override {
        const auto deadline = std::chrono::steady_clock::now() + longest_batch;
        std::size_t first = 0;
        do {
            produce_round(batch, first);
            const auto failure = await_reports();
            const auto open = std::ranges::find_if_not(reports_, is_delivered);
            if (open != reports_.begin()) {
                stored = batch[first + static_cast<std::size_t>(open - reports_.begin()) - 1].id();
            }
            if (open != reports_.end()) {
                throw failure_of_round(batch, first, failure);
            }
            if (reports_.size() == cluster_.max_events) {
                cluster_.max_events += 1 + cluster_.max_events / 8;
            }
            first += reports_.size();
        } while (first < batch.size() && !job_.stop.stop_requested() &&
                 std::chrono::steady_clock::now() < deadline);
    }

private:
    /// An event that the client itself refuses gets a round of its own.
    void produce_round(const Batch& batch, std::size_t first) {
        reports_.clear();
        std::unordered_set<std::string> subjects;
        for (std::size_t index = first;
             index < batch.size() && reports_.size() < cluster_.max_events; ++index) {
            const std::string key = batch[index].attribute("subject").value_or("");
            if (!key.empty() && !subjects.insert(key).second) {
                return;
            }
            const auto code = produce(key, origin_.mark(batch[index]), reports_.emplace_back());
            if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
                reports_.back() = code;
                reports_.resize(std::max<std::size_t>(index - first, 1));
                return;
            }
        }
    }

    rd_kafka_resp_err_t produce(const std::string& key, const std::string& value,
                                Report& report) const {
        return rd_kafka_producev(
            client_.handle(), RD_KAFKA_V_RKT(client_.topic()),
            RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
            RD_KAFKA_V_KEY(key.empty() ? nullptr : key.data(), key.size()),
            RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()),
            RD_KAFKA_V_HEADER("content-type", "application/cloudevents+json", -1),
            RD_KAFKA_V_OPAQUE(&report), RD_KAFKA_V_END);
    }

    /// Returns why it gave up, if it did. A bridge that follows keeps its producer for as long as
    /// it can, since a new one would repeat what the other partitions have stored.
    std::optional<Error> await_reports() {
        Error silence{ErrorCode::unavailable,
                      "a partition does not acknowledge its events: it may lack a leader or "
                      "replicas"};
        auto deadline = std::chrono::steady_clock::now() + delivery_limit;
        while (rd_kafka_flush(client_.handle(), 100) != RD_KAFKA_RESP_ERR_NO_ERROR) {
            if (client_.failure()) {
                return client_.failure();
            }
            const bool is_late = std::chrono::steady_clock::now() > deadline;
            if (job_.abandon.stop_requested() || (is_late && job_.once)) {
                return silence;
            }
            if (is_late) {
                tools::warn(job_.address.text() + ": " + silence.what());
                deadline += delivery_limit;
            }
        }
        return client_.failure();
    }

    Error failure_of_round(const Batch& batch, std::size_t first,
                           const std::optional<Error>& failure) {
        if (const auto refused = std::ranges::find_if(reports_, is_refused);
            refused != reports_.end()) {
            return refusal(**refused,
                           batch[first + static_cast<std::size_t>(refused - reports_.begin())]);
        }
        const Report& report = *std::ranges::find_if_not(reports_, is_delivered);
        return failure.value_or(
            error_of(report.value_or(RD_KAFKA_RESP_ERR__FAIL), "cannot send the events"));
    }

    /// The broker refuses all the events of a request for the sake of one, or for their total size.
    /// So the bridge sends fewer and fewer, and blames an event only if it went alone.
    Error refusal(rd_kafka_resp_err_t code, const Event& event) {
        Error error = error_of(code, "the topic refuses the event " + to_string(event.id()));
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
    std::deque<Report> reports_; ///< The round's. The client points into it.
    Client client_;
};

} // namespace

std::unique_ptr<Sink> make_sink(Cluster& cluster, const Feed& feed, const Job& job) {
    return std::make_unique<KafkaSink>(cluster, feed, job);
}

} // namespace feedlog::bridge::kafka
