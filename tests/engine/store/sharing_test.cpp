#include "engine/peer.hpp"
#include "store/opening.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <feedlog/files.hpp>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

namespace feedlog::test {

namespace fs = std::filesystem;

TEST_CASE("writers in several processes lose nothing under any name of the file", "[threads]") {
    const Scratch scratch;
    const auto log = Log::open(scratch / "log", {.durability = Durability::process});
    fs::create_symlink(scratch / "log", scratch / "alias");
    // Closing a second handle must leave the locks of the first alone.
    Log::open(scratch / "alias").feed("f").create();

    Peer peer{{scratch / "alias"}};
    auto theirs = std::async(std::launch::async, [&] {
        int appended = 0;
        while (appended < 500 && peer.ask("append 2") == "ok") {
            ++appended;
        }
        return appended;
    });
    for (int round = 0; round < 500; ++round) {
        log.feed("f").append(sample_events(3));
    }
    CHECK(theirs.get() == 500);
    const auto ids = read_ids(log.feed("f"));
    CHECK(ids.size() == 2500);
    CHECK(std::ranges::adjacent_find(ids, std::greater_equal{}) == ids.end());
    CHECK_FALSE(fs::exists(scratch / "alias-lock"));
}

TEST_CASE("the room that one process fills with zeros is never what another has used") {
    const Scratch scratch;
    const Feed feed = Log::open(scratch / "log", {.durability = Durability::disk}).feed("f");
    Peer peer{{scratch / "log"}};
    std::size_t count = 0;
    for (const std::size_t theirs : {1U, 60U, 2U, 300U, 130U, 1U, 700U}) {
        feed.append(sample_events(1));
        REQUIRE(peer.ask("append " + std::to_string(theirs) + " 1000") == "ok");
        count += 1 + theirs;
    }
    feed.append(sample_events(1));
    CHECK(read_ids(feed).size() == count + 1);
}

TEST_CASE("processes that create one file at once end up in the same log", "[threads]") {
    const Scratch scratch;
    std::vector<std::future<std::string>> peers(8);
    for (auto& peer : peers) {
        peer =
            std::async(std::launch::async, [&] { return Peer{{scratch / "log"}}.ask("append 1"); });
    }
    for (auto& peer : peers) {
        CHECK(peer.get() == "ok");
    }
    CHECK(Log::open(scratch / "log").feed("f").info().count == 8);
    CHECK(std::distance(fs::directory_iterator{scratch.path()}, {}) == 2);
}

// Were it the check once a second that woke the watch, this would outlast the test's timeout.
TEST_CASE("a commit in another process wakes a waiter") {
    const Scratch scratch;
    const auto feed = Log::open(scratch / "log", {.durability = Durability::process}).feed("f");
    feed.create();
    Peer peer{{scratch / "log"}};
    for (int round = 0; round <= 1000; ++round) {
        std::promise<void> woken;
        const Watch watch = feed.watch(feed.tip(), [&] { woken.set_value(); });
        REQUIRE(peer.ask(round < 1000 ? "append 1" : "drop") == "ok");
        woken.get_future().wait();
    }
}

TEST_CASE("an opener that cannot share the lock file is refused") {
    const Scratch scratch;
    const auto log = Log::open(scratch / "log");
    std::string path = scratch / "log";
    SECTION("hard link") {
        path = scratch / "twin";
        fs::create_hard_link(scratch / "log", path);
    }
    SECTION("deleted lock file") {
        fs::remove(scratch / "log-lock");
    }
    CHECK_THAT(Peer{{path}}.opening(), StartsWith("busy") && Contains("does not share our -lock"));
    CHECK_FALSE(fs::exists(path + "-lock"));
    CHECK(log.feed("f").append(sample_events(1)).accepted);
}

TEST_CASE("a new log is refused while the lock file serves a deleted one") {
    const Scratch scratch;
    const auto log = Log::open(scratch / "log");
    fs::remove(scratch / "log");
    CHECK_FAILS(Log::open(scratch / "log"), busy, "deleted while open");
    CHECK_THAT(Peer{{scratch / "log"}}.opening(), Contains("deleted while open"));
}

// The leak check cannot find its threads in /proc from another PID namespace.
TEST_CASE("a second PID namespace is refused while the first has the file open", "[unsanitized]") {
    const Scratch scratch;
    const std::vector<std::string> container{"unshare", "--map-root-user", "--pid", "--kill-child"};
    std::optional log = Log::open(scratch / "log");
    CHECK_THAT(Peer({scratch / "log"}, container).opening(),
               StartsWith("busy") && Contains("PID namespace"));
    log.reset();
    CHECK(Peer({scratch / "log"}, container).ask("append 1") == "ok");
}

TEST_CASE("a log on a read-only mount is read only while no writer has it") {
    const Scratch scratch;
    const std::string folder = scratch.path();
    const auto read_only = with_mounts("mount --bind -o ro " + folder + ' ' + folder);
    std::optional log = Log::open(scratch / "log");
    log->feed("f").append(sample_events(3));
    CHECK_THAT(Peer({scratch / "log", "read"}, read_only).opening(), StartsWith("busy"));

    log.reset();
    CHECK_THAT(Peer({scratch / "log"}, read_only).opening(), Contains("Read-only file system"));
    Peer reader{{scratch / "log", "read"}, read_only};
    CHECK(reader.ask("count") == "3");
    CHECK_FAILS(Log::open(scratch / "log"), busy, "may not write the -lock file");
}

TEST_CASE("the durability belongs to the file and changes only for a sole opener") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    CHECK(Log::open(path).info().durability == Durability::disk);
    {
        const Peer peer{{path}};
        CHECK_FAILS(Log::open(path, {.durability = Durability::process}), busy, "open elsewhere");
    }
    {
        const auto log = Log::open(path, {.durability = Durability::process});
        CHECK_FAILS(Log::open(path, {.durability = Durability::disk}), busy, "open elsewhere");
    }
    CHECK(Log::open(path).info().durability == Durability::process);
}

// A sanitizer needs far more address space than this limit allows.
TEST_CASE("a reader follows a file that another process grows past its map", "[unsanitized]") {
    const Scratch scratch;
    const auto log = Log::open(scratch / "log", {.durability = Durability::process});
    Peer peer{{scratch / "log"}, {"prlimit", "--as=1500000000"}};
    for (int round = 0; round < 10; ++round) {
        REQUIRE(peer.ask("append 10 900000") == "ok");
    }
    CHECK(read_ids(log.feed("f")).size() == 100);
}

TEST_CASE("a killed reader does not make the file grow") {
    const Scratch scratch;
    // A snapshot of the upkeep thread would hold pages back too, for as long as it lacks the CPU.
    const auto log =
        Log::open(scratch / "log", {.durability = Durability::process, .upkeep = false});
    CHECK(Peer{{scratch / "log"}}.ask("pin") == "ok");
    for (int round = 0; round < 2000; ++round) {
        log.feed("f").append(sample_events(1));
    }
    CHECK(log.info().file_bytes < 1'000'000);
}

TEST_CASE("no descriptor of a log reaches a child program") {
    const auto log = Log::temporary();
    CHECK_THAT(run({"ls", "-l", "/proc/self/fd"}).out,
               Contains("pipe") && !Contains("temporary.feedlog"));
}

TEST_CASE("a handle in a forked child refuses to work and harms nothing") {
    std::optional log = Log::temporary({.upkeep = false});
    const pid_t child = ::fork();
    if (child == 0) {
        try {
            log->feed("f").create();
        } catch (const Error&) {
            log.reset();
            ::_exit(0);
        }
        ::_exit(1);
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    CHECK(status == 0);
    CHECK_FALSE(log->feed("f").exists());
    CHECK(Peer{{log->path()}}.ask("append 1") == "ok");
    CHECK(log->feed("f").exists());
}

TEST_CASE("a forked child does not keep the locks of a parent that has died") {
    const bool has_spare_descriptors = GENERATE(true, false);
    const Scratch scratch;
    std::array<int, 2> life{};
    REQUIRE(::pipe(life.data()) == 0);
    const Descriptor child_waits{life[0]};
    const Descriptor child_lives{life[1]};
    const pid_t parent = ::fork();
    if (parent == 0) {
        std::array<int, 2> started{};
        char nothing = 0;
        const Log log = Log::open(scratch / "log", {.upkeep = false});
        const rlimit used_up{.rlim_cur = 3, .rlim_max = 3};
        if (::pipe(started.data()) != 0 ||
            (!has_spare_descriptors && ::setrlimit(RLIMIT_NOFILE, &used_up) != 0)) {
            ::_exit(1);
        }
        if (::fork() == 0) {
            ::close(life[1]);
            ::close(started[1]);
            ::_exit(static_cast<int>(::read(life[0], &nothing, 1)));
        }
        ::close(started[1]);
        ::_exit(static_cast<int>(::read(started[0], &nothing, 1)));
    }
    int status = -1;
    ::waitpid(parent, &status, 0);
    REQUIRE(status == 0);
    CHECK_NOTHROW(shrink(scratch / "log"));
}

TEST_CASE("a program with a closed standard stream does not write into its log") {
    const Scratch scratch;
    Log::open(scratch / "log").feed("f").create();
    const std::string closing_output = R"(exec "$@" >&-)";
    run({"sh", "-c", closing_output, "sh", TEST_PEER, scratch / "log"}, "append 1\n");
    CHECK(Log::open(scratch / "log").feed("f").info().count == 1);
}

TEST_CASE("a waiter is woken even if the writer gave no signal") {
    // The write below passes the commit queue by, so no thread of upkeep may write beside it.
    const auto log = Log::temporary({.upkeep = false});
    std::promise<void> woken;
    const Watch watch = log.feed("f").watch({}, [&] { woken.set_value(); });
    open_store(log.path(), {})->environment().write([&](Txn& transaction, Space& space) {
        DedupCaches tables;
        WriteContext changes{transaction, space, tables};
        changes.edit_or_create("f").marker().tip = {1, 0};
        changes.finish();
    });
    CHECK(woken.get_future().wait_for(std::chrono::minutes{1}) == std::future_status::ready);
}

TEST_CASE("there are reader slots for many more threads than LMDB's default") {
    const auto log = Log::temporary();
    std::vector<Txn> snapshots;
    while (snapshots.size() < 1000) {
        snapshots.push_back(open_store(log.path(), {})->environment().read());
    }
    CHECK_FALSE(log.feed("f").exists());
}

} // namespace feedlog::test
