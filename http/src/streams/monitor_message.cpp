#include "streams/monitor_message.hpp"

#include "message/json.hpp"
#include "service/read_query.hpp"
#include "wire/request.hpp"

#include <feedlog/text.hpp>

#include <boost/json/parser.hpp>

#include <algorithm>
#include <array>

namespace feedlog::http {
namespace {

constexpr auto subscribe_members =
    std::to_array<std::string_view>({"subscribe", "feed", "lastEventId", "filter"});

Error invalid_message(const std::string& cause) {
    return bad_request(cause + R"(; send {"subscribe": KEY, "feed": NAME}, with "lastEventId" )"
                               R"(and "filter" if need be, or {"unsubscribe": KEY})");
}

/// Takes one value off the front of `text`, with the white space around it.
json::value take_value(std::string_view& text) {
    json::parser parser{{}, deep_nesting()};
    boost::system::error_code error;
    const std::size_t size = parser.write_some(text, error);
    if (error) {
        throw invalid_message("the message is not JSON (" + error.message() + ")");
    }
    text.remove_prefix(size);
    return parser.release();
}

} // namespace

MonitorMessage::MonitorMessage(std::string_view text) {
    std::string_view rest = text;
    const json::value whole = take_value(rest);
    if (!whole.is_object() || !rest.empty()) {
        throw invalid_message("the message must be one JSON object");
    }
    // The text is valid, so one character stands before each name and before each value.
    rest = text.substr(text.find('{'));
    while (!whole.get_object().empty() && !rest.starts_with('}')) {
        rest.remove_prefix(1);
        Member member{std::string{take_value(rest).as_string()}, {}, {}};
        rest.remove_prefix(rest.find_first_not_of(" \t\r\n", 1));
        member.json = rest;
        const json::value value = take_value(rest);
        member.json.remove_suffix(rest.size());
        if (value.is_string()) {
            member.text = string_of(value);
        }
        members_.push_back(std::move(member));
    }
    const auto key = this->text(find("subscribe") != nullptr ? "subscribe" : "unsubscribe");
    if (!key) {
        throw invalid_message("the message has no key");
    }
    check_name("subscription", *key);
    key_ = *key;
}

std::optional<MonitorMessage::Subscribe> MonitorMessage::subscription() const {
    const bool subscribes = find("subscribe") != nullptr;
    for (const Member& member : members_) {
        if (subscribes ? std::ranges::count(subscribe_members, member.name) == 0
                       : member.name != "unsubscribe") {
            throw invalid_message("the member " + quote(member.name) + " is unknown");
        }
        if (std::ranges::count(members_, member.name, &Member::name) > 1) {
            throw invalid_message("the member " + quote(member.name) + " is given more than once");
        }
    }
    if (!subscribes) {
        return std::nullopt;
    }
    const auto feed = text("feed");
    if (!feed) {
        throw invalid_message("the message names no feed");
    }
    check_name("feed", *feed);
    const Member* filter = find("filter");
    return Subscribe{std::string{*feed},
                     {.after = parse_position("lastEventId", text("lastEventId").value_or("")),
                      .filter = filter != nullptr ? Filter::parse(filter->json) : Filter{}}};
}

const MonitorMessage::Member* MonitorMessage::find(std::string_view name) const {
    const auto found = std::ranges::find(members_, name, &Member::name);
    return found == members_.end() || found->json.starts_with("null") ? nullptr : &*found;
}

std::optional<std::string_view> MonitorMessage::text(std::string_view name) const {
    const Member* member = find(name);
    if (member == nullptr) {
        return std::nullopt;
    }
    if (!member->text) {
        throw invalid_message("the member " + quote(name) + " must be a string");
    }
    return *member->text;
}

} // namespace feedlog::http
