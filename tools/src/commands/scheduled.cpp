#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/table.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

#include <feedlog/text.hpp>

namespace feedlog::tools {
namespace {

struct ScheduledFlags {
    LogAddress address;
    std::string key;
    bool json = false;
};

void list_scheduled(const ScheduledFlags& flags) {
    flags.address.with_feed(Access::read, [&](const auto& feed) {
        Table table{{"KEY"}, {"DUE"}, {"EVENTS", Align::right}};
        JsonList json{true};
        for (std::optional<std::string> after = ""; after;) {
            const SchedulePage page = feed.scheduled({.after = *after});
            for (const Scheduled& request : page.requests) {
                flags.json ? json.add(to_json(request))
                           : table.add({request.key, format_time(request.at),
                                        std::to_string(request.count)});
            }
            print(table.take() + json.take());
            after = page.next;
        }
        if (table.empty() && !flags.json) {
            print_message("The feed " + quote(feed.name()) + " has no scheduled events.");
        }
        print(flags.json ? json.ending() : "");
    });
}

void cancel_scheduled(const ScheduledFlags& flags) {
    flags.address.with_feed(Access::write, [&](const auto& feed) {
        if (!feed.cancel(flags.key)) {
            throw Error{ErrorCode::not_found, "the feed " + quote(feed.name()) +
                                                  " has nothing pending under the key " +
                                                  quote(flags.key)};
        }
        print_result(flags.json, {{"cancelled", 1}}, "cancelled " + quote(flags.key));
    });
}

} // namespace

std::vector<Command> scheduled_commands() {
    const auto flags = std::make_shared<ScheduledFlags>();
    const std::vector json{json_flag(flags->json)};
    const Parameter key{"KEY", "", "The request", into(flags->key, parse_text), Occurs::once};
    return {
        {.name = "scheduled",
         .summary = "Show and cancel events that are to be appended later",
         .example = "feedlog scheduled list shop.feedlog orders"},
        {.name = "scheduled list",
         .summary = "Show a feed's pending requests, in the order in which they fall due",
         .example = "feedlog scheduled list shop.feedlog orders",
         .parameters = json + flags->address.parameters(Occurs::at_most_once),
         .run = [flags] { list_scheduled(*flags); }},
        {.name = "scheduled cancel",
         .summary = "Cancel a pending request",
         .example = "feedlog scheduled cancel shop.feedlog orders reminder-1042",
         .parameters = json + flags->address.parameters(Occurs::once) + std::vector{key},
         .run = [flags] { cancel_scheduled(*flags); }},
    };
}

} // namespace feedlog::tools
