#include "engine/tamper.hpp"
#include "support/effort.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <fstream>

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
    std::vector<std::string> results;
    for (const auto& read : reads) {
        try {
            results.push_back(read());
        } catch (const Error& error) {
            results.emplace_back(to_string(error.code()));
        }
    }
    return results;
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

TEST_CASE("a header that would hide the last commit is refused and can be salvaged") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    Log::open(path).feed("f").append(sample_events(3));
    Log::open(path).feed("f").append(sample_events(3));
    std::string bytes = read_file(path);
    bytes.at(GENERATE(0UL, 4096UL) + 144) ^= 0x10;
    write_file(path, bytes);
    CHECK_FAILS(Log::open(path), damaged, "damaged header");
    CHECK_FAILS(shrink(path), damaged, "damaged header");
    const Verdict verdict = salvage(path, scratch / "new");
    CHECK(verdict.damage.size() == 1);
    CHECK(verdict.events >= 3);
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
    REQUIRE(verdict.damage.size() == 1);
    CHECK_THAT(verdict.damage[0].message, Contains("a search by key misses"));
    const Verdict salvaged = verify(scratch / "new");
    CHECK(salvaged.damage.empty());
    CHECK(salvaged.events == 30);
}

TEST_CASE("a header that counts more pages than there are is refused even while the log is open") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    {
        const Feed feed = Log::open(path).feed("f");
        feed.append(sample_events(3));
        // The top byte of the last page's number, which drops out of the size in bytes.
        std::fstream file{path, std::ios::in | std::ios::out | std::ios::binary};
        file.seekp(143).put(1).seekp(4096 + 143).put(1).flush();
        CHECK_FAILS(feed.read(), damaged, "more pages than there are");
        CHECK_FAILS(feed.append(sample_events(1)), damaged, "more pages than there are");
    }
    CHECK_FAILS(Log::open(path), damaged, "is truncated");
    CHECK_FAILS(verify(path), damaged, "is truncated");
}

} // namespace feedlog::test
