#include "formats/broker_message.hpp"

#include "internal/decoding.hpp"
#include "wire/binary_mode.hpp"
#include "wire/target.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

namespace feedlog::bridge {
namespace {

using http::Request;

/// The attribute that a header names, or nothing.
std::optional<std::string> attribute_in(std::string_view header) {
    const std::string name = http::lower_case(header);
    for (const std::string_view prefix : {"ce_", "ce-", "cloudevents_", "cloudevents:"}) {
        if (name.starts_with(prefix)) {
            return name.substr(prefix.size());
        }
    }
    return std::nullopt;
}

std::string value_of(const BrokerMessage& message, std::string_view name) {
    const auto found = std::ranges::find(message.headers, name, &Request::Header::name);
    return found == message.headers.end() ? "" : found->value;
}

/// Replaces both spellings of the content type: the NATS binding uses `ce-datacontenttype`, and the
/// others use `content-type`.
Request request_with_type(const BrokerMessage& message, const std::string& type) {
    Request request{.headers = message.headers, .body = std::string{message.body}};
    std::erase_if(request.headers, [](const Request::Header& header) {
        return header.name == "content-type" || header.name == "ce-datacontenttype";
    });
    request.headers.push_back({"content-type", type});
    return request;
}

void add_binary(const BrokerMessage& message, Drafts& drafts) {
    const std::string attribute = http::percent_decode(value_of(message, "ce-datacontenttype"));
    const Request request = request_with_type(
        message, attribute.empty() ? value_of(message, "content-type") : attribute);
    drafts.add_all(
        http::draft_with_body(http::attributes_from_headers(request), request, drafts.options()));
}

/// With `strict`, a JSON body needs a `specversion` to count as an event. That is for streams with
/// plain records, which often have a `type` too.
void add_unwrapped(const BrokerMessage& message, bool strict, Drafts& drafts) {
    const bool structured =
        http::media_type(value_of(message, "content-type")).starts_with("application/cloudevents");
    if (!structured &&
        !(value_of(message, "ce-type") + value_of(message, "ce-specversion")).empty()) {
        add_binary(message, drafts);
    } else if (!structured && strict &&
               std::ranges::count(members_of(message.body), "specversion", &JsonMember::name) ==
                   0) {
        throw Error{ErrorCode::invalid_event, "it has no specversion"};
    } else {
        drafts.add_json(message.body);
    }
}

void add_wrapped(const BrokerMessage& message, const std::string& type, Drafts& drafts) {
    const NewEvent event{
        .type = type, .id = printable(message.id), .subject = printable(message.subject)};
    const auto add_as = [&](const std::string& content_type) {
        drafts.add_all(http::draft_with_body(event, request_with_type(message, content_type),
                                             drafts.options()));
    };
    try {
        add_as(value_of(message, "content-type"));
    } catch (const Error&) {
        add_as("application/octet-stream");
    }
}

} // namespace

bool is_attribute_header(std::string_view name) {
    return attribute_in(name).has_value();
}

void BrokerMessage::add_plain_header(std::string_view name, std::string_view value) {
    if (const auto attribute = attribute_in(name)) {
        std::string escaped;
        for (const char byte : value) {
            escaped += byte == '%' ? "%25" : byte == '"' ? "%22" : std::string_view{&byte, 1};
        }
        headers.push_back({"ce-" + *attribute, std::move(escaped)});
    } else if (http::lower_case(name) == "content-type") {
        headers.push_back({"content-type", std::string{value}});
    }
}

void add_event_of(const BrokerMessage& message, const std::string& wrap_type, Drafts& drafts) {
    try {
        add_unwrapped(message, !wrap_type.empty(), drafts);
    } catch (const Error& refusal) {
        if (wrap_type.empty() || refusal.code() != ErrorCode::invalid_event) {
            throw;
        }
        add_wrapped(message, wrap_type, drafts);
    }
}

std::string digest_of(std::string_view bytes) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
    return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + 8, ""));
}

} // namespace feedlog::bridge
