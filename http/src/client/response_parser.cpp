#include "client/response_parser.hpp"

#include "wire/request.hpp"

#include <feedlog/units.hpp>

#include <boost/beast/http/basic_parser.hpp>

#include <limits>

namespace feedlog::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::string_view;

/// Beast puts no bound on a chunk's header or on trailers, so this one serves for them too.
constexpr std::size_t max_head_bytes = std::size_t{32} << 10;

/// Beast asserts that it is never offered less than `0 CRLF CRLF` at the end of a chunked body.
constexpr std::size_t least_chunked_bytes = 5;

} // namespace

/// Beast finds the parts of the message, and this class keeps them.
class ResponseParser::Message final : public beast::http::basic_parser<false> {
public:
    explicit Message(const ResponseParser& owner) : owner_{owner} {
        header_limit(2 * max_head_bytes);
        body_limit(std::numeric_limits<std::uint64_t>::max());
    }

    ClientResponse& response() { return response_; }

    /// Returns how many bytes it used.
    std::size_t parse(std::string_view input) {
        if (input.size() < (is_header_done() && chunked() ? least_chunked_bytes : 1)) {
            return 0;
        }
        const bool in_head = !is_header_done();
        error_code error;
        const std::size_t used = put(
            boost::asio::const_buffer{input.data(), std::min(input.size(), max_head_bytes)}, error);
        head_bytes_ += in_head ? used : 0;
        if (error && error != beast::http::error::need_more) {
            throw Error{ErrorCode::bad_response, "the answer is not HTTP: " + error.message()};
        }
        if (head_bytes_ > max_head_bytes || (used == 0 && input.size() >= max_head_bytes)) {
            throw Error{ErrorCode::bad_response,
                        std::string{in_head ? "the answer's" : "a chunk's"} +
                            " headers are longer than " + format_size(max_head_bytes)};
        }
        return used;
    }

private:
    bool streams() const { return owner_.sink_ && response_.ok(); }

    void check_size(std::uint64_t bytes) const {
        if (!streams() && bytes > owner_.max_body_bytes_) {
            throw Error{ErrorCode::bad_response, "the answer is longer than the limit of " +
                                                     format_size(owner_.max_body_bytes_)};
        }
    }

    void on_response_impl(int status, string_view /*reason*/, int /*version*/,
                          error_code& /*error*/) override {
        response_.status = status;
    }

    void on_field_impl(beast::http::field /*known*/, string_view name, string_view value,
                       error_code& /*error*/) override {
        if (!is_header_done()) {
            response_.headers.emplace(lower_case(name), value);
        }
    }

    void on_body_init_impl(const boost::optional<std::uint64_t>& size,
                           error_code& /*error*/) override {
        total_ = size.value_or(0);
        check_size(total_);
        if (streams() && need_eof()) {
            throw Error{ErrorCode::bad_response,
                        "the answer does not tell its length, so a cut would go unnoticed"};
        }
    }

    std::size_t on_body_impl(string_view piece, error_code& /*error*/) override {
        check_size(response_.body.size() + piece.size());
        if (streams()) {
            owner_.sink_(piece, total_);
        } else {
            response_.body.append(piece.data(), piece.size());
        }
        return piece.size();
    }

    std::size_t on_chunk_body_impl(std::uint64_t /*left*/, string_view piece,
                                   error_code& error) override {
        return on_body_impl(piece, error);
    }

    void on_request_impl(beast::http::verb /*verb*/, string_view /*method*/, string_view /*target*/,
                         int /*version*/, error_code& /*error*/) override {}
    void on_header_impl(error_code& /*error*/) override {}
    void on_chunk_header_impl(std::uint64_t /*size*/, string_view /*extensions*/,
                              error_code& /*error*/) override {}
    void on_finish_impl(error_code& /*error*/) override {}
#if BOOST_VERSION >= 109000
    void on_trailer_field_impl(beast::http::field /*known*/, string_view /*name*/,
                               string_view /*value*/, error_code& /*error*/) override {}
#endif

    const ResponseParser& owner_;
    ClientResponse response_;
    std::size_t head_bytes_ = 0;
    std::uint64_t total_ = 0;
};

ResponseParser::ResponseParser(std::size_t max_body_bytes, BodySink sink)
    : max_body_bytes_{max_body_bytes}, sink_{std::move(sink)},
      message_{std::make_unique<Message>(*this)} {}

ResponseParser::~ResponseParser() = default;

void ResponseParser::put(std::string_view piece) {
    if (piece.empty()) {
        if (!message_->is_header_done() || !message_->need_eof()) {
            throw Error{ErrorCode::unavailable,
                        "the connection closed before the answer was whole"};
        }
        error_code error;
        message_->put_eof(error);
        return;
    }
    started_ = true;
    std::string_view rest = unparsed_.empty() ? piece : unparsed_.append(piece);
    for (std::size_t used = 1; used > 0 && !done(); rest.remove_prefix(used)) {
        used = message_->parse(rest);
        if (done() && message_->response().status < 200) {
            message_ = std::make_unique<Message>(*this);
        }
    }
    unparsed_ = std::string{rest};
}

bool ResponseParser::done() const {
    return message_->is_done();
}

bool ResponseParser::keep_alive() const {
    return message_->keep_alive() && unparsed_.empty();
}

ClientResponse ResponseParser::take() {
    return std::move(message_->response());
}

} // namespace feedlog::http
