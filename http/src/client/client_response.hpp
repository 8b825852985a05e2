#pragma once

#include "message/json.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog::http {

/// A response, as a client has received it.
struct ClientResponse {
    std::string url{};     ///< The request's URL without secrets, for messages.
    bool is_write = false; ///< Whether the request's method was not GET.
    int status = 0;
    std::map<std::string, std::string, std::less<>> headers{}; ///< Names are in lower case.
    std::string body{};

    bool ok() const { return status / 100 == 2; }
    std::optional<std::string_view> header(std::string_view name) const;

    /// Whether a feedlog server says that the thing asked for does not exist. Any other 404 means
    /// that the URL is wrong.
    bool is_absent() const;

    /// Whether the status asks for another try: 408, 429 or 5xx.
    bool is_retryable() const;

    /// The error for a status other than 2xx.
    Error failure() const;

    /// Throws `failure()` unless the status is 2xx.
    const ClientResponse& expect_ok() const;

    /// False if `is_absent`, and otherwise true if `expect_ok` returns.
    bool found() const { return !is_absent() && expect_ok().ok(); }

    /// The error for a malformed response: `bad_response`, or `outcome_unknown` for a 2xx to a
    /// write.
    Error protocol_error(const std::string& cause) const;

    /// Passes the body's JSON object to `read`. If that throws, this throws `protocol_error()`.
    template <class Read>
    auto read_body(const Read& read) const {
        try {
            return read(json::parse(body, {}, deep_nesting()).as_object());
        } catch (const std::exception&) {
            throw protocol_error("not as a feedlog server does: " + quote(body));
        }
    }

    /// `expect_ok`, and then `read_body`.
    auto decode(const auto& read) const { return expect_ok().read_body(read); }
};

} // namespace feedlog::http
