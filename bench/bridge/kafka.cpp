#include "brokers/kafka.hpp"

#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bench {
namespace {

Figures produce_bare(const Source& source, const test::Kafka& kafka) {
    std::string lines;
    for (const Event& event : source.batch) {
        lines += fmt::format("{}\t{}\n", event.attribute("subject").value_or(""), event.json());
    }
    const Stopwatch watch;
    kafka.kcat({"-P", "-K", "\\t", "-X", "enable.idempotence=true"}, lines);
    return source.rate_since(watch);
}

Figures fetch_bare(const Source& source, const test::Kafka& kafka) {
    const std::string count = std::to_string(source.batch.size());
    const Stopwatch watch;
    const auto lines = kafka.kcat({"-C", "-c", count, "-X", "fetch.wait.max.ms=100", "-f", "\\n"});
    expect(lines.size() == source.batch.size(), "Kafka lacks messages");
    return source.rate_since(watch);
}

} // namespace

void compare_kafka() {
    // The mock cluster keeps only 5 MiB in each partition.
    compare_both_ways(
        "kafka", 100'000, [] { return std::make_unique<test::Kafka>(16); }, produce_bare,
        fetch_bare);
}

} // namespace feedlog::bench
