#include "internal/request_json.hpp"
#include "message/json.hpp"
#include "message/problem.hpp"
#include "routes/handlers.hpp"

#include <feedlog/files.hpp>
#include <feedlog/text.hpp>

#include <charconv>

namespace feedlog::http {
namespace {

Response removed(std::uint64_t count) {
    return {.content = json::serialize(json::object{{"removed", count}})};
}

} // namespace

Outcome trim_feed(Call& call) {
    return defer(Pool::bulk, call, [](const Call& trim) {
        return removed(trim.feed().trim(parse_trim(trim.request.json_body())));
    });
}

Outcome erase_events(Call& call) {
    return defer(Pool::bulk, call, [](const Call& erase) {
        return removed(
            erase.feed().erase(parse_erase(erase.request.json_body()), erase.service.control()));
    });
}

Outcome compact_feed(Call& call) {
    return defer(Pool::bulk, call, [](const Call& compact) {
        const Feed feed = compact.feed();
        if (!parse_by_subject(compact.request.json_body()) && !feed.info().settings.compact) {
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
