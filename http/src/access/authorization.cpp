#include "access/authorization.hpp"

#include "access/access_control.hpp"
#include "access/secret.hpp"
#include "message/problem.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace feedlog::http {
namespace {

bool has_scope(const Token& token, Scope needed) {
    return std::ranges::any_of(token.scopes, [&](Scope held) {
        return held == needed || held == Scope::admin ||
               (held == Scope::consume && needed == Scope::read);
    });
}

bool has_feed(const Token& token, std::string_view feed) {
    return token.feeds.empty() || std::ranges::binary_search(token.feeds, feed, std::less<>{});
}

/// The message uses only what the request said, so it reveals nothing about the log.
HttpError insufficient_scope(Scope scope, const std::string& where = {}) {
    return {403, "insufficient_scope",
            "this needs a token with the scope " + std::string{to_string(scope)} + where};
}

} // namespace

Authorization Authorization::unrestricted() {
    Authorization authorization;
    authorization.unrestricted_ = true;
    return authorization;
}

void Authorization::require(Scope scope, std::string_view feed) const {
    enforce(scope == Scope::read ? AccessRule::events() : AccessRule::on_feed(scope), feed);
}

void Authorization::enforce(AccessRule rule, std::string_view feed) const {
    using enum AccessRule::Kind;
    const AccessRule::Kind kind = rule.kind();
    if (unrestricted_ || (kind == events && is_public(feed)) ||
        (kind == monitor && !access_->options_.public_read.empty())) {
        return;
    }
    const bool scoped = has_scope(token(), rule.scope()) ||
                        (kind == changing && has_scope(token(), Scope::consume));
    if ((kind == events || kind == on_feed) && !(scoped && has_feed(token(), feed))) {
        throw insufficient_scope(rule.scope(), " on the feed " + quote(feed));
    }
    if (kind == on_all_feeds && !(scoped && token().feeds.empty())) {
        throw insufficient_scope(rule.scope(), " on all feeds");
    }
    if (!scoped) {
        throw insufficient_scope(rule.scope());
    }
}

void Authorization::recheck() {
    if (access_ != nullptr && (unrestricted_ || token_)) {
        recheck(access_->revision());
    }
}

void Authorization::recheck(std::uint64_t revision) {
    check_expiry();
    if (revision == revision_ || access_ == nullptr) {
        return;
    }
    if (unrestricted_ && !access_->is_open()) {
        throw no_token("the server now asks for a token");
    }
    if (token_ && *access_->find(digest_, revision) != *token_) {
        throw invalid_token("the token's rights have changed; ask again");
    }
    revision_ = revision;
}

// A token from the tokens file has no id. Its name outlasts a change of its secret.
std::string Authorization::owner() const {
    if (!token_) {
        return {};
    }
    return token_->id.empty() ? fmt::format("{:02x}", fmt::join(digest_of(token_->name), ""))
                              : token_->id;
}

bool Authorization::is_public(std::string_view feed) const {
    return unrestricted_ ||
           (access_ != nullptr && std::ranges::count(access_->options_.public_read, feed) > 0);
}

std::span<const std::string> Authorization::feeds() const {
    return unrestricted_ ? std::span<const std::string>{} : token().feeds;
}

const Token& Authorization::token() const {
    if (!token_) {
        throw no_token("this needs a token; send it as Authorization: Bearer TOKEN");
    }
    return *token_;
}

void Authorization::check_expiry() const {
    if (token_ && token_->expires_at && access_->log_.now() >= *token_->expires_at) {
        throw invalid_token("the token expired at " + format_time(*token_->expires_at));
    }
}

} // namespace feedlog::http
