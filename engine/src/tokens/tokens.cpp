#include "base/errors.hpp"
#include "storage/keys.hpp"
#include "store/open_log.hpp"
#include "tables/lookup.hpp"

#include <feedlog/text.hpp>
#include <feedlog/tokens.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

// The access tokens of a server. The file holds only the SHA-256 digest of each secret, keyed by
// the token's id, which is the digest's first bytes in hex. Each change raises a revision counter,
// so that a server can tell when its cached tokens are stale. There is no state outside the file,
// and any thread may call.

namespace feedlog {

namespace {

/// In the order of `Scope`.
constexpr auto scope_names = std::to_array<std::string_view>({"read", "consume", "write", "admin"});

constexpr std::size_t id_bytes = 8;
constexpr std::size_t max_feeds = 1000;

struct StoredToken {
    Digest digest{};
    std::optional<std::int64_t> expires_ms;
    std::uint32_t scope_bits = 0;
    std::string name;
    std::string feeds; ///< Each with a line feed behind it, which no name holds.

    static void fields(auto& self, auto& visit) {
        visit(self.digest, self.expires_ms, self.scope_bits, self.name, self.feeds);
    }
};

std::string id_of(const Digest& digest) {
    return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + id_bytes, ""));
}

StoredToken to_stored(const Digest& digest, const Token& token) {
    StoredToken stored{digest, {}, 0, token.name, {}};
    if (token.expires_at) {
        stored.expires_ms = token.expires_at->time_since_epoch().count();
    }
    for (const Scope scope : token.scopes) {
        stored.scope_bits |= 1U << static_cast<unsigned>(scope);
    }
    for (const std::string& feed : token.feeds) {
        stored.feeds += feed + '\n';
    }
    return stored;
}

Token from_stored(const StoredToken& stored) {
    Token token{.name = stored.name, .id = id_of(stored.digest)};
    if (stored.expires_ms) {
        token.expires_at = Time{Duration{*stored.expires_ms}};
    }
    for (unsigned bit = 0; bit < scope_names.size(); ++bit) {
        if ((stored.scope_bits >> bit & 1U) != 0) {
            token.scopes.push_back(static_cast<Scope>(bit));
        }
    }
    for (const auto feed : std::views::split(stored.feeds, '\n')) {
        if (!feed.empty()) {
            token.feeds.emplace_back(feed.begin(), feed.end());
        }
    }
    return token;
}

} // namespace

std::string_view to_string(Scope scope) {
    return scope_names.at(static_cast<std::size_t>(scope));
}

Scope parse_scope(std::string_view text) {
    const auto* const found = std::ranges::find(scope_names, text);
    if (found == scope_names.end()) {
        throw Error{ErrorCode::invalid_argument,
                    quote(text) + " is not a scope: use read, consume, write or admin"};
    }
    return static_cast<Scope>(found - scope_names.begin());
}

void Token::check() const {
    check_name("token", name);
    require(!scopes.empty(), "a token needs a scope: read, consume, write or admin");
    if (feeds.size() > max_feeds) {
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("a token can name at most {} feeds", max_feeds)};
    }
    require(!expires_at || *expires_at > Time{}, "a token's expiry must be after 1970");
    for (const std::string& feed : feeds) {
        check_name("feed", feed);
    }
}

std::string to_json(const Token& token) {
    namespace json = boost::json;
    json::array scopes;
    for (const Scope scope : token.scopes) {
        scopes.emplace_back(to_string(scope));
    }
    const json::value null;
    return json::serialize(json::object{
        {"id", token.id.empty() ? null : json::string{token.id}},
        {"name", token.name},
        {"scopes", std::move(scopes)},
        {"feeds", token.feeds.empty() ? null : json::array(token.feeds.begin(), token.feeds.end())},
        {"expiresAt", token.expires_at ? json::string{format_time(*token.expires_at)} : null}});
}

Token Tokens::add(const Digest& digest, const Token& token) const {
    token.check();
    const StoredToken stored = to_stored(digest, token);
    const std::string key = keys::token(id_of(digest));
    log_->write([&](WriteContext& write) {
        if (find_record(write.transaction(), key)) {
            throw Error{ErrorCode::conflict, "the log already has a token with this secret"};
        }
        write.space().admit_to_reserve(sizeof stored + stored.name.size() + stored.feeds.size());
        save(write.transaction(), key, stored);
        write.note_token_change();
    });
    return from_stored(stored);
}

std::optional<Token> Tokens::find(const Digest& digest) const {
    const auto stored = load<StoredToken>(log_->read(), keys::token(id_of(digest)));
    return stored && stored->digest == digest ? std::optional{from_stored(*stored)} : std::nullopt;
}

std::vector<Token> Tokens::list() const {
    std::vector<Token> tokens;
    walk_all(log_->read(), keys::token_table, keys::token_table, [&](Record record) {
        tokens.push_back(from_stored(decode<StoredToken>(record)));
        return true;
    });
    return tokens;
}

bool Tokens::revoke(std::string_view id) const {
    return id.size() == 2 * id_bytes && log_->write([&](WriteContext& write) {
        if (!find_record(write.transaction(), keys::token(id))) {
            return false;
        }
        write.transaction().erase(keys::token(id));
        write.note_token_change();
        return true;
    });
}

std::uint64_t Tokens::revision() const {
    return Counters::read(log_->read()).token_revision;
}

} // namespace feedlog
