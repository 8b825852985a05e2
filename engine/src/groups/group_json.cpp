#include "internal/group_json.hpp"

#include "base/invalid_input.hpp"
#include "base/json_scanner.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace feedlog {

namespace {

/// The members of a request body, as views of its text. A JSON parser would round the numbers in a
/// filter, so this uses the scanner.
class Members {
public:
    enum class Others { refused, ignored };

    Members(std::string_view json, std::initializer_list<std::string_view> known,
            Others others = Others::refused) try {
        JsonScanner scanner{json};
        if (scanner.peek() == '{') {
            for (bool more = scanner.enter('}'); more; more = scanner.next('}')) {
                const std::string name = scanner.name().to_text();
                const JsonValue value = scanner.value();
                const bool is_known = std::ranges::count(known, name) > 0;
                if (is_known && !members_.emplace(name, value).second) {
                    throw refusal(name, "is given twice");
                }
                if (!is_known && others == Others::refused) {
                    throw refusal(name, fmt::format("is unknown: there are {}",
                                                    fmt::join(known.begin(), known.end(), ", ")));
                }
            }
        } else if (scanner.peek() != '\0') {
            throw InvalidInput{"it does not start with {"};
        }
        scanner.expect_end();
    } catch (const InvalidInput& cause) {
        throw Error{ErrorCode::invalid_argument,
                    std::string{"the body is not a JSON object: "} + cause.what()};
    }

    std::optional<JsonValue> value(std::string_view name) const {
        const auto member = members_.find(name);
        return member == members_.end() || member->second.is_null() ? std::nullopt
                                                                    : std::optional{member->second};
    }

    std::optional<std::string> text(std::string_view name, std::string_view example) const {
        const auto found = value(name);
        if (found && !found->is_string()) {
            throw refusal(name, fmt::format("must be a string, such as \"{}\"", example));
        }
        return found ? std::optional{found->to_text()} : std::nullopt;
    }

    /// What `parse` makes of a string.
    template <class Parse>
    auto parsed(std::string_view name, std::string_view example, const Parse& parse) const {
        const auto found = text(name, example);
        try {
            return found ? std::optional{parse(*found)} : std::nullopt;
        } catch (const Error& error) {
            throw refusal(name, std::string{"is wrong: "} + error.what());
        }
    }

    std::optional<Duration> duration(std::string_view name) const {
        return parsed(name, "30s", parse_duration);
    }

    template <class Number>
    Number number(std::string_view name, Number otherwise, Number least = 0) const {
        const auto found = value(name);
        if (!found) {
            return otherwise;
        }
        Number number = 0;
        const char* const end = found->text.end();
        const auto result = std::from_chars(found->text.begin(), end, number);
        if (result.ec != std::errc{} || result.ptr != end || number < least) {
            throw refusal(name, fmt::format("must be a whole number from {} to {}", least,
                                            std::numeric_limits<Number>::max()));
        }
        return number;
    }

    bool flag(std::string_view name) const {
        const auto found = value(name);
        if (found && !found->is_boolean()) {
            throw refusal(name, "must be true or false");
        }
        return found && found->text == "true";
    }

    static Error refusal(std::string_view name, std::string_view problem) {
        return {ErrorCode::invalid_argument, fmt::format("the member {} {}", quote(name), problem)};
    }

private:
    std::map<std::string, JsonValue, std::less<>> members_;
};

constexpr std::string_view example_id = "1766656800123-0";

std::vector<Id> ids_in_array(JsonValue array) {
    const auto refusal = [] {
        return Members::refusal("ids", "must be an array of 1 to 1000 ids in strings");
    };
    JsonScanner scanner{array.text};
    if (scanner.peek() != '[') {
        throw refusal();
    }
    std::vector<Id> ids;
    for (bool more = scanner.enter(']'); more; more = scanner.next(']')) {
        const JsonValue id = scanner.value();
        if (!id.is_string() || ids.size() == max_claim_events) {
            throw refusal();
        }
        ids.push_back(Id::parse(id.to_text()));
    }
    if (ids.empty()) {
        throw refusal();
    }
    return ids;
}

ClaimReceipt receipt_in(const Members& members) {
    auto claim = members.text("claim", "c1766656800123000");
    if (!claim) {
        throw Members::refusal("claim", "is missing: send the one that came with the events");
    }
    const auto ids = members.value("ids");
    return {std::move(*claim), ids ? std::optional{ids_in_array(*ids)} : std::nullopt};
}

GroupSettings settings_in(const Members& members) {
    const auto start = [](const std::string& text) {
        return text == "$" ? Position::tip() : Position{Id::parse(text)};
    };
    const auto filter = members.value("filter");
    return {.start = members.parsed("start", "$", start).value_or(Position{}),
            .max_attempts = members.number("maxAttempts", GroupSettings{}.max_attempts, 1U),
            .dead_letter = members.text("deadLetter", "orders.failed"),
            .filter = filter ? Filter::parse(filter->text) : Filter{}};
}

} // namespace

GroupSettings parse_group_settings(std::string_view json) {
    return settings_in({json, {"start", "maxAttempts", "deadLetter", "filter"}});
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

std::uint64_t parse_retry(std::string_view json) {
    return Members{json, {"limit"}}.number<std::uint64_t>("limit", UINT64_MAX, 1);
}

GroupInfo parse_group_info(std::string_view json) {
    const Members members{json,
                          {"name", "maxAttempts", "deadLetter", "filter", "position", "pending",
                           "lag", "parked", "lost"},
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
    return fmt::format(R"({{"name":{},"maxAttempts":{},"deadLetter":{},"filter":{},)"
                       R"("position":"{}","pending":{},"lag":{},"parked":{},"lost":{}}})",
                       json_string(info.name), settings.max_attempts,
                       settings.dead_letter ? json_string(*settings.dead_letter) : "null",
                       settings.filter.empty() ? "null" : settings.filter.json(),
                       to_string(info.position), info.pending, info.lag, info.parked, info.lost);
}

std::string to_json(const Claim& claim) {
    return fmt::format(R"({{"claim":{},"events":{},"attempts":[{}]}})",
                       claim.token.empty() ? "null" : json_string(claim.token), claim.events.json(),
                       fmt::join(claim.attempts, ","));
}

std::string to_json(const ParkedPage& page) {
    return fmt::format(R"({{"events":{},"attempts":[{}],"next":{}}})", page.events.json(),
                       fmt::join(page.attempts, ","),
                       page.next ? json_string(to_string(*page.next)) : "null");
}

} // namespace feedlog
