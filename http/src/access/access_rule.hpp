#pragma once

#include <feedlog/tokens.hpp>

namespace feedlog::http {

/// The rights that a route requires. It has no default constructor, so every route must state one.
class AccessRule {
public:
    enum class Kind { nothing, events, on_feed, on_some_feed, on_all_feeds, changing, monitor };

    /// No token is required or checked. The request's `Authorization` allows nothing further.
    static constexpr AccessRule nothing() { return {Kind::nothing, Scope::read}; }

    /// `read` on the path's feed, unless that feed is public.
    static constexpr AccessRule events() { return {Kind::events, Scope::read}; }

    /// The same, and a request for Server-Sent Events may carry its token in the URL.
    static constexpr AccessRule events_or_stream() { return {Kind::events, Scope::read, true}; }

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
    static constexpr AccessRule monitor() { return {Kind::monitor, Scope::read, true}; }

    constexpr Kind kind() const { return kind_; }
    constexpr Scope scope() const { return scope_; }
    constexpr bool can_stream() const { return can_stream_; }

private:
    constexpr AccessRule(Kind kind, Scope scope, bool can_stream = false)
        : kind_{kind}, scope_{scope}, can_stream_{can_stream} {}

    Kind kind_;
    Scope scope_;
    bool can_stream_;
};

} // namespace feedlog::http
