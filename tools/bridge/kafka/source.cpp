// Reads every partition of a topic from the offsets in the bridge's position. It joins no consumer
// group and commits nothing to Kafka. If an offset is out of range, the client reports that and the
// bridge resumes, which finds out what retention has taken.

#include "flags/values.hpp"
#include "formats/broker_message.hpp"
#include "formats/kafka_offsets.hpp"
#include "kafka/client.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bridge::kafka {
namespace {

using Steady = std::chrono::steady_clock;
using Message = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;

constexpr std::size_t batch_bytes = std::size_t{2} << 20;
constexpr std::chrono::seconds partition_check{5};
constexpr int timeout_ms = Duration{broker_timeout}.count();

std::string_view view_of(const void* bytes, std::size_t size) {
    return bytes == nullptr ? "" : std::string_view{static_cast<const char*>(bytes), size};
}

BrokerMessage parts_of(const rd_kafka_message_t& message) {
    BrokerMessage parts{.body = view_of(message.payload, message.len),
                        .subject = view_of(message.key, message.key_len)};
    rd_kafka_headers_t* headers = nullptr;
    if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return parts;
    }
    const char* name = nullptr;
    const void* value = nullptr;
    std::size_t size = 0;
    for (std::size_t index = 0; rd_kafka_header_get_all(headers, index, &name, &value, &size) ==
                                RD_KAFKA_RESP_ERR_NO_ERROR;
         ++index) {
        parts.add_plain_header(name, view_of(value, size));
    }
    return parts;
}

Offsets::LastMessage identity_of(const rd_kafka_message_t& message) {
    return {static_cast<std::size_t>(message.partition), message.offset,
            digest_of(fmt::format("{} {}", rd_kafka_message_timestamp(&message, nullptr),
                                  view_of(message.payload, message.len)))};
}

Error other_history(const std::string& finding) {
    return Error{ErrorCode::conflict,
                 finding + ", so the topic was created anew or has lost messages. To read it from "
                           "the start, give another --name"};
}

class KafkaSource final : public Source {
public:
    KafkaSource(const Cluster& cluster, const Job& job)
        : job_{job}, client_{RD_KAFKA_CONSUMER,
                             cluster.config({{"isolation.level", "read_committed"},
                                             {"auto.offset.reset", "error"},
                                             {"enable.partition.eof", "true"},
                                             {"enable.auto.commit", "false"}}),
                             job},
          queue_{rd_kafka_queue_new(client_.handle())}, partitions_{client_.count_partitions()} {
        const Owned<char, std::free> cluster_id{rd_kafka_clusterid(client_.handle(), timeout_ms)};
        if (!cluster_id) {
            throw Error{ErrorCode::unavailable, "the broker does not tell its cluster's id"};
        }
        stream_id_ = fmt::format("kafka:{}/{}", printable(cluster_id.get()), job.address.topic);
    }

    KafkaSource(const KafkaSource&) = delete;
    KafkaSource& operator=(const KafkaSource&) = delete;

    ~KafkaSource() override {
        for (std::size_t partition = 0; partition < ends_.size(); ++partition) {
            rd_kafka_consume_stop(client_.topic(), static_cast<std::int32_t>(partition));
        }
    }

    std::string stream_id() const override { return stream_id_; }

    void resume(const std::string& position) override {
        offsets_ = Offsets::parse(position);
        if (!job_.after.empty()) {
            floors_ = parse_after(job_.after);
            tools::require_usage(floors_.rbegin()->first < partitions_,
                                 "--after names a partition that the topic lacks");
        }
        if (offsets_.next.size() > partitions_) {
            throw other_history(fmt::format("{} partitions were read, and there are {}",
                                            offsets_.next.size(), partitions_));
        }
        if (offsets_.last) {
            check_last_message(*offsets_.last);
        }
        start_partitions(position.empty());
    }

    ReceivedBatch receive() override {
        client_.poll();
        if (Steady::now() >= next_check_) {
            partitions_ = client_.count_partitions();
            start_partitions(false);
        }
        ReceivedBatch batch{.loss = std::exchange(loss_, std::nullopt),
                            .events = Drafts{{.max_event_bytes = job_.max_event_bytes}}};
        const bool must_wait = !batch.loss && (has_started_ || !is_caught_up());
        has_started_ = true;
        Message last;
        for (int wait_ms = must_wait ? 500 : 0; batch.events.bytes() < batch_bytes; wait_ms = 0) {
            if (!next_) {
                next_.reset(rd_kafka_consume_queue(queue_.get(), wait_ms));
            }
            if (!next_ || !take(*next_, batch)) {
                break;
            }
            if (next_->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
                std::swap(last, next_);
            }
            next_.reset();
        }
        if (last) {
            offsets_.last = identity_of(*last);
        }
        batch.position = offsets_.text();
        batch.caught_up = is_caught_up();
        check_not_stalled(batch);
        return batch;
    }

private:
    bool is_caught_up() const {
        return std::ranges::equal(offsets_.next, ends_, std::greater_equal{});
    }

    /// The client retries a failing fetch for ever, and says nothing.
    void check_not_stalled(const ReceivedBatch& batch) {
        if (batch.caught_up || batch.position != moved_to_) {
            moved_to_ = batch.position;
            moved_at_ = Steady::now();
        } else if (Steady::now() - moved_at_ > 2 * broker_timeout) {
            const auto behind = std::ranges::mismatch(offsets_.next, ends_, std::greater_equal{});
            throw Error{ErrorCode::unavailable, fmt::format("the partition {} gives no messages",
                                                            behind.in2 - ends_.begin())};
        }
    }

    /// Reads that message again, unless retention or compaction has taken it.
    void check_last_message(const Offsets::LastMessage& last) {
        const auto number = static_cast<std::int32_t>(last.partition);
        if (rd_kafka_consume_start(client_.topic(), number, last.offset) != 0) {
            throw error_of(rd_kafka_last_error(), "cannot read the topic");
        }
        const Message message{rd_kafka_consume(client_.topic(), number, 2 * timeout_ms)};
        rd_kafka_consume_stop(client_.topic(), number);
        const auto code = message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
        if (code == RD_KAFKA_RESP_ERR__PARTITION_EOF ||
            code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
            return;
        }
        if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
            throw error_of(code, "cannot read the topic");
        }
        if (message->offset == last.offset && identity_of(*message) != last) {
            throw other_history(fmt::format("the message {}:{} is not the one that was read",
                                            last.partition, last.offset));
        }
    }

    void start_partitions(bool is_first_run) {
        tools::require_usage(
            partitions_ <= max_partitions,
            fmt::format("the topic has {} partitions, and the bridge reads up to {}", partitions_,
                        max_partitions));
        offsets_.next.resize(std::max(offsets_.next.size(), partitions_));
        while (ends_.size() < partitions_) {
            start(ends_.size(), is_first_run);
        }
        next_check_ = Steady::now() + partition_check;
    }

    void start(std::size_t partition, bool is_first_run) {
        const auto number = static_cast<std::int32_t>(partition);
        std::int64_t low = 0;
        std::int64_t high = 0;
        if (const auto code = rd_kafka_query_watermark_offsets(
                client_.handle(), job_.address.topic.c_str(), number, &low, &high, timeout_ms)) {
            throw error_of(code, "cannot read the topic's offsets");
        }
        std::int64_t& next = offsets_.next[partition];
        if (next > high) {
            throw other_history(fmt::format(
                "the partition {} was read to offset {}, and ends at {}", partition, next, high));
        }
        if (const auto floor = floors_.find(partition); floor != floors_.end()) {
            tools::require_usage(floor->second < high, "--after is past the partition's end");
            next = std::max(next, floor->second + 1);
        }
        if (next < low) {
            note_loss(is_first_run ? ""
                                   : fmt::format("Kafka has removed the offsets {} to {} of the "
                                                 "partition {} unread",
                                                 next, low - 1, partition));
            next = low;
        }
        if (rd_kafka_consume_start_queue(client_.topic(), number, next, queue_.get()) != 0) {
            throw error_of(rd_kafka_last_error(), "cannot read the topic");
        }
        ends_.push_back(high);
    }

    void note_loss(const std::string& description) {
        loss_ = loss_.value_or(Loss{});
        loss_->description += (loss_->description.empty() ? "" : ". ") + description;
    }

    /// Returns false if the message must wait for the next batch.
    bool take(const rd_kafka_message_t& message, ReceivedBatch& batch) {
        if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR &&
            message.err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            if (!batch.events.empty() || batch.loss) {
                return false;
            }
            if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
                throw StreamChanged{"an offset is no longer in the topic"};
            }
            throw error_of(message.err, "cannot read the topic");
        }
        const auto partition = static_cast<std::size_t>(message.partition);
        std::int64_t& next = offsets_.next.at(partition);
        // The end lies past the markers of transactions, and past aborted messages.
        if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            next = std::max(next, message.offset);
            ends_[partition] = std::min(ends_[partition], next);
            return true;
        }
        const auto add = [&](Drafts& drafts) {
            add_event_of(parts_of(message), job_.wrap_type, drafts);
        };
        const auto name = [&] {
            return fmt::format("the message {}:{}", partition, message.offset);
        };
        if (!add_message(batch, job_, add, name)) {
            return false;
        }
        next = message.offset + 1;
        return true;
    }

    const Job& job_;
    Client client_;
    Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
    std::size_t partitions_;
    std::string stream_id_;
    Offsets offsets_;
    std::map<std::size_t, std::int64_t> floors_; ///< From `--after`.
    std::vector<std::int64_t> ends_; ///< Where each partition ended when the bridge started on it.
    std::optional<Loss> loss_;
    Message next_;
    Steady::time_point next_check_;
    std::string moved_to_;
    Steady::time_point moved_at_;
    bool has_started_ = false;
};

} // namespace

std::unique_ptr<Source> make_source(const Cluster& cluster, const Log& /*log*/,
                                    const Feed& /*feed*/, const Job& job) {
    return std::make_unique<KafkaSource>(cluster, job);
}

} // namespace feedlog::bridge::kafka
