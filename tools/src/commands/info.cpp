#include "commands/commands.hpp"
#include "commands/pages.hpp"
#include "console/output.hpp"
#include "console/reports.hpp"
#include "flags/place.hpp"
#include "flags/values.hpp"
#include "internal/group_json.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace feedlog::tools {
namespace {

struct InfoFlags {
    Place place;
    bool json = false;
};

std::string id_text(std::optional<Id> id) {
    return id.value_or(Id{}) == Id{} ? "-" : to_string(*id);
}

std::string last_append_of(const FeedInfo& feed) {
    return (feed.last_append_at ? format_time(*feed.last_append_at) : "-") +
           (feed.fresh.value_or(true) ? "" : " (stale)");
}

std::string pending_of(const FeedInfo& feed) {
    return feed.scheduled > 0 ? fmt::format(" (+{} scheduled)", feed.scheduled) : "";
}

Facts describe(const Log& log) {
    const LogInfo info = log.info();
    Facts facts{{"file", log.path()},
                {"size", fmt::format("{}, of which {} is free", format_size(info.file_bytes),
                                     format_size(info.free_bytes))},
                {"uuid", info.uuid},
                {"format", std::to_string(info.format_version)}};
    std::ranges::copy(settings_of(info), std::back_inserter(facts));
    return facts;
}

Facts describe(const http::RemoteLog& log) {
    return {{"server", log.url()}};
}

Facts describe(const FeedInfo& feed) {
    Facts facts{{"feed", feed.name},
                {"events", std::to_string(feed.count)},
                {"size", format_size(feed.bytes)},
                {"first id", id_text(feed.first_id)},
                {"tip", id_text(feed.tip)},
                {"last append", last_append_of(feed)},
                {"trimmed through", id_text(feed.trimmed_through)}};
    if (feed.scheduled > 0) {
        facts.emplace_back("scheduled", std::to_string(feed.scheduled));
    }
    if (feed.tombstones_expired_through) {
        facts.emplace_back("tombstones expired through", id_text(feed.tombstones_expired_through));
    }
    std::ranges::copy_if(facts_of(feed.settings), std::back_inserter(facts),
                         [](const auto& setting) { return setting.second != "off"; });
    return facts;
}

std::string json_member_of(const Log& log) {
    return R"("file":)" + to_json(log.info());
}

std::string json_member_of(const http::RemoteLog& /*log*/) {
    return R"("file":null)";
}

/// Prints the feed's object of the HTTP API, with two more members: `cursors` and `groups`.
template <typename AnyLog>
void print_json(const AnyLog& log, const FeedInfo& feed, const std::string& before) {
    std::string text = before + to_json(feed);
    text.pop_back();
    text += R"(,"cursors":[)";
    std::string separator;
    for_each_cursor(log, log.feed(feed.name).key(), [&](const Cursor& cursor) {
        print(std::exchange(text, "") + std::exchange(separator, ",") + to_json(cursor));
    });
    text += R"(],"groups":[)";
    separator.clear();
    for_each_group(log.feed(feed.name), [&](const GroupInfo& group) {
        print(std::exchange(text, "") + std::exchange(separator, ",") + to_json(group));
    });
    print(text + "]}");
}

template <typename AnyLog>
void add_cursors(const AnyLog& log, const std::string& feed, Table& table) {
    for_each_cursor(log, log.feed(feed).key(), [&](const Cursor& cursor) {
        print(table.empty() ? "\n" : table.take_if_full());
        table.add(row_of(feed, cursor));
    });
}

Table group_table() {
    return {{"FEED"},
            {"GROUP"},
            {"LAG", Align::right},
            {"PENDING", Align::right},
            {"PARKED", Align::right},
            {"LOST", Align::right},
            {"DEAD LETTER"}};
}

template <typename AnyLog>
void add_groups(const AnyLog& log, const std::string& feed, Table& table) {
    for_each_group(log.feed(feed), [&](const GroupInfo& group) {
        print(table.empty() ? "\n" : table.take_if_full());
        table.add({feed, group.name, std::to_string(group.lag), std::to_string(group.pending),
                   std::to_string(group.parked), std::to_string(group.lost),
                   group.settings.dead_letter.value_or("-")});
    });
}

template <typename AnyLog>
void print_feeds(const AnyLog& log) {
    Table feeds{
        {"FEED"}, {"EVENTS", Align::right}, {"SIZE", Align::right}, {"TIP"}, {"LAST APPEND"}};
    for_each_feed(log, [&](const FeedInfo& feed) {
        print(feeds.empty() ? "\n" : feeds.take_if_full());
        feeds.add({feed.name, std::to_string(feed.count) + pending_of(feed),
                   format_size(feed.bytes), id_text(feed.tip), last_append_of(feed)});
    });
    print(feeds.empty() ? "\nThere are no feeds.\n" : feeds.take());

    Table cursors = cursor_table();
    for_each_feed(log, [&](const FeedInfo& feed) { add_cursors(log, feed.name, cursors); });
    print(cursors.take());

    Table groups = group_table();
    for_each_feed(log, [&](const FeedInfo& feed) { add_groups(log, feed.name, groups); });
    print(groups.take());
}

template <typename AnyLog>
void show_log(const AnyLog& log, bool json) {
    // A log that cannot be read fails here, before anything is printed.
    log.feeds({.limit = 1});
    if (!json) {
        print_facts(describe(log));
        print_feeds(log);
        return;
    }
    print('{' + json_member_of(log) + R"(,"feeds":[)");
    std::string separator;
    for_each_feed(
        log, [&](const FeedInfo& feed) { print_json(log, feed, std::exchange(separator, ",")); });
    print("]}\n");
}

template <typename AnyLog>
void show_feed(const AnyLog& log, const FeedInfo& feed, bool json) {
    if (json) {
        print_json(log, feed, "");
        print("\n");
        return;
    }
    print_facts(describe(feed));
    Table cursors = cursor_table();
    add_cursors(log, feed.name, cursors);
    print(cursors.take());
    Table groups = group_table();
    add_groups(log, feed.name, groups);
    print(groups.take());
}

void info(const InfoFlags& flags) {
    const Place& place = flags.place;
    if (place.names_feed()) {
        place.with_log_and_feed(Access::read, [&](const auto& log, const auto& feed) {
            show_feed(log, feed.info(), flags.json);
        });
    } else if (place.is_remote()) {
        show_log(place.remote_log(), flags.json);
    } else {
        show_log(open_log(place.location, Access::read), flags.json);
    }
}

} // namespace

Command info_command() {
    const auto flags = std::make_shared<InfoFlags>();
    return {.name = "info",
            .summary = "Show a log's feeds, sizes and consumers, or one feed in detail",
            .example = "feedlog info shop.feedlog",
            .parameters =
                std::vector{json_flag(flags->json)} + flags->place.parameters(Occurs::at_most_once),
            .run = [flags] { info(*flags); }};
}

} // namespace feedlog::tools
