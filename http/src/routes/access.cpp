#include "routes/access.hpp"

#include "message/problem.hpp"

#include <feedlog/text.hpp>

#include <arpa/inet.h>

namespace feedlog::http {
namespace {

std::string without_port(std::string_view host) {
    const std::size_t colon = host.find_last_not_of("0123456789");
    const bool has_port = colon != std::string_view::npos && host[colon] == ':';
    return lower_case(has_port ? host.substr(0, colon) : host);
}

bool is_local(std::string_view host) {
    std::string name = without_port(host);
    if (name.starts_with('[') && name.ends_with(']')) {
        in6_addr address{};
        return inet_pton(AF_INET6, name.substr(1, name.size() - 2).c_str(), &address) == 1 &&
               IN6_IS_ADDR_LOOPBACK(&address);
    }
    if (name.ends_with('.')) {
        name.pop_back();
    }
    in_addr address{};
    return name == "localhost" || name.ends_with(".localhost") ||
           (name.starts_with("127.") && inet_pton(AF_INET, name.c_str(), &address) == 1);
}

/// The scheme may be either, since a proxy in front may end TLS. It may also spell out the default
/// port, which a browser leaves out.
bool is_own_origin(std::string_view origin, std::string_view host) {
    const std::string given = lower_case(origin);
    const auto matches = [&](std::string own, const char* default_port) {
        own += lower_case(host);
        return given == own || given + default_port == own;
    };
    return matches("http://", ":80") || matches("https://", ":443");
}

} // namespace

void check_access(const Request& request, const ServerOptions& options) {
    const auto host = request.header("host");
    if (!host && !request.http_1_0) {
        throw bad_request("an HTTP/1.1 request needs a Host header");
    }
    if (host && !options.no_auth && !is_local(*host)) {
        throw Refusal{403, "forbidden_host",
                      "the Host " + quote(*host) +
                          " is not local; use localhost, or start the server with --no-auth"};
    }
    const auto origin = request.header("origin");
    if (origin && !(host && is_own_origin(*origin, *host))) {
        throw Refusal{403, "forbidden_origin",
                      "pages from " + quote(*origin) + " may not use this server"};
    }
}

} // namespace feedlog::http
