#pragma once

#include "formats/broker_message.hpp"
#include "nats/connection.hpp"

namespace feedlog::bridge::nats {

/// Its views last as long as the message does.
BrokerMessage parts_of(const Message& message);

} // namespace feedlog::bridge::nats
