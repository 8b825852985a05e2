#include "client/resource.hpp"

#include <feedlog/http/subscriptions.hpp>
#include <feedlog/text.hpp>

namespace feedlog::http {
namespace {

/// Throws for an unknown word, which `decode` reports as a malformed response.
template <class Enum>
Enum parse_enum(std::initializer_list<Enum> choices, const std::string& word) {
    for (const Enum choice : choices) {
        if (to_string(choice) == word) {
            return choice;
        }
    }
    throw std::invalid_argument{word};
}

SubscriptionStatus read_status(const json::value& object) {
    using enum SubscriptionState;
    const auto text = [&](const char* member) { return string_of(object.at(member)); };
    const auto is_set = [&](const char* member) {
        return object.as_object().contains(member) && !object.at(member).is_null();
    };
    const auto time = [&](const char* member) {
        return is_set(member) ? std::optional{parse_time(text(member))} : std::nullopt;
    };
    return {.name = text("name"),
            .direction = parse_enum({Direction::pull, Direction::push}, text("direction")),
            .from = text("from"),
            .to = text("to"),
            .desired_running = parse_enum({running, stopped}, text("desired")) == running,
            .state = parse_enum({starting, running, retrying, stopped}, text("state")),
            .has_runner = object.at("hasRunner").as_bool(),
            .fresh = is_set("fresh") ? std::optional{object.at("fresh").as_bool()} : std::nullopt,
            .position = is_set("position") ? Position::from_text(text("position")) : Position{},
            .lag = is_set("lag") ? std::optional{object.at("lag").to_number<std::uint64_t>()}
                                 : std::nullopt,
            .dead_lettered = object.at("deadLettered").to_number<std::uint64_t>(),
            .last_event_at = time("lastEventAt"),
            .last_contact_at = time("lastContactAt"),
            .last_gap_at = time("lastGapAt"),
            .last_error = is_set("lastError") ? std::optional{text("lastError")} : std::nullopt,
            .dead_letter = is_set("deadLetter") ? std::optional{text("deadLetter")} : std::nullopt};
}

void post_action(const Resource& subscriptions, std::string_view name, std::string_view action) {
    check_name("subscription", name);
    (subscriptions / name / action).send({.method = "POST"}).decode(read_status);
}

} // namespace

RemoteSubscriptions::RemoteSubscriptions(std::string_view url, const RemoteOptions& options)
    : resource_{std::make_shared<const Resource>(Resource{url, options} / "subscriptions")} {}

std::vector<SubscriptionStatus> RemoteSubscriptions::list() const {
    return resource_->send().decode([](const json::object& response) {
        return read_array(response.at("subscriptions"), read_status);
    });
}

SubscriptionStatus RemoteSubscriptions::status(std::string_view name) const {
    check_name("subscription", name);
    return (*resource_ / name).send().decode(read_status);
}

void RemoteSubscriptions::start(std::string_view name) const {
    post_action(*resource_, name, "start");
}

void RemoteSubscriptions::stop(std::string_view name) const {
    post_action(*resource_, name, "stop");
}

void RemoteSubscriptions::restart(std::string_view name) const {
    post_action(*resource_, name, "restart");
}

} // namespace feedlog::http
