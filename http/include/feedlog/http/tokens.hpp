#pragma once

#include <feedlog/http/remote.hpp>
#include <feedlog/log.hpp>
#include <feedlog/tokens.hpp>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// A new token. Its secret is kept nowhere else, and cannot be shown again.
struct IssuedToken {
    std::string id{};
    std::string secret{};
};

/// The JSON object of the HTTP API, with the secret in it.
std::string to_json(const IssuedToken& issued);

/// Makes a random secret, and stores its digest with the token's rights. Once this returns, every
/// server of the file accepts the secret, and requires a token of all its clients. Throws
/// `invalid_argument` if `Token::check` does, or if the expiry is in the past.
IssuedToken issue_token(const Log& log, const Token& token);

/// The tokens of a feedlog server, for a client with `admin` on all feeds. It is a handle like
/// those in `remote.hpp`, and fails as they do.
class RemoteTokens {
public:
    /// `url` is the server's, with a proxy's path prefix if there is one.
    explicit RemoteTokens(std::string_view url, const RemoteOptions& options = {});

    /// As `issue_token`. Throws `denied` if the server does not require tokens.
    IssuedToken issue(const Token& token) const;

    /// Includes the tokens of the server's tokens file, which have no id.
    std::vector<Token> list() const;

    /// Returns false if no token has this id.
    bool revoke(std::string_view id) const;

private:
    std::shared_ptr<const Resource> resource_;
};

} // namespace feedlog::http
