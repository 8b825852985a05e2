#include "support/failure.hpp"
#include "tools/mishap.hpp"

#include <feedlog/feedlog.hpp>
#include <feedlog/http/remote.hpp>

namespace feedlog::test {
namespace {

/// A log with the events 1 to 10, a backup of it, and then the events 11 to 15.
struct BackedUp : Shop {
    std::string backup = scratch / "backup.feedlog";
    std::string shared;
    std::string seen;

    BackedUp() {
        output_of({"append", log, "f"}, numbered(1, 10));
        shared = to_string(feed_in(log).tip());
        output_of({"backup", log, backup});
        output_of({"append", log, "f"}, numbered(11, 15));
        seen = to_string(feed_in(log).tip());
    }

    void restore() const { std::filesystem::rename(backup, log); }
};

TEST_CASE_METHOD(BackedUp, "a reader in the history that a restore discarded is rewound") {
    restore();
    const int added = GENERATE(0, 3);
    output_of({"append", log, "f"}, numbered(21, 20 + added));
    reach(by_server_url);
    const std::string read = "/feeds/f?lastEventId=" + seen;
    HttpClient client{sidecar->url};

    const HttpResponse poll = client.get(read + "&timeout=60000");
    CHECK(poll.header("feed-rewound") == shared);
    CHECK(numbers_in(poll.body) == numbers(21, 20 + added));
    CHECK(poll.header("feed-position") == to_string(feed_in(log).tip()));
    CHECK(client.get("/feeds/f?lastEventId=" + shared).header("feed-rewound").empty());

    const HttpResponse refusal = client.get(read + "&onGap=error");
    CHECK(refusal.status == 410);
    CHECK_THAT(refusal.body, Contains(R"("code":"rewound")"));
    CHECK(refusal.header("feed-rewound") == shared);

    client.send("GET", read, {}, {{"Accept", "text/event-stream"}});
    CHECK_THAT(client.receive_through("caught-up"), Contains(R"({"rewound":")" + shared + "\"}"));

    const Outcome dumped = tries({"dump"}, {"--after", seen});
    CHECK(numbers_in(dumped.out) == numbers(21, 20 + added));
    CHECK_THAT(dumped.err, Contains("a restore has discarded the events after " + shared));
    check_refusal(tries({"dump"}, {"--after", seen, "--on-gap", "stop"}), 1, "rewound");
}

TEST_CASE_METHOD(BackedUp, "a consumer with its cursor elsewhere is told of a restore once") {
    const Log own = Log::open(copy);
    REQUIRE(own.cursors().save(feed_in(log).key(), "c", Id::parse(seen), 0));
    restore();
    output_of({"append", log, "f"}, numbered(21, 22));
    Consumer unprepared{feed_in(log), own.cursors(), "c"};
    CHECK_FAILS(unprepared.run([](const Event&) {}), rewound, "after " + shared);

    std::vector<std::string> told;
    Consumer consumer{feed_in(log),
                      own.cursors(),
                      "c",
                      {.follow = false, .on_gap = [&](const Position& after, Id through) {
                           told.push_back(to_string(after) + ' ' + to_string(through));
                       }}};
    CHECK(consumer.run([](const Event&) { return true; }).handled == 2);
    CHECK(consumer.run([](const Event&) { return true; }).handled == 0);
    CHECK(told == std::vector{shared + ' ' + seen});
}

TEST_CASE_METHOD(BackedUp, "after a restore a mirror stops with what it has, and a pull goes on") {
    reach(by_feed_url);
    const std::string address = sidecar->url.substr(sidecar->url.rfind('/') + 1);
    const Words pull{"subscription", "add", copy, "--from", feed[0], "--max-backoff", "20ms"};
    output_of(pull + Words{"--to", "mirror", "--keep-ids"});
    output_of(pull + Words{"--to", "pulled"});
    const Sidecar replica{serve(copy)};
    const auto holds = [&](const char* name, std::uint64_t count) {
        return eventually([&] { return feed_in(copy, name).info().count == count; });
    };
    REQUIRE((holds("mirror", 15) && holds("pulled", 15)));

    sidecar.reset();
    restore();
    output_of({"append", log, "f"}, numbered(21, 24));
    output_of({"erase", log, "f", "--id", to_string(feed_in(log).tip())});
    sidecar.emplace(program({"serve", log, "--listen", address}));
    CHECK(holds("pulled", 18));
    CHECK(eventually([&] {
        return replica.process.errors().find("then drop the feed \"mirror\"") != std::string::npos;
    }));
    CHECK(numbers_in(output_of({"dump", copy, "mirror"})) == numbers(1, 15));

    output_of({"drop", copy, "mirror", "--yes"});
    output_of({"subscription", "start", copy, "mirror"});
    CHECK(eventually([&] { return run(program({"dump", copy, "mirror"})).out == dump(); }));
    CHECK(feed_in(copy, "mirror").read({.after = Id::parse(seen)}).rewound() == Id::parse(shared));
}

TEST_CASE_METHOD(BackedUp, "a running consumer whose cursor is restored with its feed is told") {
    std::filesystem::remove(backup);
    output_of({"cursor", "seek", log, "f", "c", shared});
    output_of({"backup", log, backup});
    output_of({"append", log, "f"}, numbered(16, 17));
    const std::string handled = to_string(feed_in(log).tip());
    reach(by_feed_url);
    const std::string address = sidecar->url.substr(sidecar->url.rfind('/') + 1);
    const http::RemoteFeed remote{feed[0]};
    std::vector<std::string> told;
    Consumer consumer{remote,
                      remote.log().cursors(),
                      "c",
                      {.follow = false, .on_rewind = [&](const Position& after, Id through) {
                           told.push_back(to_string(after) + ' ' + to_string(through));
                       }}};
    CHECK(consumer.run([](const Event&) {}).handled == 7);

    sidecar.reset();
    restore();
    sidecar.emplace(program({"serve", log, "--listen", address}));
    CHECK(consumer.run([](const Event&) {}).handled == 5);
    CHECK(consumer.run([](const Event&) {}).handled == 0);
    CHECK(told == std::vector{seen + ' ' + handled});
}

TEST_CASE_METHOD(BackedUp, "moving a log by backup signals nothing") {
    output_of({"backup", log, copy});
    for (const int added : {0, 2}) {
        output_of({"append", copy, "f"}, numbered(16, 15 + added));
        const Outcome read = run(program({"dump", copy, "f", "--after", seen, "--on-gap", "stop"}));
        CHECK(read.status == 0);
        CHECK(numbers_in(read.out) == numbers(16, 15 + added));
    }
}

TEST_CASE_METHOD(Shop, "backup --until makes the log as of a time") {
    const ManualClock clock;
    Id kept;
    Id lost;
    {
        const Log original = Log::open(log, {.clock = clock});
        const Feed orders = original.feed("f");
        orders.configure({.dedup_window = std::chrono::days{36500}});
        orders.group("g").configure({.dead_letter = "later"});
        kept = orders.append(Drafts::parse(numbered(1, 3000) + R"({"type":"t","id":"early"})")).tip;
        REQUIRE(original.cursors().save(orders.key(), "idle", kept, 0));
        clock.advance(std::chrono::minutes{2});
        lost = orders
                   .append(Drafts::parse(R"({"type":"t","id":"late","data":"secret"})" +
                                         numbered(1, 3000)),
                           {.producer = Producer{"p", 1}})
                   .tip;
        original.feed("later").append({.type = "t"});
        REQUIRE(original.cursors().save(orders.key(), "c", lost, 0));
        REQUIRE(original.cursors().save({"redis:0/k", "f"}, "inbound", lost, 0));
        for (int claims = 0; claims < 4; ++claims) {
            REQUIRE(orders.group("g").claim({.limit = 1000}).events.size() == 1000);
        }
    }
    reach(GENERATE(by_file, by_server_url));
    const Outcome made = run(program(
        {"backup", place(), copy, "--until", format_time(clock() - std::chrono::minutes{1})}));
    REQUIRE(made.status == 0);
    CHECK_THAT(made.err, Contains(R"("inbound" starts again)"));
    CHECK_THAT(made.err, Contains(R"(the cursor "c")") && !Contains(R"(the cursor "idle")") &&
                             Contains(R"(the group "g")"));
    output_of({"verify", copy});
    CHECK(read_file(copy).find("secret") == std::string::npos);

    const Log restored = Log::open(copy, {.clock = clock});
    const Feed orders = restored.feed("f");
    CHECK(orders.tip() == kept);
    CHECK(orders.info().count == 3001);
    CHECK(restored.feed("later").info().count == 0);
    CHECK(restored.cursors().load(orders.key(), "c").value().position == kept);
    CHECK(orders.group("g").info().pending == 3001);
    CHECK_FALSE(orders.producer({"p"}));
    CHECK(orders.append(Drafts::parse(R"({"type":"t","id":"early"}{"type":"t","id":"late"})"))
              .duplicates == 1);
    CHECK(orders.read({.after = lost}).rewound() == kept);
    CHECK(orders.group("g").claim({}).events.size() == 1);
}

TEST_CASE_METHOD(Shop, "compact --output keeps what subscriptions are meant to do") {
    const Words add{"subscription", "add", log, "--from", "http://127.0.0.1:1/feeds/f", "--to"};
    output_of(add + Words{"running"});
    output_of(add + Words{"stopped"});
    output_of({"subscription", "stop", log, "stopped"});
    output_of({"compact", log, "--output", copy});
    const Subscriptions copied = Log::open(copy).subscriptions();
    CHECK(copied.find("running").value().running);
    CHECK_FALSE(copied.find("stopped").value().running);
}

} // namespace
} // namespace feedlog::test
