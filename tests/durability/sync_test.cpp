#include "durability/workload.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/sample_log.hpp"

#include <algorithm>
#include <future>

namespace feedlog::test {

using namespace std::chrono_literals;

TEST_CASE("a small change of any kind costs one sync") {
    Bench bench;
    const Log& log = bench.log();
    const Feed feed = log.feed("f");
    const Group group = feed.group("g");
    group.configure();
    constexpr std::size_t changes = 400;
    const auto ids = feed.append(sample_events(changes, 300)).ids;
    std::size_t count = 0;
    std::uint64_t version = 0;
    std::vector<ClaimReceipt> claims;
    const std::vector<std::pair<std::string, std::function<void()>>> kinds{
        {"append", [&] { feed.append(sample_events(1, 300)); }},
        {"cursor",
         [&] { version = log.cursors().save(feed.key(), "c", ids[count], version)->version; }},
        {"claim", [&] { claims.push_back({group.claim({.limit = 1, .lease = 1h}).token}); }},
        {"ack", [&] { group.ack(claims[count]); }},
        {"schedule", [&] { feed.schedule({.type = "t"}, {.in = 1h}); }},
        {"lease", [&] { log.leases().acquire(std::to_string(count)).value(); }},
        {"transaction", [&] {
             Transaction transaction;
             transaction.append(feed, {.type = "t"});
             transaction.append(log.feed("other"), {.type = "t"});
             log.commit(transaction).value();
         }}};
    for (const auto& [kind, change] : kinds) {
        CAPTURE(kind);
        std::size_t syncs = 0;
        Shim shim{bench.folder.path()};
        shim.before_sync = [&] { ++syncs; };
        for (count = 0; count < changes; ++count) {
            change();
        }
        CHECK(syncs >= changes);
        CHECK(syncs <= changes * 105 / 100);
    }
}

TEST_CASE("readers neither see a change before its sync nor wait for that") {
    Bench bench;
    const Feed feed = bench.log().feed("f");
    feed.append({.type = "t"});
    const std::size_t data_bytes = GENERATE(100U, 200'000U);
    std::size_t syncs = 0;
    Shim shim{bench.folder.path()};
    shim.before_sync = [&] {
        ++syncs;
        CHECK(std::async(std::launch::async, [&] { return read_ids(feed); }).get().size() == 1);
        const Outcome dump = run({FEEDLOG_PROGRAM, "dump", bench.folder / "log", "f"});
        CHECK(std::ranges::count(dump.out, '\n') == 1);
    };
    feed.append(sample_events(1, data_bytes));
    CHECK(syncs == (data_bytes == 100 ? 1 : 2));
    CHECK(read_ids(feed).size() == 2);
}

TEST_CASE("the first opener syncs the journal before it shows what is in it") {
    Bench bench;
    bench.log().feed("f").append({.type = "in-tree"});
    bench.log().feed("f").append({.type = "in-journal"});
    write_file(bench.folder / "copy", read_file(bench.folder / "log"));
    const Shim shim{bench.folder.path()};
    const Log copy = Log::open(bench.folder / "copy", {.access = Access::read});
    REQUIRE(shim.calls.size() == 1);
    CHECK(shim.calls[0].kind == Call::Kind::sync);
    CHECK(copy.feed("f").info().count == 2);
}

} // namespace feedlog::test
