#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "console/reports.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

namespace feedlog::tools {
namespace {

struct EraseFlags {
    LogAddress address;
    EraseOptions erase;
    std::vector<Id> ids;
    bool json = false;
};

Filter parse_erase_filter(const std::string& text) {
    Filter filter = Filter::parse(text);
    require_usage(!filter.empty(), "it tests nothing: to remove every event, use `feedlog trim`");
    return filter;
}

void erase(EraseFlags& flags) {
    EraseOptions& options = flags.erase;
    if (!flags.ids.empty()) {
        options.ids = flags.ids;
    }
    require_one_of({options.subject.has_value(), options.ids.has_value(), !options.filter.empty()},
                   "--subject, --id and --filter");
    flags.address.with_feed(flags.address.access_for(options.dry_run), [&](const auto& feed) {
        const std::uint64_t count = with_progress(
            "erasing", [&](const Control& control) { return feed.erase(options, control); });
        print_removal(flags.json, options.dry_run, options.dry_run ? "would erase" : "erased",
                      count, feed.name());
    });
}

std::vector<Parameter> parameters(EraseFlags& flags) {
    return std::vector<Parameter>{
               {"--subject", "SUBJECT", "Remove the events with this subject",
                into(flags.erase.subject, parse_text)},
               {"--id", "ID", "Remove the event with this id. May be repeated",
                each_into(flags.ids, Id::parse), Occurs::repeatedly},
               {"--filter", "JSON", "Remove the events that match",
                into(flags.erase.filter, parse_erase_filter)},
               dry_run_flag(flags.erase.dry_run),
               json_flag(flags.json),
           } +
           flags.address.parameters(Occurs::once);
}

} // namespace

Command erase_command() {
    const auto flags = std::make_shared<EraseFlags>();
    return {.name = "erase",
            .summary = "Remove chosen events, and clear their bytes from the file",
            .example = "feedlog erase shop.feedlog orders --subject customer-17",
            .parameters = parameters(*flags),
            .run = [flags] { erase(*flags); }};
}

} // namespace feedlog::tools
