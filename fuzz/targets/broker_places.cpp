#include "formats/address.hpp"
#include "formats/kafka_offsets.hpp"
#include "target.hpp"

namespace feedlog::fuzz {

/// A broker's URL, a position in a Kafka topic, or a value of `--after`.
void broker_places(std::string_view input) {
    const std::string text{input};
    const auto parse = [&](const auto& parser) {
        return unless_refused({ErrorCode::invalid_argument}, [&] { return parser(text); });
    };
    if (const auto address = parse(bridge::Address::parse)) {
        bridge::Address anonymous = *address;
        anonymous.user = anonymous.password = "";
        anonymous.settings.clear();
        require(!address->topic.empty(), "a URL names a stream");
        require(address->text() == anonymous.text(), "credentials are not shown");
        require(!address->hosts.empty() || address->broker == bridge::Broker::postgres,
                "a URL has a host");
    }
    if (const auto offsets = parse(bridge::kafka::Offsets::parse)) {
        require(bridge::kafka::Offsets::parse(offsets->text()) == *offsets,
                "a position makes the round trip");
    }
    if (const auto places = parse(bridge::kafka::parse_after)) {
        for (const auto& [partition, offset] : *places) {
            require(offset >= 0 && offset < INT64_MAX, "an offset has one after it");
        }
    }
}

} // namespace feedlog::fuzz
