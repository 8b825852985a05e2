#pragma once

// An HTTP request as plain data, with helpers for its headers. The server and the bridge both use
// this folder. Nothing here locks, and the views that a request returns last as long as it does.

#include <feedlog/error.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

inline Error bad_request(const std::string& detail) {
    return Error{ErrorCode::invalid_argument, detail};
}

/// The size limit for a message's first line and headers. It also bounds a chunk's header and the
/// trailers.
inline constexpr std::size_t max_head_bytes = std::size_t{32} << 10;

/// Names and values, of headers or of a URL's parameters.
using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Request {
    struct Header {
        std::string name; ///< In lower case.
        std::string value;
    };

    std::string method{};
    std::string target{}; ///< The path and the query, as sent.
    std::vector<Header> headers{};
    std::string body{};
    bool http_1_0 = false;
    bool keep_alive = true;

    /// The value of a header that a request may have only once. Throws if it is repeated.
    std::optional<std::string_view> header(std::string_view name) const;

    /// The items of a header that holds a list with commas, from all its lines. They are in lower
    /// case, with no white space.
    std::vector<std::string> list(std::string_view name) const;

    /// Whether `Accept-Encoding` names this coding.
    bool accepts_coding(std::string_view name) const;

    /// The body without its byte order mark, for parsing as JSON.
    std::string_view json_body() const;
};

inline constexpr std::string_view event_stream_type = "text/event-stream";

/// Whether `Accept` names Server-Sent Events.
bool wants_event_stream(const Request& request);

/// Whether the value of a `Host` header names this machine.
bool is_loopback(std::string_view host);

/// Folds ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

/// An entity tag without its quotes. The quotes are optional, since people often leave them out.
std::string_view unquoted(std::string_view tag);

/// A `Content-Type` in lower case and without its parameters.
std::string media_type(std::string_view content_type);

} // namespace feedlog::http
