#include "commands/commands.hpp"
#include "commands/paging.hpp"
#include "console/output.hpp"
#include "console/reports.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"
#include "internal/group_json.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace feedlog::tools {
namespace {

struct InfoFlags {
    LogAddress address;
    bool json = false;
};

std::string id_text(std::optional<Id> id) {
    return id.value_or(Id{}) == Id{} ? "-" : to_string(*id);
}

std::string last_append_of(const FeedInfo& feed) {
    return (feed.last_append_at ? format_time(*feed.last_append_at) : "-") +
           (feed.fresh.value_or(true) ? "" : " (stale)");
}

std::string tip_of(const FeedInfo& feed) {
    return id_text(feed.tip) + (feed.ids_ahead ? " (ahead of the clock)" : "");
}

std::string size_of(const FeedInfo& feed) {
    return format_size(feed.bytes) + (feed.stored_bytes < feed.bytes
                                          ? " (" + format_size(feed.stored_bytes) + " stored)"
                                          : "");
}

std::string pending_of(const FeedInfo& feed) {
    return feed.scheduled > 0 ? fmt::format(" (+{} scheduled)", feed.scheduled) : "";
}

Properties describe(const Log& log) {
    const LogInfo info = log.info();
    Properties properties{
        {"file", log.path()},
        {"size", fmt::format("{}, of which {} is free", format_size(info.file_bytes),
                             format_size(info.free_bytes))},
        {"on disk", format_size(info.disk_bytes)},
        {"uuid", info.uuid},
        {"format", std::to_string(info.format_version)}};
    if (info.erasure_unfinished) {
        properties.emplace_back("erasure", "unfinished, until upkeep has cleared the bytes");
    }
    std::ranges::copy(settings_of(info), std::back_inserter(properties));
    return properties;
}

Properties describe(const http::RemoteLog& log) {
    return {{"server", log.url()}};
}

Properties describe(const FeedInfo& feed) {
    Properties properties{{"feed", feed.name},
                          {"events", std::to_string(feed.count)},
                          {"size", size_of(feed)},
                          {"first id", id_text(feed.first_id)},
                          {"tip", tip_of(feed)},
                          {"last append", last_append_of(feed)},
                          {"trimmed through", id_text(feed.trimmed_through)}};
    if (feed.scheduled > 0) {
        properties.emplace_back("scheduled", std::to_string(feed.scheduled));
    }
    if (feed.tombstones_expired_through) {
        properties.emplace_back("tombstones expired through",
                                id_text(feed.tombstones_expired_through));
    }
    std::ranges::copy_if(properties_of(feed.settings), std::back_inserter(properties),
                         [](const auto& setting) { return setting.second != "off"; });
    return properties;
}

std::string file_json_of(const Log& log) {
    return to_json(log.info());
}

std::string file_json_of(const http::RemoteLog& /*log*/) {
    return "null";
}

/// Prints the feed's object of the HTTP API, with two more members: `cursors` and `groups`.
/// These lists have no bound, so they are streamed and not built in memory.
template <typename AnyLog>
void print_feed_json(const AnyLog& log, const FeedInfo& feed, const std::string& before) {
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

/// Adds a row. It prints an empty line before a table's first row, and each page that is full.
void add_row(Table& table, std::vector<std::string> row) {
    print(table.empty() ? "\n" : table.take_if_full());
    table.add(std::move(row));
}

/// Prints a table of the cursors and one of the groups of each feed that `for_feeds` visits.
template <typename AnyLog, typename ForFeeds>
void print_consumers(const AnyLog& log, const ForFeeds& for_feeds) {
    Table cursors = cursor_table();
    for_feeds([&](const FeedInfo& feed) {
        for_each_cursor(log, log.feed(feed.name).key(),
                        [&](const Cursor& cursor) { add_row(cursors, row_of(feed.name, cursor)); });
    });
    print(cursors.take());

    Table groups = group_table();
    for_feeds([&](const FeedInfo& feed) {
        for_each_group(log.feed(feed.name),
                       [&](const GroupInfo& group) { add_row(groups, row_of(feed.name, group)); });
    });
    print(groups.take());
}

template <typename AnyLog>
void print_feeds(const AnyLog& log) {
    Table feeds{
        {"FEED"}, {"EVENTS", Align::right}, {"SIZE", Align::right}, {"TIP"}, {"LAST APPEND"}};
    for_each_feed(log, [&](const FeedInfo& feed) {
        add_row(feeds, {feed.name, std::to_string(feed.count) + pending_of(feed), size_of(feed),
                        tip_of(feed), last_append_of(feed)});
    });
    print(feeds.empty() ? "\nThere are no feeds.\n" : feeds.take());
    print_consumers(log, [&](const auto& visit) { for_each_feed(log, visit); });
}

template <typename AnyLog>
void show_log(const AnyLog& log, bool json) {
    // A log that cannot be read fails here, before anything is printed.
    const std::vector<Damage> damage = log.damage();
    if (!json) {
        Properties properties = describe(log);
        for (const Damage& one : damage) {
            properties.emplace_back("damage", one.message);
        }
        print_properties(properties);
        print_feeds(log);
        return;
    }
    log.feeds({.limit = 1});
    print(R"({"file":)" + file_json_of(log) + R"(,"damage":[)");
    std::string separator;
    for (const Damage& one : damage) {
        print(std::exchange(separator, ",") + to_json(one));
    }
    print(R"(],"feeds":[)");
    separator.clear();
    for_each_feed(log, [&](const FeedInfo& feed) {
        print_feed_json(log, feed, std::exchange(separator, ","));
    });
    print("]}\n");
}

template <typename AnyLog>
void show_feed(const AnyLog& log, const FeedInfo& feed, bool json) {
    if (json) {
        print_feed_json(log, feed, "");
        print("\n");
        return;
    }
    print_properties(describe(feed));
    print_consumers(log, [&](const auto& visit) { visit(feed); });
}

void info(const InfoFlags& flags) {
    const LogAddress& address = flags.address;
    if (address.names_feed()) {
        address.with_log_and_feed(Access::read, [&](const auto& log, const auto& feed) {
            show_feed(log, feed.info(), flags.json);
        });
    } else if (address.is_remote()) {
        show_log(address.remote_log(), flags.json);
    } else {
        show_log(open_log(address.location, Access::read), flags.json);
    }
}

} // namespace

Command info_command() {
    const auto flags = std::make_shared<InfoFlags>();
    return {.name = "info",
            .summary = "Show a log's feeds, sizes and consumers, or one feed in detail",
            .example = "feedlog info shop.feedlog",
            .parameters = std::vector{json_flag(flags->json)} +
                          flags->address.parameters(Occurs::at_most_once),
            .run = [flags] { info(*flags); }};
}

} // namespace feedlog::tools
