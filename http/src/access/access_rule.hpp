#pragma once

#include <feedlog/tokens.hpp>

namespace feedlog::http {

/// What a route asks of a request. There is no default, so that no route can leave it out.
class AccessRule {
public:
    enum class Kind { nothing, events, on_feed, on_some_feed, on_all_feeds, monitor };

    /// Anyone gets in, with a pass that allows nothing. A token is not looked at.
    static constexpr AccessRule nothing() { return {Kind::nothing, Scope::read}; }

    /// `read` on the path's feed, unless that feed is public.
    static constexpr AccessRule events() { return {Kind::events, Scope::read}; }

    /// The same, and a request for Server-Sent Events may carry its token in the URL.
    static constexpr AccessRule events_or_stream() { return {Kind::events, Scope::read, true}; }

    /// The scope on the path's feed.
    static constexpr AccessRule on_feed(Scope scope) { return {Kind::on_feed, scope}; }

    /// The scope on any feed. The route shows only the feeds that the pass is for.
    static constexpr AccessRule on_some_feed(Scope scope) { return {Kind::on_some_feed, scope}; }

    static constexpr AccessRule on_all_feeds(Scope scope) { return {Kind::on_all_feeds, scope}; }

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
