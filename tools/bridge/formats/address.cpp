#include "formats/address.hpp"

#include "flags/values.hpp"
#include "wire/port_range.hpp"
#include "wire/target.hpp"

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

/// The first scheme of each broker is the one that `Address::text` writes.
constexpr auto schemes = std::to_array<Scheme>({
    {"nats://", Broker::nats, false, 4222},
    {"tls://", Broker::nats, true, 4222},
    {"redis://", Broker::redis, false, 6379},
    {"rediss://", Broker::redis, true, 6379},
    {"postgres://", Broker::postgres, false, 5432},
    {"postgresql://", Broker::postgres, false, 5432},
    {"amqp://", Broker::rabbitmq, false, 5672},
    {"amqps://", Broker::rabbitmq, true, 5671},
    {"kafka://", Broker::kafka, false, 9092},
});

/// By `Broker`: its name, and what its URL ends in.
constexpr auto broker_words = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"NATS", "a subject, as in nats://localhost/orders"},
    {"Redis", "a key, as in redis://localhost/feed:orders"},
    {"Postgres", "a database, as in postgres://localhost/shop"},
    {"RabbitMQ", "an exchange or a queue, as in amqp://localhost/orders"},
    {"Kafka", "a topic, as in kafka://localhost/orders"},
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

/// Reads the rest as libpq does: it is percent-encoded, and a query holds settings.
void split_database(Address& address) {
    const std::string rest = address.topic;
    const std::size_t mark = std::min(rest.find('?'), rest.size());
    address.topic = http::percent_decode(rest.substr(0, mark));
    require_usage(!address.topic.empty() && rest.substr(0, mark).find('@') == std::string::npos,
                  "the URL must end in a database: in a password, percent-encode all but letters "
                  "and digits");
    for (const std::string& part :
         tools::split(rest.substr(std::min(mark + 1, rest.size())), '&')) {
        if (part.empty()) {
            continue;
        }
        const std::size_t equals = part.find('=');
        require_usage(equals != std::string::npos, "a setting in the URL's query has no value");
        address.settings.emplace_back(http::percent_decode(part.substr(0, equals)),
                                      http::percent_decode(part.substr(equals + 1)));
    }
}

void check_topic(const std::string& topic) {
    constexpr std::size_t max_bytes = 249;
    const std::string_view allowed =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    require_usage(topic.size() <= max_bytes &&
                      topic.find_first_not_of(allowed) == std::string::npos,
                  "the URL must end in a topic, which has up to 249 letters, digits, dots, "
                  "underscores and hyphens");
}

} // namespace

std::string_view name_of(Broker broker) {
    return broker_words.at(static_cast<std::size_t>(broker)).first;
}

std::string Host::text() const {
    return (name.find(':') == std::string::npos ? name : '[' + name + ']') + ':' +
           std::to_string(port);
}

Address Address::parse(const std::string& url) {
    const auto* const scheme = std::ranges::find_if(
        schemes, [&](const Scheme& one) { return url.starts_with(one.prefix); });
    require_usage(scheme != schemes.end(),
                  "the URL must start with nats://, tls://, redis://, rediss://, postgres://, "
                  "amqp://, amqps:// or kafka://");
    const std::string rest = url.substr(scheme->prefix.size());
    const std::size_t slash = rest.find('/');
    require_usage(slash != std::string::npos && slash + 1 < rest.size(),
                  fmt::format("the URL must end in {}",
                              broker_words.at(static_cast<std::size_t>(scheme->broker)).second));

    Address address{.broker = scheme->broker, .topic = rest.substr(slash + 1), .tls = scheme->tls};
    std::vector<std::string> hosts{rest.substr(0, slash)};
    if (address.broker == Broker::nats || address.broker == Broker::kafka) {
        // A comma before the last @ is part of the password.
        const std::size_t start = rest.rfind('@', slash) + 1;
        hosts = tools::split(rest.substr(start, slash - start), ',');
        hosts.front().insert(0, rest.substr(0, start));
    } else if (address.broker == Broker::postgres && slash == 0) {
        hosts.clear();
    }
    for (const std::string& host : hosts) {
        add_host(address, host, scheme->port);
    }
    switch (address.broker) {
    case Broker::nats:
        check_subject(address.topic);
        break;
    case Broker::redis:
        check_key(address.topic);
        break;
    case Broker::postgres:
        split_database(address);
        break;
    case Broker::rabbitmq:
        require_usage(address.topic.size() <= UINT8_MAX,
                      "the name of an exchange or a queue has up to 255 bytes");
        break;
    case Broker::kafka:
        check_topic(address.topic);
    }
    require_usage(address.topic.find("password=") == std::string::npos,
                  "a password goes before the host, or in FEEDLOG_BROKER_PASSWORD");
    return address;
}

std::string Address::host_list() const {
    std::string list;
    for (const Host& host : hosts) {
        list += (list.empty() ? "" : ",") + host.text();
    }
    return list;
}

std::string Address::text() const {
    return fmt::format(
        "{}{}/{}{}{}{}", std::ranges::find(schemes, broker, &Scheme::broker)->prefix, host_list(),
        topic, database == 0 ? "" : fmt::format(" in database {}", database),
        table.empty() ? "" : " table " + table, vhost.empty() ? "" : " in vhost " + vhost);
}

} // namespace feedlog::bridge
