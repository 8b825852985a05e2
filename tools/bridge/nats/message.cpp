#include "nats/message.hpp"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace feedlog::bridge::nats {

/// The NATS binding spells attributes as the HTTP binding does.
BrokerMessage parts_of(const Message& message) {
    BrokerMessage parts{.body = body_of(message),
                        .id = header_of(message, "Nats-Msg-Id"),
                        .subject = natsMsg_GetSubject(message.get())};
    // Listing the headers is slow, and structured mode needs only this one.
    if (const auto type = header_of(message, "Content-Type");
        type == "application/cloudevents+json") {
        parts.headers.push_back({"content-type", std::string{type}});
        return parts;
    }
    const char** names = nullptr;
    int count = 0;
    natsMsgHeader_Keys(message.get(), &names, &count);
    const Owned<const char*, std::free> owned{names};
    for (const char* const name : std::span{names, static_cast<std::size_t>(count)}) {
        parts.headers.push_back({http::lower_case(name), std::string{header_of(message, name)}});
        if (parts.headers.back().name == "nats-msg-id") {
            parts.id = header_of(message, name);
        }
    }
    std::ranges::sort(parts.headers, {}, &http::Request::Header::name);
    return parts;
}

} // namespace feedlog::bridge::nats
