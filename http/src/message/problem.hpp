#pragma once

#include "message/response.hpp"
#include "wire/request.hpp"

#include <feedlog/error.hpp>

#include <boost/json/fwd.hpp>

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

namespace feedlog::http {

/// An HTTP-specific failure, for which there is no `ErrorCode`. `code` must be a string literal.
class HttpError : public std::runtime_error {
public:
    HttpError(int status, std::string_view code, const std::string& detail)
        : std::runtime_error{detail}, status_{status}, code_{code} {}

    int status() const noexcept { return status_; }
    std::string_view code() const noexcept { return code_; }

private:
    int status_;
    std::string_view code_;
};

Error no_feed(std::string_view name);

/// An RFC 9457 problem response. `extensions` become further members of its body.
Response problem(int status, std::string_view code, std::string_view detail);
Response problem(int status, std::string_view code, std::string_view detail,
                 const boost::json::object& extensions);

/// Whether to report this response to `on_error`. An unreadable tokens file is reported once by
/// `TokensFile` instead, since any unauthenticated client could flood the log with it.
bool should_report(const Response& response);

/// The response to a request that the server's shutdown interrupts.
Response stopping_problem();

/// The problem that describes an exception.
Response problem(const std::exception_ptr& failure);

} // namespace feedlog::http
