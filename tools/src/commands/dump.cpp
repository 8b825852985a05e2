#include "commands/commands.hpp"
#include "console/event_printer.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "console/table.hpp"
#include "flags/log_address.hpp"
#include "flags/range_flags.hpp"
#include "flags/values.hpp"

#include <feedlog/backoff.hpp>
#include <feedlog/files.hpp>

#include <boost/json/serialize.hpp>

namespace feedlog::tools {
namespace {

struct DumpFlags {
    LogAddress address;
    RangeFlags range;
    GapFlag gap;
    std::optional<std::string> format;
    bool json = false;
    bool follow = false;
    bool segments = false;
};

void dump_events(const Readable& feed, const DumpFlags& flags) {
    const PipeWatcher pipe;
    RangeReader reader{feed,
                       flags.range.range(),
                       {.follow = flags.follow,
                        .on_gap = flags.gap.handler(),
                        .stop = pipe.closed(),
                        .on_rewind = flags.gap.rewind_handler()}};
    EventPrinter printer{flags.format.value_or("ndjson")};
    ProgressLine line{"dumping", !flags.follow && output_is_file()};
    // `--follow` retries while its server restarts. The first read is not retried, so that a wrong
    // URL fails at once.
    const BackoffOptions backoff{.on_retry = warn_of_retry};
    const auto next = [&] { return reader.next(); };
    if (flags.follow) {
        feed.read({.limit = 1});
    }
    while (const auto batch = flags.follow ? with_retries(backoff, pipe.closed(), next) : next()) {
        if (!printer.print(*batch)) {
            return;
        }
        line.progress().done += batch->size();
    }
    printer.finish();
}

std::string to_json(const SegmentInfo& segment) {
    return boost::json::serialize(boost::json::object{{"after", to_string(segment.after)},
                                                      {"through", to_string(segment.through)},
                                                      {"count", segment.count},
                                                      {"bytes", segment.stored_bytes},
                                                      {"lost", segment.lost}});
}

void dump_segments(const Feed& feed, const std::string& format) {
    Table table{{"AFTER"}, {"THROUGH"}, {"EVENTS", Align::right}, {"BYTES", Align::right}};
    JsonList list{format == "json"};
    for (auto page = segments(feed); !page.empty(); page = segments(feed, page.back().through)) {
        for (const SegmentInfo& segment : page) {
            if (format == "table") {
                table.add({to_string(segment.after), to_string(segment.through),
                           segment.lost ? "lost" : std::to_string(segment.count),
                           std::to_string(segment.stored_bytes)});
            } else {
                list.add(to_json(segment));
            }
        }
        if (!print(table.take() + list.take())) {
            return;
        }
    }
    print(list.ending());
}

void dump(DumpFlags& flags) {
    require_usage(!flags.json || !flags.format, "give --json or --format, not both");
    if (flags.json) {
        flags.format = "json";
    }
    if (flags.segments) {
        require_usage(!flags.address.is_remote(), "--segments needs the file itself, not a URL");
        require_usage(!flags.follow && !flags.range.is_given(),
                      "--segments shows the whole feed, so it takes no range and no --follow");
        dump_segments(flags.address.feed_in(open_log(flags.address.location, Access::read)),
                      flags.format.value_or("table"));
        return;
    }
    require_usage(!flags.follow || flags.format != "json",
                  "--follow would never finish a JSON array: use --format ndjson");
    flags.address.with_feed(Access::read, [&](const Readable& feed) { dump_events(feed, flags); });
}

std::vector<Parameter> parameters(DumpFlags& flags) {
    return std::vector<Parameter>{
               {"--format", "ndjson|json|table", "One event a line (default), an array, or a table",
                into(flags.format, one_of({"ndjson", "json", "table"}))},
               {"--json", "", "The same as --format json", into(flags.json, parse_switch)},
               {"--follow", "", "Go on printing events as they arrive",
                into(flags.follow, parse_switch)},
               flags.gap.parameter(),
               {"--segments", "", "Show how the feed is stored, in place of its events",
                into(flags.segments, parse_switch)},
           } +
           flags.range.parameters() + flags.address.parameters(Occurs::at_most_once);
}

} // namespace

Command dump_command() {
    const auto flags = std::make_shared<DumpFlags>();
    return {.name = "dump",
            .summary = "Print a feed's events, oldest first",
            .example = "feedlog dump shop.feedlog orders --since 15m --format table",
            .parameters = parameters(*flags),
            .run = [flags] { dump(*flags); }};
}

} // namespace feedlog::tools
