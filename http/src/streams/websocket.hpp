#pragma once

#include "message/response.hpp"
#include "wire/request.hpp"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct wslay_event_context;

namespace feedlog::http {

/// The response to a request for a WebSocket: 101, or a problem that says what the request lacks.
Response websocket_handshake(const Request& request);

/// Why a WebSocket was closed, as RFC 6455 numbers it.
enum class CloseCode : std::uint16_t {
    going_away = 1001,
    not_text = 1003,
    policy = 1008,
    too_large = 1009,
    failure = 1011,
};

/// The server's side of a text WebSocket, built on wslay. It replies to ping and close frames by
/// itself. Outgoing frames are appended to the caller's `output`, and never queued here.
class WebSocket {
public:
    explicit WebSocket(std::size_t max_message_bytes);
    WebSocket(const WebSocket&) = delete;
    WebSocket& operator=(const WebSocket&) = delete;

    /// Keeps the bytes for `next_message`.
    void receive(std::string_view input) { input_.append(input); }

    /// Whether `next_message` has yet to get through what was received.
    bool has_input() const noexcept { return !input_.empty() || !messages_.empty(); }

    /// Parses a few kilobytes at most, so it may return nothing although more input remains.
    std::optional<std::string> next_message(std::string& output);

    void send(std::string& output, std::string_view text);
    void ping(std::string& output);

    /// `reason` has at most 123 bytes.
    void close(std::string& output, CloseCode code, std::string_view reason);

    /// Whether the closing frame is in the output. Nothing is sent after it.
    bool closed() const noexcept { return closed_; }

private:
    struct Callbacks;

    void read_frames(std::string& output);
    void queue_close(CloseCode code, std::string_view reason);
    void flush(std::string& output);

    std::size_t max_message_bytes_;
    std::unique_ptr<wslay_event_context, void (*)(wslay_event_context*)> context_;
    std::string input_;
    std::string_view slice_;        ///< What wslay may still take of `input_` in this call.
    std::string* output_ = nullptr; ///< Where it writes in this call.
    bool in_text_frame_ = false;
    std::string unfinished_;
    std::deque<std::string> messages_;
    bool closed_ = false;
};

} // namespace feedlog::http
