#include "internal/request_json.hpp"
#include "message/problem.hpp"
#include "routes/handlers.hpp"
#include "service/pagination.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::http {
namespace {

const std::string& cursor_name(const Call& call) {
    return call.arguments.at(1);
}

Error no_cursor(const Call& call) {
    return Error{ErrorCode::not_found, "the feed " + quote(call.feed().name()) + " has no cursor " +
                                           quote(cursor_name(call))};
}

std::pair<std::string_view, std::string> etag_of(const Cursor& cursor) {
    return {"ETag", '"' + std::to_string(cursor.version) + '"'};
}

Response describe(const Cursor& cursor) {
    return {.content = to_json(cursor), .headers = {etag_of(cursor)}};
}

bool has_header(const Request& request, std::string_view name) {
    return std::ranges::count(request.headers, name, &Request::Header::name) > 0;
}

/// Whether the header, which is `*` or a list of entity tags, names the cursor. Nothing if the
/// request has no such header. A version without its quotes counts too.
std::optional<bool> names_cursor(const Request& request, std::string_view header,
                                 const std::optional<Cursor>& cursor) {
    const bool allows_weak = header == "if-none-match";
    std::optional<bool> named = has_header(request, header) ? std::optional{false} : std::nullopt;
    for (const std::string& item : request.list(header)) {
        const bool is_weak = item.starts_with("w/");
        const std::string_view tag = std::string_view{item}.substr(is_weak ? 2 : 0);
        if (item != "*" && unquoted(tag) == tag &&
            tag.find_first_not_of("0123456789") != std::string_view::npos) {
            throw bad_request(fmt::format(R"({} must be * or ETags, such as "7", not {})",
                                          allows_weak ? "If-None-Match" : "If-Match", quote(item)));
        }
        named = named.value_or(false) ||
                (cursor && (item == "*" || ((allows_weak || !is_weak) &&
                                            unquoted(tag) == std::to_string(cursor->version))));
    }
    return named;
}

/// The response to a request whose conditions do not hold for the cursor, as RFC 9110 has them.
std::optional<Response> failed_condition(const Call& call, const std::optional<Cursor>& cursor) {
    const auto mismatch = [&](std::string_view cause) {
        return problem(412, "version_mismatch",
                       fmt::format("the cursor {} {}", quote(cursor_name(call)), cause));
    };
    const auto match = names_cursor(call.request, "if-match", cursor);
    const auto none_match = names_cursor(call.request, "if-none-match", cursor);
    if (match == false) {
        return mismatch(cursor ? "does not have the version in If-Match" : "does not exist");
    }
    if (none_match != true) {
        return std::nullopt;
    }
    if (call.request.method == "GET" || call.request.method == "HEAD") {
        return Response{.status = 304, .content_type = "", .headers = {etag_of(*cursor)}};
    }
    return mismatch("already exists, as If-None-Match names it");
}

/// Checks the preconditions, and calls `change` with the version that satisfied them, or with none
/// if there are no preconditions. `change` returns nothing if it lost a race, and is then retried.
Response change_cursor(const Call& call, const auto& change) {
    const bool is_conditional =
        has_header(call.request, "if-match") || has_header(call.request, "if-none-match");
    for (;;) {
        std::optional<std::uint64_t> version;
        if (is_conditional) {
            const auto cursor =
                call.service.log.cursors().load(call.feed().key(), cursor_name(call));
            if (auto refusal = failed_condition(call, cursor)) {
                return std::move(*refusal);
            }
            version = cursor ? cursor->version : 0;
        }
        if (std::optional<Response> response = change(version)) {
            return std::move(*response);
        }
    }
}

Response save(const Call& call) {
    const Position position = parse_cursor_position(call.request.json_body());
    return change_cursor(call, [&](std::optional<std::uint64_t> version) {
        const auto cursor = call.service.log.cursors().save(call.feed().key(), cursor_name(call),
                                                            position, version);
        return cursor ? std::optional{describe(*cursor)} : std::nullopt;
    });
}

Response remove_cursor(const Call& call) {
    return change_cursor(
        call, [&](std::optional<std::uint64_t> version) -> std::optional<Response> {
            if (call.service.log.cursors().remove(call.feed().key(), cursor_name(call), version)) {
                return Response{.status = 204, .content_type = ""};
            }
            if (version.value_or(0) == 0) {
                throw no_cursor(call);
            }
            return std::nullopt;
        });
}

} // namespace

Outcome list_cursors(Call& call) {
    return defer(Pool::compute, call, [](const Call& list) {
        const Feed feed = list.feed();
        const Cursors cursors = list.service.log.cursors();
        if (!feed.exists() && cursors.list(feed.key(), {.limit = 1}).empty()) {
            throw no_feed(feed.name());
        }
        return list_page("cursors", list.query, [&](const ListOptions& options) {
            return cursors.list(feed.key(), options);
        });
    });
}

Outcome get_cursor(Call& call) {
    return defer(Pool::compute, call, [](const Call& get) {
        const auto cursor = get.service.log.cursors().inspect(get.feed().key(), cursor_name(get));
        if (!cursor) {
            throw no_cursor(get);
        }
        return failed_condition(get, cursor).value_or(describe(*cursor));
    });
}

Outcome put_cursor(Call& call) {
    return defer(Pool::commit, call, save);
}

Outcome delete_cursor(Call& call) {
    return defer(Pool::commit, call, remove_cursor);
}

} // namespace feedlog::http
