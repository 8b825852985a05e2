#include "oracle.hpp"

#include "base/json_lookup.hpp"
#include "base/unicode.hpp"
#include "target.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include <regex>

namespace feedlog::fuzz {
namespace {

namespace json = boost::json;

json::value parse(std::string_view text, std::size_t max_depth, boost::system::error_code& error) {
    json::parse_options options;
    options.max_depth = max_depth;
    return json::parse(text, error, {}, options);
}

/// The characters of a URI reference and of a time, but not the rules for their order.
void check_spellings(const Draft& draft, std::string_view event) {
    static const std::regex bad_in_uri{
        R"([^-A-Za-z0-9._~!$&'()*+,;=:@/?#%\[\]]|%(?![0-9A-Fa-f]{2}))"};
    static const std::regex end_of_time{R"((Z|[-+]\d\d:\d\d)$)"};
    const auto text = [&](std::string_view name) { return find_member(event, name)->to_text(); };
    if (draft.kept_id == Id{} && !draft.source.empty()) {
        require(!std::regex_search(text("source"), bad_in_uri), "a source is percent-encoded");
    }
    if (draft.has_time) {
        const std::string time = text("time");
        require(time.find_first_of(" ,tz") == std::string::npos &&
                    std::regex_search(time, end_of_time),
                "a time is RFC 3339");
    }
}

} // namespace

std::optional<std::string> canonical_json(std::string_view text, std::size_t max_depth) {
    boost::system::error_code error;
    const json::value value = parse(text, max_depth, error);
    return error ? std::nullopt : std::optional{json::serialize(value)};
}

bool has_huge_exponent(std::string_view text) {
    boost::system::error_code error;
    parse(text, text.size(), error);
    return error == json::error::exponent_overflow;
}

std::string_view unmarked(std::string_view text) {
    return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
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
    check_spellings(draft, event);
    if (draft.kept_id == Id{}) {
        const Drafts copy = Drafts::parse(event, {.max_event_bytes = SIZE_MAX});
        require(copy[0].members.ends_with(draft.members), "a copy needs no further correction");
    }
    return event;
}

std::vector<std::string> checked_frames(std::string_view bytes) {
    const auto take = [&bytes](std::size_t size) {
        require(size <= bytes.size(), "a frame is whole");
        return std::exchange(bytes, bytes.substr(size)).substr(0, size);
    };
    const auto take_number = [&take](std::size_t size) {
        std::size_t value = 0;
        for (const char digit : take(size)) {
            value = value << 8 | static_cast<unsigned char>(digit);
        }
        return value;
    };
    constexpr std::size_t text = 0x81;
    constexpr std::size_t close = 0x88;
    constexpr std::size_t pong = 0x8A;
    std::vector<std::string> messages;
    while (!bytes.empty()) {
        const std::size_t kind = take_number(1);
        const std::size_t size = take_number(1);
        require(size < 128, "a server's frame has no mask");
        const auto payload = take(size < 126 ? size : take_number(size == 126 ? 2 : 8));
        if (kind == text) {
            require_json(messages.emplace_back(payload));
        } else {
            require(kind >= close && kind <= pong && size < 126, "any other frame is for control");
            require(kind != close || bytes.empty(), "nothing follows a close");
        }
    }
    return messages;
}

} // namespace feedlog::fuzz
