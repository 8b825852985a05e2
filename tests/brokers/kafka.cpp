#include "brokers/kafka.hpp"

#include <fmt/format.h>

#include <sstream>
#include <stdexcept>

namespace feedlog::test {
namespace {

rd_kafka_t* silent_client() {
    rd_kafka_conf_t* const config = rd_kafka_conf_new();
    rd_kafka_conf_set(config, "log_level", "0", nullptr, 0);
    return rd_kafka_new(RD_KAFKA_PRODUCER, config, nullptr, 0);
}

} // namespace

Kafka::Kafka(int partitions, int brokers)
    : owner_{silent_client(), rd_kafka_destroy},
      cluster_{rd_kafka_mock_cluster_new(owner_.get(), brokers), rd_kafka_mock_cluster_destroy},
      hosts_{rd_kafka_mock_cluster_bootstraps(cluster())} {
    rd_kafka_mock_topic_create(cluster(), topic.c_str(), partitions, brokers);
}

void Kafka::fail(Request request, const std::vector<rd_kafka_resp_err_t>& errors) const {
    rd_kafka_mock_push_request_errors_array(cluster(), request, errors.size(), errors.data());
}

Broker::Words Kafka::kcat(const Words& arguments, std::string_view input) const {
    Words words{"kcat", "-q", "-b", hosts_, "-t", topic};
    words.insert(words.end(), arguments.begin(), arguments.end());
    const Outcome outcome = run(words, input);
    if (outcome.status != 0) {
        throw std::runtime_error{"kcat failed: " + outcome.err};
    }
    Words lines;
    std::istringstream output{outcome.out};
    for (std::string line; std::getline(output, line);) {
        lines.push_back(line);
    }
    return lines;
}

Broker::Words Kafka::messages(const std::string& format) const {
    return kcat({"-C", "-e", "-X", "fetch.wait.max.ms=10", "-f", format + "\\n"});
}

void Kafka::start_gateway(const Words& flags) {
    Words words{"node", KAFKA_GATEWAY, "--broker", hosts_, "--port", std::to_string(port_)};
    words.insert(words.end(), flags.begin(), flags.end());
    process_.emplace(words);
    process_->read_line();
}

std::string Kafka::cluster_id() const {
    const std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> client{silent_client(),
                                                                    rd_kafka_destroy};
    rd_kafka_brokers_add(client.get(), hosts_.c_str());
    const rd_kafka_metadata_t* metadata = nullptr;
    if (rd_kafka_metadata(client.get(), 1, nullptr, &metadata, -1) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        throw std::runtime_error{"the mock cluster does not answer"};
    }
    rd_kafka_metadata_destroy(metadata);
    return std::unique_ptr<char, void (*)(void*)>{rd_kafka_clusterid(client.get(), -1), std::free}
        .get();
}

std::string Kafka::url(const std::string& user_info) const {
    return fmt::format("kafka://{}{}/{}", user_info,
                       process_ ? fmt::format("127.0.0.1:{}", port_) : hosts_, topic);
}

void Kafka::start(const Words& /*more_flags*/) {
    rd_kafka_mock_broker_set_up(cluster(), 1);
}

void Kafka::kill() {
    rd_kafka_mock_broker_set_down(cluster(), 1);
}

Broker::Words Kafka::payloads() {
    Words all = messages("%s");
    for (std::string& message : all) {
        message = data_in(message);
    }
    return all;
}

void Kafka::set_full(bool is_full) {
    rd_kafka_mock_topic_set_error(cluster(), topic.c_str(),
                                  is_full ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE
                                          : RD_KAFKA_RESP_ERR_NO_ERROR);
}

std::string Kafka::add(const std::string& value) const {
    kcat({"-P", "-p", "0"}, value + '\n');
    return messages("%p:%o").back();
}

} // namespace feedlog::test
