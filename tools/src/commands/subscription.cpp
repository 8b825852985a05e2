#include "commands/commands.hpp"
#include "commands/paging.hpp"
#include "console/output.hpp"
#include "console/reports.hpp"
#include "flags/log_address.hpp"
#include "flags/range_flags.hpp"
#include "flags/values.hpp"

#include <feedlog/http/subscriptions.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::tools {
namespace {

using http::SubscriptionStatus;

struct SubscriptionFlags {
    LogAddress address;
    std::optional<std::string> name;
    std::string from;
    std::string to;
    Subscription subscription;
    RangeFlags range;
    GapFlag gap;
    AddOptions add;
    bool stopped = false;
    SeekTarget target;
    bool json = false;
};

std::string parse_subscription_name(const std::string& text) {
    check_name("subscription", text);
    return text;
}

std::string state_of(const SubscriptionStatus& status) {
    return std::string{to_string(status.state)} +
           (status.desired_running && !status.has_runner ? " (no runner)" : "");
}

std::vector<std::string> status_row(const SubscriptionStatus& status) {
    return {status.name,
            status.from,
            status.to,
            status.desired_running ? "running" : "stopped",
            state_of(status),
            status.fresh ? (*status.fresh ? "yes" : "no") : "-",
            status.position.is_oldest() ? "-" : to_string(status.position),
            status.lag ? std::to_string(*status.lag) : "-",
            status.last_event_at ? format_time(*status.last_event_at) : "never",
            status.last_error.value_or("-")};
}

http::RemoteSubscriptions remote_subscriptions(const LogAddress& address) {
    return http::RemoteSubscriptions{address.server_url(), address.remote_options()};
}

std::vector<SubscriptionStatus> statuses_of(const SubscriptionFlags& flags) {
    if (flags.address.is_remote()) {
        const auto remote = remote_subscriptions(flags.address);
        return flags.name ? std::vector{remote.status(*flags.name)} : remote.list();
    }
    const Log log = open_log(flags.address.location, Access::read);
    return flags.name ? std::vector{http::subscription_status(log, *flags.name)}
                      : http::subscription_statuses(log);
}

void list_subscriptions(const SubscriptionFlags& flags) {
    const Table table{{"NAME"},       {"FROM"},      {"TO"},       {"DESIRED"},
                      {"STATE"},      {"FRESH"},     {"POSITION"}, {"LAG", Align::right},
                      {"LAST EVENT"}, {"LAST ERROR"}};
    print_list(flags.json, statuses_of(flags), table, status_row, "There are no subscriptions.");
}

void report_change(const SubscriptionFlags& flags, std::string_view done) {
    print(flags.json ? to_json(statuses_of(flags).at(0)) + '\n'
                     : fmt::format("{} {}\n", done, quote(*flags.name)));
}

void add_subscription(SubscriptionFlags& flags) {
    const bool pulls = http::is_url(flags.from);
    require_usage(pulls != http::is_url(flags.to),
                  "of --from and --to, one must be a URL that starts with http:// or https://, and "
                  "the other a feed's name");
    Subscription& subscription = flags.subscription;
    subscription.direction = pulls ? Direction::pull : Direction::push;
    subscription.feed = pulls ? flags.to : flags.from;
    subscription.url = pulls ? flags.from : flags.to;
    subscription.name = *(flags.name = flags.name.value_or(subscription.feed));
    subscription.filter = flags.range.range().filter;
    subscription.stop_on_gap = flags.gap.stops();
    subscription.running = !flags.stopped;
    if (!subscription.ca_cert.empty()) {
        // The server that runs the subscription may have another working directory.
        subscription.ca_cert = std::filesystem::absolute(subscription.ca_cert);
    }
    // A subscription that is refused must not leave a new, empty log behind.
    http::check_subscription(subscription);
    const Log log = open_log(flags.address.location, Access::create);
    log.subscriptions().add(subscription, flags.add);
    if (!log.feed(subscription.feed).exists()) {
        warn("the feed " + quote(subscription.feed) + " does not exist yet");
    }
    report_change(flags, "added");
}

/// `change` takes `Subscriptions` or `RemoteSubscriptions`.
template <class Change>
void change_subscription(const SubscriptionFlags& flags, std::string_view done,
                         const Change& change) {
    if (flags.address.is_remote()) {
        change(remote_subscriptions(flags.address));
    } else {
        change(open_log(flags.address.location, Access::write).subscriptions());
    }
    report_change(flags, done);
}

void restart_subscription(const SubscriptionFlags& flags) {
    change_subscription(flags,
                        statuses_of(flags).at(0).desired_running ? "restarted" : "left stopped",
                        [&](const auto& all) { all.restart(*flags.name); });
}

/// The source of a pull is not asked, since only the runner has its credentials. An id starts with
/// its time, unless the source is another kind of server.
Position position_for(const Log& log, const SubscriptionStatus& status, const SeekTarget& target) {
    if (!status.position.is_oldest() && !status.position.id()) {
        return target.position;
    }
    if (!target.time) {
        // A mistyped time would pass for the id of another kind of server.
        const std::string text = to_string(target.position);
        if (text.find(':') != std::string::npos &&
            text.find_first_not_of("0123456789-+:.TZ ") == std::string::npos &&
            text.find('-') == 4) {
            parse_time(text);
        }
        return target.position;
    }
    if (status.direction == Direction::push) {
        return position_at(log.feed(status.feed()), *target.time);
    }
    const std::int64_t ms = target.time->time_since_epoch().count();
    return ms > 0 ? Id{static_cast<std::uint64_t>(ms) - 1, UINT64_MAX} : Id{};
}

void seek_subscription(const SubscriptionFlags& flags) {
    const SubscriptionStatus old = statuses_of(flags).at(0);
    const Position& before = old.position;
    const Log log = open_log(flags.address.location, Access::write);
    log.subscriptions().seek(*flags.name, position_for(log, old, flags.target));
    const http::SubscriptionStatus status = statuses_of(flags).at(0);
    print(flags.json ? to_json(status) + '\n'
                     : fmt::format("moved {} from {} to {}\n", quote(*flags.name), in_words(before),
                                   in_words(status.position)));
}

void remove_subscription(const SubscriptionFlags& flags) {
    if (!open_log(flags.address.location, Access::write).subscriptions().remove(*flags.name)) {
        throw Error{ErrorCode::not_found,
                    "the subscription " + quote(*flags.name) + " does not exist"};
    }
    print_result(flags.json, {{"removed", 1}}, "removed " + quote(*flags.name));
}

std::vector<Parameter> definition(SubscriptionFlags& flags) {
    Subscription& subscription = flags.subscription;
    return std::vector<Parameter>{
               {"--from", "URL|FEED", "The feed to pull, or this log's feed to push",
                into(flags.from, parse_text), Occurs::once},
               {"--to", "FEED|URL", "This log's feed to pull into, or the endpoint to push to",
                into(flags.to, parse_text), Occurs::once},
               {"--keep-ids", "", "Keep the ids. A feed that is pulled into refuses other writers",
                into(subscription.keep_ids, parse_switch)},
               {"--mode", "MODE", "How to push: structured (default), binary or batch",
                into(subscription.mode, parse_mode)},
               {"--header-from-env", "NAME=VARIABLE",
                "Send a header from the server's FEEDLOG_SECRET_* variable. May be repeated",
                each_into(subscription.headers, parse_secret_header), Occurs::repeatedly},
               {"--ca-cert", "FILE.pem", "The authorities to trust, in place of the system's",
                into(subscription.ca_cert, parse_text)},
               {"--stale-after", "DURATION", "It counts as fresh for this long after an event",
                into(subscription.stale_after, parse_duration)},
               {"--max-backoff", "DURATION", "The longest pause between attempts (default 30s)",
                into(subscription.max_backoff, parse_duration)},
               {"--dead-letter", "FEED", "Put refused and invalid events there, and go on",
                into(subscription.dead_letter, parse_feed_name)},
               {"--max-attempts", "N", "A push also puts there an event that has failed N times",
                into(subscription.max_attempts, parse_positive_count)},
               {"--sign-from-env", "VARIABLE",
                "Sign a push as Standard Webhooks, with the server's FEEDLOG_SECRET_* variable",
                into(subscription.sign_from_env, parse_text)},
               {"--timeout", "DURATION",
                "How long the other side may take to respond (default 30s)",
                into(subscription.timeout, parse_duration)},
               flags.gap.parameter(),
               {"--stopped", "", "Add it without starting it", into(flags.stopped, parse_switch)},
               {"--replace", "",
                "Replace one of this name, and keep its position and whether it runs",
                into(flags.add.replace, parse_switch)},
           } +
           flags.range.filter_parameters();
}

} // namespace

std::vector<Command> subscription_commands() {
    const auto flags = std::make_shared<SubscriptionFlags>();
    const auto name = [&](const char* help, Occurs occurs) {
        return std::vector<Parameter>{
            {"NAME", "", help, into(flags->name, parse_subscription_name), occurs}};
    };
    const auto named = name("The subscription", Occurs::once);
    const auto on_file =
        std::vector{json_flag(flags->json), local_file_operand(flags->address.location)};
    const auto anywhere = std::vector{json_flag(flags->json)} + flags->address.log_parameters();
    const Parameter id{
        "ID", "",
        "The last event that counts as done, `oldest`, `tip` for a push, or a time to go on from",
        into(flags->target, parse_seek_target), Occurs::once};
    return {
        {.name = "subscription",
         .summary = "Have a server pull a feed from a URL, or push one to a URL",
         .example = "feedlog subscription list shop.feedlog"},
        {.name = "subscription add",
         .summary = "Add a subscription, which any server of the file then runs",
         .example = "feedlog subscription add copy.feedlog eu --from "
                    "http://127.0.0.1:7420/feeds/orders --to orders --keep-ids",
         .parameters = definition(*flags) + on_file +
                       name("The subscription (default: its feed's name)", Occurs::at_most_once),
         .run = [flags] { add_subscription(*flags); }},
        {.name = "subscription list",
         .summary = "Show what should run, what does, and whether events flow",
         .example = "feedlog subscription list shop.feedlog",
         .parameters = anywhere + name("Only this subscription", Occurs::at_most_once),
         .run = [flags] { list_subscriptions(*flags); }},
        {.name = "subscription start",
         .summary = "Have a subscription run, from where it stands",
         .example = "feedlog subscription start shop.feedlog eu",
         .parameters = anywhere + named,
         .run =
             [flags] {
                 change_subscription(*flags, "started",
                                     [&](const auto& all) { all.start(*flags->name); });
             }},
        {.name = "subscription stop",
         .summary = "Stop a subscription until it is started again",
         .example = "feedlog subscription stop shop.feedlog eu",
         .parameters = anywhere + named,
         .run =
             [flags] {
                 change_subscription(*flags, "stopped",
                                     [&](const auto& all) { all.stop(*flags->name); });
             }},
        {.name = "subscription restart",
         .summary = "Have a running subscription try again now",
         .example = "feedlog subscription restart shop.feedlog eu",
         .parameters = anywhere + named,
         .run = [flags] { restart_subscription(*flags); }},
        {.name = "subscription seek",
         .summary = "Move a subscription's cursor, so that it goes on after an id or from a time",
         .example = "feedlog subscription seek shop.feedlog eu 1766656800123-0",
         .parameters = on_file + named + std::vector{id},
         .run = [flags] { seek_subscription(*flags); }},
        {.name = "subscription remove",
         .summary = "Remove a subscription and its cursor. A mirror becomes an ordinary feed",
         .example = "feedlog subscription remove shop.feedlog eu",
         .parameters = on_file + named,
         .run = [flags] { remove_subscription(*flags); }},
    };
}

} // namespace feedlog::tools
