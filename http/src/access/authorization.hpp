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

/// What one request was let in to do. It is cheap to copy, and its gate outlives it.
class Authorization {
public:
    /// One that allows nothing.
    Authorization() = default;

    /// One that allows everything for good, where access is decided elsewhere.
    static Authorization unrestricted();

    /// Throws a `HttpError` unless the request may do this, whether the feed exists or not. `read`
    /// stands for reading events here, which anyone may do on a public feed.
    void require(Scope scope, std::string_view feed) const;

    /// Throws a `HttpError` if the request would not be let in now, or with other rights. Whatever
    /// outlasts its request calls this after it has read events and before it sends them.
    void recheck();

    /// The same, with what `AccessControl::revision` just returned, which spares each of many
    /// passes a read.
    void recheck(std::uint64_t revision);

    /// Whether it comes from a server that asked for no token.
    bool is_unrestricted() const noexcept { return unrestricted_; }

    /// Whether a client with no token may read this feed's events too.
    bool is_public(std::string_view feed) const;

    /// The feeds that its token is confined to, in order. None if it is not.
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
