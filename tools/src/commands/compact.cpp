#include "commands/commands.hpp"
#include "commands/paging.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

#include <feedlog/files.hpp>
#include <feedlog/text.hpp>
#include <feedlog/tidy.hpp>

#include <fmt/format.h>

namespace feedlog::tools {
namespace {

struct CompactFlags {
    LogAddress address;
    TidyOptions tidy;
    std::optional<std::string> output;
    bool no_shrink = false;
    bool json = false;
};

/// Sizes before and after.
using Sizes = std::pair<std::uint64_t, std::uint64_t>;

struct CompactResult {
    Tidied removed;
    std::optional<Sizes> length{};  ///< If a file was rewritten.
    std::optional<Sizes> on_disk{}; ///< If it was shrunk in any way.
};

void report(const CompactResult& result, const CompactFlags& flags) {
    const auto [trimmed, compacted] = result.removed;
    if (flags.json) {
        print_json({{"trimmed", trimmed},
                    {"compacted", compacted},
                    {"bytesBefore", or_null(result.length, std::mem_fn(&Sizes::first))},
                    {"bytesAfter", or_null(result.length, std::mem_fn(&Sizes::second))},
                    {"diskBytesBefore", or_null(result.on_disk, std::mem_fn(&Sizes::first))},
                    {"diskBytesAfter", or_null(result.on_disk, std::mem_fn(&Sizes::second))},
                    {"dryRun", flags.tidy.dry_run}});
        return;
    }
    print(fmt::format("{} {} by retention and {}{} by subject\n",
                      flags.tidy.dry_run ? "would remove" : "removed", count_of_events(trimmed),
                      flags.tidy.dry_run && trimmed > 0 && compacted > 0 ? "up to " : "",
                      compacted));
    if (result.length) {
        print(fmt::format("{} {}: {}, from {}\n", flags.output ? "wrote" : "rewrote",
                          printable(flags.output.value_or(flags.address.location)),
                          format_size(result.length->second), format_size(result.length->first)));
    } else if (result.on_disk) {
        print(fmt::format("the file takes {} on disk, from {}\n",
                          format_size(result.on_disk->second), format_size(result.on_disk->first)));
    }
}

Tidied tidy_file(const std::string& path, const TidyOptions& options) {
    ProgressLine line{"compacting"};
    return tidy(open_log(path, options.dry_run ? Access::read : Access::write), options,
                line.control());
}

std::uint64_t shrink_file(const std::string& path) {
    ProgressLine line{"rewriting"};
    shrink(path, line.control());
    return std::filesystem::file_size(path);
}

/// Returns nothing if the file is in use, has another name, or there is no room for a copy.
std::optional<std::uint64_t> try_to_rewrite(const std::string& path) try {
    return shrink_file(path);
} catch (const Error& error) {
    if (error.code() != ErrorCode::busy && error.code() != ErrorCode::no_space &&
        error.code() != ErrorCode::conflict) {
        throw;
    }
    return std::nullopt;
}

void compact_in_place(const CompactFlags& flags) {
    const std::string& path = flags.address.location;
    const auto info = [&] { return open_log(path, Access::read).info(); };
    const LogInfo before = info();
    CompactResult result{tidy_file(path, flags.tidy)};
    if (flags.no_shrink || flags.tidy.dry_run) {
        report(result, flags);
        return;
    }
    try {
        // This comes first, since the space that it returns may be what a copy needs.
        with_progress("shrinking", [&](const Control& control) {
            shrink(open_log(path, Access::write), control);
        });
        if (const auto length = try_to_rewrite(path)) {
            result.length = {before.file_bytes, *length};
        }
    } catch (const Error& error) {
        report(result, flags);
        throw Error{error.code(), std::string{"the file was not fully shrunk: "} + error.what()};
    }
    result.on_disk = {before.disk_bytes, info().disk_bytes};
    report(result, flags);
}

/// The original is only read, so it may be in use, and it keeps every event.
void compact_a_copy(const CompactFlags& flags) {
    const std::string& copy = *flags.output;
    const Log original = open_log(flags.address.location, Access::read);
    if (flags.address.feed) {
        // This throws for a missing feed, before the copy is made.
        flags.address.feed_in(original).info();
    }
    with_progress("copying",
                  [&](const Control& control) { copy_to_replace(original, copy, control); });
    const auto free_bytes = [&] { return open_log(copy, Access::read).info().free_bytes; };
    const std::uint64_t free_before = free_bytes();
    const Tidied removed = tidy_file(copy, flags.tidy);
    const bool changed = removed.trimmed + removed.compacted > 0 || free_bytes() > free_before;
    report({removed, Sizes{original.info().file_bytes,
                           changed ? shrink_file(copy) : std::filesystem::file_size(copy)}},
           flags);
}

/// A server applies retention by itself, so only compaction by subject is requested.
Tidied compact_remotely(const CompactFlags& flags) {
    const ProgressLine line{"compacting"};
    Tidied removed;
    const auto compact_feed = [&](const http::RemoteFeed& feed, const FeedInfo& info) {
        removed.compacted += flags.tidy.by_subject || info.settings.compact ? feed.compact() : 0;
    };
    if (flags.address.names_feed()) {
        const http::RemoteFeed feed = flags.address.remote_feed();
        compact_feed(feed, feed.info());
    } else {
        const http::RemoteLog log = flags.address.remote_log();
        for_each_feed(log, [&](const FeedInfo& info) { compact_feed(log.feed(info.name), info); });
    }
    return removed;
}

/// The admin of one feed may compact that feed, but not shrink the file.
std::optional<Sizes> shrink_remotely(const LogAddress& address) try {
    const ProgressLine line{"shrinking"};
    const auto [before, after] =
        (address.names_feed() ? address.remote_feed().log() : address.remote_log()).shrink();
    return Sizes{before, after};
} catch (const Error& error) {
    if (error.code() != ErrorCode::denied || !address.names_feed()) {
        throw;
    }
    print_message("The file was not shrunk: that needs the scope admin on all feeds.");
    return std::nullopt;
}

void compact(CompactFlags& flags) {
    flags.tidy.feed = flags.address.feed;
    require_usage(!flags.tidy.by_subject || flags.address.names_feed(),
                  "--by-subject removes events for good, so name the feed");
    require_usage(!flags.output || !flags.no_shrink, "give --output or --no-shrink, not both");
    if (flags.address.is_remote()) {
        require_usage(!flags.output && !flags.tidy.dry_run,
                      "--output and --dry-run need the file itself, not a URL");
        const Tidied removed = compact_remotely(flags);
        report({removed, {}, flags.no_shrink ? std::nullopt : shrink_remotely(flags.address)},
               flags);
    } else if (flags.output && !flags.tidy.dry_run) {
        compact_a_copy(flags);
    } else {
        compact_in_place(flags);
    }
}

std::vector<Parameter> parameters(CompactFlags& flags) {
    return std::vector<Parameter>{
               {"--by-subject", "",
                "Keep only each subject's newest event, whatever FEED's settings",
                into(flags.tidy.by_subject, parse_switch)},
               {"--no-shrink", "", "Only remove events, and do not shrink the file",
                into(flags.no_shrink, parse_switch)},
               {"--output", "NEW", "Compact a copy under this name, and leave FILE as it is",
                into(flags.output, parse_new_file)},
               dry_run_flag(flags.tidy.dry_run),
               json_flag(flags.json),
           } +
           flags.address.parameters(Occurs::at_most_once);
}

} // namespace

Command compact_command() {
    const auto flags = std::make_shared<CompactFlags>();
    return {.name = "compact",
            .summary = "Apply retention and compaction, then shrink the file",
            .example = "feedlog compact shop.feedlog customers --by-subject",
            .parameters = parameters(*flags),
            .run = [flags] { compact(*flags); }};
}

} // namespace feedlog::tools
