#pragma once

// A blocking connection to Redis, and accessors for its replies. Commands may be pipelined: replies
// come in the order sent. A connection is used by one thread, and the `Server` must outlive it.
// References and views into a reply are valid for as long as its `Reply` exists.

#include "owned.hpp"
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

using Reply = Owned<redisReply, freeReplyObject>;

// These throw the server's error for an error reply, and `bad_response` for one of the wrong type.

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

    /// The reply to the oldest outstanding command. An error reply is returned, not thrown.
    Reply receive();

    /// Sends a command and receives its reply. An error reply throws.
    Reply call(const std::vector<std::string_view>& command);

private:
    http::WaitLimit wait_limit() const;

    std::stop_token stop_;
    http::Channel channel_;
    Owned<redisReader, redisReaderFree> reader_{redisReaderCreate()};
    std::vector<char> buffer_;
};

/// The parsed reply to `XINFO STREAM`. It points into that reply.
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

std::unique_ptr<Sink> make_sink(const Server& server, const Feed& feed, const Job& job);
std::unique_ptr<Source> make_source(const Server& server, const Log& log, const Feed& feed,
                                    const Job& job);

} // namespace feedlog::bridge::redis
