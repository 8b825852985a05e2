#include "client/resource.hpp"
#include "internal/decoding.hpp"
#include "internal/group_json.hpp"

#include <fmt/format.h>

#include <charconv>

namespace feedlog::http {
namespace {

json::array id_array(const std::vector<Id>& ids) {
    json::array array;
    for (const Id id : ids) {
        array.emplace_back(to_string(id));
    }
    return array;
}

/// Nothing if the claim does not hold the events.
std::optional<ClientResponse> settle_at(const Resource& route, const ClaimReceipt& receipt,
                                        json::object body = {}) {
    body["claim"] = receipt.claim;
    if (receipt.ids) {
        body["ids"] = id_array(*receipt.ids);
    }
    const ClientResponse response =
        route.send_json({.method = "POST", .body = json::serialize(body)});
    return response.status == 409 ? std::nullopt : std::optional{response.expect_ok()};
}

/// The member `events`, which `attempts` follows. A JSON parser would respell their numbers.
Batch events_in(std::string_view body) {
    constexpr std::string_view opening = R"("events":)";
    body = body.substr(0, body.rfind(R"(,"attempts":)"));
    return decode_batch(std::string{body.substr(body.find(opening) + opening.size())});
}

std::vector<std::uint32_t> attempts_in(const json::object& body, const Batch& events) {
    std::vector<std::uint32_t> attempts;
    attempts.reserve(events.size());
    for (std::size_t index = 0; index < events.size(); ++index) {
        attempts.push_back(body.at("attempts").as_array().at(index).to_number<std::uint32_t>());
    }
    return attempts;
}

std::uint64_t change_parked_at(const Resource& route, const ParkedChoice& choice,
                               const char* count) {
    if (choice.limit == 0 || (choice.ids && choice.ids->empty())) {
        return 0;
    }
    json::object body;
    if (choice.limit) {
        body["limit"] = std::min<std::uint64_t>(*choice.limit, INT64_MAX);
    }
    if (choice.ids) {
        body["ids"] = id_array(*choice.ids);
    }
    return route
        .send_json({.method = "POST", .body = json::serialize(body), .extra_time = long_work_time})
        .decode([&](const json::object& result) {
            return result.at(count).to_number<std::uint64_t>();
        });
}

} // namespace

RemoteGroup RemoteFeed::group(std::string_view name) const {
    check_name("group", name);
    return {*resource_ / "groups" / name, std::string{name}};
}

RemoteGroup::RemoteGroup(Resource resource, std::string name)
    : resource_{std::make_shared<const Resource>(std::move(resource))}, name_{std::move(name)} {}

void RemoteGroup::configure(const GroupSettings& settings) const {
    const std::string body = fmt::format(
        R"({{"start":{},"maxAttempts":{},"deadLetter":{},"filter":{},"ordered":{}}})",
        settings.start.is_oldest() ? "null" : json_string(to_string(settings.start)),
        settings.max_attempts, settings.dead_letter ? json_string(*settings.dead_letter) : "null",
        settings.filter.empty() ? "null" : settings.filter.json(), settings.ordered);
    resource_->send_json({.method = "PUT", .body = body}).expect_ok();
}

GroupInfo RemoteGroup::info() const {
    const ClientResponse response = resource_->send();
    return response.decode([&](const json::object&) { return parse_group_info(response.body); });
}

bool RemoteGroup::remove() const {
    return resource_->send({.method = "DELETE", .extra_time = long_work_time}).found();
}

Claim RemoteGroup::claim(const ClaimOptions& options) const try {
    const Duration wait = std::min<Duration>(options.wait, std::chrono::seconds{30});
    const ClientResponse response =
        (*resource_ / "claim")
            .send_json({.method = "POST",
                        .body = json::serialize(
                            json::object{{"limit", std::min(options.limit, max_claim_events)},
                                         {"lease", format_duration(options.lease)},
                                         {"wait", format_duration(wait)}}),
                        .extra_time = wait,
                        .stop = options.stop});
    return response.decode([&](const json::object& body) {
        const Batch events = events_in(response.body);
        return Claim{events.empty() ? "" : string_of(body.at("claim")), events,
                     attempts_in(body, events), now() + options.lease};
    });
} catch (const Error&) {
    // The server gives back what it has claimed for a client that is gone.
    if (options.stop.stop_requested()) {
        return {};
    }
    throw;
}

bool RemoteGroup::ack(const ClaimReceipt& receipt) const {
    return settle_at(*resource_ / "ack", receipt).has_value();
}

std::optional<Nacked> RemoteGroup::nack(const ClaimReceipt& receipt,
                                        const NackOptions& options) const {
    constexpr std::size_t max_reason_bytes = 1000;
    const auto response = settle_at(*resource_ / "nack", receipt,
                                    {{"delay", format_duration(options.delay)},
                                     {"permanent", options.permanent},
                                     {"reason", printable(options.reason, max_reason_bytes)}});
    const auto count_in = [&](std::string_view header) {
        const std::string_view text = response->header(header).value_or("0");
        std::size_t count = 0;
        std::from_chars(text.begin(), text.end(), count);
        return count;
    };
    return response ? std::optional{Nacked{count_in("feed-dead-lettered"), count_in("feed-parked")}}
                    : std::nullopt;
}

bool RemoteGroup::extend(const ClaimReceipt& receipt, Duration lease) const {
    return settle_at(*resource_ / "extend", receipt, {{"lease", format_duration(lease)}})
        .has_value();
}

bool RemoteGroup::release(const ClaimReceipt& receipt) const {
    return settle_at(*resource_ / "release", receipt).has_value();
}

ParkedPage RemoteGroup::parked(const ParkedOptions& options) const {
    const ClientResponse response =
        (*resource_ / "parked")
            .send({.parameters = {{"after", to_string(options.after)},
                                  {"limit", std::to_string(options.limit)}}});
    return response.decode([&](const json::object& body) {
        ParkedPage page{.events = events_in(response.body)};
        page.attempts = attempts_in(body, page.events);
        for (std::size_t index = 0; index < page.events.size(); ++index) {
            page.reasons.push_back(string_of(body.at("reasons").as_array().at(index)));
        }
        if (!body.at("next").is_null()) {
            page.next = Id::parse(string_of(body.at("next")));
        }
        return page;
    });
}

std::uint64_t RemoteGroup::retry(const ParkedChoice& choice) const {
    return change_parked_at(*resource_ / "retry", choice, "retried");
}

std::uint64_t RemoteGroup::discard(const ParkedChoice& choice) const {
    return change_parked_at(*resource_ / "discard", choice, "discarded");
}

} // namespace feedlog::http
