#include "message/request_parser.hpp"

#include "message/content_coding.hpp"
#include "message/parser_base.hpp"
#include "message/problem.hpp"

#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

#include <algorithm>

namespace feedlog::http {
namespace {

HttpError headers_too_large(const std::string& part) {
    return {431, "headers_too_large", part + " must fit in " + format_size(max_head_bytes)};
}

/// A client that is set up for a proxy sends a whole URL, whose host then replaces `Host`.
void reduce_target_to_path(Request& request) {
    std::string& target = request.target;
    const std::string start = lower_case(std::string_view{target}.substr(0, 8));
    if (!start.starts_with("http://") && start != "https://") {
        return;
    }
    const std::size_t host = target.find("//") + 2;
    const std::size_t path = target.find_first_of("/?", host);
    std::erase_if(request.headers, [](const auto& header) { return header.name == "host"; });
    request.headers.push_back({"host", target.substr(host, path - host)});
    target.erase(0, path);
    if (!target.starts_with('/')) {
        target.insert(0, 1, '/');
    }
}

} // namespace

class RequestParser::Message final : public ParserBase<true> {
public:
    explicit Message(std::size_t max_body_bytes)
        : ParserBase{max_body_bytes}, max_body_bytes_{max_body_bytes} {
        request_.headers.reserve(8);
    }

    Request& request() noexcept { return request_; }

    std::size_t read_head(std::string_view input) {
        const std::size_t room = max_head_bytes - head_bytes_;
        const std::size_t used = parse(input.substr(0, room));
        head_bytes_ += used;
        if (is_header_done()) {
            check_head();
        } else if (input.size() >= room) {
            throw headers_too_large("the request's line and headers");
        }
        return used;
    }

    std::size_t read_body(std::string_view input) {
        std::string_view rest = input;
        while (!is_done()) {
            const std::size_t used = parse(rest);
            if (used == 0) {
                if (rest.size() >= max_head_bytes) {
                    throw headers_too_large("a chunk's header and the trailers");
                }
                break;
            }
            rest.remove_prefix(used);
        }
        return input.size() - rest.size();
    }

private:
    std::size_t parse(std::string_view input) {
        ParseError error;
        const std::size_t used = parse_some(input, error);
        if (error == beast::http::error::body_limit) {
            throw body_too_large(max_body_bytes_);
        }
        if (error) {
            throw bad_request("the request is not valid HTTP/1.1: " + error.message());
        }
        return used;
    }

    void check_head() {
        request_.keep_alive = keep_alive();
        reduce_target_to_path(request_);
        // Beast treats any other coding as "no body", and would parse the body as the next request.
        const auto coding = request_.header("transfer-encoding");
        if (coding && (request_.http_1_0 || lower_case(*coding) != "chunked")) {
            throw bad_request("Transfer-Encoding " + quote(*coding) +
                              " is not supported; use Content-Length, or chunked with HTTP/1.1");
        }
    }

    void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                         ParseError& /*error*/) override {
        request_.method = method;
        request_.target = target;
        request_.http_1_0 = version == 10;
    }

    void on_field_impl(beast::http::field /*field*/, Text name, Text value,
                       ParseError& /*error*/) override {
        if (!is_header_done()) {
            request_.headers.push_back({lower_case(name), std::string{value}});
        }
    }

    // The body grows as it arrives: a declared length reserves nothing.
    std::size_t on_body_impl(Text piece, ParseError& /*error*/) override {
        request_.body.append(piece.data(), piece.size());
        return piece.size();
    }

    std::size_t max_body_bytes_;
    std::size_t head_bytes_ = 0;
    Request request_;
};

RequestParser::RequestParser(std::size_t max_body_bytes) : max_body_bytes_{max_body_bytes} {}

RequestParser::~RequestParser() = default;

std::size_t RequestParser::put(std::string_view input) {
    std::size_t used = 0;
    if (!message_) {
        // Some clients send a line break after a body.
        used = std::min(input.find_first_not_of("\r\n"), input.size());
        if (used == input.size()) {
            return used;
        }
        message_ = std::make_unique<Message>(max_body_bytes_);
    }
    if (stage() == Stage::head) {
        used += message_->read_head(input.substr(used));
    }
    if (stage() == Stage::body) {
        used += message_->read_body(input.substr(used));
    }
    return used;
}

RequestParser::Stage RequestParser::stage() const noexcept {
    if (!message_) {
        return Stage::idle;
    }
    if (!message_->is_header_done()) {
        return Stage::head;
    }
    return message_->is_done() ? Stage::done : Stage::body;
}

const Request& RequestParser::request() const noexcept {
    static const Request none;
    return message_ ? message_->request() : none;
}

Request RequestParser::take() {
    const auto message = std::move(message_);
    return message ? std::move(message->request()) : Request{};
}

} // namespace feedlog::http
