#include "engine/tamper.hpp"
#include "support/failure.hpp"
#include "support/remains.hpp"
#include "support/sample_log.hpp"

#include <fmt/format.h>

#include <fstream>

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

/// A feed of 400 events of 1 KB in 7 segments, beside another.
struct Damageable {
    Damageable() {
        Drafts drafts;
        for (int event = 0; event < 400; ++event) {
            drafts.add({.type = "t",
                        .subject = fmt::format("s{}", event % 2),
                        .data = fmt::format(R"("<{}>{:900}")", event, "")});
        }
        ids = feed.append(drafts).ids;
        log.feed("other").append({.type = "t"});
        log.maintain();
    }

    void overwrite(std::size_t offset, std::string_view bytes) const {
        std::fstream{path, std::ios::in | std::ios::out | std::ios::binary}.seekp(
            static_cast<std::streamoff>(offset))
            << bytes;
    }

    /// Zeroes the page with this event's data, or the first page of its segment.
    void zero_page_of(std::size_t event, bool head = false) const {
        const std::string bytes = read_file(path);
        const std::size_t offset = bytes.find(fmt::format("<{}>", event));
        overwrite((head ? bytes.rfind("feedsg", offset) : offset) / 4096 * 4096,
                  std::string(4096, '\0'));
    }

    const Scratch scratch;
    const std::string path = scratch / "log";
    const ManualClock clock;
    const Log log = Log::open(path, {.upkeep = false, .clock = clock});
    const Feed feed = log.feed("f");
    std::vector<Id> ids;
};

} // namespace

TEST_CASE_METHOD(Damageable,
                 "a repair keeps a segment's intact events and makes the others a gap") {
    const Group group = feed.group("g");
    group.configure();
    const Claim claim = group.claim({.limit = 400});
    zero_page_of(100, GENERATE(false, true));
    CHECK_FAILS(read_ids(feed), damaged, "cannot be read");
    CHECK(log.damage().at(0).feed == "f");

    CHECK(repair(log).damage.empty());
    CHECK(log.damage().empty());
    const auto left = read_ids(feed);
    CHECK(left.size() >= ids.size() - 6);
    CHECK(feed.info().count == left.size());
    const auto lost = std::ranges::mismatch(ids, left).in1;
    CHECK(feed.read({.after = *std::prev(lost)}).gap() >= *lost);
    CHECK(group.info().lost == ids.size() - left.size());
    CHECK(group.ack({claim.token}));
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Damageable, "a gap from damage counts as lost in the groups that are before it") {
    feed.group("behind").configure();
    feed.group("past").configure({.start = Position::tip()});
    feed.group("ordered").configure({.ordered = true});
    REQUIRE(feed.group("ordered").claim({.limit = 400}).events.size() == 2);
    log.maintain();
    zero_page_of(100);

    const bool salvages = GENERATE(false, true);
    salvages ? salvage(path, scratch / "copy") : repair(log);
    const Feed mended = (salvages ? Log::open(scratch / "copy", {.clock = clock}) : log).feed("f");
    CHECK(mended.group("behind").info().lost == 1);
    CHECK(mended.group("ordered").info().lost == 1);
    CHECK(mended.group("past").info().lost == 0);
}

TEST_CASE_METHOD(Damageable,
                 "an event that was lost to damage is no duplicate, unless it was erased") {
    Drafts drafts;
    for (int event = 1000; event < 1400; ++event) {
        drafts.add({.type = "t",
                    .id = std::to_string(event),
                    .source = "/s",
                    .data = fmt::format(R"("<{}>{:900}")", event, "")});
    }
    log.feed("inbox").configure({.dedup_window = 1h});
    const std::vector<Id> sent = log.feed("inbox").append(drafts).ids;
    log.maintain();
    zero_page_of(1100);
    CHECK_FAILS(log.feed("inbox").erase({.ids = std::vector{sent[100]}}), damaged, "");

    const bool salvages = GENERATE(false, true);
    salvages ? salvage(path, scratch / "copy") : repair(log);
    const Feed mended =
        (salvages ? Log::open(scratch / "copy", {.clock = clock}) : log).feed("inbox");
    REQUIRE(mended.info().count < 399);
    mended.append(drafts);
    CHECK(mended.info().count == 399);
    CHECK(mended.append(drafts).duplicates == 400);
}

TEST_CASE_METHOD(Damageable, "a repair loses nothing to a flipped bit in a segment's key or size") {
    const std::string bytes = read_file(path);
    const StoredTree tree{bytes, HeaderPages{bytes}.newest().value()};
    const auto record =
        StoredTree::Cursor{tree}.seek(keys::segment(1, segments(feed).at(2).through));
    const auto key = static_cast<std::size_t>(record.value().key.data() - bytes.data());
    // A node has its value's size 8 bytes before its key, and a key ends with the low byte of
    // `seq`.
    const auto [offset, bit] = GENERATE_COPY(table<std::size_t, int>({{key - 8, 1},
                                                                      {key - 8, 32},
                                                                      {key + 24, 1},
                                                                      {key + 24, 4},
                                                                      {key + 24, 16},
                                                                      {key + 24, 32}}));
    overwrite(offset, std::string(1, static_cast<char>(bytes[offset] ^ bit)));
    REQUIRE_FALSE(verify(path).damage.empty());
    CHECK(repair(log).damage.empty());
    CHECK(read_ids(feed) == ids);
}

TEST_CASE_METHOD(Damageable, "retention passes through a damaged segment") {
    zero_page_of(100, GENERATE(false, true));
    feed.configure({.max_events = 400});
    const std::size_t step = GENERATE(7UL, 300UL);
    for (std::size_t appended = 0; appended < 400; appended += step) {
        feed.append(sample_events(step));
        REQUIRE(feed.info().count <= 400);
    }
    CHECK(read_ids(feed).size() == 400);
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Damageable, "a trim ends inside a damaged segment or passes it") {
    zero_page_of(100, GENERATE(false, true));
    const std::size_t last = GENERATE(115UL, 300UL);
    feed.trim({.through = ids[last]});
    CHECK(read_ids(feed) == from(ids, last + 1));
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Damageable, "an erasure does all that it can and names what it could not read") {
    zero_page_of(100);
    const Damage damage = verify(path).damage.at(0);
    SECTION("by subject") {
        CHECK_FAILS(feed.erase({.subject = "s0"}), damaged,
                    "through " + to_string(*damage.through));
        CHECK_FALSE((holds(path, "<0>") || holds(path, "<398>")));
        repair(log);
        CHECK(feed.erase({.subject = "s0"}) > 0);
    }
    SECTION("by id") {
        CHECK_FAILS(feed.erase({.ids = {{ids[0], ids[110], ids[398]}}}), damaged, "found 2 events");
        salvage(path, scratch / "new");
        CHECK_FALSE(holds(scratch / "new", "<110>"));
        repair(log);
        log.maintain();
    }
    CHECK_FALSE(holds(path, "<110>"));
    CHECK(holds(path, "<111>"));
}

TEST_CASE_METHOD(Damageable, "a damaged entry in the upkeep queue holds up no other feed") {
    feed.configure({.max_age = 1h});
    log.feed("other").configure({.max_age = 2h});
    tamper(path, [](Txn& transaction) {
        flip_byte(transaction, std::string{transaction.first_in(keys::upkeep_table)->key}, 0);
    });
    clock.advance(3h);
    log.maintain();
    CHECK(log.feed("other").info().count == 0);
    CHECK(log.damage().size() == 1);
    CHECK(repair(log).damage.empty());
    log.maintain();
    CHECK(feed.info().count == 0);
}

TEST_CASE_METHOD(Damageable, "a repair rebuilds each kind of derived record") {
    feed.configure({.dedup_window = 1h});
    Drafts drafts = sample_events(20, 40'000);
    drafts.add({.type = "t", .id = "1"});
    feed.append(drafts, {.producer = Producer{.name = "p", .sequence = 1}});
    feed.schedule({.type = "t"}, {.in = 1h});
    feed.group("g").configure();
    const Claim claim = feed.group("g").claim();
    REQUIRE(log.leases().acquire("l"));
    feed.erase({.ids = {{ids[5]}}});

    const std::string table = GENERATE("#scrub", "a", "d", "e", "i", "j", "k", "n", "w", "y");
    std::string key;
    tamper(path, [&](Txn& transaction) {
        key = transaction.first_in(table).value().key;
        flip_byte(transaction, key, 0);
    });
    CAPTURE(table);
    REQUIRE_FALSE(verify(path).damage.empty());
    const Verdict verdict = repair(log);
    CHECK(verdict.damage.empty());
    CHECK_FALSE(verdict.notes.empty());
    CHECK(find_record(open_store(path, {})->environment().read(), key).has_value() ==
          (table != "k"));
    CHECK(feed.group("g").ack({claim.token}));
}

TEST_CASE_METHOD(Damageable, "a damaged list of free pages is rebuilt before it is used") {
    feed.trim({.keep = 200});
    log.maintain();
    overwrite(HeaderPages{read_file(path)}.newest()->free_list.page * 4096, std::string(4096, 'x'));
    CHECK_THAT(verify(path).damage.at(0).message, Contains("list of free pages"));
    feed.append(sample_events(300, 1000));
    const Verdict verdict = verify(path);
    CHECK(verdict.damage.empty());
    CHECK(verdict.events == 501);
}

TEST_CASE_METHOD(Damageable, "a salvage reports a cut, even of a page that holds nothing") {
    const std::string bytes = read_file(path);
    write_file(scratch / "cut", bytes.substr(0, HeaderPages{bytes}.newest()->used_bytes() - 1));
    CHECK(salvage(scratch / "cut", scratch / "saved").damage.at(0).message ==
          "the file is cut short");
}

TEST_CASE("a bad leaf costs only the feeds in it, and a repair says to salvage") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const auto name = [](int feed) { return fmt::format("feed-{:02}", feed); };
    {
        const Log log = Log::open(path, {.durability = Durability::process});
        for (int feed = 0; feed < 60; ++feed) {
            log.feed(name(feed)).append(sample_events(3, 300));
            log.feed(name(feed)).configure({.max_events = 5});
        }
    }
    shrink(path);
    std::string bytes = read_file(path);
    write_file(path,
               bytes.replace(bytes.rfind(keys::marker(name(33))) / 4096 * 4096, 4096, 4096, '\0'));

    const Log log = Log::open(path, {.upkeep = false});
    CHECK_FAILS(log.feed(name(33)).read(), damaged, "--salvage");
    for (int round = 0; round < 50; ++round) {
        const auto ids = log.feed(name(round % 2 * 59)).append(sample_events(9, 20'000)).ids;
        REQUIRE(read_ids(log.feed(name(round % 2 * 59))) == from(ids, 4));
    }
    CHECK(read_file(path).size() < 4 << 20);
    CHECK_FAILS(log.feed(name(0)).erase({.subject = "s"}), damaged, "old bytes may lie below");
    CHECK_THAT(repair(log).damage.at(0).message, Contains("--salvage"));
    CHECK(salvage(path, scratch / "new").events == 58 * 3 + 2 * 5);
}

TEST_CASE("a key with a flipped bit is restored before its leaf is written") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    for (const char* const feed : {"b", "c-feed", "d", "e"}) {
        Log::open(path).feed(feed).append({.type = "t"});
    }
    shrink(path);
    std::string bytes = read_file(path);
    bytes.at(bytes.rfind("mc-feed") + 1) ^= 0x10;
    write_file(path, bytes);
    Log::open(path).feed("e").append({.type = "t"});
    const Verdict verdict = verify(path);
    CHECK(verdict.damage.empty());
    CHECK(verdict.events == 5);
}

} // namespace feedlog::test
