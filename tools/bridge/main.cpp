#include "console/output.hpp"
#include "console/program.hpp"
#include "flags/command_line.hpp"
#include "flags/log_address.hpp"
#include "flags/range_flags.hpp"
#include "flags/values.hpp"
#include "process/stop_signals.hpp"
#include "transfer.hpp"

#include <feedlog/text.hpp>

#include <sched.h>

#include <algorithm>
#include <cstdlib>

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
    require_usage(is_nats || access.creds.empty(), "--creds is for NATS");
    require_usage(!is_nats || access.database == 0, "--database is for Redis");
    require_usage(access.tls_cert.empty() == access.tls_key.empty(),
                  "--tls-cert and --tls-key go together");
    require_usage(!is_nats || flags.from || address.topic.find_first_of("*>") == std::string::npos,
                  "--to needs a subject with no wildcard");
    address.database = access.database;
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
    if (!job.after.empty() && flags.from && job.address.broker == Broker::nats) {
        parse_count(job.after);
    } else if (!job.after.empty()) {
        Id::parse(job.after);
    }
    return job;
}

std::string parse_type(const std::string& text) {
    Drafts{}.add({.type = text});
    return text;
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
    job.abandon = signals.second();
    const auto transport =
        job.address.broker == Broker::nats ? nats_transport(job) : redis_transport(job);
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
    };
    return in_group("Access (a password goes in the URL or in FEEDLOG_BROKER_PASSWORD)",
                    parameters);
}

std::vector<Parameter> bridge_parameters(BridgeFlags& flags) {
    return std::vector<Parameter>{
               local_file_operand(flags.file),
               {"FEED", "", "The feed", into(flags.feed, parse_feed_name), Occurs::once},
               {"--to", "URL", "Send the feed to nats://HOST/SUBJECT or redis://HOST/KEY",
                into(flags.to, Address::parse)},
               {"--from", "URL", "Fill the feed from there instead",
                into(flags.from, Address::parse)},
               {"--once", "", "Stop when caught up", into(flags.job.once, parse_switch)},
               {"--type", "TYPE", "Wrap messages that are not events in events of this type",
                into(flags.job.wrap_type, parse_type)},
               {"--after", "ID", "Pass over everything up to this id, or this JetStream sequence",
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
             .summary = "Carry a feed to or from NATS JetStream or Redis Streams",
             .example = "feedlog-bridge shop.feedlog orders --to nats://localhost/shop.orders",
             .parameters = bridge_parameters(flags),
             .run = [&] { bridge(flags); }},
            argc, argv);
    });
}
