#include "base/secret_variable.hpp"

#include <feedlog/error.hpp>
#include <feedlog/settings.hpp>
#include <feedlog/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

#include <array>

namespace feedlog {

namespace {

namespace json = boost::json;

/// Calls `visit` with the JSON name and the member of each setting.
void each_setting(auto& settings, const auto& visit) {
    visit("maxEvents", settings.max_events);
    visit("maxBytes", settings.max_bytes);
    visit("maxAge", settings.max_age);
    visit("keepUnconsumed", settings.keep_unconsumed);
    visit("compact", settings.compact);
    visit("tombstoneAge", settings.tombstone_age);
    visit("dedupWindow", settings.dedup_window);
    visit("staleAfter", settings.stale_after);
    visit("maxScheduled", settings.max_scheduled);
    visit("compressAfter", settings.compress_after);
    visit("webhook", settings.webhook);
}

Error bad_setting(std::string_view name, std::string_view problem) {
    return {ErrorCode::invalid_argument, fmt::format("the setting {} {}", name, problem)};
}

void read_setting(std::string_view name, const json::value& value,
                  std::optional<std::int64_t>& setting) {
    boost::system::error_code failure;
    setting = value.to_number<std::int64_t>(failure);
    if (failure) {
        throw bad_setting(name, "must be a whole number below 2^63, such as 1000");
    }
}

void read_setting(std::string_view name, const json::value& value,
                  std::optional<Duration>& setting) {
    if (!value.is_string()) {
        throw bad_setting(name, R"(must be a duration in a string, such as "30s" or "7d")");
    }
    try {
        setting = parse_duration(value.get_string());
    } catch (const Error& error) {
        throw bad_setting(name, std::string{"is wrong: "} + error.what());
    }
}

void read_setting(std::string_view name, const json::value& value, bool& setting) {
    if (!value.is_bool()) {
        throw bad_setting(name, "must be true or false");
    }
    setting = value.get_bool();
}

void read_setting(std::string_view name, const json::value& value, Webhook& setting) {
    const auto text = [&](std::string_view member) {
        const json::value* const found =
            value.is_object() ? value.get_object().if_contains(member) : nullptr;
        if (found == nullptr || !found->is_string() || value.get_object().size() != 2) {
            throw bad_setting(
                name, R"(must be such as {"scheme":"github","secretEnv":"FEEDLOG_SECRET_X"})");
        }
        return std::string{found->get_string()};
    };
    setting = {parse_webhook_scheme(text("scheme")), text("secretEnv")};
}

/// Takes the settings that this release knows out of `members`, and into `settings`.
Settings take_settings(json::object& members, Settings settings = {}) {
    each_setting(settings, [&](const char* name, auto& setting) {
        if (const auto* value = members.if_contains(name)) {
            setting = {};
            if (!value->is_null()) {
                read_setting(name, *value, setting);
            }
        }
        members.erase(name);
    });
    return settings;
}

/// Nothing for a member that is missing or null.
template <class Parse>
auto parse_member(const json::object& object, const char* name, const Parse& parse) {
    const auto* value = object.if_contains(name);
    return value && !value->is_null() ? std::optional{parse(value->as_string())} : std::nullopt;
}

json::value to_value(std::integral auto value) {
    return value;
}

json::value to_value(Duration duration) {
    return json::string{format_duration(duration)};
}

json::value to_value(Time time) {
    return json::string{format_time(time)};
}

json::value to_value(Id id) {
    return json::string{to_string(id)};
}

json::value to_value(const Webhook& webhook) {
    if (!webhook) {
        return nullptr;
    }
    return json::object{{"scheme", to_string(webhook.scheme)}, {"secretEnv", webhook.secret_env}};
}

template <class T>
json::value to_value(const std::optional<T>& value) {
    return value ? to_value(*value) : json::value{};
}

json::object to_object(const Settings& settings) {
    json::object object;
    each_setting(settings,
                 [&](const char* name, const auto& setting) { object[name] = to_value(setting); });
    return object;
}

} // namespace

std::string_view to_string(WebhookScheme scheme) {
    constexpr auto names =
        std::to_array<std::string_view>({"none", "github", "stripe", "standard"});
    return names.at(static_cast<std::size_t>(scheme));
}

WebhookScheme parse_webhook_scheme(std::string_view text) {
    using enum WebhookScheme;
    for (const WebhookScheme scheme : {github, stripe, standard}) {
        if (text == to_string(scheme)) {
            return scheme;
        }
    }
    throw Error{ErrorCode::invalid_argument,
                "a webhook's scheme is github, stripe or standard, not " + quote(text)};
}

Settings Settings::from_json(std::string_view json) {
    return Settings{}.patched(json);
}

Settings Settings::patched(std::string_view json) const {
    boost::system::error_code failure;
    json::value document = json::parse(json, failure);
    if (!document.is_object()) {
        throw Error{ErrorCode::invalid_argument,
                    R"(settings must be a JSON object, such as {"maxEvents":1000})" +
                        (failure ? ": " + failure.message() : "")};
    }
    json::object& members = document.get_object();
    const Settings settings = take_settings(members, *this);
    if (!members.empty()) {
        std::string names;
        each_setting(settings, [&](const char* name, const auto&) {
            names += (names.empty() ? "" : ", ") + std::string{name};
        });
        throw bad_setting(quote(members.begin()->key()), "is unknown: there are " + names);
    }
    settings.check();
    return settings;
}

void Settings::check() const {
    each_setting(*this, []<class T>(const char* name, const T& setting) {
        if constexpr (std::is_same_v<T, Webhook>) {
            // What was given may be the secret itself, so the message does not repeat it.
            if (setting != Webhook{} && (!setting || !is_secret_variable(setting.secret_env))) {
                throw bad_setting(name, "needs a scheme, and the name of a variable that starts "
                                        "with FEEDLOG_SECRET_");
            }
        } else if constexpr (!std::is_same_v<T, bool>) {
            if (setting && *setting <= typename T::value_type{}) {
                throw bad_setting(name, "must be above zero: leave it out to turn it off");
            }
        }
    });
}

FeedInfo FeedInfo::from_json(std::string_view json) {
    try {
        json::object object = json::parse(json).as_object();
        const json::value& fresh = object["fresh"];
        const json::value* const appended = object.if_contains("appended");
        const json::value* const scheduled = object.if_contains("scheduled");
        const json::value* const ahead = object.if_contains("idsAheadMs");
        const json::value* const stored = object.if_contains("storedBytes");
        return {.name = std::string{object.at("name").as_string().subview()},
                .count = object.at("count").to_number<std::uint64_t>(),
                .bytes = object.at("bytes").to_number<std::uint64_t>(),
                .appended = appended ? appended->to_number<std::uint64_t>() : 0,
                .first_id = parse_member(object, "firstId", Id::parse),
                .tip = parse_member(object, "tip", Id::parse).value_or(Id{}),
                .trimmed_through = parse_member(object, "trimmedThrough", Id::parse),
                .tombstones_expired_through =
                    parse_member(object, "tombstonesExpiredThrough", Id::parse),
                .last_append_at = parse_member(object, "lastAppendAt", parse_time),
                .fresh = fresh.is_null() ? std::nullopt : std::optional{fresh.as_bool()},
                .scheduled = scheduled ? scheduled->to_number<std::uint64_t>() : 0,
                .settings = take_settings(object.at("settings").as_object()),
                .ids_ahead = ahead ? std::optional{Duration{ahead->to_number<std::int64_t>()}}
                                   : std::nullopt,
                .stored_bytes = (stored ? *stored : object.at("bytes")).to_number<std::uint64_t>()};
    } catch (const std::exception&) {
        throw Error{ErrorCode::invalid_argument, quote(json) + " is not the info of a feed"};
    }
}

std::string to_json(const Settings& settings) {
    return json::serialize(to_object(settings));
}

std::string to_json(const FeedInfo& info) {
    json::object object{{"name", info.name},
                        {"count", info.count},
                        {"bytes", info.bytes},
                        {"storedBytes", info.stored_bytes},
                        {"appended", info.appended},
                        {"firstId", to_value(info.first_id)},
                        {"tip", to_value(info.tip)},
                        {"trimmedThrough", to_value(info.trimmed_through)},
                        {"tombstonesExpiredThrough", to_value(info.tombstones_expired_through)},
                        {"lastAppendAt", to_value(info.last_append_at)},
                        {"fresh", to_value(info.fresh)},
                        {"scheduled", info.scheduled},
                        {"settings", to_object(info.settings)}};
    if (info.ids_ahead) {
        object["idsAheadMs"] = info.ids_ahead->count();
    }
    return json::serialize(object);
}

} // namespace feedlog
