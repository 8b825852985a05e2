#include "access/access_control.hpp"

#include "access/cross_origin.hpp"
#include "access/secret.hpp"
#include "access/tokens_file.hpp"
#include "message/problem.hpp"

#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog::http {
namespace {

/// The command-line flag that makes tokens required even if the log has none, or null.
const char* flag_for_tokens(const ServerOptions& options) {
    if (options.require_auth) {
        return "--require-auth";
    }
    if (!options.tokens_file.empty()) {
        return "--tokens-file";
    }
    if (!options.public_read.empty()) {
        return "--public-read";
    }
    return options.tls_cert.empty() && options.tls_key.empty() ? nullptr : "--tls-cert";
}

/// Checks the options, and opens their tokens file if they have one.
std::unique_ptr<TokensFile> prepare(const ServerOptions& options) {
    if (const char* const flag = flag_for_tokens(options); flag != nullptr && options.no_auth) {
        throw Error{ErrorCode::invalid_argument,
                    std::string{"--no-auth cannot go with "} + flag + ", which asks for tokens"};
    }
    for (const std::string& feed : options.public_read) {
        check_name("feed", feed);
    }
    std::ranges::for_each(options.cors, check_listed_origin);
    return options.tokens_file.empty()
               ? nullptr
               : std::make_unique<TokensFile>(options.tokens_file, options.on_error);
}

bool takes_token_in_url(AccessRule rule, const Request& request) {
    return rule.in_url() == AccessRule::InUrl::stream
               ? rule.kind() == AccessRule::Kind::monitor || wants_event_stream(request)
               : rule.in_url() != AccessRule::InUrl::never;
}

bool has_only(const Token& token, Scope only) {
    return std::ranges::all_of(token.scopes, [&](Scope scope) { return scope == only; });
}

} // namespace

AccessControl::AccessControl(const Log& log, const ServerOptions& options)
    : log_{log}, options_{options}, stored_{log.tokens()}, file_{prepare(options)},
      had_token_{stored_.revision() > 0} {
    if (had_token_ && options.no_auth) {
        throw Error{ErrorCode::invalid_argument, "--no-auth is refused for a log that has had a "
                                                 "token or a webhook; leave it out, and give "
                                                 "each client one with `feedlog token create`"};
    }
}

AccessControl::~AccessControl() = default;

void AccessControl::check(const ServerOptions& options) {
    prepare(options);
}

bool AccessControl::asks_for_tokens(const ServerOptions& options) {
    return flag_for_tokens(options) != nullptr;
}

bool AccessControl::is_open() const {
    return !asks_for_tokens(options_) && !had_token_ && stored_revision() == 0;
}

std::uint64_t AccessControl::stored_revision() const {
    const std::uint64_t revision = stored_.revision();
    // Whoever creates a token means to protect the log, so the token wins over the flag.
    if (revision > 0 && !had_token_ && !had_token_.exchange(true) && options_.no_auth &&
        options_.on_error) {
        options_.on_error(
            "the log now has a token or a webhook, so --no-auth no longer holds: every client "
            "needs a token, and the next start must leave the flag out");
    }
    return revision;
}

// Neither counter ever decreases, so the sum changes whenever one of them does.
std::uint64_t AccessControl::revision() const {
    return stored_revision() + (file_ ? file_->refresh() : 0);
}

Authorization AccessControl::authorize(AccessRule rule, std::string_view feed,
                                       const Request& request, const Query& query) const {
    const auto in_url = query.get("access_token");
    if (in_url && !takes_token_in_url(rule, request)) {
        throw bad_request(
            "access_token is for streams and appends only; send Authorization: Bearer TOKEN");
    }
    Authorization authorization;
    if (rule.kind() == AccessRule::Kind::nothing || rule.kind() == AccessRule::Kind::signature ||
        (rule.in_url() == AccessRule::InUrl::handshake && !in_url &&
         !request.header("authorization"))) {
        return authorization;
    }
    authorization.access_ = this;
    authorization.revision_ = revision();
    authorization.unrestricted_ = authorization.revision_ == 0 && !asks_for_tokens(options_);
    if (authorization.unrestricted_) {
        return authorization;
    }
    const auto header = request.header("authorization");
    if (header && in_url) {
        throw bad_request("send either Authorization or access_token, not both");
    }
    if (header || in_url) {
        authorization.digest_ = header ? digest_of(secret_in(*header)) : digest_of(*in_url);
        authorization.token_ = find(authorization.digest_, authorization.revision_);
        authorization.check_expiry();
    }
    if (in_url && !has_only(*authorization.token_, rule.scope())) {
        throw HttpError{403, "insufficient_scope",
                        "access_token takes only a token whose one scope is " +
                            std::string{to_string(rule.scope())} + ", since URLs end up in logs"};
    }
    authorization.enforce(rule, feed);
    return authorization;
}

std::shared_ptr<const Token> AccessControl::find(const Digest& digest,
                                                 std::uint64_t revision) const {
    const std::scoped_lock lock{mutex_};
    if (std::exchange(found_at_revision_, revision) != revision) {
        found_.clear();
    }
    if (const auto known = found_.find(digest); known != found_.end()) {
        return known->second;
    }
    std::optional<Token> token = stored_.find(digest);
    if (!token && file_) {
        token = file_->find(digest);
    }
    // Misses are not cached, or unauthenticated clients could fill the memory.
    if (!token) {
        throw invalid_token("the token is unknown, or was revoked");
    }
    std::ranges::sort(token->feeds);
    token->feeds.erase(std::ranges::unique(token->feeds).begin(), token->feeds.end());
    return found_[digest] = std::make_shared<const Token>(std::move(*token));
}

std::vector<Token> AccessControl::tokens() const {
    std::vector<Token> tokens = stored_.list();
    if (file_) {
        std::ranges::move(file_->list(), std::back_inserter(tokens));
    }
    return tokens;
}

} // namespace feedlog::http
