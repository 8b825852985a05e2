#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bench {

Source::Source(std::size_t count) {
    const Feed feed = Log::open(folder / "out").feed("f");
    EventCycle cycle;
    for (std::size_t left = count; left > 0;) {
        Drafts drafts;
        for (const std::string& event : cycle.next(std::min<std::size_t>(left, 1000))) {
            drafts.add_json(event);
        }
        left -= feed.append(drafts).appended();
    }
    batch = feed.read({.limit = SIZE_MAX, .max_bytes = SIZE_MAX});
}

Figures Source::carry(const std::string& file, const std::string& flag,
                      const test::Broker& broker) const {
    std::vector<std::string> command{BRIDGE_PROGRAM, folder / file, "f",
                                     flag,           broker.url(),  "--once"};
    std::ranges::copy(broker.flags(), std::back_inserter(command));
    const Stopwatch watch;
    const auto outcome = test::run(command);
    Figures figures = rate_since(watch);
    expect(outcome.out.ends_with(fmt::format(" {} events\n", batch.size())),
           outcome.out + outcome.err);
    return figures;
}

Figures Source::rate_since(const Stopwatch& watch) const {
    return {{"events_per_s", static_cast<double>(batch.size()) / watch.elapsed().count()}};
}

void set_policy_of_all_threads(int policy) {
    const sched_param parameters{};
    for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
        expect(::sched_setscheduler(std::stoi(task.path().filename()), policy, &parameters) == 0 ||
                   errno == ESRCH,
               "the scheduling policy cannot be set");
    }
}

void register_rows() {
    compare_jetstream();
    compare_redis();
    compare_postgres();
    compare_rabbitmq();
    compare_kafka();
}

} // namespace feedlog::bench
