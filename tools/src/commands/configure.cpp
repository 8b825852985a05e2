#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "console/reports.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include <algorithm>

namespace feedlog::tools {
namespace {

const std::string cap_name = "max-file-size";

/// A setting's name in JSON: `maxAge` for the flag `max-age`.
std::string json_name(std::string name) {
    for (std::size_t dash = name.find('-'); dash != std::string::npos; dash = name.find('-')) {
        name.erase(dash, 1);
        name[dash] = static_cast<char>(name[dash] - 'a' + 'A');
    }
    return name;
}

/// The flags that change a feed's settings, and the changes that they collect.
class SettingChanges {
public:
    template <typename Value, typename Parser>
    Parameter flag(const std::string& name, std::string value_name, std::string help,
                   Value Settings::* member, Parser parse) {
        names_.push_back(name);
        const auto read = [=, this](const std::vector<std::string>& values) {
            wanted_.*member = parse(values.front());
            wanted_.check();
            changed_.push_back(name);
        };
        return {"--" + name, std::move(value_name), std::move(help),
                read,        Occurs::at_most_once,  "A feed's settings"};
    }

    /// The two flags of the setting `webhook`.
    std::vector<Parameter> webhook_flags() {
        names_.emplace_back("webhook");
        const auto read_scheme = [this](const std::vector<std::string>& values) {
            webhook_.scheme = parse_webhook_scheme(values.front());
            changed_.emplace_back("webhook");
        };
        return in_group("A feed's settings",
                        {{"--webhook", "SCHEME", "Take signed webhooks: github, stripe or standard",
                          read_scheme},
                         {"--webhook-secret-env", "VARIABLE",
                          "The server's FEEDLOG_SECRET_* variable with their secret",
                          into(webhook_.secret_env, parse_text)}});
    }

    /// Call it once all flags are read.
    void finish() {
        require_usage(static_cast<bool>(webhook_) != webhook_.secret_env.empty(),
                      "give --webhook and --webhook-secret-env together");
        wanted_.webhook = webhook_;
        wanted_.check();
    }

    const std::vector<std::string>& names() const { return names_; }

    /// Marks a setting as changed. It is off in `wanted_`, so the patch turns it off.
    void unset(const std::string& name) {
        require_usage(std::ranges::count(changed_, name) == 0, name + " is given twice");
        changed_.push_back(name);
    }

    bool empty() const { return changed_.empty(); }

    /// The changes as a JSON Merge Patch.
    std::string patch() const {
        const boost::json::value all = boost::json::parse(to_json(wanted_));
        boost::json::object patch;
        for (const std::string& name : changed_) {
            patch[json_name(name)] = all.at(json_name(name));
        }
        return boost::json::serialize(patch);
    }

private:
    std::vector<std::string> names_;
    Settings wanted_;
    Webhook webhook_;
    std::vector<std::string> changed_;
};

struct ConfigureFlags {
    LogAddress address;
    SettingChanges changes;
    std::vector<std::string> unset;
    OpenOptions file{.upkeep = false};
    bool lift_cap = false;
    bool json = false;

    bool changes_file() const { return file.durability || file.max_file_bytes || lift_cap; }
};

template <typename AnyFeed>
void change(const AnyFeed& feed, const SettingChanges& changes) {
    const FeedInfo before = feed.exists() ? feed.info() : FeedInfo{};
    const ProgressLine line{"applying retention"};
    feed.patch_settings(changes.patch());
    const FeedInfo after = feed.info();
    if (after.settings.webhook && !before.settings.webhook) {
        print_message(
            "With a webhook, the server's other routes need a token: see `feedlog token create`.");
    }
    if (after.count < before.count) {
        print_message("Retention removed " + count_of_events(before.count - after.count) + '.');
    }
}

void configure_feed(const ConfigureFlags& flags) {
    require_usage(!flags.changes_file(),
                  "max-file-size and durability belong to the whole file, so name no feed");
    const Access access = flags.changes.empty() ? Access::read : Access::create;
    flags.address.with_feed(access, [&](const auto& feed) {
        if (!flags.changes.empty()) {
            change(feed, flags.changes);
        }
        if (const Settings settings = feed.info().settings; flags.json) {
            print(to_json(settings) + '\n');
        } else {
            print_properties(properties_of(settings));
        }
    });
}

void configure_file(ConfigureFlags& flags) {
    require_usage(flags.changes.empty(), "these settings belong to a feed, so name one");
    require_usage(!flags.address.is_remote(),
                  "name a feed: the file's own settings need the file itself, not a URL");
    require_usage(!flags.lift_cap || !flags.file.max_file_bytes, cap_name + " is given twice");
    flags.file.access = flags.changes_file() ? Access::create : Access::read;
    const Log log = Log::open(flags.address.location, flags.file);
    if (flags.lift_cap) {
        log.set_max_file_bytes(std::nullopt);
    }
    if (flags.json) {
        const LogInfo info = log.info();
        print_json({{"durability", std::string{to_string(info.durability)}},
                    {"maxFileBytes", or_null(info.max_file_bytes)}});
    } else {
        print_properties(settings_of(log.info()));
    }
}

void configure(ConfigureFlags& flags) {
    flags.changes.finish();
    for (const std::string& name : flags.unset) {
        if (name == cap_name) {
            flags.lift_cap = true;
        } else {
            flags.changes.unset(name);
        }
    }
    if (flags.address.names_feed()) {
        configure_feed(flags);
    } else {
        configure_file(flags);
    }
}

template <std::uint64_t (*parse)(const std::string&)>
std::int64_t as_limit(const std::string& text) {
    const std::uint64_t value = parse(text);
    require_usage(value <= INT64_MAX, quote(text) + " is too large");
    return static_cast<std::int64_t>(value);
}

std::vector<Parameter> feed_parameters(SettingChanges& changes) {
    return {
        changes.flag("max-events", "N", "Keep at most this many events", &Settings::max_events,
                     as_limit<parse_count>),
        changes.flag("max-bytes", "SIZE", "Keep at most this much, such as 500MB",
                     &Settings::max_bytes, as_limit<parse_positive_size>),
        changes.flag("max-age", "DURATION", "Keep events for this long, such as 30d",
                     &Settings::max_age, parse_duration),
        changes.flag("keep-unconsumed", "",
                     "Spare events that a cursor or a group is not done with",
                     &Settings::keep_unconsumed, parse_switch),
        changes.flag("compact", "", "Keep only each subject's newest event", &Settings::compact,
                     parse_switch),
        changes.flag("tombstone-age", "DURATION", "Compaction removes a DELETE event at this age",
                     &Settings::tombstone_age, parse_duration),
        changes.flag("dedup-window", "DURATION", "Append a producer's event id once in this time",
                     &Settings::dedup_window, parse_duration),
        changes.flag("stale-after", "DURATION", "The feed is stale after this long with no append",
                     &Settings::stale_after, parse_duration),
        changes.flag("max-scheduled", "N", "Let at most this many scheduled events be pending",
                     &Settings::max_scheduled, as_limit<parse_count>),
        changes.flag("compress-after", "DURATION", "Compress events once they are this old",
                     &Settings::compress_after, parse_duration),
    };
}

std::vector<Parameter> parameters(ConfigureFlags& flags) {
    auto of_feed = feed_parameters(flags.changes);
    std::ranges::move(flags.changes.webhook_flags(), std::back_inserter(of_feed));
    const std::string group = "The file's settings, with no FEED";
    const std::vector<Parameter> of_file{
        {"--" + cap_name, "SIZE", "Refuse appends at this size, such as 2GiB",
         into(flags.file.max_file_bytes, parse_size), Occurs::at_most_once, group},
        {"--durability", "disk|process", "Survive a power cut, or only a kill",
         into(flags.file.durability, parse_durability), Occurs::at_most_once, group},
    };
    auto names = flags.changes.names();
    names.push_back(cap_name);
    const Parameter unset{"--unset", "NAME", "Turn a setting off, such as max-age. May be repeated",
                          each_into(flags.unset, one_of(names)), Occurs::repeatedly};
    return std::vector{unset, json_flag(flags.json)} + of_feed + of_file +
           flags.address.parameters(Occurs::at_most_once);
}

} // namespace

Command configure_command() {
    const auto flags = std::make_shared<ConfigureFlags>();
    return {.name = "configure",
            .summary = "Show or change the settings of a feed or of the file",
            .example = "feedlog configure shop.feedlog orders --max-age 30d --compact",
            .parameters = parameters(*flags),
            .run = [flags] { configure(*flags); }};
}

} // namespace feedlog::tools
