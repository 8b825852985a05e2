#pragma once

#include "base/json_scanner.hpp"

#include <cstddef>
#include <string_view>

namespace feedlog {

/// The members of an event that have rules of their own. Any other is an extension.
enum class Role : std::size_t {
    type,
    id,
    source,
    subject,
    time,
    specversion,
    datacontenttype,
    dataschema,
    data,
    data_base64,
    method,
    originid,
    extension,
};

Role role_of(std::string_view name);

/// Whether the name is one or more of a-z and 0-9.
bool is_attribute_name(std::string_view name);

/// One member of an event.
struct Attribute {
    // `json` is copied member by member. A wide copy just after the narrow stores that built it
    // would stall the CPU's store forwarding.
    Attribute(std::string_view given_name, Role given_role, const JsonValue& json,
              const char* given_place)
        : name{given_name.data(), given_name.size()}, role{given_role},
          value{{json.text.data(), json.text.size()}, json.compact_size, json.plain},
          place{given_place} {}

    std::string_view name; ///< With its escapes undone, in lower case.
    Role role;
    JsonValue value;
    std::string_view text; ///< A string value with its escapes undone, but for `data`.
    const char* place;     ///< Where the input has it.
    bool stored = true;

    /// Whether CloudEvents treats it as an extension, even if feedlog gives it a meaning.
    bool is_extension() const {
        return role == Role::extension || role == Role::method || role == Role::originid;
    }

    /// Whether it counts as not given: a `null`, or an empty string in some optional attributes.
    bool is_absent() const;

    /// Applies the rules that need no other attribute.
    void check() const;

    /// Whether both have the same value. Strings are compared with their escapes undone.
    bool agrees_with(const Attribute& other) const;

    /// Throws `InvalidInput` with the name and then `fault` as its message.
    [[noreturn]] void refuse(std::string_view fault) const;
};

/// Whether the text is `type/subtype`. Parameters may follow a semicolon, and are not checked.
bool is_media_type(std::string_view text);

/// Whether a content type is `*/json` or `*/*+json`.
bool is_json_type(std::string_view content_type);

} // namespace feedlog
