#include "base/json_lookup.hpp"
#include "event/feed_id.hpp"

#include <feedlog/error.hpp>
#include <feedlog/event.hpp>
#include <feedlog/text.hpp>

namespace feedlog {
namespace {

/// A stored event starts with its id, which can be read there with no scan and no copy.
std::optional<Id> leading_id(std::string_view json) {
    constexpr std::string_view start = R"({"id":")";
    if (!json.starts_with(start)) {
        return std::nullopt;
    }
    json.remove_prefix(start.size());
    return read_feed_id(json.substr(0, json.find('"')));
}

} // namespace

Id Event::id() const {
    if (const auto id = position().id()) {
        return *id;
    }
    throw Error{ErrorCode::invalid_argument,
                quote(attribute("id").value_or("")) +
                    " is not an id of the form <ms>-<seq>: use the event's position instead"};
}

Position Event::position() const {
    if (const auto id = leading_id(json_)) {
        return *id;
    }
    return Position::from_text(attribute("id").value_or(""));
}

std::string_view Event::data() const {
    const auto data = find_member(json_, "data");
    return data ? data->text : std::string_view{};
}

std::optional<std::string> Event::attribute(std::string_view name) const {
    const auto value = name == "data" ? std::nullopt : find_member(json_, name);
    if (value && (value->is_string() || value->is_number() || value->is_boolean())) {
        return value->to_text();
    }
    return std::nullopt;
}

} // namespace feedlog
