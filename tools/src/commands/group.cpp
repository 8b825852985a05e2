#include "commands/commands.hpp"
#include "commands/paging.hpp"
#include "console/output.hpp"
#include "console/reports.hpp"
#include "flags/log_address.hpp"
#include "flags/range_flags.hpp"
#include "flags/values.hpp"
#include "internal/group_json.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <set>

namespace feedlog::tools {
namespace {

struct GroupFlags {
    LogAddress address;
    std::string name;
    GroupSettings settings;
    RangeFlags filters;
    bool replace = false;
    std::vector<Id> ids;
    bool all = false;
    bool json = false;

    /// Calls `work` with a `Group` or a `RemoteGroup`.
    void with_group(Access access, const auto& work) const {
        address.with_feed(access, [&](const auto& feed) { work(feed.group(name)); });
    }
};

bool group_exists(const auto& group) try {
    group.info();
    return true;
} catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
        throw;
    }
    return false;
}

void create_group(GroupFlags& flags) {
    flags.settings.filter = flags.filters.range().filter;
    flags.with_group(Access::create, [&](const auto& group) {
        const bool existed = group_exists(group);
        if (existed && !flags.replace) {
            throw Error{ErrorCode::conflict,
                        "the group " + quote(flags.name) +
                            " exists: --replace gives it these settings, and keeps its place"};
        }
        group.configure(flags.settings);
        const GroupInfo info = group.info();
        print(flags.json ? to_json(info) + '\n'
                         : fmt::format("{} {}, with {} to go\n", existed ? "replaced" : "created",
                                       quote(flags.name), count_of_events(info.lag)));
    });
}

void list_groups(const GroupFlags& flags) {
    flags.address.with_feed(Access::read, [&](const auto& feed) {
        const std::string name = feed.info().name;
        std::vector<GroupInfo> groups;
        for_each_group(feed, [&](const GroupInfo& group) { groups.push_back(group); });
        print_list(
            flags.json, groups, group_table(),
            [&](const GroupInfo& group) { return row_of(name, group); },
            "The feed " + quote(name) + " has no groups.");
    });
}

void list_parked(const GroupFlags& flags) {
    flags.with_group(Access::read, [&](const auto& group) {
        Table table{{"ID"}, {"TYPE"}, {"SUBJECT"}, {"ATTEMPTS", Align::right}, {"REASON"}};
        JsonList json{true};
        for (std::optional<Id> after = Id{}; after;) {
            const ParkedPage page = group.parked({.after = *after});
            for (std::size_t index = 0; index < page.events.size(); ++index) {
                const Event event = page.events[index];
                if (flags.json) {
                    json.add(fmt::format(R"({{"event":{},"attempts":{},"reason":{}}})",
                                         event.json(), page.attempts[index],
                                         json_string(page.reasons[index])));
                } else {
                    table.add({to_string(event.id()), event.attribute("type").value_or("-"),
                               event.subject().value_or("-"), std::to_string(page.attempts[index]),
                               page.reasons[index]});
                }
            }
            print(table.take() + json.take());
            after = page.next;
        }
        if (table.empty() && !flags.json) {
            print_message("The group " + quote(flags.name) + " has no parked events.");
        }
        print(flags.json ? json.ending() : "");
    });
}

/// `change` takes the group and a `ParkedChoice`. `done` is such as "retried".
void change_parked(const GroupFlags& flags, const char* done, const auto& change) {
    const std::set<Id> wanted{flags.ids.begin(), flags.ids.end()};
    flags.with_group(Access::write, [&](const auto& group) {
        const std::uint64_t count =
            change(group, wanted.empty() ? ParkedChoice{.limit = UINT64_MAX}
                                         : ParkedChoice{.ids = {{wanted.begin(), wanted.end()}}});
        print_result(flags.json, {{done, count}},
                     fmt::format("{} {}", done, count_of_events(count)));
        if (count < wanted.size()) {
            throw Error{ErrorCode::not_found,
                        fmt::format("the group {} has not parked {} of these events",
                                    quote(flags.name), wanted.size() - count)};
        }
    });
}

void retry_parked(const GroupFlags& flags) {
    require_usage(flags.ids.empty() || !flags.all, "give only one of --id and --all");
    change_parked(flags, "retried", [](const auto& group, const ParkedChoice& choice) {
        return group.retry(choice);
    });
}

void discard_parked(const GroupFlags& flags) {
    require_one_of({!flags.ids.empty(), flags.all}, "--id and --all");
    change_parked(flags, "discarded", [](const auto& group, const ParkedChoice& choice) {
        return group.discard(choice);
    });
}

void remove_group(const GroupFlags& flags) {
    flags.with_group(Access::write, [&](const auto& group) {
        if (!group.remove()) {
            throw Error{ErrorCode::not_found, "the feed has no group " + quote(flags.name)};
        }
        print_result(flags.json, {{"removed", 1}}, "removed " + quote(flags.name));
    });
}

std::uint32_t parse_attempts(const std::string& text) {
    return static_cast<std::uint32_t>(
        std::min<std::uint64_t>(parse_positive_count(text), UINT32_MAX));
}

Position parse_start(const std::string& text) {
    const Position position = parse_position(text);
    return position.is_oldest() || position.is_tip() ? position : Id::parse(text);
}

std::vector<Parameter> group_definition(GroupFlags& flags) {
    GroupSettings& settings = flags.settings;
    return std::vector<Parameter>{
               {"--start", "oldest|tip|ID", "It gets the events after this (default: oldest)",
                into(settings.start, parse_start)},
               {"--max-attempts", "N", "Give up on an event after N failures (default 5)",
                into(settings.max_attempts, parse_attempts)},
               {"--dead-letter", "FEED", "Move such events there, and do not park them",
                into(settings.dead_letter, parse_feed_name)},
               {"--ordered", "", "Hand out one event of a subject at a time",
                into(settings.ordered, parse_switch)},
               {"--replace", "", "Replace the settings of a group of this name",
                into(flags.replace, parse_switch)},
           } +
           flags.filters.filter_parameters();
}

} // namespace

std::vector<Command> group_commands() {
    const auto flags = std::make_shared<GroupFlags>();
    const auto named = std::vector{json_flag(flags->json)} +
                       flags->address.parameters(Occurs::once) +
                       std::vector<Parameter>{{"NAME", "", "The group",
                                               into(flags->name, parse_group_name), Occurs::once}};
    const Parameter id{"--id", "ID", "Only this event. It may be repeated",
                       each_into(flags->ids, Id::parse), Occurs::repeatedly};
    const Parameter all{"--all", "", "Every parked event", into(flags->all, parse_switch)};
    return {
        {.name = "group",
         .summary = "Share a feed among workers, and deal with the events that fail",
         .example = "feedlog group list shop.feedlog orders"},
        {.name = "group create",
         .summary = "Create a group, for `consume --group`",
         .example = "feedlog group create shop.feedlog orders packers --max-attempts 3",
         .parameters = group_definition(*flags) + named,
         .run = [flags] { create_group(*flags); }},
        {.name = "group list",
         .summary = "Show a feed's groups, with their lag and their parked events",
         .example = "feedlog group list shop.feedlog orders",
         .parameters =
             std::vector{json_flag(flags->json)} + flags->address.parameters(Occurs::at_most_once),
         .run = [flags] { list_groups(*flags); }},
        {.name = "group parked",
         .summary = "Show the events that have failed for good, and why",
         .example = "feedlog group parked shop.feedlog orders packers",
         .parameters = named,
         .run = [flags] { list_parked(*flags); }},
        {.name = "group retry",
         .summary = "Hand parked events out again, with all their attempts",
         .example = "feedlog group retry shop.feedlog orders packers --id 1766656800123-0",
         .parameters = std::vector{id, all} + named,
         .run = [flags] { retry_parked(*flags); }},
        {.name = "group discard",
         .summary = "Have parked events count as done. They stay in the feed",
         .example = "feedlog group discard shop.feedlog orders packers --id 1766656800123-0",
         .parameters = std::vector{id, all} + named,
         .run = [flags] { discard_parked(*flags); }},
        {.name = "group remove",
         .summary = "Remove a group, so that it no longer holds back retention",
         .example = "feedlog group remove shop.feedlog orders packers",
         .parameters = named,
         .run = [flags] { remove_group(*flags); }},
    };
}

} // namespace feedlog::tools
