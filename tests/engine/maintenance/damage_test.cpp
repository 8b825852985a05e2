#include "engine/tamper.hpp"
#include "store/open_log.hpp"
#include "support/effort.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <fstream>
#include <thread>

namespace feedlog::test {

using namespace std::chrono_literals;

namespace {

/// What each way of reading gives, or "damaged".
std::vector<std::string> observe(const Log& log) {
    const auto feed = log.feed("f");
    const std::vector<std::function<std::string()>> reads{
        [&] { return std::string{feed.read().json()}; },
        [&] { return std::string{feed.read({.last = 2}).json()}; },
        [&] { return to_json(feed.info()); },
        [&] { return to_json(feed.scheduled().requests.at(0)); },
        [&] { return to_json(log.cursors().inspect(feed.key(), "c").value()); },
        [&] { return std::string{log.feed("other").read().json()}; }};
    return results_of(reads);
}

} // namespace

TEST_CASE("a flipped byte in any record gives an error or the right answer", "[soak]") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const auto log = Log::open(path, {.durability = Durability::process, .upkeep = false});
    const auto feed = log.feed("f");
    feed.configure({.max_age = 1h, .dedup_window = 1h});
    const auto ids = feed.append(sample_events(20, 4000)).ids;
    feed.append({.type = "t", .id = "1"});
    feed.trim({.through = ids[1]});
    log.cursors().save(feed.key(), "c", ids[5], 0);
    feed.schedule({.type = "t"}, {.in = 1h});
    log.feed("gone").append({.type = "t"});
    log.feed("gone").drop();

    std::vector<std::pair<std::string, std::size_t>> records;
    open_store(path, {})->environment().read().walk("", [&](Record record) {
        records.emplace_back(record.key, record.value.size());
        return true;
    });
    log.feed("other").append({.type = "t"});
    const auto sound = observe(log);

    for (const auto& record : records) {
        const std::string& key = record.first;
        // Every write reads these two, so the flip could not be undone. Another test has them.
        if (key.starts_with('#')) {
            continue;
        }
        for (std::size_t offset = 0; offset < record.second;
             offset += offset < 400 ? 1 : rounds(97, 1)) {
            const auto flip = [&](Txn& transaction) { flip_byte(transaction, key, offset); };
            tamper(path, flip);
            const auto seen = observe(log);
            CAPTURE(printable(key), offset);
            for (std::size_t read = 0; read < seen.size(); ++read) {
                REQUIRE((seen[read] == sound[read] || seen[read] == "damaged"));
            }
            REQUIRE(seen.back() == sound.back());
            REQUIRE_FALSE(verify(path).damage.empty());
            tamper(path, flip);
        }
    }
    CHECK(verify(path).damage.empty());
}

TEST_CASE("any flipped bit of a header is survived") {
    keep_scratch_in_memory();
    const Scratch scratch;
    const std::string path = scratch / "log";
    Log::open(path).feed("f").append(sample_events(3));
    Log::open(path).feed("f").append(sample_events(3));
    const std::string sound = read_file(path);
    const std::size_t page = GENERATE(0UL, 4096UL);
    for (std::size_t bit = 0; bit < 8 * sizeof(LmdbHeader); bit += rounds(3, 1)) {
        std::string bytes = sound;
        bytes.at(page + bit / 8) = static_cast<char>(bytes.at(page + bit / 8) ^ (1 << bit % 8));
        write_file(path, bytes);
        CAPTURE(page, bit);
        Log::open(path, {.upkeep = false}).feed("f").append(sample_events(1));
        const Verdict verdict = verify(path);
        REQUIRE(verdict.damage.empty());
        REQUIRE(verdict.events == 7);
    }
}

TEST_CASE("a file with no header left is salvaged whole") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    std::vector<Id> ids;
    {
        const Log log = Log::open(scratch / "live", {.upkeep = false});
        log.feed("f").configure({.max_events = 900});
        for (int batch = 0; batch < 30; ++batch) {
            log.feed("f").append(sample_events(batch < 25 ? 100 : 1, 1500));
        }
        log.cursors().save(log.feed("f").key(), "c", log.feed("f").info().tip, {});
        ids = read_ids(log.feed("f"));
        write_file(path, read_file(log.path()).replace(0, 8192, 8192, '\0'));
    }
    CHECK_FAILS(Log::open(path), unsupported_format, "--salvage");
    CHECK(salvage(path, scratch / "new").damage.size() == 1);
    const Log log = Log::open(scratch / "new");
    CHECK(read_ids(log.feed("f")) == ids);
    CHECK(log.feed("f").info().settings.max_events == 900);
    CHECK(log.cursors().load(log.feed("f").key(), "c").value().position == ids.back());
}

TEST_CASE("a salvage of a sound file that is being written finds no damage", "[threads]") {
    keep_scratch_in_memory();
    const Scratch scratch;
    const Log log = Log::open(scratch / "log");
    log.feed("f").configure({.max_events = 2000});
    const std::jthread writer{[&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            log.feed("f").append(sample_events(50, 100));
        }
    }};
    for (std::size_t round = 0; round < rounds(30, 1000); ++round) {
        const Verdict verdict = salvage(log.path(), scratch / "new");
        REQUIRE((verdict.damage.empty() ? "" : verdict.damage[0].message).empty());
        REQUIRE(std::filesystem::remove(scratch / "new"));
    }
}

TEST_CASE("a salvage does not bring back a feed whose drop is unfinished") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    {
        const Log log = Log::open(path, {.durability = Durability::process, .upkeep = false});
        log.feed("gone").append(sample_events(3, 3000));
        log.feed("kept").append(sample_events(3, 3000));
        for (int lease = 0; lease < 200; ++lease) {
            REQUIRE(log.leases().acquire(std::to_string(lease)));
            log.cursors().save(log.feed("kept").key(), std::to_string(lease), Id{}, {});
        }
        OpenLog::of(log).write([&](WriteContext& write) { write.drop("gone", log.now()); });
    }
    std::string bytes = read_file(path);
    const StoredTree tree{bytes, HeaderPages{bytes}.newest().value()};
    const auto offset =
        static_cast<std::size_t>(tree.get(keys::garbage(1)).value().data() - bytes.data());
    write_file(path, bytes.replace(offset / 4096 * 4096, 4096, 4096, '\0'));
    CHECK(salvage(path, scratch / "new").events == 3);
}

TEST_CASE("a salvage turns off retention that may remove what it has recovered") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    std::string lost_key;
    {
        const Log log = Log::open(path);
        const Feed feed = log.feed("f");
        SECTION("since the only settings left are earlier ones") {
            feed.configure({.max_events = 2, .stale_after = 1h});
            tamper(path, [](Txn&) {});
            feed.configure({.stale_after = 1h});
            lost_key = keys::marker("f");
        }
        SECTION("since a cursor that held it back is lost") {
            feed.configure({.max_events = 2, .keep_unconsumed = true, .stale_after = 1h});
            log.cursors().save(feed.key(), "c", Position{}, {});
            lost_key = keys::cursors("f") + "c";
        }
        feed.append(sample_events(9));
    }
    std::string bytes = read_file(path);
    const StoredTree tree{bytes, HeaderPages{bytes}.newest().value()};
    bytes.at(static_cast<std::size_t>(tree.get(lost_key).value().data() - bytes.data()) + 9) ^= 1;
    write_file(path, bytes);

    CHECK_THAT(to_json(salvage(path, scratch / "new")), Contains(R"(\"maxEvents\":2)"));
    const Log copy = Log::open(scratch / "new");
    copy.feed("f").append({.type = "t"});
    copy.maintain();
    CHECK(copy.feed("f").info().count == 10);
    CHECK(copy.feed("f").info().settings.stale_after == 1h);
}

TEST_CASE("a salvage finds in the earlier ring the events of a segment that is lost") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    std::vector<Id> ids;
    {
        const Log log = Log::open(path);
        log.feed("f").create();
        for (int event = 0; event < 5; ++event) {
            ids.push_back(log.feed("f").append(sample_events(1, 1000)).ids.front());
        }
    }
    std::string bytes = read_file(path);
    const StoredTree tree{bytes, HeaderPages{bytes}.newest().value()};
    const std::string_view segment = tree.get(keys::segment(1, ids.back())).value();
    write_file(path, bytes.replace(static_cast<std::size_t>(segment.data() - bytes.data()),
                                   segment.size(), segment.size(), '\0'));
    salvage(path, scratch / "new");
    CHECK(read_ids(Log::open(scratch / "new").feed("f")) == ids);
}

TEST_CASE("a salvage says why a server will ask for a token") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    Log::open(path).feed("f").append({.type = "t"});
    shrink(path);
    std::string bytes = read_file(path);
    bytes.at(bytes.rfind(keys::counters) + keys::counters.size()) ^= 1;
    write_file(path, bytes);
    CHECK_THAT(to_json(salvage(path, scratch / "new")), Contains("feedlog token create"));
}

TEST_CASE("a flipped bit in the format's version is damage and no later release") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    Log::open(path).feed("f").append(sample_events(3));
    shrink(path);
    std::string bytes = read_file(path);
    bytes.at(bytes.find(keys::file) + keys::file.size()) ^= 0x10;
    write_file(path, bytes);
    CHECK_FAILS(Log::open(path), damaged, "--salvage");
    CHECK(salvage(path, scratch / "new").events == 3);
}

TEST_CASE("a block that cannot be read is damage and raises no signal") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const Id tip = Log::open(path).feed("f").append(sample_events(1, 60'000)).tip;
    const DataFile file{path, true};
    const FileMap map{file, file.descriptor().size()};
    StoredTree tree{map.bytes(), HeaderPages{map.bytes()}.newest().value()};
    const std::string_view value = tree.get(keys::segment(1, tip)).value();
    // A map raises the same signal past the file's end as at a bad block.
    std::filesystem::resize_file(path, static_cast<std::size_t>(value.data() - map.bytes().data()) +
                                           10'000);
    tree.ask_disk_first();
    CHECK(tree.page(tree.header().last_page).bytes().empty());
    map.blank_unreadable_blocks();
    CHECK(value.back() == 0);
    CHECK(value.starts_with("feedsg"));
}

TEST_CASE("a branch page that misleads searches is reported and loses nothing in a salvage") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    {
        const auto log = Log::open(path, {.durability = Durability::process});
        for (int feed = 0; feed < 30; ++feed) {
            log.feed(std::to_string(feed)).append(sample_events(1));
        }
    }
    std::string bytes = read_file(path);
    const auto number_at = [&](std::size_t offset) {
        std::uint16_t number = 0;
        FieldReader{std::string_view{bytes}.substr(offset)}(number);
        return std::size_t{number};
    };
    const std::size_t header = number_at(144) > number_at(4096 + 144) ? 0 : 4096;
    const std::size_t root = 4096 * number_at(header + 128);
    const std::size_t second_key = root + number_at(root + 18) + 8;
    REQUIRE(bytes.at(second_key) == 'm');
    bytes.at(second_key) = 'n';
    write_file(path, bytes);

    const Verdict verdict = salvage(path, scratch / "new");
    CHECK_THAT(verdict.damage.at(0).message, Contains("tree is damaged"));
    const Verdict salvaged = verify(scratch / "new");
    CHECK(salvaged.damage.empty());
    CHECK(salvaged.events == 30);
}

TEST_CASE("headers that go bad while the log is open are restored by the next write") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    std::vector<std::string> warnings;
    {
        const Feed feed =
            Log::open(path,
                      {.upkeep = false,
                       .on_warning = [&](std::string_view text) { warnings.emplace_back(text); }})
                .feed("f");
        feed.append(sample_events(3));
        // The top byte of the last page's number.
        std::fstream file{path, std::ios::in | std::ios::out | std::ios::binary};
        file.seekp(143).put(1).seekp(4096 + 143).put(1).flush();
        CHECK_FAILS(feed.read(), damaged, "more pages than there are");
        feed.append(sample_events(1));
        CHECK(feed.read().size() == 4);
    }
    CHECK_THAT(warnings.at(1), Contains("restored"));
    CHECK(verify(path).damage.empty());
}

TEST_CASE("a page that goes bad while the log is open misleads no write") {
    keep_scratch_in_memory();
    const Scratch scratch;
    const std::string path = scratch / "log";
    {
        const Log log = Log::open(scratch / "sound");
        for (int feed = 0; feed < 40; ++feed) {
            log.feed(std::to_string(feed)).append(sample_events(3, 300));
        }
    }
    for (std::size_t page = 0; page < 60; ++page) {
        CAPTURE(page);
        write_file(path, read_file(scratch / "sound"));
        std::uint64_t appended = 0;
        {
            const Log log = Log::open(path, {.upkeep = false});
            log.feed("7").append(sample_events(1));
            log.feed("20").append(sample_events(1));
            std::fstream{path, std::ios::in | std::ios::out | std::ios::binary}.seekp(
                static_cast<std::streamoff>(page * 4096))
                << std::string(4096, '\x7F');
            for (int feed = 0; feed < 40; feed += 3) {
                try {
                    log.feed(std::to_string(feed)).trim({.keep = 0});
                    log.feed("large").append(sample_events(3, 50'000));
                    appended += 3;
                } catch (const Error& error) {
                    REQUIRE(error.code() == ErrorCode::damaged);
                }
            }
        }
        const std::string copy = scratch / std::to_string(page);
        // A leaf holds at most three of the small feeds' segments, and 26 feeds were not trimmed.
        REQUIRE(salvage(path, copy).events >= appended + 3UL * (26 - 3));
    }
}

} // namespace feedlog::test
