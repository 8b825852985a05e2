#include "engine/tamper.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <sys/stat.h>

namespace feedlog::test {

namespace fs = std::filesystem;

TEST_CASE("a closed log leaves nothing mapped") {
    const Scratch scratch;
    Log::open(scratch / "log").feed("f").append({.type = "t"});
    CHECK_THAT(read_file("/proc/self/maps"), !Contains(scratch.path().native()));
}

TEST_CASE("a log is one private file that can be copied when closed") {
    const Scratch scratch;
    const auto ids = Log::open(scratch / "log").feed("f").append(sample_events(3)).ids;
    CHECK(fs::status(scratch / "log").permissions() ==
          (fs::perms::owner_read | fs::perms::owner_write));
    fs::copy(scratch / "log", scratch / "copy");
    CHECK(read_ids(Log::open(scratch / "copy").feed("f")) == ids);
}

TEST_CASE("a temporary log vanishes with its last handle") {
    const auto feed = Log::temporary().feed("f");
    CHECK_NOTHROW(feed.append({.type = "t"}));
    const fs::path path = Log::temporary().path();
    CHECK_FALSE(fs::exists(path.parent_path()));
}

TEST_CASE("reading neither creates nor changes a file") {
    const Scratch scratch;
    CHECK_FAILS(Log::open(scratch / "log", {.access = Access::read}), not_found, "No such file");
    CHECK_FAILS(Log::open(scratch / "log", {.access = Access::write}), not_found, "No such file");
    CHECK_FAILS(Log::open(scratch / "no/log"), not_found, "cannot create");
    CHECK(fs::is_empty(scratch.path()));

    Log::open(scratch / "log").feed("f").append({.type = "t"});
    const std::string bytes = read_file(scratch / "log");
    const auto feed = Log::open(scratch / "log", {.access = Access::read}).feed("f");
    CHECK(feed.read().size() == 1);
    CHECK_FAILS(feed.append({.type = "t"}), read_only, "reading only");
    CHECK_FAILS(feed.drop(), read_only, "reading only");
    CHECK((read_file(scratch / "log") == bytes));
}

TEST_CASE("a file that is not a sound log is refused and left as it was") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    Log::open(path).feed("f").append(sample_events(100, 10'000));
    std::string cause;
    ErrorCode code = ErrorCode::unsupported_format;
    SECTION("empty") {
        write_file(path, "");
        cause = "is empty";
    }
    SECTION("text") {
        write_file(path, std::string(20'000, 'x'));
        cause = "is not a feedlog file";
    }
    SECTION("another program's database") {
        tamper(path, [](Txn& transaction) { transaction.erase(keys::file); });
        cause = "another program";
    }
    SECTION("a newer format") {
        tamper(path, [](Txn& transaction) {
            auto record = FileRecord::fresh(Durability::disk);
            record.version = format_version + 1;
            save(transaction, keys::file, record);
        });
        cause = "use a newer feedlog";
    }
    SECTION("truncated") {
        fs::resize_file(path, GENERATE(30U, 5000U, 8192U, 900'000U));
        cause = "truncated";
        code = ErrorCode::damaged;
    }
    fs::remove(path + "-lock");
    const std::string bytes = read_file(path);
    CHECK_THROWS_MATCHES(Log::open(path), Error, IsError(code, cause));
    CHECK((read_file(path) == bytes));
    CHECK_FALSE(fs::exists(path + "-lock"));
}

TEST_CASE("a folder or a pipe is no log") {
    const Scratch scratch;
    ::mkfifo((scratch / "pipe").c_str(), 0600);
    CHECK_FAILS(Log::open(scratch / "pipe"), unsupported_format, "not a regular file");
    CHECK_FAILS(Log::open(scratch.path()), io, "Is a directory");
}

TEST_CASE("a damaged or missing segment is named and never served or skipped") {
    const auto log = Log::temporary();
    const auto feed = log.feed("f");
    const auto ids = feed.append(sample_events(3, 40'000)).ids;
    log.feed("other").append({.type = "t"});
    const std::size_t victim = GENERATE(1U, 2U);
    const std::size_t offset = GENERATE(0UL, 33UL, 45UL, 20000UL, SIZE_MAX);
    tamper(log.path(), [&](Txn& transaction) {
        const std::string key = keys::segment(1, ids[victim]);
        offset == SIZE_MAX ? transaction.erase(key) : flip_byte(transaction, key, offset);
    });
    const std::string named = "\"f\" is damaged: the events after " + to_string(ids[victim - 1]) +
                              " and through " + to_string(ids[victim]);
    CHECK_FAILS(read_ids(feed), damaged, named);
    CHECK_FAILS(feed.get(ids[victim]), damaged, named);
    CHECK(feed.read({.limit = victim}).size() == victim);
    CHECK(read_ids(feed, ids[victim]) == from(ids, victim + 1));
    CHECK(log.feed("other").read().size() == 1);
}

TEST_CASE("a damaged tip marker is named") {
    const auto log = Log::temporary();
    log.feed("f").append({.type = "t"});
    tamper(log.path(), [](Txn& transaction) { flip_byte(transaction, "mf", 10); });
    CHECK_FAILS(log.feed("f").read(), damaged, "tip marker of feed \"f\"");
    CHECK_FAILS(log.feed("f").append({.type = "t"}), damaged, "tip marker");
    CHECK_NOTHROW(log.feed("other").append({.type = "t"}));
}

TEST_CASE("a feed whose key is damaged does not pass for missing") {
    const auto log = Log::temporary();
    log.feed("orders").append({.type = "t"});
    const std::string flipped = GENERATE("mordecs", "mordews");
    tamper(log.path(), [&](Txn& transaction) {
        const std::string value{find_record(transaction, "morders")->value};
        transaction.erase("morders");
        value.copy(transaction.put(flipped, value.size()).data(), value.size());
    });
    CHECK_FAILS(log.feed("orders").append({.type = "t"}), damaged, "\"orders\" is damaged");
    CHECK_NOTHROW(log.feed("order").append({.type = "t"}));
}

TEST_CASE("damaged events stop neither appends nor a trim that passes them") {
    const auto log = Log::temporary({.upkeep = false});
    const auto feed = log.feed("f");
    feed.configure({.max_events = 5});
    const Id tip = feed.append(sample_events(8)).tip;
    tamper(log.path(),
           [&](Txn& transaction) { flip_byte(transaction, keys::segment(1, tip), 200); });

    const auto later = feed.append(sample_events(2)).ids;
    CHECK(log.damage().at(0).through == tip);
    CHECK(feed.trim({.through = tip}) == 3);
    CHECK(read_ids(feed) == later);
}

TEST_CASE("a log that was deleted while open refuses changes") {
    const Scratch scratch;
    const auto feed = Log::open(scratch / "log").feed("f");
    feed.append({.type = "t"});
    fs::remove(scratch / "log");
    CHECK_FAILS(feed.append({.type = "t"}), io, "deleted or replaced");
    CHECK(feed.read().size() == 1);
}

} // namespace feedlog::test
