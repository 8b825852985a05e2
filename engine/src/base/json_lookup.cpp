#include "base/json_lookup.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

namespace feedlog {
namespace {

std::optional<JsonValue> find_element(std::string_view array, std::string_view index) {
    JsonScanner scanner{array};
    std::size_t count = 0;
    for (bool more = scanner.enter(']'); more; more = scanner.next(']')) {
        const JsonValue element = scanner.value();
        if (std::to_string(count++) == index) {
            return element;
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<JsonValue> find_member(std::string_view json, std::string_view name) {
    JsonScanner scanner{json};
    if (scanner.peek() != '{') {
        return std::nullopt;
    }
    for (bool more = scanner.enter('}'); more; more = scanner.next('}')) {
        const JsonValue key = scanner.name();
        const JsonValue value = scanner.value();
        if (key.plain ? key.inside() == name : key.to_text() == name) {
            return value;
        }
    }
    return std::nullopt;
}

JsonPointer::JsonPointer(std::string_view text) {
    for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
        const bool escape = rest.starts_with("~0") || rest.starts_with("~1");
        if (rest[0] == '/') {
            steps_.emplace_back();
        } else if (steps_.empty() || (rest[0] == '~' && !escape)) {
            throw Error{ErrorCode::invalid_argument,
                        quote(text) + " is not a JSON Pointer: put a / before each name, as in "
                                      "/order/id, and write ~ as ~0 and / as ~1 within a name"};
        } else if (escape) {
            rest.remove_prefix(1);
            steps_.back() += rest[0] == '0' ? '~' : '/';
        } else {
            steps_.back() += rest[0];
        }
    }
}

std::optional<JsonValue> JsonPointer::find(JsonValue root) const {
    std::optional<JsonValue> found = root;
    for (const std::string& step : steps_) {
        found =
            found->is_array() ? find_element(found->text, step) : find_member(found->text, step);
        if (!found) {
            break;
        }
    }
    return found;
}

} // namespace feedlog
