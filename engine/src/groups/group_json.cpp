#include "internal/group_json.hpp"

#include "base/errors.hpp"
#include "base/json_members.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace feedlog {

namespace {

std::vector<Id> ids_in(const Members& members) {
    const std::vector<JsonValue> values = members.elements("ids", max_claim_events);
    if (values.empty() || !std::ranges::all_of(values, &JsonValue::is_string)) {
        throw Members::refusal("ids", "must be an array of 1 to 1000 ids in strings");
    }
    std::vector<Id> ids;
    ids.reserve(values.size());
    for (const JsonValue& id : values) {
        ids.push_back(Id::parse(id.to_text()));
    }
    return ids;
}

ClaimReceipt receipt_in(const Members& members) {
    auto claim = members.text("claim", "c1766656800123000");
    if (!claim) {
        throw Members::refusal("claim", "is missing: send the one that came with the events");
    }
    return {std::move(*claim),
            members.value("ids") ? std::optional{ids_in(members)} : std::nullopt};
}

/// It takes a position, or either word that a consumer's `start` takes.
Position start_in(const Members& members) {
    const auto word = members.text("start", "tip");
    if (!word || word == "oldest") {
        return {};
    }
    return word == "tip" ? Position::tip() : members.position("start").value_or(Position{});
}

GroupSettings settings_in(const Members& members, GroupSettings present = {}) {
    present.start = start_in(members);
    if (members.has("maxAttempts")) {
        present.max_attempts = members.number("maxAttempts", GroupSettings{}.max_attempts, 1U);
    }
    if (members.has("deadLetter")) {
        present.dead_letter = members.text("deadLetter", "orders.failed");
    }
    if (members.has("filter")) {
        const auto filter = members.value("filter");
        present.filter = filter ? Filter::parse(filter->text) : Filter{};
    }
    if (members.has("ordered")) {
        present.ordered = members.flag("ordered");
    }
    return present;
}

} // namespace

GroupSettings parse_group_settings(std::string_view json, GroupSettings present) {
    return settings_in({json, {"start", "maxAttempts", "deadLetter", "filter", "ordered"}},
                       std::move(present));
}

ClaimOptions parse_claim(std::string_view json) {
    const Members members{json, {"limit", "wait", "lease"}};
    return {.limit = members.number<std::size_t>("limit", ClaimOptions{}.limit, 1),
            .lease = members.duration("lease").value_or(default_claim_lease),
            .wait = members.duration("wait").value_or(Duration{})};
}

ClaimReceipt parse_ack(std::string_view json) {
    return receipt_in({json, {"claim", "ids"}});
}

std::pair<ClaimReceipt, NackOptions> parse_nack(std::string_view json) {
    const Members members{json, {"claim", "ids", "delay", "permanent", "reason"}};
    return {receipt_in(members),
            {members.duration("delay").value_or(Duration{}), members.flag("permanent"),
             members.text("reason", "no such customer").value_or("")}};
}

std::pair<ClaimReceipt, Duration> parse_extension(std::string_view json) {
    const Members members{json, {"claim", "ids", "lease"}};
    return {receipt_in(members), members.duration("lease").value_or(default_claim_lease)};
}

ParkedChoice parse_parked_choice(std::string_view json) {
    const Members members{json, {"limit", "ids"}};
    members.refuse_null("ids");
    return {members.value("ids") ? std::optional{ids_in(members)} : std::nullopt,
            members.value("limit") ? std::optional{members.number<std::uint64_t>("limit", 0, 1)}
                                   : std::nullopt};
}

Error claim_not_held() {
    return {ErrorCode::conflict,
            "the claim does not hold all of these events: its lease ended and another claim took "
            "them, or they were acked or nacked already"};
}

GroupInfo parse_group_info(std::string_view json) {
    const Members members{json,
                          {"name", "maxAttempts", "deadLetter", "filter", "ordered", "position",
                           "pending", "lag", "parked", "lost"},
                          Members::Others::ignored};
    return {.name = members.text("name", "mailers").value_or(""),
            .settings = settings_in(members),
            .position = members.parsed("position", example_id, Id::parse).value_or(Id{}),
            .pending = members.number<std::uint64_t>("pending", 0),
            .lag = members.number<std::uint64_t>("lag", 0),
            .parked = members.number<std::uint64_t>("parked", 0),
            .lost = members.number<std::uint64_t>("lost", 0)};
}

// These three embed a filter or events, whose text must stay as it was spelled. A JSON library
// would parse it and write it differently.

std::string to_json(const GroupInfo& info) {
    const GroupSettings& settings = info.settings;
    return fmt::format(R"({{"name":{},"maxAttempts":{},"deadLetter":{},"filter":{},"ordered":{},)"
                       R"("position":"{}","pending":{},"lag":{},"parked":{},"lost":{}}})",
                       json_string(info.name), settings.max_attempts,
                       settings.dead_letter ? json_string(*settings.dead_letter) : "null",
                       settings.filter.empty() ? "null" : settings.filter.json(), settings.ordered,
                       to_string(info.position), info.pending, info.lag, info.parked, info.lost);
}

std::string to_json(const Claim& claim) {
    return fmt::format(R"({{"claim":{},"events":{},"attempts":[{}]}})",
                       claim.token.empty() ? "null" : json_string(claim.token), claim.events.json(),
                       fmt::join(claim.attempts, ","));
}

std::string to_json(const ParkedPage& page) {
    std::vector<std::string> reasons;
    reasons.reserve(page.reasons.size());
    for (const std::string& reason : page.reasons) {
        reasons.push_back(json_string(reason));
    }
    return fmt::format(R"({{"events":{},"attempts":[{}],"next":{},"reasons":[{}]}})",
                       page.events.json(), fmt::join(page.attempts, ","),
                       page.next ? json_string(to_string(*page.next)) : "null",
                       fmt::join(reasons, ","));
}

} // namespace feedlog
