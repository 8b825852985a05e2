#include "kafka/client.hpp"

#include "console/output.hpp"
#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace feedlog::bridge::kafka {
namespace {

using Text = std::array<char, 512>;

/// Settings that could lose or reorder events, under each name that librdkafka knows them by.
constexpr auto reserved = std::to_array<std::string_view>({
    "acks",
    "request.required.acks",
    "enable.idempotence",
    "message.timeout.ms",
    "delivery.timeout.ms",
    "delivery.report.only.error",
    "transactional.id",
    "isolation.level",
    "auto.offset.reset",
    "enable.partition.eof",
    "enable.auto.commit",
    "auto.commit.enable",
    "group.id",
    "test.mock.num.brokers",
});

void set(const Config& config, const Setting& setting) {
    Text reason{};
    if (rd_kafka_conf_set(config.get(), setting.first.c_str(), setting.second.c_str(),
                          reason.data(), reason.size()) != RD_KAFKA_CONF_OK) {
        throw Error{ErrorCode::invalid_argument, "--kafka-option: " + printable(reason.data())};
    }
}

std::vector<Setting> default_settings(const Address& address) {
    const bool has_user = !address.user.empty();
    std::vector<Setting> settings{
        {"bootstrap.servers", address.host_list()},
        {"client.id", "feedlog-bridge"},
        {"allow.auto.create.topics", "false"},
        // Java's partitioner, except that events with no subject stay in one partition.
        {"partitioner", "murmur2"},
        // The topic's own limit decides.
        {"message.max.bytes", "67108864"},
        {"check.crcs", "true"},
        // Asking for partitions waits behind a fetch.
        {"fetch.wait.max.ms", "100"},
        {"security.protocol",
         std::string{has_user ? "sasl_" : ""} + (address.tls ? "ssl" : "plaintext")},
    };
    const auto add_if_given = [&](const char* name, const std::string& value) {
        if (!value.empty()) {
            settings.emplace_back(name, value);
        }
    };
    add_if_given("sasl.mechanism", has_user ? "PLAIN" : "");
    add_if_given("sasl.username", address.user);
    add_if_given("sasl.password", address.password);
    add_if_given("ssl.ca.location", address.ca_cert);
    add_if_given("ssl.certificate.location", address.tls_cert);
    add_if_given("ssl.key.location", address.tls_key);
    return settings;
}

/// Errors come through `note_error`, so only what the setting `debug` asks for is shown.
void log_line(const rd_kafka_t* /*client*/, int level, const char* /*facility*/, const char* text) {
    if (constexpr int debug = 7; level == debug) {
        tools::print_message(text);
    }
}

} // namespace

Cluster::Cluster(const Address& target) : address{target} {
    check_tls_files(address);
    for (const auto& [name, value] : address.settings) {
        const std::string plain = name.starts_with("topic.") ? name.substr(6) : name;
        tools::require_usage(std::ranges::count(reserved, plain) == 0 &&
                                 !(plain == "partitioner" && value == "random"),
                             "--kafka-option cannot set " + quote(name) +
                                 ", on which the bridge's guarantees rest");
    }
    config({});
}

Config Cluster::config(const std::vector<Setting>& required) const {
    Config made{rd_kafka_conf_new()};
    for (const auto& settings : {default_settings(address), address.settings, required}) {
        for (const Setting& setting : settings) {
            set(made, setting);
        }
    }
    rd_kafka_conf_set_log_cb(made.get(), log_line);
    return made;
}

Error error_of(rd_kafka_resp_err_t code, const std::string& context) {
    const std::string message = context + ": " + rd_kafka_err2str(code);
    switch (code) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
        return Error{ErrorCode::not_found, message};
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        return Error{ErrorCode::denied, message};
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        return Error{ErrorCode::too_large, message};
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
        return Error{ErrorCode::invalid_event, message};
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
        return Error{ErrorCode::bad_response, message};
    default:
        return Error{ErrorCode::unavailable, message};
    }
}

Client::Client(rd_kafka_type_t type, Config config, const Job& job) : job_{job} {
    rd_kafka_conf_set_opaque(config.get(), this);
    rd_kafka_conf_set_error_cb(
        config.get(), [](rd_kafka_t* /*client*/, int code, const char* reason, void* self) {
            static_cast<Client*>(self)->note_error(static_cast<rd_kafka_resp_err_t>(code), reason);
        });
    Text reason{};
    handle_.reset(rd_kafka_new(type, config.get(), reason.data(), reason.size()));
    tools::require_usage(handle_ != nullptr, printable(reason.data()));
    // The client owns it now.
    std::ignore = config.release();
    topic_.reset(rd_kafka_topic_new(handle(), job.address.topic.c_str(), nullptr));
    if (!topic_) {
        throw Error{ErrorCode::invalid_argument, rd_kafka_err2str(rd_kafka_last_error())};
    }
}

std::size_t Client::count_partitions() {
    const auto deadline = std::chrono::steady_clock::now() + 2 * broker_timeout;
    const rd_kafka_metadata_t* given = nullptr;
    // The first waits are short, so that a refused connection is reported at once.
    for (int wait_ms = 100; given == nullptr; wait_ms *= 2) {
        const auto code = rd_kafka_metadata(handle(), 0, topic(), &given, wait_ms);
        if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
            poll();
            if (job_.stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
                throw error_of(code, "cannot connect");
            }
            wait_ms = std::min(wait_ms, 2000);
        }
    }
    const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata{given};
    const auto code =
        metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        throw error_of(code, "cannot use the topic");
    }
    const std::span partitions{metadata->topics->partitions,
                               static_cast<std::size_t>(metadata->topics->partition_cnt)};
    const auto orphan = std::ranges::find(partitions, -1, &rd_kafka_metadata_partition_t::leader);
    if (!std::exchange(lacks_leader_, orphan != partitions.end()) && lacks_leader_) {
        tools::warn(job_.address.text() + ": the partition " + std::to_string(orphan->id) +
                    " has no leader");
    }
    return partitions.size();
}

void Client::poll() {
    rd_kafka_poll(handle(), 0);
    if (failure_) {
        throw Error{*failure_};
    }
}

/// librdkafka gets over most errors by itself, such as the loss of one broker among several.
void Client::note_error(rd_kafka_resp_err_t code, const std::string& reason) {
    if (failure_) {
        return;
    }
    const std::string text = printable(reason);
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION ||
        (code == RD_KAFKA_RESP_ERR__SSL && reason.find("certificate") != std::string::npos)) {
        failure_ = Error{ErrorCode::denied, text};
    } else if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        failure_ = Error{ErrorCode::unavailable,
                         "cannot connect: " + (last_reason_.empty() ? text : last_reason_)};
    } else if (code == RD_KAFKA_RESP_ERR__FATAL) {
        failure_ = error_of(rd_kafka_fatal_error(handle(), nullptr, 0), text);
    }
    last_reason_ = text;
}

} // namespace feedlog::bridge::kafka

std::unique_ptr<feedlog::bridge::Transport> feedlog::bridge::kafka_transport(const Job& job) {
    return std::make_unique<BrokerTransport<kafka::Cluster>>(job);
}
