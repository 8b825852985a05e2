#include "wire/binary_mode.hpp"

#include "internal/base64.hpp"
#include "internal/uri.hpp"
#include "wire/target.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <algorithm>
#include <array>
#include <map>

namespace feedlog::http {
namespace {

using Attribute = std::pair<std::string_view, std::string NewEvent::*>;

constexpr auto core_attributes = std::to_array<Attribute>({
    {"type", &NewEvent::type},
    {"id", &NewEvent::id},
    {"source", &NewEvent::source},
    {"subject", &NewEvent::subject},
    {"time", &NewEvent::time},
    {"dataschema", &NewEvent::dataschema},
});

Error bad_header(std::string_view name, const std::string& cause) {
    return Error{ErrorCode::invalid_event, "the header " + quote(name) + " " + cause, 0};
}

/// The content of an HTTP quoted string. Any other text, such as `"a" or "b"`, stays as it is.
std::string unquote(std::string_view text) {
    if (!text.starts_with('"')) {
        return std::string{text};
    }
    std::string content;
    std::size_t i = 1;
    for (; i + 1 < text.size() && text[i] != '"'; ++i) {
        content += text[i] == '\\' ? text[++i] : text[i];
    }
    return text.substr(i) == "\"" ? content : std::string{text};
}

void set_attribute(NewEvent& event, const Request::Header& header, const Request& request) {
    const std::string name = header.name.substr(3);
    const std::string sent = unquote(header.value);
    std::string value = percent_decode(sent);
    if (name == "dataschema" && !is_uri(value) && is_uri(sent)) {
        // Some SDKs do not percent-encode a URI again, so its own escapes must not be decoded.
        value = sent;
    }
    if (!is_utf8(value)) {
        throw bad_header(header.name, "is not UTF-8 once it is percent-decoded");
    }
    if (const auto* core = std::ranges::find(core_attributes, name, &Attribute::first);
        core != core_attributes.end()) {
        event.*core->second = std::move(value);
    } else if (name == "specversion") {
        if (value != "1.0") {
            throw bad_header(header.name, "is " + quote(value) + ", but only 1.0 is supported");
        }
    } else if (name == "datacontenttype") {
        if (value != request.header("content-type")) {
            throw bad_header(header.name, "differs from Content-Type; send only Content-Type");
        }
    } else if (name == "data" || name == "data_base64") {
        throw bad_header(header.name, "is not an attribute; send the data as the body");
    } else {
        event.extensions.emplace_back(name, std::move(value));
    }
}

bool has_format(std::string_view media, const std::string& format) {
    return media.ends_with("/" + format) || media.ends_with("+" + format);
}

bool opens_json(std::string_view text) {
    const std::size_t first = text.find_first_not_of(" \t\r\n");
    return first != std::string_view::npos && text.find_first_of("{[\"") == first;
}

/// Returns false if the event is invalid with `json` as its data. If an attribute is the cause, the
/// caller gets that error when it adds the event again with the data in another form.
bool try_add_as_json(Drafts& drafts, NewEvent event, std::string_view json) {
    event.data = json;
    try {
        drafts.add(event);
        return true;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_event) {
            throw;
        }
        return false;
    }
}

void add_with_json_type(Drafts& drafts, NewEvent event, std::string_view body) {
    if (opens_json(body) || !is_utf8(body)) {
        event.data = body;
        drafts.add(event);
    } else if (!try_add_as_json(drafts, event, body)) {
        event.data = json_string(body);
        drafts.add(event);
    }
}

} // namespace

NewEvent attributes_from_headers(const Request& request) {
    NewEvent event;
    std::map<std::string_view, std::string_view> seen;
    for (const auto& header : request.headers) {
        if (header.name.starts_with("ce-")) {
            const auto [first, is_new] = seen.emplace(header.name, header.value);
            if (is_new) {
                set_attribute(event, header, request);
            } else if (first->second != header.value) {
                throw bad_header(header.name, "is given more than once, with different values");
            }
        }
    }
    return event;
}

Drafts draft_with_body(NewEvent event, const Request& request, const DraftOptions& options) {
    const std::string_view content_type = request.header("content-type").value_or("");
    const std::string media = media_type(content_type);
    // curl sends the form type by default, so that type counts as no type.
    const bool untyped = media.empty() || media == "application/x-www-form-urlencoded";
    Drafts drafts{options};
    if (untyped && try_add_as_json(drafts, event, request.json_body())) {
        return drafts;
    }
    event.datacontenttype = content_type;
    if (has_format(media, "json")) {
        add_with_json_type(drafts, std::move(event), request.json_body());
        return drafts;
    }
    const bool textual = media.starts_with("text/") || has_format(media, "xml");
    if (textual && !request.body.empty() && is_utf8(request.body)) {
        event.data = json_string(request.body);
    } else {
        event.data_base64 = to_base64(request.body);
    }
    drafts.add(event);
    return drafts;
}

} // namespace feedlog::http
