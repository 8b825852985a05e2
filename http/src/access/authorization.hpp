#pragma once

#include "access/access_rule.hpp"

#include <feedlog/tokens.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace feedlog::http {

class AccessControl;

/// What one request is allowed to do. It is cheap to copy and is not thread-safe. The
/// `AccessControl` that made it must outlive it.
class Authorization {
public:
    /// Allows nothing.
    Authorization() = default;

    /// Allows everything and never expires, for callers that do their own access control.
    static Authorization unrestricted();

    /// Throws an `HttpError` unless the request has this scope on the feed, which need not exist.
    /// Here `read` means reading events, which anyone may do on a public feed.
    void require(Scope scope, std::string_view feed) const;

    /// Throws an `HttpError` if the token has expired, was revoked or has changed, or if one has
    /// become required. Polls and streams call this after reading events and before sending them.
    void recheck();

    /// The same, given a fresh `AccessControl::revision`, so that many checks can share one read.
    void recheck(std::uint64_t revision);

    /// Whether the server required no token.
    bool is_unrestricted() const noexcept { return unrestricted_; }

    /// For `Producer::owner`. Empty if the request has no token.
    std::string owner() const;

    /// Whether a client with no token may read this feed's events too.
    bool is_public(std::string_view feed) const;

    /// The sorted feeds that the token is limited to. Empty means all feeds.
    std::span<const std::string> feeds() const;

private:
    friend class AccessControl;

    void enforce(AccessRule rule, std::string_view feed) const;
    const Token& token() const;
    void check_expiry() const;

    const AccessControl* access_ = nullptr;
    std::shared_ptr<const Token> token_;
    Digest digest_{};
    std::uint64_t revision_ = 0;
    bool unrestricted_ = false;
};

} // namespace feedlog::http
