#pragma once

#include <feedlog/id.hpp>
#include <feedlog/units.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog {

enum class WebhookScheme : std::uint8_t {
    none,
    github,
    stripe,
    standard, ///< Standard Webhooks.
};

std::string_view to_string(WebhookScheme scheme);

/// Takes `github`, `stripe` or `standard`. Throws `invalid_argument`.
WebhookScheme parse_webhook_scheme(std::string_view text);

/// How the sender of a webhook signs its requests.
struct Webhook {
    WebhookScheme scheme = WebhookScheme::none;

    /// The server's variable that holds the secret. Its name starts with `FEEDLOG_SECRET_`.
    std::string secret_env{};

    explicit operator bool() const { return scheme != WebhookScheme::none; }
    bool operator==(const Webhook&) const = default;
};

/// How one feed is kept. Everything is off by default, and a value of zero or less is refused.
struct Settings {
    /// Retention: the oldest events are trimmed until all three hold. The newest event is spared
    /// by `max_bytes`, even if it alone is larger.
    std::optional<std::int64_t> max_events{};
    std::optional<std::int64_t> max_bytes{};
    std::optional<Duration> max_age{};

    /// Retention and the expiry of tombstones spare what a cursor in this file has not passed, and
    /// what a group has not acked.
    bool keep_unconsumed = false;

    /// Compact by subject in the background.
    bool compact = false;

    /// Compaction removes a subject's last event, if it is a `DELETE`, once it is this old.
    std::optional<Duration> tombstone_age{};

    /// An event whose `source` and `originid` were appended this recently is not appended again,
    /// and gets the first one's id. With a webhook, see `dedup_window_in_force`.
    std::optional<Duration> dedup_window{};

    /// The feed counts as fresh for this long after an append.
    std::optional<Duration> stale_after{};

    /// The most events that may wait in scheduled requests. Lowering it cancels none.
    std::optional<std::int64_t> max_scheduled{};

    /// Upkeep compresses events once they are this old. Readers notice nothing.
    std::optional<Duration> compress_after{};

    /// Has a server append signed requests. Its other routes then need a token, for good.
    Webhook webhook{};

    /// `dedup_window`, which for a feed with a webhook is seven days by default.
    std::optional<Duration> dedup_window_in_force() const {
        return dedup_window || !webhook ? dedup_window : std::chrono::days{7};
    }

    /// Reads the JSON object of the HTTP API. Throws `invalid_argument` for an unknown member or a
    /// bad value.
    static Settings from_json(std::string_view json);

    /// These settings with a JSON Merge Patch applied: a member replaces its setting, `null` turns
    /// it off, and the others stay. Throws as `from_json` does.
    Settings patched(std::string_view json) const;

    /// Throws `invalid_argument` for a value that `Feed::configure` would refuse.
    void check() const;

    bool operator==(const Settings&) const = default;
};

/// A feed at one moment.
struct FeedInfo {
    std::string name{};
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;             ///< Of the retained events' JSON.
    std::uint64_t appended = 0;          ///< All events ever appended, with those since removed.
    std::optional<Id> first_id{};        ///< The oldest retained event.
    Id tip{};                            ///< The newest id ever appended, or `0-0`.
    std::optional<Id> trimmed_through{}; ///< The newest id that was trimmed.
    std::optional<Id> tombstones_expired_through{};
    std::optional<Time> last_append_at{};
    std::optional<bool> fresh{}; ///< Known only with `Settings::stale_after`.
    std::uint64_t scheduled = 0; ///< The events that wait in scheduled requests.
    Settings settings{};

    /// How far the tip is ahead of the clock, if that is over a second. A clock was wrong then.
    std::optional<Duration> ids_ahead{};

    std::uint64_t stored_bytes = 0; ///< `bytes`, less what compression saves.

    /// Reads the JSON object of the HTTP API. It passes over members from a newer release.
    static FeedInfo from_json(std::string_view json);
};

/// The JSON objects of the HTTP API.
std::string to_json(const Settings& settings);
std::string to_json(const FeedInfo& info);

} // namespace feedlog
