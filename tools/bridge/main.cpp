#include "console/output.hpp"
#include "console/program.hpp"
#include "flags/command_line.hpp"
#include "flags/log_address.hpp"
#include "flags/range_flags.hpp"
#include "flags/values.hpp"
#include "formats/kafka_offsets.hpp"
#include "internal/pausing.hpp"
#include "process/stop_signals.hpp"
#include "transfer.hpp"

#include <feedlog/text.hpp>

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace feedlog::bridge {
namespace {

using namespace tools;

struct BridgeFlags {
    std::string file;
    std::string feed;
    std::optional<Address> to;
    std::optional<Address> from;
    Address access;
    std::optional<std::uint64_t> max_event_bytes;
    Job job;
    bool json = false;
};

Address address_of(const BridgeFlags& flags) {
    Address address = flags.to ? *flags.to : *flags.from;
    const Address& access = flags.access;
    const bool is_nats = address.broker == Broker::nats;
    const auto require_broker = [&](bool is_given, const std::string& flag, Broker broker) {
        require_usage(!is_given || address.broker == broker,
                      flag + " is for " + std::string{name_of(broker)});
    };
    require_broker(!access.creds.empty(), "--creds", Broker::nats);
    require_broker(access.database != 0, "--database", Broker::redis);
    require_broker(!access.table.empty(), "--table", Broker::postgres);
    require_broker(!access.vhost.empty(), "--vhost", Broker::rabbitmq);
    require_broker(!access.settings.empty(), "--kafka-option", Broker::kafka);
    require_usage(address.broker != Broker::postgres || !access.table.empty(),
                  "Postgres needs --table");
    require_usage(access.tls_cert.empty() == access.tls_key.empty(),
                  "--tls-cert and --tls-key go together");
    require_usage(!is_nats || flags.from || address.topic.find_first_of("*>") == std::string::npos,
                  "--to needs a subject with no wildcard");
    address.database = access.database;
    address.table = access.table;
    address.vhost = access.vhost == "/" ? "" : access.vhost;
    address.settings.insert(address.settings.end(), access.settings.begin(), access.settings.end());
    address.creds = access.creds;
    address.ca_cert = access.ca_cert;
    address.tls_cert = access.tls_cert;
    address.tls_key = access.tls_key;
    address.tls = address.tls || !access.ca_cert.empty() || !access.tls_cert.empty();
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
    if (const char* const password = std::getenv("FEEDLOG_BROKER_PASSWORD");
        password != nullptr && address.password.empty()) {
        address.password = password;
    }
    return address;
}

/// `--after` names an event of the feed, or else a position in the broker's own terms.
void check_after(const BridgeFlags& flags) {
    const std::string& after = flags.job.after;
    switch (flags.from ? flags.from->broker : Broker::redis) {
    case Broker::nats:
        parse_count(after);
        break;
    case Broker::redis:
        Id::parse(after);
        break;
    case Broker::kafka:
        kafka::parse_after(after);
        break;
    default:
        require_usage(false, "--after cannot pass over what is in a table or a queue: remove it");
    }
}

Job job_of(const BridgeFlags& flags) {
    require_one_of({flags.to.has_value(), flags.from.has_value()}, "--to and --from");
    require_usage(flags.from || (flags.job.wrap_type.empty() && !flags.max_event_bytes),
                  "--type and --max-event-size are for --from");
    Job job = flags.job;
    job.address = address_of(flags);
    job.max_event_bytes = flags.max_event_bytes.value_or(default_max_event_bytes);
    if (job.name.empty()) {
        constexpr std::size_t max_name_bytes = 200;
        job.name = flags.to ? printable(job.address.text()) : "bridge";
        require_usage(job.name.size() <= max_name_bytes,
                      "the URL is too long to name a cursor: give --name");
    }
    if (!job.after.empty()) {
        check_after(flags);
    }
    return job;
}

std::string parse_type(const std::string& text) {
    Drafts{}.add({.type = text});
    return text;
}

/// The message does not repeat the text, which may hold a secret.
Setting parse_setting(const std::string& text) {
    const std::size_t equals = text.find('=');
    require_usage(equals != std::string::npos && equals > 0, "it must be NAME=VALUE");
    return {text.substr(0, equals), text.substr(equals + 1)};
}

/// Refuses a URL that differs from an existing cursor's only in its hosts. If it is the same
/// broker, a new cursor would resend the events that the broker has expired.
void check_same_hosts(const Log& log, const Feed& feed, const Job& job) {
    const auto cursors = log.cursors().list(feed.key());
    if (std::ranges::count(cursors, job.name, &Cursor::name) > 0) {
        return;
    }
    const std::size_t hosts = job.name.find("//") + 2;
    for (const Cursor& other : cursors) {
        const std::size_t slash = other.name.find('/', hosts);
        require_usage(
            other.position.is_oldest() || slash == std::string::npos ||
                !other.name.starts_with(job.name.substr(0, hosts)) ||
                other.name.substr(slash) != job.name.substr(job.name.find('/', hosts)),
            "the feed has gone to " + quote(other.name) +
                ": give that as --name if this is the same broker, and else a new --name");
    }
}

/// The threads of nats.c wake each other for every message that comes in. Under `SCHED_BATCH` a
/// woken thread does not preempt the running one, and so finds many messages when it runs. A policy
/// that the operator has set is left alone.
void use_batch_scheduling() {
    if (const sched_param parameters{}; ::sched_getscheduler(0) == SCHED_OTHER) {
        ::sched_setscheduler(0, SCHED_BATCH, &parameters);
    }
}

void bridge(const BridgeFlags& flags) {
    Job job = job_of(flags);
    // Sending waits for each acknowledgement, which that policy would only delay.
    if (flags.from) {
        use_batch_scheduling();
    }
    const StopSignals signals;
    job.stop = signals.first().get_token();
    // A broker that does not answer must not outlast the patience of a service manager.
    std::stop_source abandon;
    const std::stop_callback on_second_signal{signals.second(), [&] { abandon.request_stop(); }};
    std::jthread grace;
    const std::stop_callback on_stop{job.stop, [&] {
                                         grace = std::jthread{[&](const std::stop_token& ended) {
                                             pause_for(broker_timeout, ended);
                                             abandon.request_stop();
                                         }};
                                     }};
    job.abandon = abandon.get_token();
    const auto transport = make_transport(job);
    const Log log = open_delivering_log(flags.file, flags.to ? Access::write : Access::create);
    if (flags.to && flags.job.name.empty()) {
        check_same_hosts(log, log.feed(flags.feed), job);
    }
    const auto transfer = flags.to ? send_feed : receive_feed;
    const std::uint64_t count = transfer(log, log.feed(flags.feed), *transport, job);
    const std::string verb = flags.to ? "sent" : "received";
    print_result(flags.json, {{verb, count}}, verb + ' ' + count_of_events(count));
}

std::vector<Parameter> access_parameters(Address& access) {
    const std::vector<Parameter> parameters{
        {"--ca-cert", "FILE", "Use TLS, and trust the authorities in this PEM file",
         into(access.ca_cert, parse_text)},
        {"--tls-cert", "FILE", "Use TLS, and show this certificate",
         into(access.tls_cert, parse_text)},
        {"--tls-key", "FILE", "Its key", into(access.tls_key, parse_text)},
        {"--creds", "FILE", "A NATS credentials file", into(access.creds, parse_text)},
        {"--database", "N", "The Redis database (default 0)", into(access.database, parse_count)},
        {"--table", "NAME", "The Postgres table", into(access.table, parse_text)},
        {"--vhost", "NAME", "The RabbitMQ virtual host (default /)",
         into(access.vhost, parse_text)},
        {"--kafka-option", "NAME=VALUE", "A setting of librdkafka",
         each_into(access.settings, parse_setting), Occurs::repeatedly},
    };
    return in_group("Access (a password goes in the URL or in FEEDLOG_BROKER_PASSWORD)",
                    parameters);
}

std::vector<Parameter> bridge_parameters(BridgeFlags& flags) {
    return std::vector<Parameter>{
               local_file_operand(flags.file),
               {"FEED", "", "The feed", into(flags.feed, parse_feed_name), Occurs::once},
               {"--to", "URL",
                "Send the feed to nats://HOST/SUBJECT, redis://HOST/KEY, postgres://HOST/DATABASE, "
                "amqp://HOST/EXCHANGE or kafka://HOST/TOPIC",
                into(flags.to, Address::parse)},
               {"--from", "URL", "Fill the feed from there instead, or from amqp://HOST/QUEUE",
                into(flags.from, Address::parse)},
               {"--once", "", "Stop when caught up", into(flags.job.once, parse_switch)},
               {"--type", "TYPE", "Wrap messages that are not events in events of this type",
                into(flags.job.wrap_type, parse_type)},
               {"--after", "ID",
                "Pass over everything up to this id, JetStream sequence or Kafka PARTITION:OFFSET",
                into(flags.job.after, parse_text)},
               {"--name", "NAME", "The name of the bridge's cursor",
                into(flags.job.name, parse_consumer_name)},
               {"--max-event-size", "SIZE", "The largest event to take in (default 1MiB)",
                into(flags.max_event_bytes, parse_positive_size)},
               flags.job.gap.parameter(),
               json_flag(flags.json),
           } +
           access_parameters(flags.access);
}

} // namespace
} // namespace feedlog::bridge

int main(int argc, char** argv) {
    using namespace feedlog::bridge;
    return run_program([&] {
        BridgeFlags flags;
        run_sole_command(
            {.name = "feedlog-bridge",
             .summary = "Carry a feed to or from NATS, Redis, Postgres, RabbitMQ or Kafka",
             .example = "feedlog-bridge shop.feedlog orders --to nats://localhost/shop.orders",
             .parameters = bridge_parameters(flags),
             .run = [&] { bridge(flags); }},
            argc, argv);
    });
}
