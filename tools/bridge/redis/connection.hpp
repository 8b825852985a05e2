#pragma once

#include "transport.hpp"
#include "wire/channel.hpp"

#include <hiredis/hiredis.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::bridge::redis {

struct ReplyDeleter {
    void operator()(redisReply* reply) const { freeReplyObject(reply); }
};
using Reply = std::unique_ptr<redisReply, ReplyDeleter>;

// These throw the error that a reply holds, and `bad_response` for one of another shape.

/// Nil has no items.
std::span<redisReply* const> items_of(const redisReply& reply);
const redisReply& item_of(const redisReply& reply, std::size_t index);
std::string_view text_of(const redisReply& reply);
Id id_of(const redisReply& reply);

/// What the connections of one bridge share.
struct Server {
    explicit Server(const Address& target);

    const Address& address;
    http::Peer peer;
};

/// Debian's hiredis has no TLS, so it only encodes and decodes, and the bytes go through a channel.
class Connection {
public:
    Connection(const Server& server, std::stop_token stop);

    void send(const std::vector<std::string_view>& command);

    /// The reply to the oldest command that has had none. It may be an error.
    Reply receive();

    /// Both at once. An error throws.
    Reply ask(const std::vector<std::string_view>& command);

private:
    struct ReaderDeleter {
        void operator()(redisReader* reader) const { redisReaderFree(reader); }
    };

    http::WaitLimit wait_limit() const;

    std::stop_token stop_;
    http::Channel channel_;
    std::unique_ptr<redisReader, ReaderDeleter> reader_{redisReaderCreate()};
    std::vector<char> buffer_;
};

/// What `XINFO STREAM` tells. It holds views of the reply.
struct StreamState {
    /// Nothing if the key does not exist.
    static std::optional<StreamState> of(const redisReply& reply);

    Id top{}; ///< The greatest id ever added.
    std::uint64_t length = 0;
    std::optional<std::uint64_t> added{}; ///< Since Redis 7.
    Id last_deleted{}; ///< The greatest id that `XDEL` has removed, since Redis 7.
    const redisReply* first_entry = nullptr;
    const redisReply* last_entry = nullptr;
};

std::unique_ptr<Sink> make_outlet(const Server& server, const Feed& feed, const Job& job);
std::unique_ptr<Source> make_inlet(const Server& server, const Job& job);

} // namespace feedlog::bridge::redis
