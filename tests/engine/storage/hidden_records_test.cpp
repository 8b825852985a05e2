// Damage to a key that moves its record out of the range where it is looked for.

#include "engine/tamper.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <fmt/format.h>

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

/// Its feed "f" has the number 1, and any group the number 2.
struct HiddenRecord {
    Log open() const { return Log::open(path, {.upkeep = false, .clock = clock}); }

    /// Writes `noise` at this offset in the one key that starts with `prefix`.
    void garble(const std::string& prefix, std::size_t offset, std::string_view noise) const {
        shrink(path);
        std::string bytes = read_file(path);
        const StoredTree tree{bytes, HeaderPages{bytes}.newest().value()};
        const std::string_view key = StoredTree::Cursor{tree}.seek(prefix).value().key;
        REQUIRE(key.starts_with(prefix));
        bytes.replace(static_cast<std::size_t>(key.data() - bytes.data()) + offset, noise.size(),
                      noise);
        write_file(path, bytes);
    }

    const Scratch scratch;
    const std::string path = scratch / "log";
    const ManualClock clock;
};

} // namespace

TEST_CASE_METHOD(HiddenRecord, "a cursor with a damaged key still holds back retention") {
    {
        const Log log = open();
        const Feed feed = log.feed("f");
        feed.configure({.max_events = 1, .keep_unconsumed = true});
        log.cursors().save(feed.key(), "fast", Position{}, {});
        log.cursors().save(feed.key(), "slow", Position{}, {});
        feed.append(sample_events(5));
    }
    garble(keys::cursors("f") + "slow", 1, GENERATE("a", "i", "g\xFE\xFE"));
    const Log log = open();
    const Feed feed = log.feed("f");
    CHECK_FAILS(log.cursors().list(feed.key()), damaged, "has a damaged key");
    CHECK_FAILS(log.cursors().save(feed.key(), "fast", feed.tip(), {}), damaged, "--salvage");
    CHECK(feed.read().size() == 5);
}

TEST_CASE_METHOD(HiddenRecord, "a group or a claim with a damaged key still holds back retention") {
    {
        const Log log = open();
        const Feed feed = log.feed("f");
        feed.configure({.max_events = 1, .keep_unconsumed = true});
        feed.group("workers").configure();
        feed.append(sample_events(5));
        REQUIRE(feed.group("workers").claim({.limit = 1}).events.size() == 1);
    }
    const std::string prefix = GENERATE(keys::groups(1), keys::pending_entries(2));
    garble(prefix, GENERATE(4UL, 8UL), "\x0F");
    const Log log = open();
    const Feed feed = log.feed("f");
    log.cursors().save(feed.key(), "fast", feed.tip(), {});
    log.maintain();
    CHECK(feed.read().size() == 5);
}

TEST_CASE_METHOD(HiddenRecord, "an erasure says that a scheduled request has a damaged key") {
    open().feed("f").schedule({.type = "t", .subject = "s"}, {.in = 1h});
    garble(keys::requests(1), 8, "\x0F");
    CHECK_FAILS(open().feed("f").erase({.subject = "s"}), damaged, "has a damaged key");
}

TEST_CASE_METHOD(HiddenRecord, "a request with a flipped bit in its key is cancelled for good") {
    open().feed("f").schedule(sample_events(9, 1000), {.in = 1h, .key = "k"});
    // The key ends with the feed's number, the slot and "k".
    garble(keys::requests(1), 25, "j");
    const Log log = open();
    CHECK(log.feed("f").cancel("k"));
    CHECK(repair(log).damage.empty());
    CHECK(log.feed("f").scheduled().requests.empty());
}

TEST_CASE_METHOD(HiddenRecord, "deduplication keys under a damaged key let no duplicate in") {
    open().feed("f").configure({.dedup_window = 1h});
    open().feed("f").append({.type = "t", .id = "1"});
    garble(keys::dedup_records(1), 8, "\x0F");
    const Log log = open();
    CHECK_FAILS(log.feed("f").append({.type = "t", .id = "1"}), damaged, "has a damaged key");
    CHECK(repair(log).damage.empty());
    CHECK_NOTHROW(log.feed("f").append({.type = "t", .id = "2"}));
}

TEST_CASE_METHOD(HiddenRecord, "a flipped bit in a cursor spoils no other feed's list") {
    for (const std::string feed : {"e", "f", "g"}) {
        const Log log = open();
        log.cursors().save(log.feed(feed).key(), "c", Position{}, {});
    }
    // One is in the feed's name, one in the cursor's, and one in the value's position.
    const auto [offset, noise] =
        GENERATE(table<std::size_t, std::string>({{1, "\xE6"}, {3, "\xE3"}, {23, "\x01"}}));
    garble(keys::cursors("f"), offset, noise);
    const Log log = open();
    CHECK(log.cursors().list(log.feed("e").key()).size() == 1);
    CHECK(log.cursors().list(log.feed("g").key()).size() == 1);
    CHECK_FAILS(log.cursors().list(log.feed("f").key()), damaged, "damaged");
}

TEST_CASE_METHOD(HiddenRecord, "a drop goes by the true keys of segments") {
    const std::size_t padding = GENERATE(10UL, 9000UL);
    for (const std::string feed : {"a", "b", "c"}) {
        open().feed(feed).append(
            {.type = "t", .data = fmt::format(R"("of {}{:{}}")", feed, "", padding)});
    }
    SECTION("when another feed's has moved into its range") {
        garble(keys::segments(3), 8, "\x02");
        open().feed("b").drop();
    }
    SECTION("when its own has moved out") {
        garble(keys::segments(2), 8, "\x03");
        open().feed("b").drop();
    }
    CHECK(read_file(path).find("of b") == std::string::npos);
    CHECK(open().feed("c").read().size() == 1);
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(HiddenRecord, "a zeroed segment keeps no name from being used") {
    open().feed("f").append(sample_events(3, 9000));
    shrink(path);
    std::string bytes = read_file(path);
    write_file(path, bytes.replace(bytes.find("feedsg") / 4096 * 4096, 4096, 4096, '\0'));
    // Its key has the size of a segment's.
    CHECK_NOTHROW(open().feed("f").group("sixteen-bytes-xx").configure());
}

} // namespace feedlog::test
