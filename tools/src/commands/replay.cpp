#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "flags/log_address.hpp"
#include "flags/range_flags.hpp"
#include "flags/values.hpp"

#include <feedlog/http/replay.hpp>
#include <feedlog/text.hpp>

#include <charconv>
#include <cmath>
#include <cstdlib>

namespace feedlog::tools {
namespace {

struct ReplayFlags {
    LogAddress source;
    RangeFlags range;
    GapFlag gap;
    std::string to;
    std::optional<ContentMode> mode;
    http::DeliveryOptions delivery;
    std::vector<std::pair<std::string, std::string>> secret_headers;
    std::optional<Duration> timeout;
    http::ReplayOptions options;
    bool dry_run = false;
    bool json = false;
};

std::pair<std::string, std::string> parse_header(const std::string& text) {
    const std::size_t colon = text.find(':');
    // The text may be a secret, so the message does not repeat it.
    require_usage(colon != std::string::npos, "write a header as 'Name: value'");
    const std::size_t value = std::min(text.find_first_not_of(" \t", colon + 1), text.size());
    return {text.substr(0, colon), text.substr(value)};
}

/// The name may be a secret that was given by mistake, so the message does not repeat it.
std::string read_variable(const std::string& name) {
    const char* const value = ::secure_getenv(name.c_str());
    std::string secret = value == nullptr ? "" : value;
    require_usage(!secret.empty(), "the variable is not set, or is empty");
    return secret;
}

std::pair<std::string, std::string> read_secret_header(const std::string& text) {
    const SecretHeader header = parse_secret_header(text);
    return {header.name, read_variable(header.variable)};
}

Duration parse_timeout(const std::string& text) {
    const Duration timeout = parse_duration(text);
    require_usage(timeout > Duration{} && timeout <= std::chrono::days{1},
                  "it must be above zero and at most a day");
    return timeout;
}

double parse_factor(const std::string& text) {
    double number = 0;
    const char* const end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
    require_usage(end == text.data() + text.size() && std::isfinite(number) && number > 0,
                  quote(text) + " is not a number above zero, such as 100 or 0.5");
    return number;
}

/// `--token` goes to the source if that is a server, and otherwise to the target. `FEEDLOG_TOKEN`
/// never goes to the target, which may belong to a third party.
http::HttpReceiver receiver_at_url(const ReplayFlags& flags) {
    require_usage(flags.delivery.feed.empty() || !is_feed_url(flags.to),
                  "the URL of --to names a feed, so leave out --to-feed");
    http::DeliveryOptions options = flags.delivery;
    options.mode = flags.mode.value_or(ContentMode::structured);
    options.remote = {.token = flags.source.is_remote() ? "" : flags.source.remote.token,
                      .ca_cert = flags.source.remote.ca_cert};
    options.remote.timeout = flags.timeout.value_or(options.remote.timeout);
    std::ranges::copy(flags.secret_headers, std::back_inserter(options.headers));
    return http::HttpReceiver{flags.to, std::move(options)};
}

std::uint64_t send(const Readable& source, const std::string& name, const ReplayFlags& flags,
                   const http::ReplayOptions& options) {
    const auto endpoint =
        http::is_url(flags.to) ? std::optional{receiver_at_url(flags)} : std::nullopt;
    // This throws for a missing source, before the target file is created.
    source.read({.after = options.range.after, .limit = 1});
    ProgressLine line{flags.dry_run ? "counting" : "replaying"};
    if (flags.dry_run) {
        return http::count_replay(source, options, line.control());
    }
    if (!endpoint) {
        const std::string& feed = flags.delivery.feed.empty() ? name : flags.delivery.feed;
        std::error_code ignored;
        const Feed target = open_log(flags.to, Access::create).feed(feed);
        require_usage(!flags.delivery.feed.empty() ||
                          !std::filesystem::equivalent(flags.to, flags.source.location, ignored),
                      "--to names the source itself: to append the events to the same feed again, "
                      "name it with --to-feed");
        return http::replay(source, http::FeedReceiver{target, flags.delivery.keep_ids}, options,
                            line.control());
    }
    try {
        return http::replay(source, *endpoint, options, line.control());
    } catch (const Error& failure) {
        // Dropping the error code makes any refusal by the target exit with 1, not as bad usage.
        throw std::runtime_error{failure.what()};
    }
}

std::uint64_t send_from_source(const ReplayFlags& flags, http::Unstored& unstored) {
    http::ReplayOptions options = flags.options;
    options.range = flags.range.range();
    options.on_skipped = [&](std::size_t count) { unstored.skipped += count; };
    options.on_duplicates = [&](std::size_t count) { unstored.duplicates += count; };
    options.on_gap = flags.gap.handler();
    options.on_rewind = flags.gap.rewind_handler();
    options.backoff.on_retry = warn_of_retry;
    if (options.cursor.empty()) {
        return flags.source.with_feed(Access::read, [&](const auto& feed) {
            return send(feed, feed.name(), flags, options);
        });
    }
    return flags.source.with_log_and_feed(flags.dry_run ? Access::read : Access::write,
                                          [&](const auto& log, const auto& feed) {
                                              const auto cursors = log.cursors();
                                              options.cursors = &cursors;
                                              return send(feed, feed.name(), flags, options);
                                          });
}

void replay(const ReplayFlags& flags) {
    require_usage(http::is_url(flags.to) || (!flags.mode && flags.delivery.headers.empty()),
                  "--mode and --header are for a URL, but --to names a file");
    require_usage(
        http::is_url(flags.to) ||
            (flags.secret_headers.empty() && !flags.delivery.signing_secret && !flags.timeout),
        "--header-from-env, --sign-from-env and --timeout are for a URL, but --to names a file");
    http::Unstored unstored;
    const std::uint64_t sent = send_from_source(flags, unstored);
    const auto [skipped, duplicates] = unstored;
    const std::uint64_t count = sent - skipped - duplicates;
    if (skipped > 0) {
        warn("the target did not store " + count_of_events(skipped) +
             ", since it has removed the range of their ids: to restore them, use a new feed");
    }
    const std::string repeats =
        duplicates == 0 ? "" : ", " + count_of(duplicates, "duplicate") + " already there";
    print_result(
        flags.json, {{"replayed", count}, {"duplicates", duplicates}, {"dryRun", flags.dry_run}},
        (flags.dry_run ? "would replay " : "replayed ") + count_of_events(count) + repeats);
}

std::vector<Parameter> parameters(ReplayFlags& flags) {
    return std::vector<Parameter>{
               {"--to", "TARGET", "A URL to POST to, or a log, which is created if need be",
                into(flags.to, parse_text), Occurs::once},
               {"--to-feed", "FEED",
                "The feed in that log or server (a log's default: the same name)",
                into(flags.delivery.feed, parse_feed_name)},
               {"--mode", "MODE", "structured (default), binary or batch",
                into(flags.mode, parse_mode)},
               {"--header", "'NAME: VALUE'", "Send this header to the target. It may be repeated",
                each_into(flags.delivery.headers, parse_header), Occurs::repeatedly},
               {"--header-from-env", "NAME=VARIABLE", "The same, with the value of this variable",
                each_into(flags.secret_headers, read_secret_header), Occurs::repeatedly},
               {"--sign-from-env", "VARIABLE",
                "Sign as Standard Webhooks, with the secret in this variable",
                into(flags.delivery.signing_secret, read_variable)},
               {"--timeout", "DURATION", "How long the target may take to respond (default 30s)",
                into(flags.timeout, parse_timeout)},
               {"--rate", "N", "Send at most N events a second",
                into(flags.options.rate, parse_factor)},
               {"--speed", "X", "Keep the pace at which they were appended, X times as fast",
                into(flags.options.speed, parse_factor)},
               {"--keep-ids", "", "Import, so that the target keeps the ids and skips repeats",
                into(flags.delivery.keep_ids, parse_switch)},
               {"--cursor", "NAME",
                "Keep progress in this cursor of the source, and resume from it",
                into(flags.options.cursor, parse_consumer_name)},
               {"--dry-run", "", "Only count the events", into(flags.dry_run, parse_switch)},
               flags.gap.parameter(),
               {"--json", "", "Print the summary as JSON", into(flags.json, parse_switch)},
           } +
           flags.range.parameters() + flags.source.parameters(Occurs::at_most_once);
}

} // namespace

Command replay_command() {
    const auto flags = std::make_shared<ReplayFlags>();
    return {.name = "replay",
            .summary = "Send a feed's events again, in order, to a URL or another log",
            .example = "feedlog replay shop.feedlog orders --since 2h --to "
                       "http://localhost:8080/events --cursor redo",
            .parameters = parameters(*flags),
            .run = [flags] { replay(*flags); }};
}

} // namespace feedlog::tools
