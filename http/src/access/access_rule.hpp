#pragma once

#include <feedlog/tokens.hpp>

namespace feedlog::http {

/// The rights that a route requires. It has no default constructor, so every route must state one.
class AccessRule {
public:
    enum class Kind {
        nothing,
        signature,
        events,
        on_feed,
        on_some_feed,
        on_all_feeds,
        changing,
        monitor
    };

    /// What a request must be for its token to be in the URL.
    enum class InUrl { never, stream, append, handshake };

    /// No token is required or checked. The request's `Authorization` allows nothing further.
    static constexpr AccessRule nothing() { return {Kind::nothing, Scope::read}; }

    /// As `nothing`, from any host and any origin. The route must check the request's signature.
    static constexpr AccessRule signature() { return {Kind::signature, Scope::write}; }

    /// `write` on the path's feed. A token with only that scope may be in the URL.
    static constexpr AccessRule appending() { return {Kind::on_feed, Scope::write, InUrl::append}; }

    /// The same, but a request with no token passes too.
    static constexpr AccessRule handshake() {
        return {Kind::on_feed, Scope::write, InUrl::handshake};
    }

    /// `read` on the path's feed, unless that feed is public.
    static constexpr AccessRule events() { return {Kind::events, Scope::read}; }

    /// The same, and a request for Server-Sent Events may carry its token in the URL.
    static constexpr AccessRule events_or_stream() {
        return {Kind::events, Scope::read, InUrl::stream};
    }

    /// The scope on the path's feed.
    static constexpr AccessRule on_feed(Scope scope) { return {Kind::on_feed, scope}; }

    /// The scope on at least one feed. The route must show only `Authorization::feeds`.
    static constexpr AccessRule on_some_feed(Scope scope) { return {Kind::on_some_feed, scope}; }

    static constexpr AccessRule on_all_feeds(Scope scope) { return {Kind::on_all_feeds, scope}; }

    /// `write` or `consume` on at least one feed. The route calls `Authorization::require` for
    /// each.
    static constexpr AccessRule changing_some_feed() { return {Kind::changing, Scope::write}; }

    /// `read` on any feed, unless some feed is public. The token may be in the URL. The route calls
    /// `Authorization::require` for each feed.
    static constexpr AccessRule monitor() { return {Kind::monitor, Scope::read, InUrl::stream}; }

    constexpr Kind kind() const { return kind_; }
    constexpr Scope scope() const { return scope_; }
    constexpr InUrl in_url() const { return in_url_; }

private:
    constexpr AccessRule(Kind kind, Scope scope, InUrl in_url = InUrl::never)
        : kind_{kind}, scope_{scope}, in_url_{in_url} {}

    Kind kind_;
    Scope scope_;
    InUrl in_url_;
};

} // namespace feedlog::http
