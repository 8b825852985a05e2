#pragma once

#include <feedlog/units.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// What a token lets a server's client do.
enum class Scope : std::uint8_t {
    read,    ///< Read events, info, settings, cursors, groups and metrics.
    consume, ///< As `read`, and move cursors, and claim and settle a group's events.
    write,   ///< Append, import and schedule.
    admin,   ///< Everything.
};

std::string_view to_string(Scope scope);

/// Throws `invalid_argument` unless `text` is a scope's name as spelled above.
Scope parse_scope(std::string_view text);

/// What a token allows. Its secret is no part of it.
struct Token {
    std::string name{};               ///< For people. It follows the rules for a feed's name.
    std::vector<Scope> scopes{};      ///< At least one.
    std::vector<std::string> feeds{}; ///< If there are none, it is for all feeds.
    std::optional<Time> expires_at{};
    std::string id{}; ///< Given when the token is stored.

    /// Throws `invalid_argument` for what `Tokens::add` would refuse.
    void check() const;

    bool operator==(const Token&) const = default;
};

/// The JSON object of the HTTP API.
std::string to_json(const Token& token);

/// The SHA-256 of a token's secret.
using Digest = std::array<std::uint8_t, 32>;

class OpenLog;

/// The tokens in a log's file. They bind a server's clients, not those who can open the file.
/// `http::issue_token` makes one. This is a cheap handle that keeps the log open, any thread may
/// call it, and a change is durable when it returns.
class Tokens {
public:
    /// Returns the token with its id. Throws `conflict` if the secret is in use.
    Token add(const Digest& digest, const Token& token) const;

    /// The token with this secret, even if it has expired.
    std::optional<Token> find(const Digest& digest) const;

    std::vector<Token> list() const;

    /// Returns false if no token has this id.
    bool revoke(std::string_view id) const;

    /// Rises with each change. It is 0 only if the file never had a token.
    std::uint64_t revision() const;

private:
    friend class Log;
    explicit Tokens(std::shared_ptr<OpenLog> log) : log_{std::move(log)} {}

    std::shared_ptr<OpenLog> log_;
};

} // namespace feedlog
