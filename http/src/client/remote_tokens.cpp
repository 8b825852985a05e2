#include "client/resource.hpp"

#include <feedlog/http/tokens.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace feedlog::http {
namespace {

namespace json = boost::json;

std::string text_of(const json::value& value) {
    return std::string{value.as_string().subview()};
}

/// It passes over members from a newer release.
Token read_token(const json::object& object) {
    Token token{.name = text_of(object.at("name"))};
    for (const json::value& scope : object.at("scopes").as_array()) {
        token.scopes.push_back(parse_scope(scope.as_string()));
    }
    if (const json::value& feeds = object.at("feeds"); !feeds.is_null()) {
        std::ranges::transform(feeds.as_array(), std::back_inserter(token.feeds), text_of);
    }
    if (const json::value& expiry = object.at("expiresAt"); !expiry.is_null()) {
        token.expires_at = parse_time(expiry.as_string());
    }
    if (const json::value& id = object.at("id"); !id.is_null()) {
        token.id = text_of(id);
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
    const ClientResponse response = resource_->send(
        {.method = "POST", .headers = {{"Content-Type", "application/json"}}, .body = body});
    return response.expect_ok().decode([](const json::object& issued) {
        return IssuedToken{text_of(issued.at("id")), text_of(issued.at("token"))};
    });
}

std::vector<Token> RemoteTokens::list() const {
    return resource_->send().expect_ok().decode([](const json::object& listed) {
        std::vector<Token> tokens;
        for (const json::value& token : listed.at("tokens").as_array()) {
            tokens.push_back(read_token(token.as_object()));
        }
        return tokens;
    });
}

bool RemoteTokens::revoke(std::string_view id) const {
    // A secret that is mistaken for an id must not get into a URL, and from there into logs.
    constexpr std::size_t id_size = 16;
    return id.size() == id_size && id.find_first_not_of("0123456789abcdef") == std::string::npos &&
           (*resource_ / id).send({.method = "DELETE"}).found();
}

} // namespace feedlog::http
