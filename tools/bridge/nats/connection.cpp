#include "nats/connection.hpp"

#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <span>
#include <sstream>

namespace feedlog::bridge::nats {
namespace {

using tools::require_usage;

/// A wait in nats.c cannot be interrupted, so a long one is split into waits of this length.
constexpr Duration wait_slice{100};

/// nats.c 3.4 leaves the signature out of one connection in a few hundred, and is then refused.
constexpr int signed_attempts = 4;

/// nats.c's description of this thread's last failure, without its source location.
std::string last_error(natsStatus status) {
    natsStatus last = NATS_OK;
    const char* const detail = nats_GetLastError(&last);
    const std::string text =
        detail != nullptr && last == status ? detail : natsStatus_GetText(status);
    const std::size_t location_end = text.starts_with('(') ? text.find("): ") : std::string::npos;
    const std::string cause =
        location_end == std::string::npos ? text : text.substr(location_end + 3);
    return cause.empty() ? natsStatus_GetText(status) : cause;
}

void check_setting(natsStatus status) {
    if (status != NATS_OK) {
        throw Error{ErrorCode::invalid_argument, "NATS refuses a setting: " + last_error(status)};
    }
}

void set_credentials(natsOptions* options, const Address& address) {
    if (!address.creds.empty()) {
        // The library reads the file at each connection, and fails as if the server were away.
        std::ostringstream text;
        text << std::ifstream{address.creds}.rdbuf();
        require_usage(text.view().find("USER JWT") != std::string::npos &&
                          text.view().find("NKEY SEED") != std::string::npos,
                      quote(address.creds.c_str()) +
                          " is not a readable credentials file, with a user's JWT and seed");
        require_usage(text.view().find('\r') == std::string::npos &&
                          text.view().find(" \n") == std::string::npos,
                      quote(address.creds.c_str()) +
                          " has a carriage return or a space at the end of a line, which nats.c "
                          "would take for a part of the key: remove those");
        check_setting(
            natsOptions_SetUserCredentialsFromFiles(options, address.creds.c_str(), nullptr));
    }
    if (!address.user.empty() && !address.password.empty()) {
        check_setting(
            natsOptions_SetUserInfo(options, address.user.c_str(), address.password.c_str()));
    } else if (const std::string token = address.user + address.password; !token.empty()) {
        check_setting(natsOptions_SetToken(options, token.c_str()));
    }
}

void set_tls(natsOptions* options, const Address& address) {
    check_setting(natsOptions_SetSecure(options, true));
    // nats.c's own messages for these failures name no cause.
    require_usage(address.ca_cert.empty() || natsOptions_LoadCATrustedCertificates(
                                                 options, address.ca_cert.c_str()) == NATS_OK,
                  quote(address.ca_cert.c_str()) + " is not a readable PEM file of certificates");
    if (!address.tls_cert.empty() &&
        natsOptions_LoadCertificatesChain(options, address.tls_cert.c_str(),
                                          address.tls_key.c_str()) != NATS_OK) {
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("{} and {} are not readable PEM files of a certificate and its key",
                                quote(address.tls_cert.c_str()), quote(address.tls_key.c_str()))};
    }
}

ErrorCode code_of_status(natsStatus status, std::string_view text) {
    switch (status) {
    case NATS_CONNECTION_AUTH_FAILED:
    case NATS_NOT_PERMITTED:
    case NATS_SECURE_CONNECTION_WANTED:
    case NATS_SECURE_CONNECTION_REQUIRED:
        return ErrorCode::denied;
    case NATS_SSL_ERROR:
        return text.find("certificate") == std::string_view::npos ? ErrorCode::unavailable
                                                                  : ErrorCode::denied;
    default:
        return ErrorCode::unavailable;
    }
}

} // namespace

std::string_view body_of(const Message& message) {
    return {natsMsg_GetData(message.get()),
            static_cast<std::size_t>(natsMsg_GetDataLength(message.get()))};
}

std::string_view header_of(const Message& message, const char* name) {
    const char* value = nullptr;
    return natsMsgHeader_Get(message.get(), name, &value) == NATS_OK ? value : "";
}

ApiResponse::ApiResponse(const Message& message) {
    boost::json::error_code failure;
    json = boost::json::parse(body_of(message), failure);
}

const boost::json::value* ApiResponse::find(std::string_view pointer) const {
    boost::json::error_code failure;
    return json.find_pointer(pointer, failure);
}

std::uint64_t ApiResponse::number(std::string_view pointer) const {
    boost::json::error_code failure;
    const boost::json::value* const member = find(pointer);
    return member != nullptr ? member->to_number<std::uint64_t>(failure) : 0;
}

std::string ApiResponse::text(std::string_view pointer) const {
    const boost::json::value* const member = find(pointer);
    return member != nullptr && member->is_string() ? std::string{member->get_string()} : "";
}

std::string new_inbox() {
    natsInbox* made = nullptr;
    if (natsInbox_Create(&made) != NATS_OK) {
        throw std::bad_alloc{};
    }
    return Owned<natsInbox, natsInbox_Destroy>{made}.get();
}

ErrorCode code_of(jsErrCode code) {
    switch (code) {
    case JSStreamNotFoundErr:
        return ErrorCode::not_found;
    case JSStreamMessageExceedsMaximumErr:
        return ErrorCode::too_large;
    case JSStreamSealedErr:
    case JSNotEnabledForAccountErr:
        return ErrorCode::denied;
    default:
        return ErrorCode::unavailable;
    }
}

Library::Library() {
    check_setting(nats_Open(-1));
}

Cluster::Cluster(const Address& target) : address{target} {
    natsOptions* made = nullptr;
    check_setting(natsOptions_Create(&made));
    options.reset(made);
    check_setting(natsOptions_SetName(made, "feedlog-bridge"));
    check_setting(natsOptions_SetAllowReconnect(made, false));
    check_setting(natsOptions_SetWriteDeadline(made, Duration{broker_timeout}.count()));
    // By default nats.c holds a message back for a millisecond, in case more follow.
    check_setting(natsOptions_SetSendAsap(made, true));
    // The default handler prints. `Connection::check` reports these errors when they matter.
    check_setting(natsOptions_SetErrorHandler(
        made, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr));
    set_credentials(made, address);
    if (address.tls) {
        set_tls(made, address);
    }
    for (const Host& host : address.hosts) {
        servers.insert(host.text());
    }
}

Connection::Connection(Cluster& cluster) : subject_{cluster.address.topic} {
    connect(cluster);
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = Duration{broker_timeout}.count();
    jsCtx* context = nullptr;
    check(natsConnection_JetStream(&context, handle(), &options), "use JetStream");
    jetstream_.reset(context);
    find_stream();
}

void Connection::connect(Cluster& cluster) {
    std::vector<const char*> servers;
    servers.reserve(cluster.servers.size());
    for (const std::string& server : cluster.servers) {
        servers.push_back(server.c_str());
    }
    check_setting(natsOptions_SetServers(cluster.options.get(), servers.data(),
                                         static_cast<int>(servers.size())));
    natsConnection* made = nullptr;
    natsStatus status = NATS_CONNECTION_AUTH_FAILED;
    for (int left = cluster.address.creds.empty() ? 1 : signed_attempts;
         left > 0 && status == NATS_CONNECTION_AUTH_FAILED; --left) {
        status = natsConnection_Connect(&made, cluster.options.get());
    }
    connection_.reset(made);
    check(status, "connect");

    // Servers advertise each other by IP address, which their certificates seldom include, so
    // discovered servers are used only without TLS.
    char** found = nullptr;
    int count = 0;
    if (!cluster.address.tls &&
        natsConnection_GetDiscoveredServers(made, &found, &count) == NATS_OK) {
        const Owned<char*, std::free> list{found};
        for (char* const server : std::span{found, static_cast<std::size_t>(count)}) {
            const Owned<char, std::free> owned{server};
            cluster.servers.insert(server);
        }
    }
}

void Connection::find_stream() {
    jsOptions options;
    jsOptions_Init(&options);
    options.Stream.Info.SubjectsFilter = subject_.c_str();
    jsStreamNamesList* made = nullptr;
    jsErrCode code{};
    const natsStatus status = js_StreamNames(&made, jetstream(), &options, &code);
    const Owned<jsStreamNamesList, jsStreamNamesList_Destroy> names{made};
    if (status == NATS_NOT_FOUND || (status == NATS_OK && names->Count == 0)) {
        throw Error{ErrorCode::not_found, "no stream holds the subject " + quote(subject_) +
                                              ": create one, as with `nats stream add`"};
    }
    if (status == NATS_NO_RESPONDERS) {
        throw Error{ErrorCode::unavailable,
                    "JetStream does not answer: the server must run with --jetstream"};
    }
    check(status, "look for the stream", code);
    if (names->Count > 1) {
        throw Error{
            ErrorCode::invalid_argument,
            fmt::format("the streams {} and {} both hold a part of {}: run a bridge for each",
                        quote(names->List[0]), quote(names->List[1]), quote(subject_))};
    }
    stream_ = names->List[0];
}

StreamInfo Connection::info() const {
    return get<StreamInfo>("read the stream's state", js_GetStreamInfo);
}

Message Connection::message_at(std::uint64_t sequence) const {
    return sequence > 0 ? get<Message>("read a message", js_GetMsg, sequence) : nullptr;
}

ApiResponse Connection::request(const std::string& operation, const boost::json::object& body,
                                std::string_view activity) const {
    natsMsg* made = nullptr;
    check(natsConnection_RequestString(
              &made, handle(), ("$JS.API." + operation + '.' + stream_).c_str(),
              boost::json::serialize(body).c_str(), Duration{broker_timeout}.count()),
          activity);
    ApiResponse response{Message{made}};
    if (response.number("/error/code") != 0 && response.error() != JSNoMessageFoundErr) {
        throw Error{code_of(response.error()),
                    fmt::format("cannot {}: {}", activity, response.text("/error/description"))};
    }
    return response;
}

std::optional<Transform> Connection::transform() const {
    const ApiResponse info = request("STREAM.INFO", {}, "read the stream's settings");
    const std::string source = info.text("/config/subject_transform/src");
    const std::string destination = info.text("/config/subject_transform/dest");
    if (destination.empty()) {
        return std::nullopt;
    }
    return Transform{source.empty() ? ">" : source, destination};
}

std::uint64_t Connection::sequence_after(std::uint64_t sequence, const std::string& filter) const {
    return request("STREAM.MSG.GET", {{"seq", sequence + 1}, {"next_by_subj", filter}},
                   "look for the next message")
        .number("/message/seq");
}

std::vector<std::string> Connection::subjects_holding(std::int64_t count,
                                                      const std::string& filter) const {
    const ApiResponse info =
        request("STREAM.INFO", {{"subjects_filter", filter}}, "count each subject's messages");
    std::vector<std::string> subjects;
    if (const auto* const counts = info.find("/state/subjects"); counts && counts->is_object()) {
        for (const auto& [subject, held] : counts->get_object()) {
            if (held.is_int64() && held.get_int64() >= count) {
                subjects.emplace_back(subject);
            }
        }
    }
    return subjects;
}

bool Connection::has_consumer_of(const std::string& subject) const {
    for (std::size_t offset = 0;;) {
        const ApiResponse page =
            request("CONSUMER.LIST", {{"offset", offset}}, "list the stream's consumers");
        const auto* const consumers = page.find("/consumers");
        if (consumers == nullptr || !consumers->is_array() || consumers->get_array().empty()) {
            return false;
        }
        for (std::size_t index = 0; index < consumers->get_array().size(); ++index, ++offset) {
            // A consumer has one filter, a list of them, or none.
            const std::string member = fmt::format("/consumers/{}/config/filter_subject", index);
            const auto* const list = page.find(member + 's');
            const auto takes_it = [&](const boost::json::value& filter) {
                return filter == "" || matches(filter.as_string(), subject);
            };
            if (list != nullptr ? std::ranges::any_of(list->as_array(), takes_it)
                                : takes_it(boost::json::string{page.text(member)})) {
                return true;
            }
        }
    }
}

Message Connection::last_on(const std::string& filter) const {
    return get<Message>("read the last message", js_GetLastMsg, filter.c_str());
}

void Connection::consume(const std::string& filter, std::uint64_t first_sequence) {
    const boost::json::object config{
        {"deliver_subject", new_inbox()},
        {"filter_subject", filter},
        {"deliver_policy", "by_start_sequence"},
        {"opt_start_seq", first_sequence},
        {"ack_policy", "none"},
        // Left out, it would be taken from the stream's `consumer_limits`, and the server refuses
        // any such limit where nothing is acknowledged.
        {"max_ack_pending", -1},
        {"flow_control", true},
        {"idle_heartbeat", std::chrono::nanoseconds{broker_timeout}.count()},
        {"mem_storage", true},
        {"num_replicas", 1},
    };
    consumer_ = request("CONSUMER.CREATE", {{"stream_name", stream_}, {"config", config}},
                        "create a consumer")
                    .text("/name");
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Stream = stream_.c_str();
    options.Consumer = consumer_.c_str();
    // nats.c compares this setting with the consumer's even when it is left unset.
    options.Config.MemoryStorage = true;
    natsSubscription* made = nullptr;
    jsErrCode code{};
    const natsStatus status =
        js_SubscribeSync(&made, jetstream(), filter.c_str(), nullptr, &options, &code);
    check(status, "subscribe to the consumer", code);
    adopt(made);
    // Flow control bounds what is pending.
    check(natsSubscription_SetPendingLimits(made, -1, -1), "lift the limits");
}

ConsumerInfo Connection::consumer_info() const {
    return get<ConsumerInfo>("reach the consumer", js_GetConsumerInfo, consumer_.c_str());
}

void Connection::unsubscribe() {
    natsSubscription_Unsubscribe(subscription());
    // If the consumer cannot be deleted, the server removes it once it has been idle.
    js_DeleteConsumer(jetstream(), stream_.c_str(), consumer_.c_str(), nullptr, nullptr);
    // Once the flush returns, nats.c's reader thread has handled every earlier message, so the
    // subscription can be freed.
    check(natsConnection_FlushTimeout(handle(), Duration{broker_timeout}.count()), "unsubscribe");
    subscription_.reset();
}

Message Connection::next(Duration wait, const std::stop_token& stop) const {
    for (;; wait -= wait_slice) {
        if (stop.stop_requested()) {
            throw Error{ErrorCode::cancelled, "stopped while waiting for the broker"};
        }
        natsMsg* made = nullptr;
        const natsStatus status =
            natsSubscription_NextMsg(&made, subscription(), std::min(wait, wait_slice).count());
        if (status != NATS_TIMEOUT) {
            check(status, "receive");
            return Message{made};
        }
        if (wait <= wait_slice) {
            return nullptr;
        }
    }
}

void Connection::check(natsStatus status, std::string_view activity, jsErrCode code) const {
    if (status == NATS_OK) {
        return;
    }
    std::string cause = last_error(status);
    if (status == NATS_SSL_ERROR && cause.find(":cert=") != std::string::npos) {
        cause.insert(0, "the server's certificate is refused: ");
    }
    // A request that is not permitted just times out. The server reports the reason separately.
    if (const char* refusal = nullptr;
        connection_ && natsConnection_GetLastError(handle(), &refusal) == NATS_NOT_PERMITTED) {
        status = NATS_NOT_PERMITTED;
        cause = refusal;
    }
    throw Error{code != jsErrCode{} ? code_of(code) : code_of_status(status, cause),
                fmt::format("cannot {}: {}", activity, cause)};
}

} // namespace feedlog::bridge::nats

std::unique_ptr<feedlog::bridge::Transport> feedlog::bridge::nats_transport(const Job& job) {
    return std::make_unique<BrokerTransport<nats::Cluster>>(job);
}
