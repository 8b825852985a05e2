// How the readers of a mirror hear that its source was restored.

#include "tools/mishap.hpp"

#include <feedlog/feedlog.hpp>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

/// A log with the events 1 to 10, a backup of it, then the events 11 to 15, and a mirror of them
/// all.
struct Mirrored : Shop {
    std::string backup = scratch / "backup.feedlog";
    Id shared;
    Id seen;
    std::optional<Sidecar> replica;

    /// The clock is this far ahead for the events after the backup.
    void begin(Duration ahead = {}) {
        output_of({"append", log, "f"}, numbered(1, 10));
        shared = feed_in(log).tip();
        output_of({"backup", log, backup});
        seen = Log::open(log, {.clock = [ahead] { return system_time() + ahead; }})
                   .feed("f")
                   .append(Drafts::parse(numbered(11, 15)))
                   .tip;
        reach(by_feed_url);
        subscribe();
    }

    void subscribe() {
        output_of({"subscription", "add", copy, "--from", feed[0], "--to", "f", "--keep-ids",
                   "--replace", "--max-backoff", "20ms"});
        replica.emplace(serve(copy));
        await_level();
    }

    void restore_source() {
        const std::string address = sidecar->url.substr(sidecar->url.rfind('/') + 1);
        sidecar.reset();
        std::filesystem::copy_file(backup, log, std::filesystem::copy_options::overwrite_existing);
        sidecar.emplace(program({"serve", log, "--listen", address}));
    }

    void drop() const { output_of({"drop", copy, "f", "--yes"}); }

    void refill() const {
        output_of({"subscription", "start", copy, "f"});
        await_level();
    }

    void await_level() const {
        REQUIRE(eventually([&] {
            const Outcome mirrored = run(program({"dump", copy, "f"}));
            return mirrored.status == 0 && mirrored.out == dump();
        }));
    }

    void check_rewinds() const {
        const Batch batch = feed_in(copy).read({.after = seen});
        CHECK(batch.rewound() == shared);
        CHECK(numbers_in(std::string{batch.json()}) == std::vector{21});
        CHECK_FALSE(feed_in(copy).read({.after = shared}).rewound());
    }

    void append_new() const {
        output_of({"append", log, "f"}, numbered(21, 21));
        await_level();
    }
};

TEST_CASE_METHOD(Mirrored,
                 "a mirror rewinds a reader that waits, to the id that its source would") {
    begin(GENERATE(0h, 24h));
    drop();
    restore_source();
    output_of({"erase", log, "f", "--id", to_string(shared)});
    refill();

    HttpClient reader{replica->url};
    reader.send("GET", "/feeds/f?timeout=60000&lastEventId=" + to_string(seen));
    // The server has one thread, so by this answer it has seen the poll.
    REQUIRE(HttpClient{replica->url}.get("/healthz").status == 200);
    append_new();
    const HttpResponse poll = reader.receive();
    CHECK(poll.header("feed-rewound") == to_string(shared));
    CHECK(numbers_in(poll.body) == std::vector{21});
    check_rewinds();
}

TEST_CASE_METHOD(Mirrored, "a mirror that was dropped and configured moves no reader") {
    begin();
    drop();
    restore_source();
    output_of({"configure", copy, "f", "--max-age", "30d"});
    const Batch early = feed_in(copy).read({.after = shared});
    CHECK(early.position() == shared);
    CHECK_FALSE(early.gap());
    refill();
    append_new();
    check_rewinds();

    drop();
    refill();
    check_rewinds();
}

TEST_CASE_METHOD(Mirrored, "a mirror that is seeded from the backup rewinds its readers") {
    begin(GENERATE(0h, 24h));
    replica.reset();
    restore_source();
    std::filesystem::copy_file(backup, copy, std::filesystem::copy_options::overwrite_existing);
    subscribe();
    append_new();
    check_rewinds();
}

TEST_CASE_METHOD(Mirrored, "a mirror that is filled again with no restore signals nothing") {
    begin();
    drop();
    output_of({"erase", log, "f", "--id", to_string(seen)});
    output_of({"append", log, "f"}, numbered(16, 16));
    refill();
    const Feed mirror = feed_in(copy);
    CHECK(numbers_in(std::string{mirror.read({.after = shared}).json()}) ==
          std::vector{11, 12, 13, 14, 16});
    CHECK_FALSE(mirror.read({.after = seen}).rewound());
    CHECK(mirror.erasures().ids == std::vector{seen});
}

TEST_CASE_METHOD(Mirrored,
                 "a mirror takes neither its source's drop nor its own lag for a restore") {
    begin();
    drop();
    restore_source();
    output_of({"drop", log, "f", "--yes"});
    output_of({"append", log, "f"}, numbered(21, 21));
    refill();
    const Batch batch = feed_in(copy).read({.after = shared});
    CHECK(batch.gap());
    CHECK_FALSE(batch.rewound());

    output_of({"subscription", "stop", copy, "f"});
    const Id ahead = Log::open(log, {.clock = [] { return system_time() + 1h; }})
                         .feed("f")
                         .append({.type = "t"});
    CHECK_FALSE(feed_in(copy).read({.after = ahead}).rewound());
}

TEST_CASE_METHOD(Shop, "a restore repeats no place in the list of erasures after a wrong clock") {
    const auto ids = Log::open(log).feed("f").append(Drafts::parse(numbered(1, 3))).ids;
    Log::open(log, {.clock = [] { return system_time() + 24h; }})
        .feed("f")
        .erase({.ids = std::vector{ids[0]}});
    output_of({"backup", log, copy});
    output_of({"erase", log, "f", "--id", to_string(ids[1])});
    output_of({"erase", copy, "f", "--id", to_string(ids[2])});
    CHECK(feed_in(copy).erasures(feed_in(log).erasures().next).ids == std::vector{ids[2]});
}

} // namespace
} // namespace feedlog::test
