#include "support/failure.hpp"
#include "support/sample_log.hpp"

#include <feedlog/feedlog.hpp>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a producer is forgotten after a week unused") {
    const ManualClock clock;
    const Log log = Log::temporary({.upkeep = false, .clock = clock});
    const Feed feed = log.feed("f");
    const AppendOptions options{.producer = Producer{"p", 1}};
    feed.append(sample_events(2), options);
    clock.advance(std::chrono::days{7} - 1ms);
    log.maintain();
    CHECK(feed.append(sample_events(2), options).appended() == 0);
    CHECK_FAILS(feed.append(sample_events(1), options), sequence_conflict, "for other events");
    clock.advance(2min);
    CHECK_FALSE(log.maintain());
    CHECK_FALSE(feed.forget(*options.producer));
    CHECK(feed.append(sample_events(2), options).appended() == 2);
}

TEST_CASE("a feed with too many producers forgets the one that was unused longest") {
    const ManualClock clock;
    // This cap allows 64.
    const Feed feed = Log::temporary({.max_file_bytes = 1 << 20, .clock = clock}).feed("f");
    for (std::uint64_t number = 1; number <= 100; ++number) {
        feed.append(sample_events(1), {.producer = Producer{std::to_string(number), 0}});
        feed.append(sample_events(1), {.producer = Producer{"steady", number}});
        clock.advance(1min);
    }
    CHECK(feed.producer({"steady"}).value().events == 100);
    CHECK(feed.producer({"38"}));
    CHECK_FALSE(feed.producer({"37"}));
}

} // namespace
} // namespace feedlog::test
