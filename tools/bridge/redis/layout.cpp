#include "redis/layout.hpp"

#include "internal/base64.hpp"
#include "internal/decoding.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <bitset>
#include <charconv>

namespace feedlog::bridge::redis {
namespace {

enum Field : std::uint8_t {
    type,
    source,
    subject,
    datacontenttype,
    dataschema,
    time,
    data,
    extensions,
    data_base64,
};

/// PHP writes these for an event that has no data, and no extensions.
constexpr std::string_view no_data = "null";
constexpr std::string_view no_extensions = "[]";

/// The same JSON value as `no_data`, for an event whose data is null.
constexpr std::string_view null_data = "null ";

std::size_t index_of(std::string_view name) {
    return static_cast<std::size_t>(std::ranges::find(field_names, name) - field_names.begin());
}

[[noreturn]] void refuse(const std::string& cause) {
    throw Error{ErrorCode::invalid_event, cause};
}

void add_extension(NewEvent& event, const JsonMember& member) {
    const std::string_view value = member.value;
    std::int32_t number = 0;
    if (value.starts_with('"')) {
        event.extensions.emplace_back(member.name, member.text());
    } else if (value == "true" || value == "false") {
        event.extensions.emplace_back(member.name, value == "true");
    } else if (const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
               error == std::errc{} && end == value.end()) {
        event.extensions.emplace_back(member.name, number);
    } else if (value != "null") {
        refuse("the extension " + quote(member.name) +
               " is not a string, a boolean or a 32-bit integer");
    }
}

NewEvent event_in_layout(const redisReply& entry) {
    const redisReply& fields = item_of(entry, 1);
    std::array<std::string_view, field_names.size()> values;
    std::bitset<field_names.size()> given;
    for (std::size_t at = 0; at < items_of(fields).size(); at += 2) {
        const std::string_view name = text_of(item_of(fields, at));
        const std::size_t index = index_of(name);
        if (index == field_names.size() || given[index]) {
            refuse("its field " + quote(name) + " has no place in an event");
        }
        given.set(index);
        values[index] = text_of(item_of(fields, at + 1));
    }
    for (const Field needed : {type, data, extensions}) {
        if (!given[needed]) {
            refuse("it has no field " + quote(field_names[needed]));
        }
    }
    NewEvent event{.type = std::string{values[type]},
                   .id = std::string{text_of(item_of(entry, 0))},
                   .source = std::string{values[source]},
                   .subject = std::string{values[subject]},
                   .time = std::string{values[time]},
                   .datacontenttype = std::string{values[datacontenttype]},
                   .dataschema = std::string{values[dataschema]},
                   .data = std::string{values[data] == no_data ? "" : values[data]},
                   .data_base64 = std::string{values[data_base64]}};
    if (values[extensions] != no_extensions && !values[extensions].empty()) {
        for (const JsonMember& member : members_of(values[extensions])) {
            add_extension(event, member);
        }
    }
    return event;
}

std::string object_of_fields(const redisReply& fields) {
    std::string object = "{";
    for (std::size_t at = 0; at < items_of(fields).size(); at += 2) {
        const std::string_view name = text_of(item_of(fields, at));
        const std::string_view value = text_of(item_of(fields, at + 1));
        if (!is_utf8(name)) {
            refuse("the name of its field " + quote(name) + " is not UTF-8");
        }
        object += (at == 0 ? "" : ",") + json_string(name) + ':';
        object += is_utf8(value) ? json_string(value) : R"({"base64":")" + to_base64(value) + "\"}";
    }
    return object + '}';
}

} // namespace

Fields fields_of(const Event& event) {
    Fields fields;
    fields[data] = no_data;
    std::string& others = fields[extensions];
    for (const JsonMember& member : members_of(event.json())) {
        const std::size_t index = index_of(member.name);
        if (index == data) {
            fields[data] = member.value == no_data ? null_data : member.value;
        } else if (index != field_names.size() && index != extensions) {
            fields[index] = member.text();
        } else if (member.name != "id" && member.name != "specversion") {
            others.append(others.empty() ? "{\"" : ",\"").append(member.name);
            others.append("\":").append(member.value);
        }
    }
    others += others.empty() ? no_extensions : "}";
    return fields;
}

void add_event_of(const redisReply& entry, const std::string& wrap_type, Drafts& drafts) {
    try {
        drafts.add(event_in_layout(entry));
    } catch (const Error& refusal) {
        if (wrap_type.empty() || refusal.code() != ErrorCode::invalid_event) {
            throw;
        }
        drafts.add({.type = wrap_type,
                    .id = std::string{text_of(item_of(entry, 0))},
                    .data = object_of_fields(item_of(entry, 1))});
    }
}

bool holds_event(const redisReply& entry, const Event& event) {
    Drafts drafts{{.keep_ids = true, .max_event_bytes = SIZE_MAX}};
    add_event_of(entry, event.type(), drafts);
    const std::string json = R"({"":0)" + std::string{drafts[0].members} + '}';
    const auto members = members_of(json);
    const auto held = std::ranges::find(members, "data", &JsonMember::name);
    return std::ranges::find(members, "type", &JsonMember::name)->text() == event.type() &&
           (held == members.end() ? "" : held->value) == event.data();
}

} // namespace feedlog::bridge::redis
