#include "access/cross_origin.hpp"

#include "message/problem.hpp"

#include <feedlog/text.hpp>

#include <boost/url/parse.hpp>

#include <algorithm>

namespace feedlog::http {
namespace {

/// `known` may spell out the default port, which a browser leaves out.
bool is_same_origin(std::string_view origin, std::string_view known) {
    const std::string given = lower_case(origin);
    const std::string wanted = lower_case(known);
    return given == wanted || (given.starts_with("http://") && given + ":80" == wanted) ||
           (given.starts_with("https://") && given + ":443" == wanted);
}

/// The scheme may be either, since a proxy in front may end TLS.
bool is_own_origin(std::string_view origin, std::string_view host) {
    return is_same_origin(origin, "http://" + std::string{host}) ||
           is_same_origin(origin, "https://" + std::string{host});
}

bool is_listed(std::string_view origin, const ServerOptions& options) {
    return std::ranges::any_of(options.cors,
                               [&](const auto& listed) { return is_same_origin(origin, listed); });
}

} // namespace

void check_listed_origin(std::string_view origin) {
    const auto url = boost::urls::parse_uri(origin);
    if (!url || url->encoded_host().empty() || !url->encoded_path().empty() ||
        origin.find_first_of("*@?#") != std::string_view::npos) {
        throw Error{ErrorCode::invalid_argument,
                    "--cors takes an origin such as https://shop.example, with no wildcard, path "
                    "or slash at the end, not " +
                        quote(origin)};
    }
}

void check_origin(const Request& request, const ServerOptions& options,
                  const AccessControl& access) {
    const auto host = request.header("host");
    if (!host && !request.http_1_0) {
        throw bad_request("an HTTP/1.1 request needs a Host header");
    }
    // DNS rebinding gains nothing where tokens are required, since the page has none.
    if (host && !options.no_auth && !is_loopback(*host) && access.is_open()) {
        throw HttpError{
            403, "forbidden_host",
            "the Host " + quote(*host) +
                " is not local; use localhost, create a token, or start the server with "
                "--no-auth"};
    }
    const auto origin = request.header("origin");
    // Senders of CloudEvents 1.0 put their host name there, which no browser does.
    const bool is_sender = origin && origin->find('.') != std::string_view::npos &&
                           origin->find(':') == std::string_view::npos &&
                           (request.method == "POST" || request.method == "OPTIONS");
    if (origin && !is_sender && !(host && is_own_origin(*origin, *host)) &&
        !is_listed(*origin, options)) {
        throw HttpError{403, "forbidden_origin",
                        "pages from " + quote(*origin) +
                            " may not use this server, unless --cors lists them"};
    }
}

std::string listed_origin(const Request& request, const ServerOptions& options) {
    if (options.cors.empty()) {
        return {};
    }
    const auto origin = std::ranges::find(request.headers, "origin", &Request::Header::name);
    return origin != request.headers.end() && is_listed(origin->value, options) ? origin->value
                                                                                : "";
}

bool is_preflight(const Request& request, const ServerOptions& options) {
    return request.method == "OPTIONS" && request.header("access-control-request-method") &&
           !listed_origin(request, options).empty();
}

// The response is the same for every path, so that the page can see the real request's error. The
// `*` allows the `ce-*` headers. It does not cover `Authorization`.
Response preflight_response() {
    return {.status = 204,
            .content_type = "",
            .headers = {{"Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, PATCH, DELETE"},
                        {"Access-Control-Allow-Headers",
                         "Authorization, Content-Type, If-Match, If-None-Match, Last-Event-ID, *"},
                        {"Access-Control-Max-Age", "7200"}}};
}

void add_cors_headers(const std::string& origin, Response& response) {
    if (origin.empty()) {
        return;
    }
    auto& headers = response.headers;
    // A cacheable response always has `Vary` with `Origin` in it already.
    if (std::ranges::none_of(headers, [](const auto& header) { return header.first == "Vary"; })) {
        headers.emplace_back("Vary", "Origin");
    }
    headers.emplace_back("Access-Control-Allow-Origin", origin);
    headers.emplace_back(
        "Access-Control-Expose-Headers",
        "Feed-Position, Feed-Tip, Feed-Gap, Feed-Rewound, Feed-Tombstones-Expired-Through, "
        "ETag, Retry-After, Allow, WWW-Authenticate, Content-Disposition");
}

} // namespace feedlog::http
