#include "oracle.hpp"
#include "routes/table.hpp"
#include "service/call.hpp"
#include "streams/websocket.hpp"
#include "target.hpp"

namespace feedlog::fuzz {
namespace {

using Pieces = std::vector<std::vector<char>>;

/// The messages that a socket finds. When it closes may depend on the split, since wslay checks the
/// reason in a closing frame a piece at a time.
std::vector<std::string> unframe(const Pieces& pieces) {
    constexpr std::size_t max_message_bytes = 300;
    http::WebSocket socket{max_message_bytes};
    std::vector<std::string> messages;
    std::string output;
    for (const auto& piece : pieces) {
        socket.receive({piece.data(), piece.size()});
        while (socket.has_input()) {
            if (auto message = socket.next_message(output)) {
                require(message->size() <= max_message_bytes, "a message keeps to its limit");
                messages.push_back(std::move(*message));
            }
        }
    }
    require(checked_frames(output).empty(), "a socket sends no message by itself");
    return messages;
}

/// Each line as a text frame, whose mask changes nothing.
std::string framed(std::string_view text) {
    std::string bytes;
    while (!text.empty()) {
        const std::string_view line = take_line(text).substr(0, 0xFFFF);
        bytes += '\x81';
        if (line.size() < 126) {
            bytes += static_cast<char>(0x80 | line.size());
        } else {
            bytes += {'\xFE', static_cast<char>(line.size() >> 8), static_cast<char>(line.size())};
        }
        bytes.append(4, '\0').append(line);
    }
    return bytes;
}

/// Anyone may read its feed `f`, which has lost an event, and nobody its feed `g`.
Log sample_log() {
    Log log = Log::temporary({.upkeep = false});
    log.feed("f").append(Drafts::parse(R"({"id":"4-0","type":"a"}
                                          {"id":"5-0","type":"a","subject":"s","data":[1]}
                                          {"id":"5-1","type":"b","subject":"s"})",
                                       {.keep_ids = true}));
    log.feed("f").trim({.keep = 2});
    log.feed("g").append(Drafts::parse(R"({"type":"secret"})"));
    return log;
}

void converse(std::string_view bytes) {
    static const http::Service service{sample_log(), {.public_read = {"f"}}};
    const auto stream = std::get<std::unique_ptr<http::Stream>>(
        http::dispatch(service, {.method = "GET",
                                 .target = "/monitor",
                                 .headers = {{"host", "localhost"},
                                             {"upgrade", "websocket"},
                                             {"connection", "upgrade"},
                                             {"sec-websocket-version", "13"},
                                             {"sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="}}}));
    stream->start([] {});
    stream->receive(bytes);
    std::string sent;
    auto next = http::Stream::Next::more;
    for (std::size_t turns = 0; next == http::Stream::Next::more; ++turns) {
        require(turns <= bytes.size(), "a monitor comes to rest");
        std::string output;
        next = stream->produce(output, {});
        sent += output;
    }
    require(next == http::Stream::Next::end || stream->wants_input(), "a monitor at rest listens");
    for (const std::string& message : checked_frames(sent)) {
        require(message.starts_with(R"({"key":)"), "a message has a key");
        require(message.find(R"("error":{"status":5)") == std::string::npos,
                "no message makes the server fail");
        require(message.find(R"("type":"secret")") == std::string::npos,
                "no message reaches a feed that needs a token");
    }
}

} // namespace

/// What a client sends on the monitor's WebSocket: once as frames, and once as a message a line.
void monitor(std::string_view input) {
    require(unframe(pieces_of(input)) == unframe({{input.begin(), input.end()}}),
            "any split gives the same messages");
    converse(input);
    converse(framed(input));
}

} // namespace feedlog::fuzz
