#include "client/resource.hpp"

#include <feedlog/http/tokens.hpp>

namespace feedlog::http {
namespace {

/// Ignores members that a newer release may add.
Token read_token(const json::value& object) {
    Token token{.name = string_of(object.at("name"))};
    for (const json::value& scope : object.at("scopes").as_array()) {
        token.scopes.push_back(parse_scope(scope.as_string()));
    }
    if (const json::value& feeds = object.at("feeds"); !feeds.is_null()) {
        token.feeds = read_array(feeds, string_of);
    }
    if (const json::value& expiry = object.at("expiresAt"); !expiry.is_null()) {
        token.expires_at = parse_time(expiry.as_string());
    }
    if (const json::value& id = object.at("id"); !id.is_null()) {
        token.id = string_of(id);
    }
    return token;
}

} // namespace

RemoteTokens::RemoteTokens(std::string_view url, const RemoteOptions& options)
    : resource_{std::make_shared<const Resource>(Resource{url, options} / "tokens")} {}

IssuedToken RemoteTokens::issue(const Token& token) const {
    token.check();
    json::value rights = json::parse(to_json(token));
    rights.as_object().erase("id");
    const std::string body = json::serialize(rights);
    const ClientResponse response = resource_->send_json({.method = "POST", .body = body});
    return response.decode([](const json::object& issued) {
        return IssuedToken{string_of(issued.at("id")), string_of(issued.at("token"))};
    });
}

std::vector<Token> RemoteTokens::list() const {
    return resource_->send().decode(
        [](const json::object& listed) { return read_array(listed.at("tokens"), read_token); });
}

bool RemoteTokens::revoke(std::string_view id) const {
    // A secret that is mistaken for an id must not get into a URL, and from there into logs.
    constexpr std::size_t id_size = 16;
    return id.size() == id_size && id.find_first_not_of("0123456789abcdef") == std::string::npos &&
           (*resource_ / id).send({.method = "DELETE"}).found();
}

} // namespace feedlog::http
