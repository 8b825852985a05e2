#pragma once

// Authentication and authorisation. Each route has an `AccessRule`. `AccessControl::authorize`
// checks a request's token against it, and returns an `Authorization` that stays with the request.
// Tokens can change at any time, also in other processes, so long-lived requests check again.

#include "access/access_rule.hpp"
#include "access/authorization.hpp"
#include "wire/request.hpp"
#include "wire/target.hpp"

#include <feedlog/http/server.hpp>
#include <feedlog/log.hpp>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace feedlog::http {

class TokensFile;

/// One per server, and thread-safe. Its mutex guards a cache of tokens for the current revision,
/// and is taken before the mutex of `TokensFile`.
class AccessControl {
public:
    /// Both arguments must outlive it. Throws as `check` does, and for `no_auth` on a log that has
    /// had a token.
    AccessControl(const Log& log, const ServerOptions& options);
    AccessControl(const AccessControl&) = delete;
    AccessControl& operator=(const AccessControl&) = delete;
    ~AccessControl();

    /// Throws `invalid_argument` for options about access that are malformed or contradict each
    /// other, and for a tokens file that cannot be used.
    static void check(const ServerOptions& options);

    /// Whether the options ask for tokens, whatever the log holds.
    static bool asks_for_tokens(const ServerOptions& options);

    /// True while no token is needed. Once it is false, it stays so.
    bool is_open() const;

    /// Changes whenever a token does. It costs a read of the log, and a look at the tokens file.
    std::uint64_t revision() const;

    /// Throws an `HttpError` unless the request satisfies the rule. `feed` is the feed in its path,
    /// if any.
    Authorization authorize(AccessRule rule, std::string_view feed, const Request& request,
                            const Query& query) const;

    /// The tokens of the log, and then those of the tokens file.
    std::vector<Token> tokens() const;

private:
    friend class Authorization;

    std::uint64_t stored_revision() const;

    /// The token with this digest, as of `revision` or later, with its feeds sorted. Throws an
    /// `HttpError` if there is none.
    std::shared_ptr<const Token> find(const Digest& digest, std::uint64_t revision) const;

    const Log& log_;
    const ServerOptions& options_;
    const Tokens stored_;
    const std::unique_ptr<TokensFile> file_; ///< Null if none is given.
    mutable std::atomic<bool> had_token_;

    mutable std::mutex mutex_;
    mutable std::map<Digest, std::shared_ptr<const Token>> found_;
    mutable std::uint64_t found_at_revision_ = 0;
};

} // namespace feedlog::http
