#pragma once

#include "base/json_scanner.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// The first member of this name, if `json` is an object that has one.
std::optional<JsonValue> find_member(std::string_view json, std::string_view name);

/// A path into a JSON value, as RFC 6901 has it.
class JsonPointer {
public:
    /// Throws `invalid_argument` if the text is malformed.
    explicit JsonPointer(std::string_view text);

    std::optional<JsonValue> find(JsonValue root) const;

private:
    std::vector<std::string> steps_;
};

} // namespace feedlog
