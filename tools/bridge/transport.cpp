#include "transport.hpp"

#include "internal/erased.hpp"
#include "wire/channel.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::bridge {

bool was_discarded_or_erased(const Feed& feed, Id id) {
    return feed.read({.after = id, .limit = 1}).rewound() || is_listed_as_erased(feed, id);
}

void check_skips_nothing(const Feed& feed, const Position& known, Id sent, std::string_view noun) {
    const Batch next = feed.read({.after = known, .limit = 1});
    if (!next.empty() && next[0].id() < sent && !feed.get(sent) &&
        !was_discarded_or_erased(feed, sent)) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the {2}'s last event, {0}, is not in the feed {1}, so the {2} may "
                                "lack the events before it: send to another {2}, or pass over them "
                                "with --after {0}",
                                to_string(sent), quote(feed.name()), noun)};
    }
}

void check_tls_files(const Address& address) {
    if (address.tls) {
        const auto trust = http::load_trust(address.ca_cert);
        if (!address.tls_cert.empty()) {
            http::add_identity(*trust, address.tls_cert, address.tls_key);
        }
    }
}

std::unique_ptr<Transport> make_transport(const Job& job) {
    switch (job.address.broker) {
#ifdef FEEDLOG_WITH_NATS
    case Broker::nats:
        return nats_transport(job);
#endif
#ifdef FEEDLOG_WITH_REDIS
    case Broker::redis:
        return redis_transport(job);
#endif
#ifdef FEEDLOG_WITH_POSTGRES
    case Broker::postgres:
        return postgres_transport(job);
#endif
#ifdef FEEDLOG_WITH_RABBITMQ
    case Broker::rabbitmq:
        return rabbitmq_transport(job);
#endif
#ifdef FEEDLOG_WITH_KAFKA
    case Broker::kafka:
        return kafka_transport(job);
#endif
    default:
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("this bridge was built without {}: install its client library, and "
                                "build again",
                                name_of(job.address.broker))};
    }
}

} // namespace feedlog::bridge
