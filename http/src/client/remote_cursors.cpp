#include "client/resource.hpp"
#include "wire/target.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::http {
namespace {

std::string_view without_query(std::string_view url) {
    return url.substr(0, url.find('?'));
}

Resource feed_of(const Resource& server, const FeedKey& key) {
    const std::string_view url = without_query(key.place);
    Resource feed = server / "feeds" / percent_decode(url.substr(url.rfind('/') + 1));
    if (without_query(feed.key()) != url) {
        throw Error{ErrorCode::invalid_argument, server.display_url() +
                                                     " keeps cursors only for its own feeds, not " +
                                                     "for " + quote(url)};
    }
    return feed;
}

Resource cursor_of(const Resource& server, const FeedKey& key, std::string_view name) {
    check_name("consumer", name);
    return feed_of(server, key) / "cursors" / name;
}

Cursor read_cursor(const json::object& object) {
    const json::value& position = object.at("position");
    const json::value* const lag = object.if_contains("lag");
    const json::value* const expired = object.if_contains("tombstonesExpiredThrough");
    return {.name = string_of(object.at("name")),
            .position = position.is_null() ? Position{} : Position::from_text(position.as_string()),
            .version = object.at("version").to_number<std::uint64_t>(),
            .updated_at = parse_time(object.at("updatedAt").as_string()),
            .lag = lag && !lag->is_null() ? std::optional{lag->to_number<std::uint64_t>()}
                                          : std::nullopt,
            .tombstones_expired_through = expired ? Id::parse(expired->as_string()) : Id{},
            .is_push = object.contains("isPush")};
}

Id tip_of(const Resource& feed) {
    const ClientResponse response = (feed / "info").send();
    if (response.is_absent()) {
        return {};
    }
    return response.decode(
        [](const json::object& info) { return Id::parse(info.at("tip").as_string()); });
}

} // namespace

std::optional<Cursor> RemoteCursors::load(const FeedKey& feed, std::string_view name) const {
    auto cursor = inspect(feed, name);
    if (cursor) {
        cursor->lag.reset();
    }
    return cursor;
}

std::optional<Cursor> RemoteCursors::save(const FeedKey& feed, std::string_view name,
                                          const Position& position,
                                          std::optional<std::uint64_t> if_version) const {
    const Resource cursor = cursor_of(*server_, feed, name);
    const Position place = position.is_tip() ? tip_of(feed_of(*server_, feed)) : position;
    const std::string body = json::serialize(json::object{
        {"position", place.is_oldest() ? json::value() : json::value(to_string(place))}});
    ClientRequest request{.method = "PUT", .body = body};
    if (if_version == 0U) {
        request.headers.emplace_back("If-None-Match", "*");
    } else if (if_version) {
        request.headers.emplace_back("If-Match", fmt::format("\"{}\"", *if_version));
    }
    const ClientResponse response = cursor.send_json(request);
    if (response.status == 412 && if_version) {
        return std::nullopt;
    }
    return response.decode(read_cursor);
}

std::optional<Cursor> RemoteCursors::inspect(const FeedKey& feed, std::string_view name) const {
    const ClientResponse response = cursor_of(*server_, feed, name).send();
    if (response.is_absent()) {
        return std::nullopt;
    }
    return response.decode(read_cursor);
}

std::vector<Cursor> RemoteCursors::list(const FeedKey& feed, const ListOptions& options) const {
    std::vector<Cursor> cursors;
    (feed_of(*server_, feed) / "cursors").list("cursors", options, [&](const json::value& cursor) {
        cursors.push_back(read_cursor(cursor.as_object()));
    });
    return cursors;
}

bool RemoteCursors::remove(const FeedKey& feed, std::string_view name,
                           std::optional<std::uint64_t> if_version) const {
    ClientRequest request{.method = "DELETE"};
    if (if_version) {
        request.headers.emplace_back("If-Match", fmt::format("\"{}\"", *if_version));
    }
    const ClientResponse response = cursor_of(*server_, feed, name).send(request);
    return (response.status != 412 || !if_version) && response.found();
}

} // namespace feedlog::http
