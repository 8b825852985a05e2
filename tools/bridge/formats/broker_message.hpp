#pragma once

// Turns a broker's message into an event. Each broker's binding of CloudEvents is first put into
// the terms of the HTTP binding, so that all are read by the same rules.

#include "wire/request.hpp"

#include <feedlog/drafts.hpp>

namespace feedlog::bridge {

struct BrokerMessage {
    /// As in HTTP: `content-type`, and `ce-NAME` for each attribute in binary mode.
    std::vector<http::Request::Header> headers{};
    std::string_view body{};

    /// The broker's own id and subject. A wrapped message keeps them.
    std::string_view id{};
    std::string_view subject{};

    /// Adds a header of a binding that does not percent-encode its values, if it is the content
    /// type or an attribute.
    void add_plain_header(std::string_view name, std::string_view value);
};

/// Whether a header of this name holds an attribute, in the binding for Kafka or for AMQP.
bool is_attribute_header(std::string_view name);

/// Adds the event that a message holds in structured or binary mode. With a `wrap_type`, any other
/// message becomes the data of an event.
void add_event_of(const BrokerMessage& message, const std::string& wrap_type, Drafts& drafts);

/// 16 hexadecimal digits that tell one message from another.
std::string digest_of(std::string_view bytes);

} // namespace feedlog::bridge
