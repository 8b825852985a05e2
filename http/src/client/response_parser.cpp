#include "client/response_parser.hpp"

#include "internal/compression.hpp"
#include "message/parser_base.hpp"

#include <feedlog/units.hpp>

namespace feedlog::http {

namespace {

auto as_bad_response(const auto& step) try { return step(); } catch (const Error& error) {
    throw Error{ErrorCode::bad_response, std::string{"in the answer, "} + error.what()};
}

} // namespace

class ResponseParser::Message final : public ParserBase<false> {
public:
    explicit Message(const ResponseParser& owner) : ParserBase{UINT64_MAX}, owner_{owner} {}

    ClientResponse& response() { return response_; }

    void finish() const {
        if (decompressor_) {
            as_bad_response([&] { decompressor_->finish(); });
        }
    }

    /// Returns how many bytes it used.
    std::size_t parse(std::string_view input) {

        const bool in_head = !is_header_done();
        ParseError error;
        const std::size_t used = parse_some(input, error);
        head_bytes_ += in_head ? used : 0;
        if (error) {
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

    void on_response_impl(int status, Text /*reason*/, int /*version*/,
                          ParseError& /*error*/) override {
        response_.status = status;
    }

    void on_field_impl(beast::http::field /*known*/, Text name, Text value,
                       ParseError& /*error*/) override {
        if (!is_header_done()) {
            response_.headers.emplace(lower_case(name), value);
        }
    }

    void on_body_init_impl(const boost::optional<std::uint64_t>& size,
                           ParseError& /*error*/) override {
        total_ = size.value_or(0);
        check_size(total_);
        if (streams() && need_eof()) {
            throw Error{ErrorCode::bad_response,
                        "the answer does not tell its length, so a cut would go unnoticed"};
        }
    }

    std::size_t on_body_impl(Text piece, ParseError& /*error*/) override {
        const auto name = response_.header("content-encoding");
        if (const auto coding = name ? coding_named(lower_case(*name)) : std::nullopt;
            coding && !decompressor_ && !piece.empty()) {
            decompressor_.emplace(*coding);
            total_ = 0;
        }
        if (!decompressor_) {
            take_part(piece);
            return piece.size();
        }
        decompressor_->give(piece);
        const auto next = [&] { return as_bad_response([&] { return decompressor_->next(); }); };
        for (std::string_view part = next(); !part.empty(); part = next()) {
            take_part(part);
        }
        return piece.size();
    }

    void take_part(std::string_view piece) {
        check_size(response_.body.size() + piece.size());
        if (streams()) {
            owner_.sink_(piece, total_);
        } else {
            response_.body.append(piece.data(), piece.size());
        }
    }

    std::optional<Decompressor> decompressor_;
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
        beast::error_code error;
        message_->put_eof(error);
        message_->finish();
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
    if (done()) {
        message_->finish();
    }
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
