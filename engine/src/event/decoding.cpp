#include "internal/decoding.hpp"

#include "event/attribute.hpp"
#include "internal/base64.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog {
namespace {

std::string decode_base64(const JsonValue& value) {
    const std::string text = value.to_text();
    Attribute attribute{"data_base64", Role::data_base64, value, nullptr};
    attribute.text = text;
    // Another server's event has not been checked.
    attribute.check();
    return *from_base64(text);
}

} // namespace

std::string JsonMember::text() const {
    return JsonValue{value}.to_text();
}

std::vector<JsonMember> members_of(std::string_view json) {
    JsonScanner scanner{json};
    if (scanner.peek() != '{') {
        throw Error{ErrorCode::invalid_event, quote(json) + " is not a JSON object"};
    }
    constexpr std::size_t usual_members = 12;
    std::vector<JsonMember> members;
    members.reserve(usual_members);
    for (bool more = scanner.enter('}'); more; more = scanner.next('}')) {
        const std::string_view name = scanner.name().inside();
        members.push_back({name, scanner.value().text});
    }
    scanner.expect_end();
    return members;
}

std::string with_members(std::string_view json, std::initializer_list<JsonMember> members) {
    std::string object;
    object.reserve(json.size());
    const auto add = [&](const JsonMember& member) {
        object.append(object.empty() ? "{\"" : ",\"").append(member.name);
        object.append("\":").append(member.value);
    };
    for (const JsonMember& member : members_of(json)) {
        if (std::ranges::count(members, member.name, &JsonMember::name) == 0) {
            add(member);
        }
    }
    for (const JsonMember& member : members) {
        if (!member.value.empty()) {
            add(member);
        }
    }
    return object.empty() ? "{}" : object + '}';
}

EventParts EventParts::of(std::string_view event_json) {
    EventParts parts;
    std::optional<JsonValue> data;
    std::optional<JsonValue> base64;
    JsonScanner scanner{event_json};
    scanner.peek();
    for (bool more = scanner.enter('}'); more; more = scanner.next('}')) {
        std::string name = scanner.name().to_text();
        const JsonValue value = scanner.value();
        if (name == "data") {
            data = value;
        } else if (name == "data_base64") {
            base64 = value;
        } else if (name == "datacontenttype") {
            parts.content_type = value.to_text();
        } else {
            parts.is_ambiguous = parts.is_ambiguous || !is_attribute_name(name) ||
                                 value.is_object() || value.is_array();
            parts.attributes.emplace_back(std::move(name), value.to_text());
        }
    }
    if (parts.content_type.empty() && (data || base64)) {
        parts.content_type = data ? "application/json" : "application/octet-stream";
    }
    if (data) {
        parts.body = is_json_type(parts.content_type) ? std::string{data->text} : data->to_text();
    } else if (base64) {
        parts.body = decode_base64(*base64);
    }
    parts.is_ambiguous = parts.is_ambiguous || ((data || base64) && parts.body.empty()) ||
                         (base64 && is_json_type(parts.content_type));
    return parts;
}

} // namespace feedlog
