#include "console/reports.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::tools {
namespace {

template <typename Value, typename Format>
std::string or_off(const std::optional<Value>& value, const Format& format) {
    return value ? format(*value) : "off";
}

std::string count_text(std::int64_t count) {
    return std::to_string(count);
}

std::string size_text(std::int64_t bytes) {
    return format_size(static_cast<std::uint64_t>(bytes));
}

} // namespace

void print_properties(const Properties& properties) {
    Table table{{""}, {""}};
    for (const auto& [name, value] : properties) {
        table.add({name, value});
    }
    print(table.take());
}

Properties properties_of(const Settings& settings) {
    return {
        {"max-events", or_off(settings.max_events, count_text)},
        {"max-bytes", or_off(settings.max_bytes, size_text)},
        {"max-age", or_off(settings.max_age, format_duration)},
        {"keep-unconsumed", settings.keep_unconsumed ? "on" : "off"},
        {"compact", settings.compact ? "on" : "off"},
        {"tombstone-age", or_off(settings.tombstone_age, format_duration)},
        {"dedup-window", or_off(settings.dedup_window_in_force(), format_duration)},
        {"stale-after", or_off(settings.stale_after, format_duration)},
        {"max-scheduled", or_off(settings.max_scheduled, count_text)},
        {"compress-after", or_off(settings.compress_after, format_duration)},
        {"webhook", settings.webhook ? std::string{to_string(settings.webhook.scheme)} +
                                           ", with the secret in " + settings.webhook.secret_env
                                     : "off"},
    };
}

Properties settings_of(const LogInfo& log) {
    return {{"durability", std::string{to_string(log.durability)}},
            {"max-file-size", or_off(log.max_file_bytes, format_size)}};
}

std::string in_words(const Position& position) {
    return position.is_oldest() ? "the oldest event" : printable(to_string(position));
}

Table cursor_table() {
    return {{"FEED"}, {"CONSUMER"}, {"POSITION"}, {"LAG", Align::right}, {"MOVED"}};
}

std::vector<std::string> row_of(const std::string& feed, const Cursor& cursor) {
    return {feed, cursor.name, cursor.position.is_oldest() ? "oldest" : to_string(cursor.position),
            cursor.lag ? std::to_string(*cursor.lag) : "-", format_time(cursor.updated_at)};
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

std::vector<std::string> row_of(const std::string& feed, const GroupInfo& group) {
    return {feed,
            group.name,
            std::to_string(group.lag),
            std::to_string(group.pending),
            std::to_string(group.parked),
            std::to_string(group.lost),
            group.settings.dead_letter.value_or("-")};
}

void print_removal(bool json, bool dry_run, std::string_view verb, std::uint64_t count,
                   const std::string& feed) {
    print_result(json, {{"removed", count}, {"dryRun", dry_run}},
                 fmt::format("{} {} from {}", verb, count_of_events(count), quote(feed)));
}

} // namespace feedlog::tools
