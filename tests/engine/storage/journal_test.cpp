#include "engine/peer.hpp"
#include "store/open_log.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <fstream>

namespace feedlog::test {
namespace {

bool has_journal_records(const Log& log) {
    return OpenLog::of(log).store().environment().journal_position().has_value();
}

/// An open log whose feed has one event in the tree, and one in each of three journal records.
struct Journaled {
    Scratch scratch;
    std::string path = scratch / "log";
    std::string copy = scratch / "copy";
    std::optional<Log> log;
    std::vector<Id> ids;

    explicit Journaled(Durability durability = Durability::disk)
        : log{Log::open(path, {.durability = durability, .upkeep = false})} {
        for (const char* type : {"in-tree", "record-0", "record-1", "record-2"}) {
            ids.push_back(log->feed("f").append({.type = type}));
        }
    }

    /// Where a record's event lies in the file. Later records do not repeat it.
    std::size_t offset_of(int record) const {
        return read_file(path).find("record-" + std::to_string(record));
    }

    /// Makes the copy what a crash would leave, with one bit flipped.
    void crash_with_flip_at(std::size_t offset) const {
        std::string bytes = read_file(path);
        bytes.at(offset) ^= 1;
        write_file(copy, bytes);
    }

    std::vector<Id> first(std::size_t count) const {
        return {ids.begin(), ids.begin() + static_cast<std::ptrdiff_t>(count)};
    }
};

} // namespace

TEST_CASE_METHOD(Journaled, "a copy of the one file holds what is in the journal") {
    REQUIRE(has_journal_records(*log));
    const std::string bytes = read_file(path);
    write_file(copy, bytes);
    CHECK(read_ids(Log::open(copy, {.access = Access::read}).feed("f")) == ids);
    CHECK(verify(copy).damage.empty());
    CHECK((read_file(copy) == bytes));

    backup(*log, scratch / "backup");
    const Log backed_up = Log::open(scratch / "backup", {.access = Access::read});
    CHECK(read_ids(backed_up.feed("f")) == ids);
    CHECK_FALSE(has_journal_records(backed_up));
}

TEST_CASE("two processes read each other's commits at once, as the rings wrap and grow") {
    const Scratch scratch;
    const Log log =
        Log::open(scratch / "log", {.durability = GENERATE(Durability::disk, Durability::process)});
    Peer peer{{scratch / "log"}};
    for (std::uint64_t count = 2; count <= 500; count += 2) {
        log.feed("f").append(sample_events(1, 10'000));
        REQUIRE(peer.ask("size") == std::to_string(count - 1));
        REQUIRE(peer.ask("append 1 10000") == "ok");
        REQUIRE(log.feed("f").info().count == count);
    }
    CHECK(peer.ask("count") == "500");
}

TEST_CASE_METHOD(Journaled, "any flipped byte of a record that another follows is damage") {
    const std::size_t start = offset_of(0);
    for (std::size_t offset = start; offset < start + (offset_of(1) - start) * 3 / 2; offset += 3) {
        CAPTURE(offset - start);
        crash_with_flip_at(offset);
        CHECK_FAILS(Log::open(copy), damaged, "damaged journal");
    }
    crash_with_flip_at(offset_of(1));
    const Verdict verdict = salvage(copy, scratch / "saved");
    REQUIRE(verdict.damage.size() == 2);
    CHECK_THAT(verdict.damage[0].message, Contains("damaged journal"));
    const Feed saved = Log::open(scratch / "saved").feed("f");
    CHECK(read_ids(saved) == std::vector{ids[0], ids[1], ids[3]});
    CHECK(saved.read({.after = ids[1]}).gap() > ids[1]);
    CHECK(verify(scratch / "saved").damage.empty());
    CHECK_FAILS(shrink(copy), damaged, "damaged journal");
}

TEST_CASE_METHOD(Journaled, "the last record passes for a torn write after a crash only") {
    crash_with_flip_at(offset_of(2));
    CHECK(read_ids(Log::open(copy).feed("f")) == first(3));

    const auto offset = static_cast<std::streamoff>(offset_of(2));
    std::fstream{path, std::ios::in | std::ios::out | std::ios::binary}.seekp(offset).put('R');
    CHECK_THAT(verify(path).damage.at(0).message, Contains("damaged journal"));
    CHECK_THAT(Peer{{path}}.opening(), StartsWith("damaged"));

    // The process that wrote the record still has its changes, and its checkpoint mends the file.
    log.reset();
    CHECK(verify(path).damage.empty());
    CHECK(read_ids(Log::open(path).feed("f")) == ids);
}

TEST_CASE("under process durability a bad record ends the journal for good") {
    const Journaled journaled{Durability::process};
    journaled.crash_with_flip_at(journaled.offset_of(1));
    auto ids = journaled.first(2);
    const Feed feed = Log::open(journaled.copy, {.upkeep = false}).feed("f");
    CHECK(read_ids(feed) == ids);

    // A record of the same size in the lost one's place must not revive the one that followed it.
    ids.push_back(feed.append({.type = "record-1"}));
    write_file(journaled.scratch / "again", read_file(journaled.copy));
    CHECK(read_ids(Log::open(journaled.scratch / "again").feed("f")) == ids);
}

TEST_CASE_METHOD(Journaled, "damage to where the journal is found is reported") {
    const std::string bytes = read_file(path);
    const std::string_view text = GENERATE("!generation", "!rings");
    CAPTURE(text);
    crash_with_flip_at(bytes.rfind(text) + 3);
    CHECK_FAILS(Log::open(copy), damaged, "damaged journal");
    CHECK(salvage(copy, scratch / "saved").events == 4);
}

TEST_CASE_METHOD(Journaled, "the journal is emptied at a close and once writes stop") {
    SECTION("close") {
        log.reset();
        CHECK_FALSE(has_journal_records(Log::open(path, {.access = Access::read})));
    }
    SECTION("maintain") {
        log->maintain();
        CHECK_FALSE(has_journal_records(*log));
    }
    SECTION("upkeep") {
        const Log with_upkeep = Log::open(path);
        CHECK(eventually([&] { return !has_journal_records(with_upkeep); }));
    }
    CHECK(read_ids(Log::open(path).feed("f")) == ids);
}

TEST_CASE_METHOD(Journaled, "a journal is known to be nearly full before a commit finds it full") {
    const Environment& environment = OpenLog::of(*log).store().environment();
    while (!environment.journal_is_nearly_full()) {
        log->feed("f").append(sample_events(1, 300));
        REQUIRE(has_journal_records(*log));
    }
    log->maintain();
    CHECK_FALSE(environment.journal_is_nearly_full());
}

TEST_CASE_METHOD(Journaled, "a log with a journal starts under 512 KiB") {
    log.reset();
    CHECK(std::filesystem::file_size(path) < 512 << 10);
}

TEST_CASE("a file at the least size cap takes appends and trims") {
    const Log log = Log::temporary({.max_file_bytes = 256 << 10});
    const Feed feed = log.feed("f");
    feed.configure({.max_events = 10});
    for (int round = 0; round < 300; ++round) {
        CAPTURE(round);
        feed.append(sample_events(1, 1000));
    }
    CHECK(feed.info().count == 10);
    CHECK(log.info().file_bytes <= 256 << 10);
}

TEST_CASE_METHOD(Journaled, "the journal gives its room up to a small size cap") {
    log->set_max_file_bytes(256 << 10);
    ids.push_back(log->feed("f").append(sample_events(1, 1000)).ids.front());
    CHECK_FALSE(has_journal_records(*log));
    CHECK(read_ids(log->feed("f")) == ids);
}

} // namespace feedlog::test
