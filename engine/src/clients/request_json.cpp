#include "internal/request_json.hpp"

#include "base/errors.hpp"
#include "base/json_members.hpp"

namespace feedlog {
namespace {

constexpr std::string_view example_time = "2026-12-25T10:00:00Z";

/// What `subject`, `type` and `filter` choose together.
Filter choice_in(const Members& members) {
    const auto filter = members.value("filter");
    return Filter::any_of("subject", members.texts("subject")) &&
           Filter::any_of("type", members.texts("type")) &&
           (filter ? Filter::parse(filter->text) : Filter{});
}

std::optional<std::uint64_t> count_in(const Members& members, std::string_view name) {
    return members.value(name) ? std::optional{members.number<std::uint64_t>(name, 0)}
                               : std::nullopt;
}

bool follows(const Members& members) {
    return !members.value("follow") || members.flag("follow");
}

} // namespace

TrimOptions parse_trim(std::string_view json) {
    const Members members{json, {"through", "before", "keep"}};
    require(members.count_of_values() == 1,
            R"(give one of {"through": ID}, {"before": TIME} and {"keep": N})");
    return {.through = members.parsed("through", example_id, Id::parse),
            .before = members.parsed("before", example_time, parse_time),
            .keep = count_in(members, "keep")};
}

EraseOptions parse_erase(std::string_view json) {
    const Members members{json, {"subject", "ids", "filter"}};
    require(members.count_of_values() == 1,
            R"(give one of {"subject": TEXT}, {"ids": [ID...]} and {"filter": FILTER})");
    if (const auto filter = members.value("filter")) {
        return {.filter = Filter::parse(filter->text)};
    }
    if (!members.value("ids")) {
        return {.subject = members.text("subject", "customer-7")};
    }
    std::vector<Id> ids;
    for (const JsonValue& id : members.elements("ids", SIZE_MAX)) {
        if (!id.is_string()) {
            throw Members::refusal("ids", "must be an array of strings");
        }
        ids.push_back(Id::parse(id.to_text()));
    }
    return {.ids = std::move(ids)};
}

ScheduleOptions parse_schedule_options(std::string_view json) {
    const Members members{json, {"at", "in", "key"}};
    return {.at = members.parsed("at", example_time, parse_time),
            .in = members.duration("in"),
            .key = members.text("key", "reminder-1042")};
}

bool parse_by_subject(std::string_view json) {
    return Members{json, {"bySubject"}}.flag("bySubject");
}

Position parse_cursor_position(std::string_view json) {
    const Members members{json, {"position"}};
    require(members.has("position"), R"(give {"position": ID}, or {"position": null} to reset)");
    return members.position("position").value_or(Position{});
}

ListOptions parse_list_options(std::string_view json) {
    const Members members{json, {"after", "limit"}};
    return {.after = members.text("after", "the next of the page before").value_or(""),
            .limit = members.number<std::size_t>("limit", ListOptions{}.limit, 1)};
}

RangeRequest parse_range(std::string_view json) {
    const Members members{json,
                          {"after", "through", "since", "until", "subject", "type", "filter",
                           "last", "limit", "follow"}};
    const bool from_oldest = members.text("after", example_id).value_or("").empty();
    return {.range = {.after = from_oldest ? Position{} : *members.position("after"),
                      .through = members.parsed("through", example_id, Id::parse),
                      .since = members.parsed("since", example_time, parse_time),
                      .until = members.parsed("until", example_time, parse_time),
                      .filter = choice_in(members),
                      .last = count_in(members, "last"),
                      .limit = count_in(members, "limit")},
            .follow = members.flag("follow")};
}

ConsumerRequest parse_consumer_options(std::string_view json) {
    const Members members{json,
                          {"start", "subject", "type", "filter", "limit", "follow", "chunks"}};
    const std::string start = members.text("start", "tip").value_or("oldest");
    if (start != "oldest" && start != "tip") {
        throw Members::refusal("start", R"(must be "oldest" or "tip")");
    }
    return {.options = {.start = start == "tip" ? Start::tip : Start::oldest,
                        .filter = choice_in(members),
                        .limit = members.number<std::size_t>("limit", ConsumerOptions{}.limit, 1),
                        .follow = follows(members)},
            .chunks = members.flag("chunks")};
}

WorkerOptions parse_worker_options(std::string_view json) {
    const Members members{json, {"lease", "backoff", "follow"}};
    WorkerOptions options{.lease = members.duration("lease").value_or(default_claim_lease),
                          .follow = follows(members)};
    options.backoff.first = members.duration("backoff").value_or(options.backoff.first);
    options.backoff.longest = std::max(options.backoff.longest, options.backoff.first);
    return options;
}

} // namespace feedlog
