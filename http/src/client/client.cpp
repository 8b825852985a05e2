#include "client/client.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::http {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_idle_connections = 8;
constexpr std::size_t read_bytes = std::size_t{64} << 10;

/// Routers can drop an idle connection without telling either end.
constexpr Duration max_idle_time = 30s;

/// Effectively infinite, but small enough not to overflow the clock.
constexpr Duration max_timeout = std::chrono::days{365};

/// How long to wait for an error response after sending has failed. If the server sent one, it has
/// arrived already.
constexpr Duration early_response_time = 200ms;

bool is_token_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view{"!#$%&'*+-.^_`|~"}.find(c) != std::string_view::npos;
}

bool has_header(const Pairs& headers, std::string_view name) {
    return std::ranges::any_of(
        headers, [&](const auto& header) { return lower_case(header.first) == lower_case(name); });
}

} // namespace

void check_header(std::string_view name, std::string_view value) {
    if (name.empty() || !std::ranges::all_of(name, is_token_character)) {
        throw Error{
            ErrorCode::invalid_argument,
            "the name of a header is empty, or holds a space or another character that it may not"};
    }
    if (std::ranges::any_of(value,
                            [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; })) {
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("the value for the header {} holds a line break or another control "
                                "character",
                                name)};
    }
}

Client::Client(Peer peer, Pairs headers, const RemoteOptions& options)
    : peer_{std::move(peer)}, headers_{std::move(headers)},
      timeout_{std::min(options.timeout, max_timeout)},
      max_response_bytes_{options.max_response_bytes} {
    if (timeout_ <= Duration{}) {
        throw Error{ErrorCode::invalid_argument, "the timeout must be above zero"};
    }
    for (const auto& [name, value] : headers_) {
        check_header(name, value);
    }
}

ClientResponse Client::send(std::string_view target, const ClientRequest& request) {
    const std::string head = format_head(target, request);
    ResponseParser parser{max_response_bytes_, request.sink};
    if (auto kept = take_idle()) {
        const WaitLimit first_try = wait_limit(request);
        try {
            return exchange(std::move(kept), head, request, parser);
        } catch (const Error& failure) {
            // The server may have closed the idle connection just now, so retry on a new one. That
            // is safe for a write too, which fails as `unavailable` only if it was not fully sent.
            if (failure.code() != ErrorCode::unavailable || parser.started() ||
                Instant::clock::now() >= first_try.until) {
                throw;
            }
        }
    }
    return exchange(std::make_unique<Channel>(peer_, wait_limit(request)), head, request, parser);
}

std::string Client::format_head(std::string_view target, const ClientRequest& request) const {
    std::string head = fmt::format("{} {} HTTP/1.1\r\n", request.method, target);
    const auto add = [&](std::string_view name, std::string_view value) {
        head.append(name).append(": ").append(value).append("\r\n");
    };
    for (const auto& [name, value] : headers_) {
        if (!has_header(request.headers, name)) {
            add(name, value);
        }
    }
    for (const auto& [name, value] : request.headers) {
        check_header(name, value);
        add(name, value);
    }
    if (request.is_write()) {
        add("Content-Length", std::to_string(request.body.size()));
    }
    return head + "\r\n";
}

WaitLimit Client::wait_limit(const ClientRequest& request, Duration extra) const {
    return {Instant::clock::now() + timeout_ + extra, request.stop};
}

ClientResponse Client::exchange(std::unique_ptr<Channel> channel, std::string_view head,
                                const ClientRequest& request, ResponseParser& parser) {
    try {
        channel->write(head, request.body, wait_limit(request));
    } catch (const Error& unsent) {
        // A server that refuses a request by its headers need not read the rest.
        try {
            receive(*channel, request, parser,
                    {Instant::clock::now() + early_response_time, request.stop});
        } catch (const Error&) {
            throw Error{unsent};
        }
        ClientResponse early = parser.take();
        if (early.ok()) {
            throw;
        }
        return early;
    }
    try {
        receive(*channel, request, parser, wait_limit(request, request.extra_time));
    } catch (const Error& failure) {
        if (!request.is_write() || failure.code() == ErrorCode::cancelled) {
            throw;
        }
        throw Error{ErrorCode::outcome_unknown,
                    std::string{failure.what()} + "; the request may have taken effect"};
    }
    if (parser.keep_alive()) {
        keep(std::move(channel));
    }
    return parser.take();
}

void Client::receive(Channel& channel, const ClientRequest& request, ResponseParser& parser,
                     WaitLimit wait_limit) const {
    const auto buffer = std::make_unique_for_overwrite<std::array<char, read_bytes>>();
    while (!parser.done()) {
        parser.put({buffer->data(), channel.read(*buffer, wait_limit)});
        if (request.sink) {
            wait_limit.until = Instant::clock::now() + timeout_;
        }
    }
}

std::unique_ptr<Channel> Client::take_idle() {
    const std::scoped_lock lock{mutex_};
    while (!idle_.empty()) {
        Idle newest = std::move(idle_.back());
        idle_.pop_back();
        if (Instant::clock::now() - newest.since < max_idle_time && newest.channel->is_quiet()) {
            return std::move(newest.channel);
        }
    }
    return nullptr;
}

void Client::keep(std::unique_ptr<Channel> channel) {
    const std::scoped_lock lock{mutex_};
    if (idle_.size() < max_idle_connections) {
        idle_.push_back({std::move(channel), Instant::clock::now()});
    }
}

} // namespace feedlog::http
