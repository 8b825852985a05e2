#include "message/single_member.hpp"

#include "message/json.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::http {
namespace {

/// For text that is known to be valid.
json::value parse_valid(std::string_view text) {
    return json::parse(text, {}, deep_nesting());
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view space = " \t\r\n";
    text.remove_prefix(text.find_first_not_of(space));
    return text.substr(0, text.find_last_not_of(space) + 1);
}

} // namespace

SingleMember::SingleMember(const Request& request, std::string_view usage) : usage_{usage} {
    const std::string_view body = request.json_body();
    boost::system::error_code error;
    const json::value whole = json::parse(body, error, {}, deep_nesting());
    if (error) {
        throw invalid_body("the body is not JSON (" + error.message() + ")");
    }
    if (whole.is_object() && !whole.get_object().empty()) {
        name_ = whole.get_object().begin()->key();
        // The parser drops a repeated member silently. To detect any second member, check below
        // that the text after the first colon is a single value.
        json_ = trimmed(body.substr(0, body.rfind('}')).substr(body.find(':') + 1));
    }
    json::parse(json_, error, {}, deep_nesting());
    if (error) {
        throw invalid_body("the body must be an object with one member");
    }
}

std::string SingleMember::text() const {
    const json::value value = parse_valid(json_);
    if (!value.is_string()) {
        throw wrong_type("a string");
    }
    return string_of(value);
}

std::vector<std::string> SingleMember::texts() const {
    const json::value value = parse_valid(json_);
    if (!value.is_array() || !std::ranges::all_of(value.get_array(), &json::value::is_string)) {
        throw wrong_type("an array of strings");
    }
    return read_array(value, string_of);
}

std::uint64_t SingleMember::count() const {
    boost::system::error_code error;
    const auto count = parse_valid(json_).to_number<std::uint64_t>(error);
    if (error) {
        throw wrong_type("a whole number that is not negative");
    }
    return count;
}

bool SingleMember::flag() const {
    if (json_ != "true" && json_ != "false") {
        throw wrong_type("true or false");
    }
    return json_ == "true";
}

Error SingleMember::unknown() const {
    return invalid_body("the member " + quote(name_) + " is unknown");
}

Error SingleMember::invalid_body(const std::string& cause) const {
    return bad_request(fmt::format("{}; send {}", cause, usage_));
}

Error SingleMember::wrong_type(std::string_view expected) const {
    return invalid_body(fmt::format("the member {} must be {}", quote(name_), expected));
}

} // namespace feedlog::http
