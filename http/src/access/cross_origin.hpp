#pragma once

// CORS, and protection against requests that a foreign web page makes through a user's browser.

#include "access/access_control.hpp"
#include "message/response.hpp"
#include "wire/request.hpp"

#include <feedlog/http/server.hpp>

#include <string>
#include <string_view>

namespace feedlog::http {

/// Throws `invalid_argument` unless the text is an origin as a browser would send it.
void check_listed_origin(std::string_view origin);

/// Throws if the request may come from a page whose origin is not listed. Such a page is detected
/// by `Origin`, or by `Host` in the case of DNS rebinding.
void check_origin(const Request& request, const ServerOptions& options,
                  const AccessControl& access);

/// The request's `Origin` if it is listed, and otherwise nothing. The request may be malformed.
std::string listed_origin(const Request& request, const ServerOptions& options);

/// Whether this is a CORS preflight from a listed origin. A preflight carries no token.
bool is_preflight(const Request& request, const ServerOptions& options);
Response preflight_response();

/// Lets the page read the response. `origin` is what `listed_origin` gave for the request.
void add_cors_headers(const std::string& origin, Response& response);

} // namespace feedlog::http
