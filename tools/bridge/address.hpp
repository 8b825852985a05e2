#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace feedlog::bridge {

enum class Broker : std::uint8_t { nats, redis };

struct Host {
    std::string name; ///< A host name or an IP address, with no brackets.
    std::uint16_t port = 0;

    std::string text() const;
};

/// A stream on a broker, and how to reach it.
struct Address {
    /// Reads `SCHEME://[USER[:PASSWORD]@]HOST[:PORT][,HOST...]/TOPIC`. Throws `invalid_argument`,
    /// with a message that holds no password.
    static Address parse(const std::string& url);

    /// The URL without credentials. It has the same scheme with and without TLS.
    std::string text() const;

    Broker broker = Broker::nats;
    std::vector<Host> hosts{};
    std::string topic{}; ///< The subject or the key.
    std::uint64_t database = 0;

    std::string user{};
    std::string password{};
    std::string creds{};

    bool tls = false;
    std::string ca_cert{};
    std::string tls_cert{};
    std::string tls_key{};
};

} // namespace feedlog::bridge
