#include "store/commit_queue.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/sample_log.hpp"

#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

namespace feedlog::test {

// A callback does this when it holds the last handle to a log, whose close makes a checkpoint.
TEST_CASE("a callback's blocking job commits behind an asynchronous one", "[threads]") {
    constexpr std::size_t slow_job_bytes = 1;
    std::latch in_callback{1};
    std::latch slow_commit_begun{1};
    std::latch slow_commit_may_end{1};
    CommitQueue queue{[&](std::span<Job* const> jobs) {
        if (jobs.front()->bytes == slow_job_bytes) {
            slow_commit_begun.count_down();
            slow_commit_may_end.wait();
        }
    }};

    std::atomic<pid_t> queue_thread = 0;
    std::atomic<bool> finished = false;
    queue.submit({}, [&](const std::exception_ptr&) {
        in_callback.count_down();
        slow_commit_begun.wait();
        queue.submit({}, [](const std::exception_ptr&) {});
        queue_thread = ::gettid();
        queue.run({});
        finished = true;
    });
    in_callback.wait();
    const std::jthread leader{[&] { queue.run({.apply = {}, .bytes = slow_job_bytes}); }};
    CHECK(eventually([&] { return queue_thread != 0 && is_asleep(queue_thread); }));
    slow_commit_may_end.count_down();
    CHECK(eventually([&] { return finished.load(); }));

    // If the queue is stuck, this leads it on, so that the test ends.
    queue.run({});
}

} // namespace feedlog::test
