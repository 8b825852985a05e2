#pragma once

// Which web pages may use the server.

#include "access/access_control.hpp"
#include "message/response.hpp"
#include "wire/request.hpp"

#include <feedlog/http/server.hpp>

#include <string>
#include <string_view>

namespace feedlog::http {

/// Throws `invalid_argument` unless the text is an origin as a browser would send it.
void check_listed_origin(std::string_view origin);

/// Throws if a web page of a site that is not listed may have made the request. Such a page shows
/// itself in `Origin`, or, if it has pointed its own name at this machine, in `Host`.
void check_origin(const Request& request, const ServerOptions& options,
                  const AccessControl& access);

/// The request's `Origin` if it is listed, and otherwise nothing. The request may be malformed.
std::string listed_origin(const Request& request, const ServerOptions& options);

/// Whether a page of a listed origin is asking what it may send. It asks with no token.
bool is_preflight(const Request& request, const ServerOptions& options);
Response preflight_response();

/// Lets the page read the response. `origin` is what `listed_origin` gave for the request.
void add_cors_headers(const std::string& origin, Response& response);

} // namespace feedlog::http
