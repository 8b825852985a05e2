#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace feedlog::bridge {

enum class Broker : std::uint8_t { nats, redis, postgres, rabbitmq, kafka };

/// Such as "RabbitMQ".
std::string_view name_of(Broker broker);

struct Host {
    std::string name; ///< A host name or an IP address, with no brackets.
    std::uint16_t port = 0;

    std::string text() const;
};

/// A name and a value for the broker's client library.
using Setting = std::pair<std::string, std::string>;

/// A stream on a broker, and how to reach it.
struct Address {
    /// Reads `SCHEME://[USER[:PASSWORD]@]HOST[:PORT][,HOST...]/TOPIC`, which for Postgres may have
    /// a query and may lack the host. Throws `invalid_argument`, with a message that holds no
    /// password.
    static Address parse(const std::string& url);

    /// The URL without credentials. It has the same scheme with and without TLS.
    std::string text() const;

    /// Each host and its port, with commas between them.
    std::string host_list() const;

    Broker broker = Broker::nats;
    std::vector<Host> hosts{};
    std::string topic{}; ///< The subject, key, database, exchange, queue or topic.
    std::uint64_t database = 0;
    std::string table{};
    std::string vhost{}; ///< Empty for the default.
    std::vector<Setting> settings{};

    std::string user{};
    std::string password{};
    std::string creds{};

    bool tls = false;
    std::string ca_cert{};
    std::string tls_cert{};
    std::string tls_key{};
};

} // namespace feedlog::bridge
