#include "internal/group_json.hpp"
#include "tools/shop.hpp"

#include <feedlog/feedlog.hpp>

namespace feedlog::test {

TEST_CASE_METHOD(Shop, "Dump prints any range of a file or a URL") {
    reach(EACH_WAY);
    import(orders(1, 2500));
    CHECK((dump() == orders(1, 2500)));
    CHECK(dump({"--after", "9-0", "--through", "11-0"}) == orders(10, 11));
    CHECK(dump({"--since", "1970-01-01T00:00:02Z", "--until", "1970-01-01T00:00:02.002Z"}) ==
          orders(2000, 2001));
    CHECK(dump({"--since", "1970-01-01", "--limit", "1"}) == order(1));
    CHECK(dump({"--since", "15m"}).empty());
    CHECK(dump({"--until", "15m", "--last", "2"}) == orders(2499, 2500));
    CHECK(dump({"--type", "odd", "--subject", "s1", "--subject", "s2", "--source", "/s", "--last",
                "2"}) == order(2495) + order(2497));
    CHECK(dump({"--filter", R"({"data":{"path":"","eq":"<7>"}})"}) == order(7));
}

TEST_CASE_METHOD(Shop, "Dump follows a feed until its range ends or its reader leaves") {
    reach(EACH_WAY);
    import(order(1));
    Process bounded{program(Words{"dump"} + feed + Words{"--follow", "--through", "2-0"})};
    Process endless{program(Words{"dump"} + feed + Words{"--follow", "--limit", "9"})};
    CHECK(bounded.read_line() + '\n' == order(1));
    CHECK(endless.read_line() + '\n' == order(1));
    endless.close_output();
    CHECK(endless.finish().status == 0);
    import(orders(2, 3));
    CHECK(bounded.finish().out == order(2));
}

TEST_CASE_METHOD(Shop, "Dump shows a table with escapes and the segments") {
    import(R"({"id":"1-0","type":"日本","time":"2026-01-01T00:00:00Z","data":"a)"
           "\xC2\x9B\"}" +
           order(2));
    CHECK(dump({"--format", "table"}) == R"(ID   TIME                  TYPE  SUBJECT  DATA
1-0  2026-01-01T00:00:00Z  日本  -        "a\u009b"
2-0  2026-01-01T00:00:00Z  even  s2       "<2>"
)");
    CHECK_THAT(dump({"--segments"}), Matches("AFTER +THROUGH +EVENTS +BYTES\n0-0 +2-0 +2 .*\n"));
    CHECK_THAT(dump({"--segments", "--json"}), Contains(R"("through":"2-0","count":2,)"));
}

TEST_CASE_METHOD(Shop, "Trim removes the oldest events and a reader may stop at the gap") {
    reach(EACH_WAY);
    import(orders(1, 9));
    CHECK(does({"trim"}, {"--through", "2-0"}) == "trimmed 2 events from \"f\"\n");
    CHECK(does({"trim"}, {"--before", "1970-01-01T00:00:00.004Z", "--json"}) ==
          "{\"removed\":1,\"dryRun\":false}\n");
    does({"trim"}, {"--keep", "2"});
    CHECK(dump() == orders(8, 9));
    check_refusal(tries({"dump"}, {"--after", "1-0", "--on-gap", "stop"}), 1, "through 7-0");
}

TEST_CASE_METHOD(Shop, "Erase removes what matches and clears it from the file") {
    reach(EACH_WAY);
    import(orders(1, 9));
    const Outcome outcome = tries({"erase"}, {"--subject", "s0"});
    CHECK(outcome.out == "erased 3 events from \"f\"\n");
    CHECK(read_file(log).find("<3>") == std::string::npos);
    does({"erase"}, {"--id", "1-0", "--id", "7-0"});
    does({"erase"}, {"--filter", R"({"exact":{"type":"even"}})"});
    CHECK(dump() == order(5));
}

TEST_CASE_METHOD(Shop, "Drop needs consent and removes the feed") {
    reach(EACH_WAY);
    import(orders(1, 2));
    check_refusal(tries({"drop"}), 2, "--yes");
    const Outcome declined = run(on_terminal(Words{"drop"} + feed), "n\n");
    CHECK_THAT(declined.out, Contains("Drop \"f\" with its 2 events?"));
    CHECK(declined.status == 1);
    CHECK(dump() == orders(1, 2));
    CHECK(run(on_terminal(Words{"drop"} + feed), "y\n").status == 0);
    check_refusal(tries({"drop"}, {"--yes"}), 1, "\"f\"");
    import(order(3));
    CHECK(does({"drop"}, {"--yes", "--json"}) == "{\"removed\":1}\n");
}

TEST_CASE_METHOD(Shop, "Configure changes the settings given and keeps the others") {
    reach(EACH_WAY);
    does({"configure"}, {"--max-bytes", "2GiB", "--compact", "--keep-unconsumed"});
    does({"configure"}, {"--max-age", "30d", "--tombstone-age", "1h", "--stale-after", "5m"});
    does({"configure"}, {"--unset", "max-age", "--unset", "compact", "--max-events", "7"});
    CHECK(Settings::from_json(does({"configure"}, {"--json"})) ==
          Settings{.max_events = 7,
                   .max_bytes = std::int64_t{2} << 30,
                   .keep_unconsumed = true,
                   .tombstone_age = std::chrono::hours{1},
                   .stale_after = std::chrono::minutes{5}});
    CHECK_THAT(does({"configure"}),
               Contains("max-events       7\n") && Contains("max-age          off\n"));
    CHECK_THAT(does({"configure"}, {"--dedup-window", "2m"}), Contains("dedup-window     2m\n"));
    import(orders(1, 7));
    CHECK(tries({"configure"}, {"--max-events", "2"}).err == "Retention removed 5 events.\n");
}

TEST_CASE_METHOD(Shop, "Configure undoes no change that is made at the same moment") {
    does({"configure"}, {"--compact"});
    reach(GENERATE(by_file, by_server_url));
    for (std::int64_t round = 1; round <= 10; ++round) {
        const auto start = [&](const std::string& flag) {
            return Process{program(Words{"configure"} + feed + Words{flag, std::to_string(round)})};
        };
        std::array all{start("--max-events"), start("--max-bytes"), start("--max-scheduled")};
        for (Process& process : all) {
            REQUIRE(process.finish().status == 0);
        }
        REQUIRE(
            Settings::from_json(does({"configure"}, {"--json"})) ==
            Settings{
                .max_events = round, .max_bytes = round, .compact = true, .max_scheduled = round});
    }
}

TEST_CASE_METHOD(Shop, "Configure with no feed changes the file") {
    CHECK(output_of({"configure", log, "--max-file-size", "2MiB", "--durability", "process",
                     "--json"}) == "{\"durability\":\"process\",\"maxFileBytes\":2097152}\n");
    CHECK(output_of({"configure", log, "--unset", "max-file-size"}) ==
          "durability     process\nmax-file-size  off\n");
    reach(by_server_url);
    check_refusal(run(program({"configure", log, "--durability", "disk"})), 3, "open elsewhere");
}

TEST_CASE_METHOD(Shop, "Info shows a feed's groups") {
    reach(EACH_WAY);
    import(orders(1, 9));
    const Group group = Log::open(log).feed("f").group("packers");
    group.configure({.dead_letter = "failed"});
    group.claim({.limit = 2});
    const std::string row = "f     packers    7        2       0     0  failed\n";
    CHECK_THAT(does({"info"}), Contains(row));
    CHECK_THAT(output_of({"info", place()}), Contains(row));
    CHECK_THAT(does({"info"}, {"--json"}),
               Contains(R"("groups":[)" + to_json(group.info()) + "]}"));
}

TEST_CASE_METHOD(Shop, "Cursors are moved and shown with their lag") {
    reach(EACH_WAY);
    import(orders(1, 9));
    CHECK(does({"cursor", "list"}, {"--json"}) == "[]\n");
    CHECK(does({"cursor", "seek"}, {"mailer", "4-0"}) ==
          "created \"mailer\" at 4-0, with 5 events to read\n");
    CHECK_THAT(does({"cursor", "seek"}, {"audit", "oldest"}), StartsWith("created"));
    does({"cursor", "seek"}, {"audit", "tip"});
    CHECK_THAT(does({"cursor", "list"}), Contains("f     audit     9-0         0  ") &&
                                             Contains("f     mailer    4-0         5  "));
    CHECK_THAT(does({"info"}), Contains("events           9\n") && Contains("mailer"));
    CHECK_THAT(does({"info"}, {"--json"}), Contains(R"("cursors":[{"name":"audit",)"));
    CHECK_THAT(output_of({"info", place()}), Contains("f          9  ") && Contains("mailer"));
    CHECK_THAT(output_of({"info", place(), "--json"}),
               Contains(R"("feeds":[{"name":"f","count":9,)") &&
                   Contains("\"lag\":5}],\"groups\":[]}]}\n"));

    does({"cursor", "reset"}, {"mailer"});
    CHECK_THAT(does({"cursor", "list"}, {"mailer", "--json"}),
               Contains(R"("position":null)") && Contains(R"("lag":9)") && !Contains("audit"));
    check_refusal(tries({"cursor", "seek"}, {"mailer", "10-0"}), 2, "tip");
    check_refusal(tries({"cursor", "reset"}, {"mailr"}), 1, "no cursor \"mailr\"");
    check_refusal(run(program({"cursor", "list", place(), "g"})), 1, "\"g\"");

    CHECK(does({"cursor", "remove"}, {"mailer"}) == "removed \"mailer\"\n");
    check_refusal(tries({"cursor", "remove"}, {"mailer"}), 1, "no cursor \"mailer\"");
}

TEST_CASE_METHOD(Shop, "Flags that do not go together exit 2 and create no file") {
    const std::vector<std::pair<Words, std::string>> cases{
        {{"trim", log, "f"}, "exactly one of"},
        {{"trim", log, "--keep", "1"}, "FEED is required"},
        {{"trim", log, "f", "--before", "2026-13-01"}, "is not a time"},
        {{"erase", log, "f", "--subject", "s", "--id", "1-0"}, "exactly one of"},
        {{"erase", log, "f", "--filter", "{"}, "--filter: "},
        {{"configure", log, "--max-age", "1d"}, "name one"},
        {{"configure", log, "f", "--durability", "disk"}, "name no feed"},
        {{"configure", log, "f", "--max-events", "0"}, "--max-events: "},
        {{"configure", log, "f", "--compact", "--unset", "compact"}, "twice"},
        {{"configure", log, "f", "--unset", "age"}, "max-age"},
        {{"compact", log, "--by-subject"}, "name the feed"},
        {{"dump", log, "--follow", "--format", "json"}, "ndjson"},
        {{"dump", log, "--segments", "--last", "1"}, "no range"},
        {{"cursor"}, "feedlog cursor --help"},
        {{"cursor", "seek", log, "f", "mailer"}, "ID is required"},
    };
    for (const auto& [arguments, cause] : cases) {
        check_refusal(run(program(arguments)), 2, cause);
        CHECK(std::filesystem::is_empty(scratch.path()));
    }
}

TEST_CASE_METHOD(Shop, "What a server has no route for is refused with a URL") {
    reach(by_feed_url);
    import(orders(1, 2));
    for (const Words& arguments : {Words{"verify", place()},
                                   {"dump", place(), "--segments"},
                                   {"configure", place()},
                                   {"compact", place(), "--dry-run"},
                                   {"trim", place(), "f", "--keep", "0", "--dry-run"},
                                   {"erase", place(), "f", "--id", "1-0", "--dry-run"}}) {
        check_refusal(run(program(arguments)), 2, "the file itself");
    }
    check_refusal(tries({"dump"}, {"f"}), 2, "one word too many");
    CHECK(output_of({"dump", place()}) == orders(1, 2));
}

} // namespace feedlog::test
