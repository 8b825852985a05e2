#include "formats/broker_message.hpp"
#include "internal/decoding.hpp"
#include "oracle.hpp"
#include "target.hpp"

namespace feedlog::fuzz {

/// Lines of `name=value` for the headers of Kafka or AMQP, an empty line, and the body.
void broker_messages(std::string_view input) {
    bridge::BrokerMessage message;
    std::vector<std::string_view> subjects;
    for (auto line = take_line(input); !line.empty(); line = take_line(input)) {
        const std::string_view name = take_line(line, "=");
        message.add_plain_header(name, line);
        message.id = name;
        message.subject = line;
        if (name == "ce_subject" && !line.empty()) {
            subjects.push_back(line);
        }
    }
    message.body = input;

    Drafts drafts;
    const auto added = unless_refused({ErrorCode::invalid_event, ErrorCode::invalid_argument}, [&] {
        bridge::add_event_of(message, "", drafts);
        return true;
    });
    require(drafts.size() == (added ? 1 : 0), "a message gives one event or none");
    const auto has = [&](std::string_view name) {
        return std::ranges::any_of(message.headers, [&](const auto& header) {
            return header.name == name && !header.value.empty();
        });
    };
    if (added && has("ce-type") && !has("content-type") && !subjects.empty() &&
        std::ranges::count(message.headers, "ce-type", &http::Request::Header::name) == 1) {
        const std::pair<std::string, std::string> subject{"subject", subjects.front()};
        require(std::ranges::count(EventParts::of(checked_event(drafts[0])).attributes, subject) ==
                    1,
                "a header's value is kept as it is");
    }

    Drafts wrapped;
    bridge::add_event_of(message, "raw", wrapped);
    require(wrapped.size() == 1, "any message can be wrapped");
    checked_event(wrapped[0]);
}

} // namespace feedlog::fuzz
