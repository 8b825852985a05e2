#include "nats/message.hpp"

#include "internal/decoding.hpp"
#include "wire/binary_mode.hpp"
#include "wire/target.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <cstdlib>
#include <span>

namespace feedlog::bridge::nats {
namespace {

using http::Request;

/// The NATS binding spells attributes as the HTTP binding does.
std::vector<Request::Header> headers_of(const Message& message) {
    const char** names = nullptr;
    int count = 0;
    natsMsgHeader_Keys(message.get(), &names, &count);
    const Owned<const char*, std::free> owned{names};
    std::vector<Request::Header> headers;
    for (const char* const name : std::span{names, static_cast<std::size_t>(count)}) {
        headers.push_back({http::lower_case(name), std::string{header_of(message, name)}});
    }
    std::ranges::sort(headers, {}, &Request::Header::name);
    return headers;
}

std::string value_of(const Request& request, std::string_view name) {
    const auto found = std::ranges::find(request.headers, name, &Request::Header::name);
    return found == request.headers.end() ? "" : found->value;
}

/// Replaces both spellings of the content type: the NATS binding uses `ce-datacontenttype`, and the
/// Go SDK uses `content-type`.
Request with_content_type(Request request, const std::string& type) {
    std::erase_if(request.headers, [](const Request::Header& header) {
        return header.name == "content-type" || header.name == "ce-datacontenttype";
    });
    request.headers.push_back({"content-type", type});
    return request;
}

void add_binary(const Request& given, Drafts& drafts) {
    const std::string attribute = http::percent_decode(value_of(given, "ce-datacontenttype"));
    const Request request =
        with_content_type(given, attribute.empty() ? value_of(given, "content-type") : attribute);
    drafts.add_all(
        http::draft_with_body(http::attributes_from_headers(request), request, drafts.options()));
}

/// With `strict`, a JSON body needs a `specversion` to count as an event. That is for streams with
/// plain records, which often have a `type` too.
void add_unwrapped(const Message& message, bool strict, Drafts& drafts) {
    const std::string_view body = body_of(message);
    if (header_of(message, "Content-Type") == "application/cloudevents+json") {
        drafts.add_json(body);
        return;
    }
    const Request request{.headers = headers_of(message), .body = std::string{body}};
    const bool structured =
        http::media_type(value_of(request, "content-type")).starts_with("application/cloudevents");
    if (!structured &&
        !(value_of(request, "ce-type") + value_of(request, "ce-specversion")).empty()) {
        add_binary(request, drafts);
    } else if (!structured && strict &&
               std::ranges::count(members_of(body), "specversion", &JsonMember::name) == 0) {
        throw Error{ErrorCode::invalid_event, "it has no specversion"};
    } else {
        drafts.add_json(body);
    }
}

void add_wrapped(const Message& message, const std::string& type, Drafts& drafts) {
    const Request request{.headers = headers_of(message), .body = std::string{body_of(message)}};
    const NewEvent event{.type = type,
                         .id = printable(value_of(request, "nats-msg-id")),
                         .subject = printable(natsMsg_GetSubject(message.get()))};
    const auto add_as = [&](const std::string& content_type) {
        drafts.add_all(http::draft_with_body(event, with_content_type(request, content_type),
                                             drafts.options()));
    };
    try {
        add_as(value_of(request, "content-type"));
    } catch (const Error&) {
        add_as("application/octet-stream");
    }
}

} // namespace

void add_event_of(const Message& message, const std::string& wrap_type, Drafts& drafts) {
    try {
        add_unwrapped(message, !wrap_type.empty(), drafts);
    } catch (const Error& refusal) {
        if (wrap_type.empty() || refusal.code() != ErrorCode::invalid_event) {
            throw;
        }
        add_wrapped(message, wrap_type, drafts);
    }
}

} // namespace feedlog::bridge::nats
