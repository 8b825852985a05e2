#include "redis/connection.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <array>

namespace feedlog::bridge::redis {
namespace {

constexpr std::size_t read_bytes = std::size_t{16} << 10;

/// An error starts with its kind, but a script's error has it in the middle, so all of it is
/// searched.
bool is_one_of(std::string_view error, std::initializer_list<std::string_view> kinds) {
    return std::ranges::any_of(
        kinds, [&](std::string_view kind) { return error.find(kind) != std::string_view::npos; });
}

void check_not_error(const redisReply& reply) {
    if (reply.type != REDIS_REPLY_ERROR) {
        return;
    }
    // For a command that it does not know, Redis repeats the arguments, which may be a password.
    const std::string_view whole{reply.str, reply.len};
    const std::string error{whole.substr(0, whole.find(", with args"))};
    ErrorCode code = ErrorCode::bad_response;
    std::string remedy;
    if (is_one_of(error, {"NOAUTH", "WRONGPASS", "NOPERM", "AUTH"})) {
        code = ErrorCode::denied;
    } else if (is_one_of(error, {"invalid bulk length"})) {
        code = ErrorCode::too_large;
    } else if (is_one_of(error, {"WRONGTYPE"})) {
        remedy = ". Name the key of a stream";
    } else if (is_one_of(error, {"MOVED", "CROSSSLOT"})) {
        remedy = ". Name the node of the cluster that holds the key";
    } else if (is_one_of(error, {"LOADING", "BUSY", "READONLY", "OOM", "MISCONF", "MASTERDOWN",
                                 "CLUSTERDOWN", "TRYAGAIN", "NOREPLICAS", "UNBLOCKED", "EXECABORT",
                                 "max number of clients"})) {
        code = ErrorCode::unavailable;
    }
    throw Error{code, "Redis answers " + quote(error) + remedy};
}

void expect_shape(bool holds) {
    if (!holds) {
        throw Error{ErrorCode::bad_response, "the answer is not one that Redis would give"};
    }
}

} // namespace

std::span<redisReply* const> items_of(const redisReply& reply) {
    check_not_error(reply);
    expect_shape(reply.type == REDIS_REPLY_ARRAY || reply.type == REDIS_REPLY_NIL);
    return {reply.element, reply.elements};
}

const redisReply& item_of(const redisReply& reply, std::size_t index) {
    expect_shape(index < items_of(reply).size());
    return *reply.element[index];
}

std::string_view text_of(const redisReply& reply) {
    check_not_error(reply);
    expect_shape(reply.type == REDIS_REPLY_STRING || reply.type == REDIS_REPLY_STATUS);
    return {reply.str, reply.len};
}

Id id_of(const redisReply& reply) {
    const auto id = Id::try_parse(text_of(reply));
    expect_shape(id.has_value());
    return *id;
}

Server::Server(const Address& target)
    : address{target}, peer{target.hosts.front().name, target.hosts.front().port,
                            target.tls ? http::load_trust(target.ca_cert) : nullptr} {
    if (!address.tls_cert.empty()) {
        http::add_identity(*peer.trust, address.tls_cert, address.tls_key);
    }
}

Connection::Connection(const Server& server, std::stop_token stop)
    : stop_{std::move(stop)}, channel_{server.peer, wait_limit()}, buffer_(read_bytes) {
    const Address& address = server.address;
    if (!address.user.empty()) {
        call({"AUTH", address.user, address.password});
    } else if (!address.password.empty()) {
        call({"AUTH", address.password});
    }
    if (address.database != 0) {
        call({"SELECT", std::to_string(address.database)});
    }
}

http::WaitLimit Connection::wait_limit() const {
    return {std::chrono::steady_clock::now() + broker_timeout, stop_};
}

void Connection::send(const std::vector<std::string_view>& command) {
    std::vector<const char*> starts;
    std::vector<std::size_t> sizes;
    starts.reserve(command.size());
    sizes.reserve(command.size());
    for (const std::string_view word : command) {
        starts.push_back(word.empty() ? "" : word.begin());
        sizes.push_back(word.size());
    }
    char* made = nullptr;
    const auto size = redisFormatCommandArgv(&made, static_cast<int>(command.size()), starts.data(),
                                             sizes.data());
    if (size < 0) {
        throw std::bad_alloc{};
    }
    const std::unique_ptr<char, void (*)(char*)> bytes{made, redisFreeCommand};
    // The time allowed is for each piece, so that a slow link can still carry a large command.
    constexpr std::size_t piece_bytes = std::size_t{256} << 10;
    const std::string_view all{made, static_cast<std::size_t>(size)};
    try {
        for (std::size_t at = 0; at < all.size(); at += piece_bytes) {
            channel_.write(all.substr(at, piece_bytes), {}, wait_limit());
        }
    } catch (const Error&) {
        // Redis gives its reason before it closes a connection in the middle of a command.
        if (!channel_.is_quiet()) {
            check_not_error(*receive());
        }
        throw;
    }
}

Reply Connection::receive() {
    while (true) {
        void* made = nullptr;
        if (redisReaderGetReply(reader_.get(), &made) != REDIS_OK) {
            throw Error{ErrorCode::bad_response,
                        "the server does not speak Redis: " + printable(reader_->errstr)};
        }
        if (made != nullptr) {
            return Reply{static_cast<redisReply*>(made)};
        }
        const std::size_t size = channel_.read(buffer_, wait_limit());
        if (size == 0) {
            throw Error{ErrorCode::unavailable, "the server closed the connection"};
        }
        redisReaderFeed(reader_.get(), buffer_.data(), size);
    }
}

Reply Connection::call(const std::vector<std::string_view>& command) {
    send(command);
    Reply reply = receive();
    check_not_error(*reply);
    return reply;
}

std::optional<StreamState> StreamState::of(const redisReply& reply) {
    if (reply.type == REDIS_REPLY_ERROR && is_one_of({reply.str, reply.len}, {"no such key"})) {
        return std::nullopt;
    }
    StreamState state;
    for (std::size_t index = 0; index < items_of(reply).size(); index += 2) {
        const std::string_view name = text_of(item_of(reply, index));
        const redisReply& value = item_of(reply, index + 1);
        if (name == "last-generated-id") {
            state.top = id_of(value);
        } else if (name == "length") {
            state.length = static_cast<std::uint64_t>(value.integer);
        } else if (name == "entries-added") {
            state.added = static_cast<std::uint64_t>(value.integer);
        } else if (name == "max-deleted-entry-id") {
            state.last_deleted = id_of(value);
        } else if (name == "first-entry" && value.type != REDIS_REPLY_NIL) {
            state.first_entry = &value;
        } else if (name == "last-entry" && value.type != REDIS_REPLY_NIL) {
            state.last_entry = &value;
        }
    }
    return state;
}

} // namespace feedlog::bridge::redis

std::unique_ptr<feedlog::bridge::Transport> feedlog::bridge::redis_transport(const Job& job) {
    return std::make_unique<BrokerTransport<redis::Server>>(job);
}
