#pragma once

// Each bridge beside its broker's bare client, which has its events in memory and keeps none. The
// bridge's time is that of the whole program, on a file with disk durability.

#include "brokers/broker.hpp"
#include "harness/round.hpp"

#include <feedlog/feedlog.hpp>

#include <sched.h>

namespace feedlog::bench {

/// The most events that a bare client has under way.
inline constexpr std::size_t pipeline = 2000;

/// A file with events to send.
struct Source {
    explicit Source(std::size_t count);

    Figures carry(const std::string& file, const std::string& flag,
                  const test::Broker& broker) const;
    Figures rate_since(const Stopwatch& watch) const;

    Folder folder;
    Batch batch;
};

void set_policy_of_all_threads(int policy);

/// Runs a bare client under the policy of a bridge with `--from`. Brokers must not inherit it.
auto in_long_turns(auto measure) {
    return [=](const Source& source, const auto& broker) {
        set_policy_of_all_threads(SCHED_BATCH);
        Figures figures = measure(source, broker);
        set_policy_of_all_threads(SCHED_OTHER);
        return figures;
    };
}

/// Every side gets a new broker, and one that is to be read is filled by a bridge.
void compare_both_ways(const std::string& name, std::size_t full_count, auto start, auto write_bare,
                       auto read_bare) {
    const std::size_t count = scaled(full_count);
    compare("cost/to_" + name,
            {{"feedlog", [=] { return Source{count}.carry("out", "--to", *start()); }},
             {"bare", [=] { return write_bare(Source{count}, *start()); }}});
    const auto reading = [=](auto read) {
        return [=] {
            const Source source{count};
            const auto broker = start();
            source.carry("out", "--to", *broker);
            return read(source, *broker);
        };
    };
    compare("cost/from_" + name,
            {{"feedlog", reading([](const Source& source, const test::Broker& broker) {
                  return source.carry("in", "--from", broker);
              })},
             {"bare", reading(in_long_turns(read_bare))}});
}

void compare_jetstream();
void compare_redis();
void compare_postgres();
void compare_rabbitmq();
void compare_kafka();

} // namespace feedlog::bench
