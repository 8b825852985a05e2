#include "brokers/nats.hpp"

#include "internal/decoding.hpp"
#include "support/http_client.hpp"
#include "support/sample_log.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

namespace feedlog::test {
namespace {

const char* cluster_program() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no test changes the environment.
    return std::getenv("NATS_CLUSTER");
}

std::string node_name(std::size_t node) {
    return fmt::format("n{}", node);
}

std::string from_base64(const std::string& text) {
    const std::vector<unsigned char> encoded{text.begin(), text.end()};
    std::vector<unsigned char> bytes(text.size() + 1);
    const int size = EVP_DecodeBlock(bytes.data(), encoded.data(), static_cast<int>(text.size()));
    return {bytes.begin(), bytes.begin() + size - std::ranges::count(text, '=')};
}

} // namespace

void nats_ok(natsStatus status) {
    if (status != NATS_OK) {
        throw std::runtime_error{std::string{"NATS: "} + natsStatus_GetText(status)};
    }
}

std::string json_at(std::string_view json, std::initializer_list<std::string_view> path) {
    JsonMember found{{}, json};
    for (const std::string_view name : path) {
        const auto members = members_of(found.value);
        const auto member = std::ranges::find(members, name, &JsonMember::name);
        if (member == members.end()) {
            return "";
        }
        found = *member;
    }
    return found.text();
}

NatsClient::NatsClient(std::uint16_t port, const std::string& creds_file) {
    natsOptions* made = nullptr;
    nats_ok(natsOptions_Create(&made));
    const std::unique_ptr<natsOptions, void (*)(natsOptions*)> options{made, natsOptions_Destroy};
    nats_ok(natsOptions_SetURL(made, fmt::format("127.0.0.1:{}", port).c_str()));
    if (!creds_file.empty()) {
        nats_ok(natsOptions_SetUserCredentialsFromFiles(made, creds_file.c_str(), nullptr));
    }
    // nats.c 3.4 now and then leaves out the signature.
    natsStatus status = NATS_CONNECTION_AUTH_FAILED;
    for (int left = 4; left > 0 && status == NATS_CONNECTION_AUTH_FAILED; --left) {
        status = natsConnection_Connect(&connection_, made);
    }
    nats_ok(status);
}

NatsClient::~NatsClient() {
    natsConnection_Destroy(connection_);
}

std::optional<std::string> NatsClient::request(const std::string& subject, const std::string& body,
                                               const NatsHeaders& headers) const {
    natsMsg* message = nullptr;
    nats_ok(natsMsg_Create(&message, subject.c_str(), nullptr, body.data(),
                           static_cast<int>(body.size())));
    for (const auto& [name, value] : headers) {
        nats_ok(natsMsgHeader_Set(message, name.c_str(), value.c_str()));
    }
    natsMsg* reply = nullptr;
    std::optional<std::string> answer;
    if (natsConnection_RequestMsg(&reply, connection_, message, 3000) == NATS_OK) {
        answer.emplace(natsMsg_GetData(reply), natsMsg_GetDataLength(reply));
    }
    natsMsg_Destroy(message);
    natsMsg_Destroy(reply);
    return answer;
}

std::string NatsClient::manage(const std::string& operation, const std::string& body) const {
    std::optional<std::string> answer;
    if (!eventually([&] {
            answer = request("$JS.API." + operation, body);
            return answer && (json_at(*answer, {"error"}).empty() ||
                              json_at(*answer, {"error", "description"}) == "no message found");
        })) {
        throw std::runtime_error{operation + ": " + answer.value_or("no answer")};
    }
    return *answer;
}

Nats::Nats(std::vector<std::string> flags, std::size_t node_count)
    : flags_{std::move(flags)}, nodes_(node_count) {
    nodes_.front().port = port_;
    start();
}

std::unique_ptr<Nats> Nats::with_stream(const std::string& settings) {
    return cluster_program() != nullptr ? with_three_replicas(settings)
                                        : with_one_replica(settings);
}

std::unique_ptr<Nats> Nats::with_one_replica(const std::string& settings) {
    auto server = std::make_unique<Nats>(std::vector<std::string>{"--jetstream"});
    server->create_stream(settings);
    return server;
}

std::unique_ptr<Nats> Nats::with_three_replicas(const std::string& settings) {
    // Now and then the first leader of a NATS 2.10 cluster never learns of the third server.
    std::string answer;
    for (int left = 5; left > 0; --left) {
        auto cluster = std::make_unique<Nats>(std::vector<std::string>{"--jetstream"}, 3);
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{5};
        const NatsClient client = cluster->client();
        const auto is_settled = [&] {
            answer = client.request("$JS.API.STREAM.CREATE.S", cluster->stream_json(settings))
                         .value_or("{}");
            cluster->has_stream_ = !json_at(answer, {"state"}).empty();
            return cluster->has_stream_ || std::chrono::steady_clock::now() > deadline;
        };
        if (eventually(is_settled) && cluster->has_stream_) {
            return cluster;
        }
    }
    throw std::runtime_error{"no cluster takes the stream: " + answer};
}

std::string Nats::stream_json(const std::string& settings) const {
    boost::json::object stream = boost::json::parse(R"({"name":"S")" + settings + '}').as_object();
    stream["subjects"] = boost::json::array{"s.>"};
    stream["num_replicas"] = nodes_.size();
    return boost::json::serialize(stream);
}

void Nats::create_stream(const std::string& settings) const {
    client().manage("STREAM.CREATE.S", stream_json(settings));
    has_stream_ = true;
}

void Nats::update_stream(const std::string& settings) const {
    client().manage("STREAM.UPDATE.S", stream_json(settings));
}

NatsClient Nats::client() const {
    const auto running =
        std::ranges::find_if(nodes_, [](const Node& node) { return node.process.has_value(); });
    return NatsClient{process_ || running == nodes_.end() ? port_ : running->port};
}

std::size_t Nats::leader() const {
    std::string name;
    if (!eventually([&] {
            name = json_at(client().manage("STREAM.INFO.S"), {"cluster", "leader"});
            return !name.empty();
        })) {
        throw std::runtime_error{"the stream has no leader"};
    }
    return std::stoul(name.substr(1));
}

bool Nats::has_current_replicas() const {
    const boost::json::value info = boost::json::parse(client().manage("STREAM.INFO.S"));
    return std::ranges::all_of(
        info.at("cluster").at("replicas").as_array(), [](const boost::json::value& replica) {
            return replica.at("current").as_bool() && !replica.as_object().contains("lag");
        });
}

void Nats::make_leader(std::size_t node) const {
    // NATS 2.10 may never finish a replica's catching up if the leader changes meanwhile.
    if (!eventually([&] { return has_current_replicas(); })) {
        throw std::runtime_error{"a replica does not catch up"};
    }
    for (int left = 100; leader() != node; --left) {
        if (left == 0) {
            throw std::runtime_error{node_name(node) + " is never elected"};
        }
        client().manage("STREAM.LEADER.STEPDOWN.S");
    }
}

void Nats::start_node(std::size_t node, const std::vector<std::string>& more_flags) {
    std::vector<std::string> words{
        cluster_program() != nullptr ? cluster_program() : "nats-server", "--addr=127.0.0.1",
        fmt::format("--port={}", nodes_.at(node).port), "--store_dir", folder_ / node_name(node)};
    if (nodes_.size() > 1) {
        std::string routes;
        for (const Node& other : nodes_) {
            routes +=
                fmt::format("{}nats://127.0.0.1:{}", routes.empty() ? "" : ",", other.route_port);
        }
        words.insert(words.end(),
                     {"--name", node_name(node), "--cluster_name=c", "--routes", routes,
                      fmt::format("--cluster=nats://127.0.0.1:{}", nodes_[node].route_port)});
    }
    words.insert(words.end(), flags_.begin(), flags_.end());
    words.insert(words.end(), more_flags.begin(), more_flags.end());
    const Process& process = process_of(node).emplace(words);
    if (!eventually(
            [&] { return process.errors().find("Server is ready") != std::string::npos; })) {
        throw std::runtime_error{process.errors()};
    }
}

void Nats::await_log(const std::string& text) {
    if (!eventually([&] {
            std::string logs;
            for (std::size_t node = 0; node < nodes_.size(); ++node) {
                logs += process_of(node).value().errors();
            }
            return logs.find(text) != std::string::npos;
        })) {
        throw std::runtime_error{"no server has logged: " + text + '\n' + process().errors()};
    }
}

void Nats::start(const std::vector<std::string>& more_flags) {
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
        start_node(node, more_flags);
    }
    // The flags may lock this object's client out, so only the logs can tell of the elections.
    if (nodes_.size() > 1) {
        await_log("Self is new JetStream cluster metadata leader");
        if (has_stream_) {
            await_log("new stream leader");
        }
    }
}

void Nats::kill() {
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
        kill_node(node);
    }
}

std::string Nats::url(const std::string& user_info) const {
    std::string hosts;
    for (const Node& node : nodes_) {
        hosts += fmt::format("{}127.0.0.1:{}", hosts.empty() ? "" : ",", node.port);
    }
    return "nats://" + user_info + hosts + "/s.a";
}

std::string Nats::publish(const std::string& subject, const std::string& body,
                          const NatsHeaders& headers) const {
    return json_at(client().request(subject, body, headers).value(), {"seq"});
}

void Nats::publish_head(const std::string& lines) const {
    HttpClient socket{fmt::format("http://127.0.0.1:{}", port_)};
    socket.send_raw(fmt::format("CONNECT {{\"headers\":true}}\r\nSUB answer 1\r\n"
                                "HPUB s.a answer {0} {0}\r\n{1}\r\n\r\n\r\n",
                                lines.size() + 4, lines));
    socket.receive_through(R"("seq":)");
}

// A consumer could be served by a replica that lags. These requests are answered by the leader.
std::vector<Nats::Stored> Nats::messages(const std::string& subject) const {
    const NatsClient connection = client();
    std::vector<Stored> all;
    for (std::uint64_t next = 1;;) {
        const std::string answer = connection.manage(
            "STREAM.MSG.GET.S",
            boost::json::serialize(boost::json::object{{"seq", next}, {"next_by_subj", subject}}));
        const std::string sequence = json_at(answer, {"message", "seq"});
        if (sequence.empty()) {
            return all;
        }
        all.push_back({from_base64(json_at(answer, {"message", "data"})),
                       from_base64(json_at(answer, {"message", "hdrs"}))});
        next = std::stoull(sequence) + 1;
    }
}

std::vector<std::string> Nats::payloads_on(const std::string& subject) const {
    std::vector<std::string> all;
    for (const Stored& message : messages(subject)) {
        all.push_back(json_at(message.body, {"data"}));
    }
    return all;
}

std::string Nats::add_event(const std::string& data) {
    return publish("s.a", event_with(data));
}

void Nats::keep_newest(std::size_t count) {
    client().manage("STREAM.PURGE.S", fmt::format(R"({{"keep":{}}})", count));
}

void Nats::wipe() {
    client().manage("STREAM.DELETE.S");
    create_stream();
}

void Nats::set_full(bool is_full) {
    update_stream(is_full ? R"(,"discard":"new","max_msgs":1)" : "");
}

void Nats::require_password(const std::string& password) {
    kill();
    start({"--user", "default", "--pass", password});
}

void Nats::require_tls(const std::string& cert, const std::string& key,
                       const std::string& client_ca) {
    kill();
    start({"--tlsverify", "--tlscert", cert, "--tlskey", key, "--tlscacert", client_ca});
}

} // namespace feedlog::test
