#include "tables/scheduled_request.hpp"

#include "base/json_lookup.hpp"
#include "event/validator.hpp"
#include "internal/uri.hpp"

#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog {

namespace {

void each_line(std::string_view text, const auto& visit) {
    for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
        visit(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
}

} // namespace

ScheduledRequest ScheduledRequest::of(const Drafts& drafts, std::string source) {
    ScheduledRequest request{std::move(source), {}};
    request.events.reserve(drafts.bytes() + 2 * drafts.size());
    for (std::size_t index = 0; index < drafts.size(); ++index) {
        request.events.append("{").append(drafts[index].members.substr(1)).append("}\n");
    }
    return request;
}

std::uint64_t ScheduledRequest::count() const {
    return static_cast<std::uint64_t>(std::ranges::count(events, '\n'));
}

Drafts ScheduledRequest::drafts() const {
    // The size limit was applied when the request was scheduled.
    Drafts drafts{{.max_event_bytes = SIZE_MAX}};
    each_line(events, [&](std::string_view json) {
        JsonScanner scanner{json};
        Validator validator{drafts};
        validator.mark_accepted();
        validator.read(scanner);
        validator.commit();
    });
    return drafts;
}

std::string ScheduledRequest::encoded_source() const {
    return json_string(to_uri_reference(JsonScanner{source}.value().to_text()));
}

ScheduledRequest
ScheduledRequest::without(std::uint64_t due_ms,
                          const std::function<bool(std::string_view)>& chosen) const {
    ScheduledRequest rest{source, {}};
    const std::string id = to_string(Id{due_ms, UINT64_MAX});
    const std::string time = format_time(to_time(due_ms));
    each_line(events, [&](std::string_view json) {
        std::string whole = R"({"id":")" + id + R"(","specversion":"1.0",)";
        if (!find_member(json, "time")) {
            whole.append(R"("time":")").append(time).append(R"(",)");
        }
        if (!find_member(json, "source")) {
            whole.append(R"("source":)").append(source).append(",");
        }
        if (!chosen(whole.append(json.substr(1)))) {
            rest.events.append(json).append("\n");
        }
    });
    return rest;
}

} // namespace feedlog
