#pragma once

#include "wire/request.hpp"

#include <boost/beast/http/basic_parser.hpp>

#include <cstdint>

namespace feedlog::http {

namespace beast = boost::beast;

/// What the request parser and the response parser share. Beast finds the parts of one message and
/// reports each through a callback. A subclass overrides the callbacks for the parts that it keeps.
/// Before Boost 1.90, trailers reach `on_field_impl` too, which must not take them for headers.
template <bool IsRequest>
class ParserBase : public beast::http::basic_parser<IsRequest> {
protected:
    using Text = beast::string_view;
    using ParseError = beast::error_code;

    explicit ParserBase(std::uint64_t max_body_bytes) {
        // Beast counts from the start of each piece, so the subclass applies the real limit.
        this->header_limit(2 * max_head_bytes);
        this->body_limit(max_body_bytes);
    }

    /// Parses up to `max_head_bytes` of the input, and returns how many bytes it consumed. Running
    /// out of input is not an error.
    std::size_t parse_some(std::string_view input, ParseError& error) {
        // Beast asserts that it never gets less than `0 CRLF CRLF` at the end of a chunked body.
        if (input.size() < (this->is_header_done() && this->chunked() ? 5U : 1U)) {
            return 0;
        }
        const std::size_t used = this->put(boost::asio::buffer(input, max_head_bytes), error);
        if (error == beast::http::error::need_more) {
            error.clear();
        }
        return used;
    }

private:
    std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text piece, ParseError& error) final {
        return this->on_body_impl(piece, error);
    }

    void on_request_impl(beast::http::verb, Text, Text, int, ParseError&) override {}
    void on_response_impl(int, Text, int, ParseError&) override {}
    void on_header_impl(ParseError&) final {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, ParseError&) override {}
    void on_chunk_header_impl(std::uint64_t, Text, ParseError&) final {}
    void on_finish_impl(ParseError&) final {}
#if BOOST_VERSION >= 109000
    void on_trailer_field_impl(beast::http::field, Text, Text, ParseError&) final {}
#endif
};

} // namespace feedlog::http
