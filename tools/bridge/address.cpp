#include "address.hpp"

#include "flags/values.hpp"
#include "wire/port_range.hpp"

#include <feedlog/text.hpp>

#include <boost/url/authority_view.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace feedlog::bridge {
namespace {

using tools::require_usage;

struct Scheme {
    std::string_view prefix;
    Broker broker;
    bool tls;
    std::uint16_t port;
};

constexpr auto schemes = std::to_array<Scheme>({
    {"nats://", Broker::nats, false, 4222},
    {"tls://", Broker::nats, true, 4222},
    {"redis://", Broker::redis, false, 6379},
    {"rediss://", Broker::redis, true, 6379},
});

void add_host(Address& address, const std::string& text, std::uint16_t default_port) {
    const auto parts = boost::urls::parse_authority(text);
    require_usage(parts && !parts->host().empty() && http::has_sound_port(*parts),
                  "the URL has no valid host and port: in a password, percent-encode all but "
                  "letters and digits");
    address.hosts.push_back(
        {parts->host_address(), parts->has_port() ? parts->port_number() : default_port});
    if (parts->has_userinfo()) {
        address.user = parts->user();
        address.password = parts->password();
    }
}

void check_subject(const std::string& subject) {
    require_usage(std::ranges::count(tools::split(subject, '.'), "") == 0 &&
                      subject == printable(subject) &&
                      subject.find_first_of(" \"\\") == std::string::npos,
                  quote(subject) + " is not a subject, such as orders.eu");
}

/// Other Redis clients read a number after the host as the database, as in redis://cache/0.
void check_key(const std::string& key) {
    const std::string first = key.substr(0, key.find_first_of("/?"));
    const bool is_number =
        !first.empty() && first.find_first_not_of("0123456789") == std::string::npos;
    // A longer number with more after it, as in 2026/orders, is hardly meant as a database.
    require_usage(!is_number || (first != key && first.size() > 2),
                  "the URL must end in the stream's key, and " + quote(first) +
                      " looks like a database: write redis://HOST/KEY with --database " + first);
}

} // namespace

std::string Host::text() const {
    return (name.find(':') == std::string::npos ? name : '[' + name + ']') + ':' +
           std::to_string(port);
}

Address Address::parse(const std::string& url) {
    const auto* const scheme = std::ranges::find_if(
        schemes, [&](const Scheme& one) { return url.starts_with(one.prefix); });
    require_usage(scheme != schemes.end(),
                  "the URL must start with nats://, tls://, redis:// or rediss://");
    const std::string rest = url.substr(scheme->prefix.size());
    const std::size_t slash = rest.find('/');
    require_usage(slash != std::string::npos && slash + 1 < rest.size(),
                  "the URL must end in a subject or a key, as in nats://localhost/orders or "
                  "redis://localhost/feed:orders");

    Address address{.broker = scheme->broker, .topic = rest.substr(slash + 1), .tls = scheme->tls};
    std::vector<std::string> hosts{rest.substr(0, slash)};
    if (address.broker == Broker::nats) {
        // A comma before the last @ is part of the password.
        const std::size_t start = rest.rfind('@', slash) + 1;
        hosts = tools::split(rest.substr(start, slash - start), ',');
        hosts.front().insert(0, rest.substr(0, start));
    }
    for (const std::string& host : hosts) {
        add_host(address, host, scheme->port);
    }
    if (address.broker == Broker::nats) {
        check_subject(address.topic);
    } else {
        check_key(address.topic);
    }
    return address;
}

std::string Address::text() const {
    std::string url = broker == Broker::nats ? "nats://" : "redis://";
    for (const Host& host : hosts) {
        url += host.text() + ',';
    }
    url.back() = '/';
    return url + topic + (database == 0 ? "" : fmt::format(" in database {}", database));
}

} // namespace feedlog::bridge
