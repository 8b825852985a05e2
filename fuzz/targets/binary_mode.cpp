#include "wire/binary_mode.hpp"

#include "internal/decoding.hpp"
#include "oracle.hpp"
#include "target.hpp"

#include <fmt/format.h>

namespace feedlog::fuzz {
namespace {

EventParts receive(const http::Request& request) {
    const Drafts drafts =
        http::draft_with_body(http::attributes_from_headers(request), request, {});
    require(drafts.size() == 1, "a request gives one event");
    EventParts parts = EventParts::of(checked_event(drafts[0]));
    std::erase_if(parts.attributes, [](const auto& attribute) { return attribute.first == "id"; });
    std::ranges::sort(parts.attributes);
    return parts;
}

http::Request send(const EventParts& parts) {
    http::Request request{.headers = {{"content-type", parts.content_type}}, .body = parts.body};
    for (const auto& [name, value] : parts.attributes) {
        std::string escaped;
        for (const char byte : value) {
            escaped += fmt::format("%{:02x}", static_cast<unsigned char>(byte));
        }
        request.headers.push_back({"ce-" + name, escaped});
    }
    return request;
}

} // namespace

/// Lines of `name:value`, an empty line, and the body.
void binary_mode(std::string_view input) {
    http::Request request;
    for (auto line = take_line(input); !line.empty(); line = take_line(input)) {
        const std::string_view name = take_line(line, ":");
        request.headers.push_back({http::lower_case(name), std::string{line}});
    }
    request.body = input;
    const auto parts = unless_refused(
        {ErrorCode::invalid_event, ErrorCode::too_large, ErrorCode::invalid_argument},
        [&] { return receive(request); });
    if (!parts) {
        return;
    }
    if (const std::string media = http::media_type(parts->content_type);
        !media.ends_with("/json") && !media.ends_with("+json")) {
        require(parts->body == request.body || request.json_body().empty(),
                "data that is not JSON keeps its bytes");
    } else if (const auto value = canonical_json(request.json_body())) {
        require(canonical_json(parts->body) == value, "JSON data keeps its value");
    }
    const EventParts again = receive(send(*parts));
    require(again.attributes == parts->attributes && again.body == parts->body,
            "an event makes the round trip");
}

} // namespace feedlog::fuzz
