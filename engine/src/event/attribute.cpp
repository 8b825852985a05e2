#include "event/attribute.hpp"

#include "base/invalid_input.hpp"
#include "base/timestamp.hpp"
#include "base/unicode.hpp"
#include "internal/base64.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>

namespace feedlog {
namespace {

/// In the order of `Role`.
constexpr auto role_names = std::to_array<std::string_view>(
    {"type", "id", "source", "subject", "time", "specversion", "datacontenttype", "dataschema",
     "data", "data_base64", "method", "originid"});
static_assert(role_names.size() == static_cast<std::size_t>(Role::extension));

/// Most events have this content type or none, so it is recognised without parsing.
constexpr std::string_view usual_content_type = "application/json";

bool is_name_character(char c) {
    return (c >= 'a' && c <= 'z') || is_digit(c);
}

bool is_int32(std::string_view json) {
    std::int32_t number = 0;
    const auto [end, error] = std::from_chars(json.data(), json.data() + json.size(), number);
    return error == std::errc{} && end == json.data() + json.size();
}

/// Takes a token of RFC 9110 off the front of `text`, and returns whether there was one.
bool take_token(std::string_view& text) {
    static constexpr auto in_token = table_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                              "0123456789!#$%&'*+-.^_`|~");
    const std::size_t before = text.size();
    text = {std::ranges::find_if_not(text, [](unsigned char c) { return in_token[c]; }),
            text.end()};
    return text.size() != before;
}

void check_extension(const Attribute& attribute) {
    if (!is_attribute_name(attribute.name)) {
        attribute.refuse(
            "is not an attribute name: use only a-z and 0-9, or move it into \"data\"");
    }
    const JsonValue& value = attribute.value;
    if (!value.is_string() && !value.is_boolean() && !is_int32(value.text)) {
        attribute.refuse("must be a string, a boolean or a 32-bit integer: write it as a string, "
                         "or move it into \"data\"");
    }
}

void check_standard(const Attribute& attribute) {
    if (!attribute.value.is_string()) {
        attribute.refuse("must be a string: put it in double quotes");
    }
    const std::string_view text = attribute.text;
    const Role role = attribute.role;
    if (role == Role::type && text.empty()) {
        attribute.refuse("is empty: say what happened, as in \"order.placed\"");
    }
    if ((role == Role::id || role == Role::source) && text.empty()) {
        attribute.refuse("is empty: give it a value, or leave it out");
    }
    if (role == Role::time && !try_parse_time(text)) {
        attribute.refuse("is malformed: " + not_a_time(text));
    }
    if (role == Role::specversion && text != "1.0") {
        attribute.refuse("is " + quote(text) + ": send CloudEvents version \"1.0\"");
    }
    if (role == Role::data_base64 && !is_base64(text)) {
        attribute.refuse("is not base64: use A-Z, a-z, 0-9, + and / on one line, padded with "
                         "= to a multiple of four characters");
    }
}

} // namespace

Role role_of(std::string_view name) {
    // Unrolled, each comparison is with a constant and needs no call.
#pragma GCC unroll 16
    for (std::size_t role = 0; role < role_names.size(); ++role) {
        if (name.size() == role_names[role].size() &&
            std::memcmp(name.data(), role_names[role].data(), role_names[role].size()) == 0) {
            return static_cast<Role>(role);
        }
    }
    return Role::extension;
}

bool is_attribute_name(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, is_name_character);
}

bool Attribute::is_absent() const {
    if (value.is_null()) {
        return role != Role::data;
    }
    return value.text == R"("")" &&
           (role == Role::subject || role == Role::datacontenttype || role == Role::dataschema);
}

void Attribute::check() const {
    if (role == Role::data) {
        return;
    }
    if (is_extension()) {
        check_extension(*this);
    } else {
        check_standard(*this);
    }
    if (!value.plain && has_control_character(text)) {
        refuse("holds a control character: remove it from " + quote(text));
    }
}

bool Attribute::agrees_with(const Attribute& other) const {
    std::string left;
    std::string right;
    return value.is_string() && other.value.is_string()
               ? value.to_text() == other.value.to_text()
               : value.compact(left) == other.value.compact(right);
}

void Attribute::refuse(std::string_view fault) const {
    throw InvalidInput{quote(name) + ' ' + std::string{fault}, place};
}

bool is_media_type(std::string_view text) {
    if (text == usual_content_type) {
        return true;
    }
    if (!take_token(text) || !text.starts_with('/')) {
        return false;
    }
    text.remove_prefix(1);
    if (!take_token(text)) {
        return false;
    }
    const std::size_t next = text.find_first_not_of(' ');
    return next == std::string_view::npos || text[next] == ';';
}

bool is_json_type(std::string_view content_type) {
    if (content_type == usual_content_type) {
        return true;
    }
    constexpr std::string_view json = "json";
    std::string_view type = content_type.substr(0, content_type.find(';'));
    type = type.substr(0, type.find_last_not_of(' ') + 1);
    if (type.size() <= json.size() || type.find('/') == std::string_view::npos) {
        return false;
    }
    const std::size_t suffix = type.size() - json.size();
    return (type[suffix - 1] == '/' || type[suffix - 1] == '+') &&
           std::ranges::equal(type.substr(suffix), json, {}, lower_case);
}

} // namespace feedlog
