#include "message/json.hpp"
#include "message/problem.hpp"
#include "message/single_member.hpp"
#include "routes/handlers.hpp"

#include <feedlog/files.hpp>
#include <feedlog/text.hpp>

#include <charconv>

namespace feedlog::http {
namespace {

TrimOptions parse_trim(const Request& request) {
    const SingleMember member{request, R"({"through": ID}, {"before": TIME} or {"keep": N})"};
    if (member.name() == "through") {
        return {.through = Id::parse(member.text())};
    }
    if (member.name() == "before") {
        return {.before = parse_time(member.text())};
    }
    if (member.name() == "keep") {
        return {.keep = member.count()};
    }
    throw member.unknown();
}

EraseOptions parse_erase(const Request& request) {
    const SingleMember member{request,
                              R"({"subject": TEXT}, {"ids": [ID...]} or {"filter": FILTER})"};
    if (member.name() == "subject") {
        return {.subject = member.text()};
    }
    if (member.name() == "filter") {
        return {.filter = Filter::parse(member.json())};
    }
    if (member.name() != "ids") {
        throw member.unknown();
    }
    std::vector<Id> ids;
    for (const std::string& text : member.texts()) {
        ids.push_back(Id::parse(text));
    }
    return {.ids = std::move(ids)};
}

/// Whether the body asks for compaction whatever the feed's settings say.
bool parse_by_subject(const Request& request) {
    std::string body{request.json_body()};
    std::erase_if(
        body, [](char c) { return std::string_view{" \t\r\n"}.find(c) != std::string_view::npos; });
    if (body.empty() || body == "{}") {
        return false;
    }
    const SingleMember member{request, R"(no body, or {"bySubject": true})"};
    if (member.name() != "bySubject") {
        throw member.unknown();
    }
    return member.flag();
}

Response removed(std::uint64_t count) {
    return {.content = json::serialize(json::object{{"removed", count}})};
}

} // namespace

Outcome trim_feed(Call& call) {
    return defer(Pool::bulk, call, [](const Call& trim) {
        return removed(trim.feed().trim(parse_trim(trim.request)));
    });
}

Outcome erase_events(Call& call) {
    return defer(Pool::bulk, call, [](const Call& erase) {
        return removed(erase.feed().erase(parse_erase(erase.request), erase.service.control()));
    });
}

Outcome compact_feed(Call& call) {
    return defer(Pool::bulk, call, [](const Call& compact) {
        const Feed feed = compact.feed();
        if (!parse_by_subject(compact.request) && !feed.info().settings.compact) {
            throw Error{ErrorCode::conflict,
                        "the feed " + quote(feed.name()) +
                            " does not have the setting compact: to remove all but each subject's "
                            R"(newest event all the same, send {"bySubject": true})"};
        }
        return removed(feed.compact({}, compact.service.control()));
    });
}

Outcome drop_feed(Call& call) {
    return defer(Pool::bulk, call, [](const Call& drop) {
        const Feed feed = drop.feed();
        if (!feed.drop()) {
            throw no_feed(feed.name());
        }
        return Response{.status = 204, .content_type = ""};
    });
}

Outcome list_erasures(Call& call) {
    const std::string_view text = call.query.get("after").value_or("");
    std::uint64_t after = 0;
    if (const auto [end, error] = std::from_chars(text.begin(), text.end(), after);
        !text.empty() && (error != std::errc{} || end != text.end())) {
        throw bad_request("after must be 0, or the next of the page before, not " + quote(text));
    }
    const ErasurePage page = call.feed().erasures(after);
    json::array ids;
    for (const Id id : page.ids) {
        ids.emplace_back(to_string(id));
    }
    return Response{
        .content = json::serialize(json::object{{"ids", std::move(ids)}, {"next", page.next}})};
}

Outcome shrink_file(Call& call) {
    return defer(Pool::bulk, call, [](const Call& post) {
        const Log& log = post.service.log;
        const std::uint64_t before = log.info().disk_bytes;
        shrink(log, post.service.control());
        return Response{
            .content = json::serialize(json::object{{"diskBytesBefore", before},
                                                    {"diskBytesAfter", log.info().disk_bytes}})};
    });
}

} // namespace feedlog::http
