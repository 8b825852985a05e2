#include "oracle.hpp"

#include "target.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace feedlog::fuzz {
namespace {

namespace json = boost::json;

json::value parse(std::string_view text, std::size_t max_depth, json::error_code& error) {
    json::parse_options options;
    options.max_depth = max_depth;
    return json::parse(text, error, {}, options);
}

} // namespace

std::optional<std::string> canonical_json(std::string_view text, std::size_t max_depth) {
    json::error_code error;
    const json::value value = parse(text, max_depth, error);
    return error ? std::nullopt : std::optional{json::serialize(value)};
}

bool has_huge_exponent(std::string_view text) {
    json::error_code error;
    parse(text, text.size(), error);
    return error == json::error::exponent_overflow;
}

void require_json(std::string_view text) {
    require(canonical_json(text) || has_huge_exponent(text), "Boost.JSON takes it for JSON too");
}

std::string checked_event(const Draft& draft) {
    std::string event = R"({"id":"5-0","specversion":"1.0")" + std::string{draft.members} + "}";
    require_json(event);
    require(event.find_first_of("\r\n") == std::string::npos, "an event is one line");
    const Drafts again = Drafts::parse(event, {.keep_ids = true});
    require(again.size() == 1 && again[0].members == draft.members, "an import changes nothing");
    return event;
}

} // namespace feedlog::fuzz
