#include "tools/mishap.hpp"

#include <feedlog/feedlog.hpp>

#include <unistd.h>

#include <csignal>
#include <future>

namespace feedlog::test {
namespace {

bool is_stopped(pid_t process) {
    const std::string status = read_file(fmt::format("/proc/{}/stat", process));
    return status.substr(status.rfind(')') + 2).starts_with('T');
}

TEST_CASE_METHOD(Shop, "a command that is stopped from the terminal holds up no other writer") {
    reach(by_server_url);
    // The kernel ignores SIGTSTP unless the process has a group of its own, below a living parent.
    Process shell{in_shell(R"(set -m; yes '{"type":"t"}' | "$@" & echo $!; read -r; kill -9 %1)",
                           {"append", log, "f"})};
    const pid_t append = std::stoi(shell.read_line());
    HttpClient client{sidecar->url};
    REQUIRE(client.post("/feeds/f", one_event).status == 201);
    const Feed events = feed_in(log);
    for (int round = 0; round < 10; ++round) {
        REQUIRE(eventually([&, before = events.tip()] { return events.tip() > before; }));
        ::kill(append, SIGTSTP);
        REQUIRE(eventually([&] { return is_stopped(append); }));
        CHECK(client.post("/feeds/other", one_event).status == 201);
        ::kill(append, SIGCONT);
    }
    shell.finish();
}

TEST_CASE_METHOD(Shop, "a program that keeps the write lock is named, and changes fail with busy") {
    reach(by_server_url);
    HttpClient client{sidecar->url};
    // Acquiring a lease reads the clock under the write lock.
    std::promise<void> holding;
    std::promise<void> release;
    std::atomic<bool> stalls = false;
    const Log stalled = Log::open(log, {.upkeep = false, .clock = [&] {
                                            if (stalls.exchange(false)) {
                                                holding.set_value();
                                                release.get_future().wait();
                                            }
                                            return system_time();
                                        }});
    stalls = true;
    const std::jthread holder{[&] { std::ignore = stalled.leases().acquire("l", {}); }};
    holding.get_future().wait();

    const std::string process = fmt::format("the process {} (tools_tests)", ::getpid());
    const HttpResponse refusal = client.post("/feeds/f", one_event);
    CHECK(refusal.status == 503);
    CHECK_THAT(refusal.body, Contains(R"("code":"busy")") && Contains(process));
    CHECK_THAT(sidecar->process.errors(), Contains(process));
    CHECK(client.get("/healthz?write").status == 503);
    CHECK(client.get("/healthz").status == 200);

    release.set_value();
    CHECK(eventually([&] { return client.post("/feeds/f", one_event).status == 201; }));
}

} // namespace
} // namespace feedlog::test
