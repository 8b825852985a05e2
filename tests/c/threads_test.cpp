#include "c/calls.hpp"
#include "support/process.hpp"
#include "support/sample_log.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>

namespace feedlog::test {
namespace {

/// A read on a thread of its own, which is asleep in its wait once this is constructed.
class SleepingRead {
public:
    SleepingRead(const OpenedInC& opened, feedlog_canceller canceller)
        : result_{std::async(std::launch::async, [this, &opened, canceller] {
              thread_ = ::gettid();
              return opened.await("0-0", canceller);
          })} {
        REQUIRE(eventually([&] { return thread_ != 0 && is_asleep(thread_); }));
    }

    std::string result() { return result_.get(); }

private:
    std::atomic<pid_t> thread_ = 0;
    std::future<std::string> result_;
};

} // namespace

TEST_CASE_METHOD(OpenedInC, "another thread ends a wait", "[threads]") {
    feedlog_canceller canceller = 0;
    REQUIRE(outcome(feedlog_canceller_open, &canceller) == "ok");
    REQUIRE(outcome(feedlog_create, log, "f") == "ok");
    SleepingRead reader{*this, canceller};

    SECTION("by appending") {
        const auto receipt = append(event_a);
        CHECK(reader.result() == receipt->tip);
    }
    SECTION("by cancelling, which lasts and spares other reads") {
        SleepingRead other{*this, 0};
        CHECK(outcome(feedlog_cancel, canceller) == "ok");
        CHECK(reader.result() == "cancelled: the read was cancelled");
        const auto receipt = append(event_a);
        CHECK(other.result() == receipt->tip);
        CHECK(await("", canceller) == "cancelled: the read was cancelled");
    }
    SECTION("by closing the canceller") {
        CHECK(outcome(feedlog_canceller_close, canceller) == "ok");
        CHECK(reader.result() == "cancelled: the read was cancelled");
    }
    SECTION("by closing the log") {
        CHECK(outcome(feedlog_close, log) == "ok");
        const feedlog_log alone = open(path, R"({"durability":"disk"})");
        feedlog_close(alone, nullptr);
        CHECK(reader.result() == "cancelled: the log was closed during the read");
    }
    feedlog_canceller_close(canceller, nullptr);
}

TEST_CASE_METHOD(OpenedInC, "a close among appends loses none that succeeded", "[threads]") {
    std::atomic<std::size_t> appended = 0;
    std::vector<std::future<std::string>> writers(4);
    for (auto& writer : writers) {
        writer = std::async(std::launch::async, [&] {
            std::string result;
            while ((result = try_append(event_a)) == "ok") {
                ++appended;
            }
            return result;
        });
    }
    CHECK(eventually([&] { return appended >= 100; }));
    CHECK(outcome(feedlog_close, log) == "ok");
    for (auto& writer : writers) {
        CHECK(writer.get() == "misuse: the log is closed");
    }
    log = open(path, nullptr);
    CHECK_THAT(info("f"), Contains(fmt::format(R"("count":{},)", appended.load())));
}

TEST_CASE_METHOD(OpenedInC, "the library's threads leave signals to the program") {
    append(event_a);
    read("$", nullptr, 1, 1);
    sigset_t awaited;
    ::sigemptyset(&awaited);
    ::sigaddset(&awaited, SIGUSR1);
    ::pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
    ::kill(::getpid(), SIGUSR1);
    CHECK(::sigwaitinfo(&awaited, nullptr) == SIGUSR1);
    ::pthread_sigmask(SIG_UNBLOCK, &awaited, nullptr);
}

TEST_CASE_METHOD(OpenedInC, "a thread that is being cancelled finishes its call") {
    std::thread{[&] {
        ::pthread_cancel(::pthread_self());
        feedlog_log other = 0;
        feedlog_open(path.c_str(), nullptr, &other, nullptr);
        feedlog_append(other, "f", event_a.data(), event_a.size(), nullptr, nullptr, nullptr);
        feedlog_close(other, nullptr);
    }}.join();
    CHECK(read()->count == 1);
}

} // namespace feedlog::test
