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
    std::string url{};     ///< What was asked, as a message may show it.
    bool is_write = false; ///< Whether the request was one that changes something.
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

    /// What a status other than 2xx means.
    Error failure() const;

    /// Throws `failure()` unless the status is 2xx.
    const ClientResponse& expect_ok() const;

    /// False if `is_absent`, and otherwise true if `expect_ok` returns.
    bool found() const { return !is_absent() && expect_ok().ok(); }

    /// A `bad_response`, or `outcome_unknown` if a change seems to have been made.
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
