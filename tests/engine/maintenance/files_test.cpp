#include "engine/peer.hpp"
#include "engine/tamper.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <fstream>
#include <future>

namespace feedlog::test {

namespace fs = std::filesystem;

namespace {

/// All that a user can see of a log.
std::string describe(const Log& log) {
    std::string text = log.info().uuid;
    for (const auto& info : log.feeds()) {
        const auto feed = log.feed(info.name);
        text += to_json(info) +
                std::string{feed.read({.limit = SIZE_MAX, .max_bytes = SIZE_MAX}).json()};
        for (const auto& cursor : log.cursors().list(feed.key())) {
            text += to_json(cursor);
        }
    }
    return text;
}

/// A log that has had secrets removed in every way there is.
std::string make_used_log(const std::string& path) {
    const auto log = Log::open(path, {.max_file_bytes = 50'000'000});
    const auto feed = log.feed("f");
    feed.configure({.max_age = std::chrono::days{9}});
    const Id trimmed = feed.append({.type = "secret"});
    const Id erased = feed.append({.type = "secret"});
    feed.append({.type = "secret", .subject = "s"});
    feed.append({.type = "t", .subject = "s"});
    feed.append(sample_events(100, 3000));
    log.feed("dropped").append(sample_events(1000, 3000));
    log.feed("dropped").append({.type = "secret"});
    log.feed("dropped").drop();
    feed.erase({.ids = {{erased}}});
    feed.compact();
    feed.trim({.through = trimmed});
    log.feed("g").configure({.max_events = 1});
    log.feed("g").append({.type = "secret"});
    log.feed("g").append({.type = "t"});
    log.feed("empty").create();
    log.cursors().save(feed.key(), "c", erased, 0);
    return describe(log);
}

} // namespace

TEST_CASE("a backup is the same log without what was removed") {
    const Scratch scratch;
    const std::string contents = make_used_log(scratch / "log");
    const auto log = Log::open(scratch / "log", {.access = Access::read});
    SECTION("to a file") {
        backup(log, scratch / "copy");
        CHECK_FAILS(backup(log, scratch / "copy"), conflict, "already exists");
        CHECK_FAILS(backup(log, scratch / "log"), conflict, "already exists");
    }
    SECTION("as a stream") {
        BackupStream stream{log};
        std::string bytes(stream.size() + 1, '\0');
        bytes.resize(stream.read(bytes));
        CHECK(bytes.size() == stream.size());
        write_file(scratch / "copy", bytes);
    }
    CHECK(std::distance(fs::directory_iterator{scratch.path()}, {}) == 3);
    CHECK((describe(Log::open(scratch / "copy")) == contents));
    CHECK(verify(scratch / "copy").damage.empty());
    CHECK(read_file(scratch / "copy").find("secret") == std::string::npos);
}

TEST_CASE("shrinking returns space and erases what was removed") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const std::string contents = make_used_log(path);
    const auto mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
    fs::permissions(path, mode);
    fs::create_symlink(path, scratch / "alias");
    REQUIRE(read_file(path).find("secret") != std::string::npos);

    shrink(scratch / "alias");
    CHECK(fs::is_symlink(scratch / "alias"));
    CHECK(fs::file_size(path) < 600'000);
    CHECK(fs::status(path).permissions() == mode);
    CHECK(read_file(path).find("secret") == std::string::npos);
    const auto log = Log::open(path);
    CHECK((describe(log) == contents));
    CHECK(log.info().max_file_bytes == 50'000'000);
    CHECK(log.maintain().has_value());
    CHECK(log.feed("g").append(sample_events(3)).accepted);
    CHECK(verify(path).damage.empty());
}

TEST_CASE("a log that anyone has open is not shrunk") {
    const Scratch scratch;
    std::optional log = Log::open(scratch / "log");
    CHECK_FAILS(shrink(scratch / "log"), busy, "in use");
    log.reset();
    fs::create_hard_link(scratch / "log", scratch / "twin");
    CHECK_FAILS(shrink(scratch / "log"), conflict, "hard link");
    const Peer reader{{scratch / "log", "read"}};
    CHECK_FAILS(shrink(scratch / "log"), busy, "in use");
}

TEST_CASE("no append is lost to a shrink that races its opening", "[threads]") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    Log::open(path).feed("f").append(sample_events(100, 10'000));
    auto writer = std::async(std::launch::async, [&] {
        int appended = 0;
        while (appended < 40 && Peer{{path}}.ask("append 1") == "ok") {
            ++appended;
        }
        return appended;
    });
    while (writer.wait_for(std::chrono::milliseconds{3}) != std::future_status::ready) {
        try {
            shrink(path);
        } catch (const Error& error) {
            REQUIRE(error.code() == ErrorCode::busy);
        }
    }
    CHECK(writer.get() == 40);
    CHECK(verify(path).events == 140);
}

TEST_CASE("a copy is refused where the disk has no room for it") {
    const Scratch scratch;
    fs::create_directory(scratch / "small");
    Peer peer{{scratch / "log"},
              with_mounts("mount -t tmpfs -o size=1m small " + scratch / "small")};
    CHECK(peer.ask("append 20 100000") == "ok");
    CHECK_THAT(peer.ask("backup"), Contains("no_space") && Contains("needs about"));
}

TEST_CASE("salvage recovers all but the damaged events and passes the loss on as a gap") {
    const Scratch scratch;
    const auto log = Log::open(scratch / "log");
    const auto ids = log.feed("f").append(sample_events(6, 30'000)).ids;
    log.feed("other").append({.type = "t"});
    const std::size_t lost = GENERATE(0UL, 2UL, 4UL);
    const std::string bytes = read_file(log.path());
    std::fstream file{log.path(), std::ios::in | std::ios::out | std::ios::binary};
    for (const Id id : {ids[lost], ids[lost + 1]}) {
        file.seekp(static_cast<std::streamoff>(bytes.find(to_string(id)) + 20'000))
            .put('y')
            .flush();
    }
    const Id before = lost == 0 ? Id{} : ids[lost - 1];
    CHECK_FAILS(backup(log, scratch / "new"), damaged, "salvage");

    const Verdict verdict = salvage(log.path(), scratch / "new");
    CHECK(verdict.events == 5);
    REQUIRE(verdict.damage.size() == 1);
    CHECK(verdict.damage[0].feed == "f");
    CHECK(verdict.damage[0].after == before);
    CHECK(verdict.damage[0].through == ids[lost + 1]);

    shrink(scratch / "new");
    const auto feed = Log::open(scratch / "new").feed("f");
    auto left = ids;
    std::erase_if(left, [&](Id id) { return id > before && id <= ids[lost + 1]; });
    left.push_back(feed.append({.type = "t"}));
    CHECK(read_ids(feed) == left);
    CHECK(feed.info().count == 5);
    CHECK(feed.read({.after = before}).gap() == ids[lost + 1]);
    CHECK_FALSE(feed.read({.after = ids[lost + 1]}).gap());

    feed.erase({.ids = {{left[0], left[1], left[2], left[3]}}});
    CHECK(feed.read({.after = before}).gap() == ids[lost + 1]);
    CHECK(verify(scratch / "new").damage.empty());
}

TEST_CASE("verify names any damaged record and salvage keeps every event") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    make_used_log(path);
    const auto ids = read_ids(Log::open(path).feed("f"));
    const auto [prefix, named] =
        GENERATE(table<std::string, std::string>({{"#feedlog", "own record"},
                                                  {"#next", "id clock"},
                                                  {"a", "the record"},
                                                  {"cf", "cursor \"c\""},
                                                  {"mf", "marker of feed \"f\""},
                                                  {"x", "the record"}}));
    tamper(path, [&, start = prefix](Txn& transaction) {
        const Record record = transaction.first_in(start).value();
        flip_byte(transaction, std::string{record.key}, record.value.size() - 1);
    });
    std::string messages;
    for (const auto& damage : verify(path).damage) {
        messages += damage.message;
    }
    CHECK_THAT(messages, Contains(named));

    salvage(path, scratch / "new");
    CHECK(verify(scratch / "new").damage.empty());
    const auto feed = Log::open(scratch / "new").feed("f");
    // Without its marker, a feed may show trimmed events again.
    CHECK(read_ids(feed, predecessor(ids.front())) == ids);
    CHECK(feed.append({.type = "t"}) > ids.back());
}

TEST_CASE("verify notices a tip marker that miscounts") {
    const auto log = Log::temporary();
    log.feed("f").append(sample_events(3));
    tamper(log.path(), [](Txn& transaction) {
        TipMarker marker = TipMarker::read(transaction, "f");
        ++marker.count;
        save(transaction, keys::marker("f"), marker);
    });
    CHECK_THAT(verify(log.path()).damage.at(0).message, Contains("counts 4 events"));
}

TEST_CASE("a damaged key costs a salvage nothing") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const auto ids = Log::open(path).feed("f").append(sample_events(9, 40'000)).ids;
    shrink(path);
    const std::string key = keys::segment(1, ids[GENERATE(0UL, 4UL)]);
    std::string bytes = read_file(path);
    bytes.at(bytes.rfind(key) + GENERATE(0UL, 8UL, 10UL, 15UL, 24UL)) ^= 0x40;
    write_file(path, bytes);
    CHECK(salvage(path, scratch / "new").events == 9);
    CHECK(read_ids(Log::open(scratch / "new").feed("f")).size() == 9);
}

TEST_CASE("a record whose key and value are both damaged does not pass for missing") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const auto lookups = [](const Log& log, const std::string& name) {
        const Feed feed = log.feed("f");
        const auto shown = [](bool exists) { return exists ? "found" : "missing"; };
        return results_of({[&] { return shown(log.feed(name).exists()); },
                           [&] { return shown(log.cursors().load(feed.key(), name).has_value()); },
                           [&] { return shown(log.leases().find(name).has_value()); },
                           [&] { return shown(feed.producer({.name = name}).has_value()); },
                           [&] { return shown(feed.group(name).info().pending == 0); }});
    };
    {
        const auto log = Log::open(path, {.durability = Durability::process});
        for (const std::string name : {"name-b", "name-m", "name-x"}) {
            log.feed(name).create();
            const Id id =
                log.feed("f").append(sample_events(1), {.producer = Producer{name, 1}}).ids.front();
            log.cursors().save(log.feed("f").key(), name, id, {});
            std::ignore = log.leases().acquire(name);
            log.feed("f").group(name).configure();
        }
    }
    shrink(path);
    // The key stays in order or does not. A producer's has one more byte before its value.
    const std::string noise = GENERATE("n\xFE\xFE", "\xFE\xFE\xFE", "a\xFE\xFE");
    std::string bytes = read_file(path);
    for (std::size_t at = 0; (at = bytes.find("name-m", at + 1)) != std::string::npos;) {
        bytes.replace(at + 5, noise.size(), noise);
    }
    write_file(path, bytes);

    const auto log = Log::open(path, {.access = Access::read});
    CHECK(lookups(log, "name-m") == std::vector<std::string>(5, "damaged"));
    CHECK_FAILS(log.feed("name-m").read(), damaged,
                "may really be the tip marker of feed \"name-m");
    CHECK(lookups(log, "name-b") == std::vector<std::string>(5, "found"));
    for (const std::string unused : {"name-y", "name-more"}) {
        CHECK(lookups(log, unused) ==
              std::vector<std::string>{"missing", "missing", "missing", "missing", "not_found"});
    }
}

TEST_CASE("a damaged key makes no other feed pass for missing") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const std::string letters = "bcdefghij";
    for (const char letter : letters) {
        Log::open(path, {.durability = Durability::process})
            .feed(letter + std::string{"-feed"})
            .create();
    }
    shrink(path);
    std::string bytes = read_file(path);
    const char victim = letters.at(GENERATE(range(0UL, 9UL)));
    bytes.at(bytes.rfind(std::string{'m', victim} + "-feed") + 1) = GENERATE('a', 'z');
    write_file(path, bytes);
    const auto log = Log::open(path);
    for (const char letter : letters) {
        try {
            const bool exists = log.feed(letter + std::string{"-feed"}).exists();
            CHECK(exists);
        } catch (const Error& error) {
            CHECK(error.code() == ErrorCode::damaged);
        }
    }
}

} // namespace feedlog::test
