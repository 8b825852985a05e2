#include "streams/websocket.hpp"

#include "internal/base64.hpp"
#include "message/problem.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>
#include <wslay/wslay.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace feedlog::http {
namespace {

/// Bounds the messages and the pongs that one call can give rise to.
constexpr std::size_t slice_bytes = 4096;

const std::uint8_t* bytes_of(std::string_view text) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): each caller passes the size too.
    return reinterpret_cast<const std::uint8_t*>(text.data());
}

bool lists(const Request& request, std::string_view header, std::string_view item) {
    return std::ranges::count(request.list(header), item) > 0;
}

Response upgrade_required(std::string_view detail) {
    Response response = problem(426, "upgrade_required", detail);
    response.headers = {{"Upgrade", "websocket"}, {"Sec-WebSocket-Version", "13"}};
    return response;
}

bool is_handshake_key(std::string_view key) {
    return is_base64(key) && decoded_size(key) == 16;
}

std::string accept_value(std::string_view key) {
    const std::string text = std::string{key} + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    std::array<std::uint8_t, SHA_DIGEST_LENGTH> digest{};
    if (SHA1(bytes_of(text), text.size(), digest.data()) == nullptr) {
        throw std::runtime_error{"OpenSSL offers no SHA-1, which a WebSocket handshake needs"};
    }
    return to_base64(std::string{digest.begin(), digest.end()});
}

/// Any other wslay error means that the socket is closing, and can be ignored.
void check_memory(int result) {
    if (result == WSLAY_ERR_NOMEM) {
        throw std::bad_alloc{};
    }
}

} // namespace

Response websocket_handshake(const Request& request) {
    if (request.method != "GET" || !lists(request, "upgrade", "websocket")) {
        return upgrade_required("this route is a WebSocket; a proxy in front must pass on the "
                                "headers Upgrade and Connection");
    }
    if (request.http_1_0 || !lists(request, "connection", "upgrade")) {
        return upgrade_required("a WebSocket needs HTTP/1.1 and the header Connection: Upgrade");
    }
    if (request.header("sec-websocket-version") != "13") {
        return upgrade_required("the header Sec-WebSocket-Version must be 13");
    }
    const std::string_view key = request.header("sec-websocket-key").value_or("");
    if (!is_handshake_key(key)) {
        throw bad_request("the header Sec-WebSocket-Key must be 16 bytes in base64");
    }
    return {.status = 101,
            .content_type = "",
            .headers = {{"Upgrade", "websocket"},
                        {"Connection", "Upgrade"},
                        {"Sec-WebSocket-Accept", accept_value(key)}}};
}

struct WebSocket::Callbacks {
    static WebSocket& of(void* socket) { return *static_cast<WebSocket*>(socket); }

    static ssize_t read(wslay_event_context* context, std::uint8_t* into, std::size_t room,
                        int /*flags*/, void* socket) {
        std::string_view& slice = of(socket).slice_;
        if (slice.empty()) {
            wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
            return -1;
        }
        const std::size_t size = slice.copy(reinterpret_cast<char*>(into), room);
        slice.remove_prefix(size);
        return static_cast<ssize_t>(size);
    }

    static ssize_t write(wslay_event_context* /*context*/, const std::uint8_t* bytes,
                         std::size_t size, int /*flags*/, void* socket) {
        of(socket).output_->append(reinterpret_cast<const char*>(bytes), size);
        return static_cast<ssize_t>(size);
    }

    static void start_frame(wslay_event_context* /*context*/,
                            const wslay_event_on_frame_recv_start_arg* frame, void* socket) {
        WebSocket& self = of(socket);
        self.in_text_frame_ = false;
        if (wslay_is_ctrl_frame(frame->opcode)) {
            return;
        }
        if (frame->opcode == WSLAY_BINARY_FRAME) {
            self.queue_close(CloseCode::not_text, "send JSON as text");
        } else if (frame->payload_length > self.max_message_bytes_ - self.unfinished_.size()) {
            self.queue_close(CloseCode::too_large, fmt::format("a message has at most {} bytes",
                                                               self.max_message_bytes_));
        } else {
            self.in_text_frame_ = true;
        }
    }

    static void take_piece(wslay_event_context* /*context*/,
                           const wslay_event_on_frame_recv_chunk_arg* piece, void* socket) {
        if (WebSocket& self = of(socket); self.in_text_frame_) {
            self.unfinished_.append(reinterpret_cast<const char*>(piece->data), piece->data_length);
        }
    }

    static void finish_message(wslay_event_context* /*context*/,
                               const wslay_event_on_msg_recv_arg* /*message*/, void* socket) {
        if (WebSocket& self = of(socket); self.in_text_frame_) {
            self.messages_.push_back(std::exchange(self.unfinished_, {}));
        }
    }
};

WebSocket::WebSocket(std::size_t max_message_bytes)
    : max_message_bytes_{max_message_bytes}, context_{nullptr, wslay_event_context_free} {
    const wslay_event_callbacks callbacks{.recv_callback = Callbacks::read,
                                          .send_callback = Callbacks::write,
                                          .genmask_callback = nullptr,
                                          .on_frame_recv_start_callback = Callbacks::start_frame,
                                          .on_frame_recv_chunk_callback = Callbacks::take_piece,
                                          .on_frame_recv_end_callback = nullptr,
                                          .on_msg_recv_callback = Callbacks::finish_message};
    wslay_event_context* context = nullptr;
    check_memory(wslay_event_context_server_init(&context, &callbacks, this));
    context_.reset(context);
    // wslay allocates for each fragment, so a message sent a byte at a time would take many times
    // its size.
    wslay_event_config_set_no_buffering(context, 1);
}

std::optional<std::string> WebSocket::next_message(std::string& output) {
    if (messages_.empty() && !input_.empty()) {
        read_frames(output);
    }
    if (messages_.empty()) {
        return std::nullopt;
    }
    std::string message = std::move(messages_.front());
    messages_.pop_front();
    return message;
}

void WebSocket::read_frames(std::string& output) {
    slice_ = std::string_view{input_}.substr(0, slice_bytes);
    const int result = closed_ ? 0 : wslay_event_recv(context_.get());
    check_memory(result);
    if (result != 0) {
        // For a malformed frame header, wslay would close with no code. This is code 1002.
        output.append("\x88\x02\x03\xEA");
        closed_ = true;
    }
    flush(output);
    input_.erase(0, closed_ ? input_.size() : slice_bytes);
    if (input_.empty()) {
        input_.shrink_to_fit();
    }
}

void WebSocket::send(std::string& output, std::string_view text) {
    const wslay_event_msg message{WSLAY_TEXT_FRAME, bytes_of(text), text.size()};
    check_memory(wslay_event_queue_msg(context_.get(), &message));
    flush(output);
}

void WebSocket::ping(std::string& output) {
    const wslay_event_msg message{WSLAY_PING, nullptr, 0};
    check_memory(wslay_event_queue_msg(context_.get(), &message));
    flush(output);
}

void WebSocket::close(std::string& output, CloseCode code, std::string_view reason) {
    queue_close(code, reason);
    flush(output);
}

void WebSocket::queue_close(CloseCode code, std::string_view reason) {
    wslay_event_shutdown_read(context_.get());
    check_memory(wslay_event_queue_close(context_.get(), static_cast<std::uint16_t>(code),
                                         bytes_of(reason), reason.size()));
}

void WebSocket::flush(std::string& output) {
    if (!closed_) {
        output_ = &output;
        check_memory(wslay_event_send(context_.get()));
        closed_ = wslay_event_get_close_sent(context_.get()) != 0;
    }
}

} // namespace feedlog::http
