#include "engine/peer.hpp"
#include "store/open_log.hpp"
#include "support/failure.hpp"
#include "support/process.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <future>

namespace feedlog::test {

namespace fs = std::filesystem;

namespace {

/// Appends events of this size until one is refused for want of room. Returns how many went in.
int fill(Peer& peer, int data_bytes) {
    for (int count = 0;; ++count) {
        if (const auto answer = peer.ask("append 1 " + std::to_string(data_bytes));
            answer != "ok") {
            CHECK_THAT(answer, StartsWith("no_space"));
            return count;
        }
    }
}

/// The descriptor through which LMDB writes the last page of each commit.
int meta_descriptor(const fs::path& log) {
    for (const auto& entry : fs::directory_iterator{"/proc/self/fd"}) {
        const int descriptor = std::stoi(entry.path().filename());
        if (fs::read_symlink(entry) == log && (::fcntl(descriptor, F_GETFL) & O_DSYNC) != 0) {
            return descriptor;
        }
    }
    throw std::logic_error{"LMDB has no synchronous descriptor"};
}

/// Appends to a feed that keeps one event. That takes no room, unless a reader holds pages back.
void churn(const Feed& feed) {
    feed.configure({.max_events = 1});
    for (int round = 0; round < 500; ++round) {
        feed.append({.type = "t"});
    }
}

} // namespace

TEST_CASE("out of room appends are refused while reads and trims go on") {
    const Scratch scratch;
    const std::string room = GENERATE("cap", "full disk", "file size limit");
    const int data_bytes = GENERATE(1000, 40'000);
    CAPTURE(room, data_bytes);
    std::vector<std::string> launcher;
    if (room == "full disk") {
        launcher = with_mounts("mount -t tmpfs -o size=1m small " + scratch.path().native());
    } else if (room == "file size limit") {
        launcher = {"prlimit", "--fsize=1000000"};
    }
    Peer peer{{scratch / "log"}, launcher};
    if (room == "cap") {
        CHECK(peer.ask("cap 1000000") == "ok");
    }
    for (const auto* remedy : {"keep 0", "drop", "keep 0", "drop"}) {
        const int count = fill(peer, data_bytes);
        // Without a cap to fit them to, the journal's rings take a quarter of the megabyte.
        CHECK(count * data_bytes > (room == "cap" ? 550'000 : 450'000));
        CHECK(peer.ask("count") == std::to_string(count));
        CHECK_THAT(peer.ask("check"), StartsWith("no_space"));
        CHECK(peer.ask(remedy) == "ok");
    }
    CHECK(peer.ask("append 1") == "ok");
}

TEST_CASE("every opener obeys the cap and sees it raised") {
    const Scratch scratch;
    const auto log = Log::open(scratch / "log");
    Peer peer{{scratch / "log"}};
    log.set_max_file_bytes(500'000);
    const int count = fill(peer, 5000);
    CHECK(fs::file_size(scratch / "log") <= 500'000);
    CHECK_FAILS(log.feed("f").append(sample_events(1, 5000)), no_space, "size cap");

    CHECK(peer.ask("cap 5000000") == "ok");
    CHECK(peer.ask("append 400 5000") == "ok");
    CHECK(std::cmp_equal(log.feed("f").info().count, count + 400));
    CHECK_NOTHROW(log.check_writable());
}

TEST_CASE("a cap below the size of the file leaves trims working") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    feed.append(sample_events(500, 10'000));
    CHECK_FAILS(log.set_max_file_bytes(262'143), invalid_argument, "at least 256");
    log.set_max_file_bytes(262'144);
    CHECK_FAILS(feed.append({.type = "t"}), no_space, "size cap");
    CHECK(feed.trim({.keep = 1}) == 499);
    CHECK_NOTHROW(feed.append({.type = "t"}));
}

TEST_CASE("a feed with retention churns within a cap for good") {
    const auto log = Log::temporary({.max_file_bytes = 4'000'000});
    const auto feed = log.feed("f");
    feed.configure({.max_bytes = 2'000'000});
    for (std::size_t round = 0; round < 4000; ++round) {
        feed.append(sample_events(1 + round * 7 % 23, 100 + round * 131 % 1900));
    }
    CHECK(feed.info().bytes > 1'990'000);
    CHECK_NOTHROW(log.check_writable());
}

TEST_CASE("after a commit of unknown outcome the log reopens itself") {
    const Scratch scratch;
    const auto feed = Log::open(scratch / "log", {.upkeep = false}).feed("f");
    const Id before = feed.append({.type = "t"});

    const int unwritable = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    ::dup2(unwritable, meta_descriptor(scratch / "log"));
    ::close(unwritable);
    // It is too large for the journal, so LMDB commits it.
    CHECK_FAILS(feed.append(sample_events(1, 200'000)), outcome_unknown, "may or may not");

    CHECK(read_ids(feed) == std::vector{before});
    const Id after = feed.append({.type = "t"});
    CHECK(read_ids(feed) == std::vector{before, after});
}

TEST_CASE("dropped feeds do not fill a file") {
    const auto log = Log::temporary({.max_file_bytes = 400'000});
    for (int round = 0; round < 5000; ++round) {
        const auto feed = log.feed("tenant-" + std::to_string(round) + std::string(100, 'x'));
        feed.append({.type = "t"});
        feed.drop();
    }
    CHECK_NOTHROW(log.check_writable());
}

TEST_CASE("a change waits for a reader that holds back the free pages", "[threads]") {
    const auto log = Log::temporary({.max_file_bytes = 400'000, .upkeep = false});
    const Feed feed = log.feed("f");
    // The memory map follows the cap at the next change, which waits for any reader.
    feed.create();
    std::optional snapshot = OpenLog::of(log).read();
    std::atomic<pid_t> thread = 0;
    auto writer = std::async(std::launch::async, [&] {
        thread = ::gettid();
        churn(feed);
    });
    CHECK(eventually([&] {
        return writer.wait_for(Duration{}) == std::future_status::ready ||
               (thread != 0 && is_asleep(thread));
    }));
    snapshot.reset();
    CHECK_NOTHROW(writer.get());
}

TEST_CASE("a reader that stays is named as the cause, and one that is killed holds back nothing") {
    const auto log = Log::temporary({.max_file_bytes = 400'000, .upkeep = false});
    const Feed feed = log.feed("f");
    {
        Peer reader{{log.path()}};
        REQUIRE(reader.ask("pin") == "ok");
        CHECK_FAILS(churn(feed), no_space, "a long read, such as a backup");
    }
    CHECK_NOTHROW(churn(feed));
}

} // namespace feedlog::test
