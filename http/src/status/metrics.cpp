#include "status/metrics.hpp"

#include "internal/backlogs.hpp"
#include "status/damage.hpp"
#include "status/exposition.hpp"
#include "subscriptions/push_lags.hpp"

#include <feedlog/http/subscriptions.hpp>
#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog::http {
namespace {

constexpr Metric left_out{"scrape_omitted", "What this scrape left out to stay within its bounds."};

void add_engine_metrics(Exposition& out, const Log& log) {
    const Statistics totals = statistics(log);
    out.add({"appended_events_total", "Events that this process appended."},
            totals.appended_events);
    out.add({"read_batches_total", "Batches that this process read, with empty ones."},
            totals.read_batches);
    out.add({"read_events_total", "Events that this process read."}, totals.read_events);
    out.add({"read_bytes_total", "Bytes of events that this process read."}, totals.read_bytes);
    out.add({"commit_duration_seconds", "The time that a commit took."}, totals.commit_seconds);
    out.add({"commit_group_size", "How many changes shared a commit."}, totals.group_size);
    out.add({"commit_failures_total", "Changes whose commit failed."}, totals.failed_commits);
    out.add({"waiters", "Polls, streams and other readers that wait for an event."},
            totals.waiters);
}

void add_traffic_metrics(Exposition& out, const Service& service) {
    const Traffic& traffic = service.traffic;
    out.add({"http_connections", "Open connections, with streams."},
            traffic.connections + traffic.streams);
    out.add({"http_max_connections", "The limit on connections."}, service.options.max_connections);
    out.add({"http_accepted_connections_total", "Connections accepted."}, traffic.accepted);
    out.add({"http_streams", "Open event streams and WebSockets."}, traffic.streams);
    out.add({"http_stream_failures_total", "Streams that a failure of the server ended."},
            traffic.stream_failures);
    // A series that appeared only with its first error would hide that error from `rate`.
    for (int status = 0; status < Traffic::status_end; ++status) {
        const std::uint64_t count = traffic.responses.at(static_cast<std::size_t>(status));
        if (count > 0 || !reason_phrase(status).empty()) {
            out.add({"http_responses_total", "Responses, by status."}, count,
                    {{"code", std::to_string(status)}});
        }
    }
}

void add_file_metrics(Exposition& out, const LogInfo& file) {
    out.add({"file_size_bytes", "The size of the file."}, file.file_bytes);
    out.add({"file_disk_bytes", "What the file takes on its disk."}, file.disk_bytes);
    out.add({"file_free_bytes", "The part of the file that new events can use."}, file.free_bytes);
    out.add({"erasure_unfinished", "1 while bytes of erased events may still be in the file."},
            std::uint64_t{file.erasure_unfinished ? 1U : 0U});
    if (file.max_file_bytes) {
        out.add({"file_max_size_bytes", "The cap on the file's size."}, *file.max_file_bytes);
    }
}

void add_feed_metrics(Exposition& out, const FeedInfo& feed) {
    const Exposition::Labels labels{{"feed", feed.name}};
    out.add({"feed_appended_events_total", "Events that any process appended to the feed."},
            feed.appended, labels);
    out.add({"feed_events", "Events that the feed retains."}, feed.count, labels);
    out.add({"feed_size_bytes", "Bytes of the events that the feed retains."}, feed.bytes, labels);
    if (feed.stored_bytes != feed.bytes || feed.settings.compress_after) {
        out.add({"feed_stored_bytes", "Bytes of those events, less what compression saves."},
                feed.stored_bytes, labels);
    }
    out.add({"feed_scheduled_events", "Events that wait to fall due."}, feed.scheduled, labels);
    if (feed.last_append_at) {
        out.add({"feed_last_append_timestamp_seconds", "When the feed last took an event."},
                feed.last_append_at->time_since_epoch(), labels);
    }
    if (feed.ids_ahead) {
        out.add({"feed_ids_ahead_seconds", "How far the feed's ids are ahead of the clock."},
                *feed.ids_ahead, labels);
    }
    if (feed.fresh) {
        out.add({"feed_fresh", "Whether the feed took an event within its staleAfter."},
                *feed.fresh ? 1U : 0U, labels);
    }
}

void add_cursor_metrics(Exposition& out, const FeedInfo& feed, const Backlog& backlog, Time now) {
    const Cursor& cursor = backlog.cursor;
    const Exposition::Labels labels{{"feed", feed.name}, {"cursor", cursor.name}};
    const auto position = cursor.position.id();
    out.add({"cursor_overtaken", "Whether events after the cursor were trimmed."},
            position && position < feed.trimmed_through ? 1U : 0U, labels);
    out.add({"cursor_lag_events", "Retained events after the cursor."}, cursor.lag.value_or(0),
            labels);
    if (backlog.oldest || cursor.lag == 0U) {
        const Time since = backlog.oldest.value_or(now);
        out.add({"cursor_lag_seconds", "The age of the first event after the cursor."},
                std::max(now - since, Duration{}), labels);
    }
    out.add({"cursor_updated_timestamp_seconds", "When the cursor was last saved."},
            cursor.updated_at.time_since_epoch(), labels);
}

void add_group_metrics(Exposition& out, std::string_view feed, const Backlog& group) {
    const Exposition::Labels labels{{"feed", feed}, {"group", group.cursor.name}};
    out.add({"group_lag_events", "Retained events that the group has not come to."},
            group.cursor.lag.value_or(0), labels);
    out.add({"group_pending_events", "Events that are claimed or delayed."}, group.pending, labels);
    out.add({"group_parked_events", "Events that have failed for good."}, group.parked, labels);
    out.add({"group_lost_events_total", "Events removed before an ack."}, group.lost, labels);
}

/// A URL or an error's text is for admins alone, and so is in no series.
void add_subscription_metrics(Exposition& out, const SubscriptionStatus& status) {
    using enum SubscriptionState;
    const std::string_view name = status.name;
    const Exposition::Labels labels{{"subscription", name}};
    out.add({"subscription_info", "A subscription's direction and feed."}, 1U,
            {{"subscription", name},
             {"direction", to_string(status.direction)},
             {"feed", status.feed()}});
    out.add({"subscription_desired_running", "Whether the subscription is meant to run."},
            status.desired_running ? 1U : 0U, labels);
    for (const SubscriptionState state : {starting, running, retrying, stopped}) {
        out.add({"subscription_state", "Whether the subscription is in this state."},
                status.state == state ? 1U : 0U,
                {{"subscription", name}, {"state", to_string(state)}});
    }
    out.add({"subscription_dead_lettered_events_total", "Events moved to the dead-letter feed."},
            status.dead_lettered, labels);
    if (status.fresh) {
        out.add({"subscription_fresh", "Whether an event passed within the time allowed."},
                *status.fresh ? 1U : 0U, labels);
    }
    if (status.lag) {
        out.add({"subscription_lag_events", "Events that are yet to pass."}, *status.lag, labels);
    }
    const auto add_time = [&](const Metric& metric, std::optional<Time> time) {
        if (time) {
            out.add(metric, time->time_since_epoch(), labels);
        }
    };
    add_time({"subscription_last_event_timestamp_seconds", "When an event last passed."},
             status.last_event_at);
    add_time({"subscription_last_contact_timestamp_seconds", "When the other side last answered."},
             status.last_contact_at);
    add_time({"subscription_last_gap_timestamp_seconds", "When events were last found lost."},
             status.last_gap_at);
}

/// The sorted feeds that the query and the token limit a scrape to, or nothing for all feeds.
std::optional<std::vector<std::string>> chosen_feeds(const Call& call) {
    const auto own = call.authorization.feeds();
    std::vector<std::string> names = call.query.all("feed");
    if (names.empty()) {
        return own.empty() ? std::nullopt : std::optional{std::vector(own.begin(), own.end())};
    }
    for (const std::string& name : names) {
        check_name("feed", name);
    }
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    std::erase_if(names, [&](const std::string& name) {
        return !own.empty() && !std::ranges::binary_search(own, name);
    });
    return names;
}

class Scrape {
public:
    Scrape(const Call& call, const ScrapeLimits& limits) : call_{call}, limits_{limits} {}

    std::string text() {
        // Totals would reveal other feeds to a token that is limited to some.
        if (call_.authorization.feeds().empty()) {
            add_engine_metrics(out_, log_);
            add_traffic_metrics(out_, call_.service);
            tolerate_damage([&] { add_file_metrics(out_, log_.info()); });
            tolerate_damage([&] { feed_count_ = count_feeds(log_, limits_.counted_feeds); });
            out_.add({"feeds", "Feeds in the file."}, feed_count_);
            tolerate_damage([&] { add_subscriptions(); });
        }
        tolerate_damage([&] { add_feeds(); });
        out_.add(left_out, omitted_feeds_, {{"kind", "feeds"}});
        out_.add(left_out, omitted_cursors_, {{"kind", "cursors"}});
        out_.add(left_out, omitted_groups_, {{"kind", "groups"}});
        out_.add(left_out, inexact_lags_, {{"kind", "exact_lags"}});
        out_.add({"scrape_damaged", "Pieces of damage that are known in the file."},
                 std::max<std::uint64_t>(damaged_, visible_damage(call_).size()));
        return out_.text();
    }

private:
    /// An operator needs the other figures most when part of the file is damaged.
    void tolerate_damage(const std::function<void()>& step) {
        try {
            step();
        } catch (const Error& error) {
            if (error.code() != ErrorCode::damaged) {
                throw;
            }
            ++damaged_;
        }
    }

    /// Calls `count` with its share of the remaining segments, and deducts those that it read.
    template <class Count>
    Backlogs count_within(std::uint64_t& segments_left, const Count& count) {
        Backlogs found = count(std::max(segments_left / 2, limits_.min_segments_per_feed));
        segments_left -= std::min(segments_left, found.segments_counted);
        for (const Backlog& backlog : found.consumers) {
            inexact_lags_ += backlog.exact ? 0 : 1;
        }
        return found;
    }

    void add_subscriptions() {
        std::uint64_t segments_left = limits_.segments;
        std::vector<SubscriptionStatus> statuses =
            subscription_statuses(log_, {.count_lags = false});
        add_push_lags(statuses, [&](const std::string& feed, const auto& names) {
            Backlogs found;
            tolerate_damage([&] {
                found = count_within(segments_left, [&](std::uint64_t segments) {
                    return backlogs_of(log_.feed(feed), names, segments);
                });
            });
            return found;
        });
        for (const SubscriptionStatus& status : statuses) {
            add_subscription_metrics(out_, status);
        }
    }

    void add_feeds() {
        const auto chosen = chosen_feeds(call_);
        std::vector<FeedInfo> feeds = chosen ? feeds_among(*chosen, log_, {.limit = SIZE_MAX})
                                             : log_.feeds({.limit = limits_.feeds});
        if (feeds.size() >= limits_.feeds) {
            omitted_feeds_ = std::max(chosen ? 0 : feed_count_, feeds.size()) - limits_.feeds;
            feeds.resize(limits_.feeds);
        }
        for (const FeedInfo& feed : feeds) {
            add_feed_metrics(out_, feed);
            tolerate_damage([&] { add_cursors(feed); });
            tolerate_damage([&] { add_groups(log_.feed(feed.name)); });
        }
    }

    void add_cursors(const FeedInfo& info) {
        const Feed feed = log_.feed(info.name);
        const std::size_t limit = std::min(cursors_left_, limits_.cursors_per_feed);
        const Backlogs found = count_within(segments_left_, [&](std::uint64_t segments) {
            return backlogs(feed, {.limit = limit}, segments);
        });
        cursors_left_ -= found.consumers.size();
        for (const Backlog& backlog : found.consumers) {
            add_cursor_metrics(out_, info, backlog, now_);
        }
        if (found.consumers.size() == limit) {
            omitted_cursors_ +=
                std::max(count_cursors(feed, limits_.counted_cursors_per_feed), limit) - limit;
        }
    }

    void add_groups(const Feed& feed) {
        const std::size_t limit = std::min(groups_left_, limits_.cursors_per_feed);
        const Backlogs found = count_within(segments_left_, [&](std::uint64_t segments) {
            return group_backlogs(feed, limit, segments);
        });
        groups_left_ -= found.consumers.size();
        for (const Backlog& backlog : found.consumers) {
            add_group_metrics(out_, feed.name(), backlog);
        }
        omitted_groups_ +=
            found.consumers.size() == limit ? std::max(count_groups(feed), limit) - limit : 0;
    }

    const Call& call_;
    const ScrapeLimits& limits_;
    const Log& log_ = call_.service.log;
    const Time now_ = log_.now();
    Exposition out_;

    std::size_t cursors_left_ = limits_.cursors;
    std::size_t groups_left_ = limits_.cursors;
    std::uint64_t segments_left_ = limits_.segments;
    std::uint64_t feed_count_ = 0;
    std::uint64_t omitted_feeds_ = 0;
    std::uint64_t omitted_cursors_ = 0;
    std::uint64_t omitted_groups_ = 0;
    std::uint64_t inexact_lags_ = 0;
    std::uint64_t damaged_ = 0;
};

} // namespace

Response scrape(const Call& call, const ScrapeLimits& limits) {
    return {.content_type = Exposition::media_type, .content = Scrape{call, limits}.text()};
}

Outcome get_metrics(Call& call) {
    return defer(Pool::compute, call, [](const Call& get) { return scrape(get, {}); });
}

} // namespace feedlog::http
