#pragma once

#include "client/client_response.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace feedlog::http {

/// Takes the next piece of a body, and the whole body's size, or 0 if that is not known.
using BodySink = std::function<void(std::string_view piece, std::uint64_t total)>;

/// Parses one response from bytes that arrive in pieces of any size, skipping 1xx responses. It
/// decompresses the body. Input that is not HTTP, or is too long, throws `bad_response`.
class ResponseParser {
public:
    /// With a sink, the body of a 2xx goes there, and has no bound.
    ResponseParser(std::size_t max_body_bytes, BodySink sink);
    ResponseParser(const ResponseParser&) = delete;
    ResponseParser& operator=(const ResponseParser&) = delete;
    ~ResponseParser();

    /// An empty piece is the end of the connection. If that comes early, it throws `unavailable`.
    void put(std::string_view piece);

    bool started() const { return started_; }
    bool done() const;

    /// Whether the connection can take another request.
    bool keep_alive() const;

    ClientResponse take();

private:
    class Message;

    std::size_t max_body_bytes_;
    BodySink sink_;
    std::unique_ptr<Message> message_;
    std::string unparsed_;
    bool started_ = false;
};

} // namespace feedlog::http
