#include "commands/commands.hpp"
#include "console/progress_line.hpp"
#include "console/reports.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

namespace feedlog::tools {
namespace {

struct TrimFlags {
    LogAddress address;
    TrimOptions trim;
    bool json = false;
};

void trim(const TrimFlags& flags) {
    const auto& [through, before, keep, dry_run] = flags.trim;
    require_one_of({through.has_value(), before.has_value(), keep.has_value()},
                   "--through, --before and --keep");
    flags.address.with_feed(flags.address.access_for(dry_run), [&](const auto& feed) {
        const auto work = [&](const Control&) { return feed.trim(flags.trim); };
        print_removal(flags.json, flags.trim.dry_run, flags.trim.dry_run ? "would trim" : "trimmed",
                      with_progress("trimming", work), feed.name());
    });
}

std::vector<Parameter> parameters(TrimFlags& flags) {
    return std::vector<Parameter>{
               {"--through", "ID", "Remove the events up to and with this id",
                into(flags.trim.through, Id::parse)},
               {"--before", "TIME", "Remove those appended before a time, a date, or an age: 30d",
                into(flags.trim.before, parse_time_or_age)},
               {"--keep", "N", "Remove all but the newest N", into(flags.trim.keep, parse_count)},
               dry_run_flag(flags.trim.dry_run),
               json_flag(flags.json),
           } +
           flags.address.parameters(Occurs::once);
}

} // namespace

Command trim_command() {
    const auto flags = std::make_shared<TrimFlags>();
    return {.name = "trim",
            .summary = "Remove a feed's oldest events, whatever cursors say",
            .example = "feedlog trim shop.feedlog orders --before 30d",
            .parameters = parameters(*flags),
            .run = [flags] { trim(*flags); }};
}

} // namespace feedlog::tools
