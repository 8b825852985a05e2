#include "tables/dead_letter.hpp"

#include "base/json_lookup.hpp"
#include "internal/decoding.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>
#include <feedlog/transit.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog {

namespace {

constexpr std::size_t max_reason_bytes = 1000;

std::string with_failure(std::string_view json, const Event& event, const Failure& failure) {
    const FeedKey& feed = failure.feed;
    // A URL's query may hold a secret.
    const std::string feed_name =
        feed.name.empty() ? feed.place.substr(0, feed.place.find('?')) : feed.name;
    const auto attempts = std::min<std::uint64_t>(failure.attempts, INT32_MAX);
    return with_members(json,
                        {{"deadreason", json_string(printable(failure.reason, max_reason_bytes))},
                         {"deadattempts", std::to_string(attempts)},
                         {"deadby", json_string(failure.by)},
                         {"deadfeed", json_string(printable(feed_name))},
                         {"deadid", json_string(to_string(event.position()))}});
}

Drafts dead_letter_of(const Event& event, const Failure& failure) {
    const Origin origin{failure.feed};
    Drafts drafts{{.max_event_bytes = SIZE_MAX}};
    try {
        drafts.add_json(with_failure(origin.mark(event), event, failure));
    } catch (const Error&) {
        const std::string wrapper =
            with_members(R"({"type":"feedlog.deadletter"})",
                         {{"originid", json_string(origin.id_of(event))}, {"data", event.json()}});
        drafts.add_json(with_failure(wrapper, event, failure));
    }
    return drafts;
}

} // namespace

void append_dead_letter(const Appendable& to, const Event& event, const Failure& failure,
                        const std::stop_token& stop) {
    try {
        to.append(dead_letter_of(event, failure), {.stop = stop});
    } catch (const Error& refusal) {
        if (refusal.code() != ErrorCode::too_large && refusal.code() != ErrorCode::invalid_event) {
            throw;
        }
        throw Error{refusal.code(),
                    fmt::format("the dead-letter feed refuses the event {}, so seek to that id to "
                                "pass it: {}",
                                quote(to_string(event.position())), refusal.what())};
    }
}

std::string dead_letter_key(const Draft& draft) {
    if (!draft.has_dead_id) {
        return {};
    }
    const std::string json = fmt::format("{{{}}}", draft.members.substr(1));
    std::string key;
    for (const std::string_view name : {"deadfeed", "deadid", "deadby"}) {
        const auto value = find_member(json, name);
        if (!value) {
            return {};
        }
        key.append(1, '\0').append(value->to_text());
    }
    return key;
}

} // namespace feedlog
