#include "access/token_json.hpp"

#include "access/secret.hpp"
#include "message/json.hpp"

#include <feedlog/text.hpp>

#include <boost/json/parser.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace feedlog::http {
namespace {

constexpr std::size_t min_secret_bytes = 16;
constexpr std::size_t max_secret_bytes = 512;

std::size_t count_strings(std::string_view text) {
    std::size_t quotes = 0;
    for (std::size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2U : 1U) {
        quotes += text[at] == '"' ? 1U : 0U;
    }
    return quotes / 2;
}

json::value parse(std::string_view text) {
    json::parser parser;
    boost::system::error_code error;
    const std::string_view read = text.substr(0, parser.write(text, error));
    if (error) {
        throw bad_request(fmt::format("line {} is not JSON in UTF-8 ({})",
                                      std::ranges::count(read, '\n') + 1, error.message()));
    }
    json::value value = parser.release();
    // The parser keeps the last of a repeated member, which may be the one with more rights.
    if (count_strings(json::serialize(value)) != count_strings(text)) {
        throw bad_request("an object has the same member twice");
    }
    return value;
}

/// Removes a member from the object and passes it to `read`, as null if it is absent. An error from
/// `read` may quote a secret, so it is replaced by one that says what was `expected`.
template <class Read>
auto take(json::object& object, const char* name, std::string_view expected, const Read& read) {
    const json::value value = std::move(object[name]);
    object.erase(name);
    try {
        return read(value);
    } catch (const std::exception&) {
        throw bad_request(fmt::format(R"("{}" must be {})", name, expected));
    }
}

std::string read_name(const json::value& value) {
    check_name("token", value.as_string());
    return string_of(value);
}

template <class Read>
auto read_each(const json::value& value, const Read& read) {
    if (value.as_array().empty()) {
        throw bad_request("the array is empty");
    }
    return read_array(value, read);
}

std::vector<Scope> read_scopes(const json::value& value) {
    auto scopes = read_each(value, [](const auto& name) { return parse_scope(name.as_string()); });
    std::ranges::sort(scopes);
    scopes.erase(std::ranges::unique(scopes).begin(), scopes.end());
    return scopes;
}

/// An empty array is an error, not "all feeds": a script can produce one from an unset variable.
std::vector<std::string> read_feeds(const json::value& value) {
    return value.is_null() ? std::vector<std::string>{} : read_each(value, read_name);
}

std::optional<Time> read_expiry(const json::value& value) {
    return value.is_null() ? std::nullopt : std::optional{parse_time(value.as_string())};
}

Digest read_secret(const json::value& value) {
    const std::string_view secret = value.as_string();
    if (secret.size() < min_secret_bytes || secret.size() > max_secret_bytes ||
        !fits_in_header(secret)) {
        throw bad_request("the secret is unfit");
    }
    return digest_of(secret);
}

json::object& as_object(json::value& value) {
    if (!value.is_object()) {
        throw bad_request(R"(a token must be an object, such as {"name":"a","scopes":["read"]})");
    }
    return value.get_object();
}

Token read_token(json::object& object) {
    Token token;
    token.name =
        take(object, "name", "a text of 1 to 200 bytes with no control character", read_name);
    token.scopes = take(object, "scopes",
                        "an array of one or more of read, consume, write and admin", read_scopes);
    token.feeds = take(object, "feeds",
                       "an array of one or more feed names, or be left out for all", read_feeds);
    token.expires_at = take(object, "expiresAt",
                            "a time such as 2026-12-25T10:00:00Z, or be left out", read_expiry);
    if (!object.empty()) {
        throw bad_request("a member is unknown; a token has name, scopes, feeds and expiresAt");
    }
    token.check();
    return token;
}

FileToken read_file_token(json::object& object) {
    const Digest digest = take(object, "token",
                               fmt::format("a secret of {} to {} ASCII characters with no space",
                                           min_secret_bytes, max_secret_bytes),
                               read_secret);
    return {digest, read_token(object)};
}

} // namespace

Token parse_token(std::string_view text) {
    json::value value = parse(text);
    return read_token(as_object(value));
}

std::vector<FileToken> parse_tokens_file(std::string_view text) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    json::value value =
        parse(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
    if (!value.is_array()) {
        throw bad_request(
            R"(it must be an array, such as [{"name":"a","scopes":["read"],"token":"SECRET"}])");
    }
    std::vector<FileToken> tokens;
    std::set<Digest> digests;
    for (json::value& entry : value.get_array()) {
        try {
            FileToken token = read_file_token(as_object(entry));
            if (!digests.insert(token.digest).second) {
                throw bad_request("an earlier entry has the same secret");
            }
            tokens.push_back(std::move(token));
        } catch (const Error& error) {
            throw bad_request(fmt::format("entry {}: {}", tokens.size() + 1, error.what()));
        }
    }
    return tokens;
}

} // namespace feedlog::http
