#include "commands/commands.hpp"
#include "commands/paging.hpp"
#include "console/output.hpp"
#include "console/reports.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::tools {
namespace {

struct CursorFlags {
    LogAddress address;
    std::optional<std::string> name;
    SeekTarget target;
    std::optional<std::string> cursors;
    bool json = false;

    /// Calls `work` with the log that keeps the cursors, and their feed.
    void with_cursor_log_and_feed(Access access, const auto& work) const {
        require_usage(!cursors || address.is_remote(),
                      "--cursors is for a URL: a file keeps the cursors of its own feeds");
        if (cursors) {
            work(open_log(*cursors, access), address.remote_feed());
        } else {
            address.with_log_and_feed(access, work);
        }
    }
};

Error no_such_cursor(const std::string& feed, const std::string& name) {
    return {ErrorCode::not_found, "the feed " + quote(feed) + " has no cursor " + quote(name)};
}

template <typename AnyLog, typename AnyFeed>
Cursor existing(const AnyLog& log, const AnyFeed& feed, const std::string& name) {
    if (auto cursor = log.cursors().inspect(feed.key(), name)) {
        return *std::move(cursor);
    }
    throw no_such_cursor(feed.name(), name);
}

void list(const CursorFlags& flags) {
    flags.with_cursor_log_and_feed(Access::read, [&](const auto& log, const auto& feed) {
        Table table = cursor_table();
        JsonList json{true};
        const auto add = [&](const Cursor& cursor) {
            flags.json ? json.add(to_json(cursor)) : table.add(row_of(feed.name(), cursor));
            print(table.take_if_full() + json.take());
        };
        if (flags.name) {
            add(existing(log, feed, *flags.name));
        } else {
            for_each_cursor(log, feed.key(), add);
        }
        // A feed can have cursors before it exists. If it has none, `info` throws for a missing
        // feed, whose name is probably a typo.
        if (table.empty() && json.empty()) {
            const std::string name = flags.cursors ? feed.name() : feed.info().name;
            if (!flags.json) {
                print_message("The feed " + quote(name) + " has no cursors.");
            }
        }
        print(flags.json ? json.ending() : table.take());
    });
}

/// Implements `seek`, and `reset`, which has no position. Only a seek creates a cursor.
void move(const CursorFlags& flags, bool may_create) {
    flags.with_cursor_log_and_feed(Access::write, [&](const auto& log, const auto& feed) {
        const std::string& name = *flags.name;
        const Position wanted =
            flags.target.time ? position_at(feed, *flags.target.time) : flags.target.position;
        // A feed whose cursors are kept elsewhere may be any server's, with ids of any form.
        if (!flags.cursors) {
            if (!wanted.is_oldest() && !wanted.is_tip()) {
                Id::parse(to_string(wanted));
            }
            feed.info();
        }
        const auto before =
            may_create ? log.cursors().load(feed.key(), name) : existing(log, feed, name);
        const Position position = wanted.is_tip() ? feed.tip() : wanted;
        log.cursors().save(feed.key(), name, position, std::nullopt);
        const Cursor cursor = existing(log, feed, name);
        const std::string change =
            before ? fmt::format("moved {} from {} to", quote(name), in_words(before->position))
                   : fmt::format("created {} at", quote(name));
        const std::string lag =
            cursor.lag ? ", with " + count_of_events(*cursor.lag) + " to read" : "";
        print(flags.json ? to_json(cursor) + '\n'
                         : fmt::format("{} {}{}\n", change, in_words(cursor.position), lag));
    });
}

void remove_cursor(const CursorFlags& flags) {
    flags.with_cursor_log_and_feed(Access::write, [&](const auto& log, const auto& feed) {
        if (!log.cursors().remove(feed.key(), *flags.name)) {
            throw no_such_cursor(feed.name(), *flags.name);
        }
        print_result(flags.json, {{"removed", 1}}, "removed " + quote(*flags.name));
    });
}

std::vector<Parameter> parameters(CursorFlags& flags, Occurs operands_occur) {
    return std::vector{json_flag(flags.json)} + flags.address.parameters(operands_occur) +
           std::vector<Parameter>{
               {"NAME", "", "The consumer", into(flags.name, parse_consumer_name), operands_occur},
               {"--cursors", "FILE", "The log in which `consume --cursors` keeps them",
                into(flags.cursors, parse_new_file), Occurs::at_most_once, "With a URL"}};
}

} // namespace

std::vector<Command> cursor_commands() {
    const auto flags = std::make_shared<CursorFlags>();
    const Parameter id{
        "ID", "", "The last event that counts as read, `oldest`, `tip`, or a time to go on from",
        into(flags->target, parse_seek_target), Occurs::once};
    return {
        {.name = "cursor",
         .summary = "Show and move consumers' cursors",
         .example = "feedlog cursor list shop.feedlog orders"},
        {.name = "cursor list",
         .summary = "Show a feed's cursors and their lag",
         .example = "feedlog cursor list shop.feedlog orders",
         .parameters = parameters(*flags, Occurs::at_most_once),
         .run = [flags] { list(*flags); }},
        {.name = "cursor seek",
         .summary =
             "Move or create a cursor, so that its consumer goes on after an id or from a time",
         .example = "feedlog cursor seek shop.feedlog orders mailer 1766656800123-0",
         .parameters = parameters(*flags, Occurs::once) + std::vector{id},
         .run = [flags] { move(*flags, true); }},
        {.name = "cursor reset",
         .summary = "Move a cursor back, so that its consumer starts at the oldest event",
         .example = "feedlog cursor reset shop.feedlog orders mailer",
         .parameters = parameters(*flags, Occurs::once),
         .run = [flags] { move(*flags, false); }},
        {.name = "cursor remove",
         .summary = "Retire a consumer, so that it no longer holds back retention",
         .example = "feedlog cursor remove shop.feedlog orders mailer",
         .parameters = parameters(*flags, Occurs::once),
         .run = [flags] { remove_cursor(*flags); }},
    };
}

} // namespace feedlog::tools
