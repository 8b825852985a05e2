#include "support/http_client.hpp"
#include "support/sample_log.hpp"
#include "tools/shop.hpp"

#include <feedlog/feedlog.hpp>

#include <csignal>
#include <random>
#include <thread>

namespace feedlog::test {
namespace {

namespace fs = std::filesystem;

/// Every command that needs a log to be there.
std::vector<Words> commands_on(const std::string& log, const std::string& copy) {
    return {{"dump", log, "f"},
            {"dump", log, "f", "--segments"},
            {"info", log},
            {"info", log, "f"},
            {"verify", log},
            {"verify", log, "--salvage", copy},
            {"backup", log, copy},
            {"backup", log, "-"},
            {"compact", log},
            {"compact", log, "--output", copy},
            {"configure", log},
            {"configure", log, "f"},
            {"trim", log, "f", "--keep", "1"},
            {"erase", log, "f", "--subject", "s1"},
            {"drop", log, "f", "--yes"},
            {"cursor", "list", log, "f"},
            {"cursor", "seek", log, "f", "c", "tip"},
            {"cursor", "reset", log, "f", "c"}};
}

void check_fails_with_message(const Words& command) {
    const Outcome outcome = run(program(command), R"({"type":"a"})");
    CAPTURE(command, outcome.err);
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Contains("feedlog: "));
}

} // namespace

TEST_CASE_METHOD(Shop, "A dump piped into a new file dumps the same bytes and adds nothing twice") {
    output_of({"append", log, "f"}, orders(1, 3000, 500) + R"({"type":"a","data":[19.90,1e400]})");
    const Words pipeline = in_shell(
        R"(set -o pipefail; "$@" dump )" + log + R"( | "$@" append --keep-ids )" + copy + " f", {});
    CHECK(run(pipeline).out == "appended 3001 events to \"f\"\n");
    CHECK(run(pipeline).out == "appended 0 events to \"f\", 3001 already there\n");
    CHECK((output_of({"dump", copy}) == dump()));
}

TEST_CASE_METHOD(Shop, "Event files as people save them give the same events as a clean one") {
    const std::string one = order(1).substr(0, order(1).size() - 1);
    const std::string two = order(2).substr(0, order(2).size() - 1);
    const std::string pretty = "{\n  " + one.substr(1, one.size() - 2) + "\n}\n";
    const std::string input = scratch / "events.json";
    write_file(input, GENERATE_COPY("\xEF\xBB\xBF" + orders(1, 2), one + "\r\n" + two + "\r\n",
                                    "\n" + one + "\n\n \n" + two + "\n\n", pretty + two + '\n',
                                    "[\n" + pretty + ",\n" + two + "\n]\n", one + '\n' + two));
    does({"append"}, {input, "--keep-ids"});
    CHECK(dump() == orders(1, 2));
}

TEST_CASE_METHOD(Shop, "A bad line gives file and line and cause and appends nothing") {
    reach(EACH_WAY);
    import(order(1));
    const std::string input = scratch / "events.json";
    write_file(input, order(2) + "\r\n" + R"({"type":"a","time":"noon"})");
    const Outcome outcome = tries({"append"}, {input});
    check_refusal(outcome, 2, "events.json: ");
    CHECK_THAT(outcome.err, Contains("line 3") && Contains("\"time\""));
    CHECK(dump() == order(1));
}

TEST_CASE_METHOD(Shop, "A backup under write load verifies and holds all that was acknowledged") {
    reach(by_server_url);
    const std::string source = GENERATE(true, false) ? log : sidecar->url;
    const bool streamed = GENERATE(true, false);
    import(orders(1, 3000, 1000));
    std::atomic<int> acknowledged = 3000;
    const std::jthread writer{[&](const std::stop_token& stop) {
        HttpClient client{sidecar->url};
        while (!stop.stop_requested() && acknowledged < 50'000 &&
               client.post("/feeds/f?keepIds=true", order(acknowledged + 1, 1000)).status == 201) {
            ++acknowledged;
        }
    }};
    REQUIRE(eventually([&] { return acknowledged > 3020; }));
    const int before = acknowledged;
    if (streamed) {
        write_file(copy, output_of({"backup", source, "-"}));
    } else {
        CHECK_THAT(output_of({"backup", source, copy}), Contains("wrote " + copy));
        check_refusal(run(program({"backup", source, copy})), 2, "already exists");
    }
    CHECK_THAT(output_of({"verify", copy}), Contains("is sound"));
    CHECK(output_of({"dump", copy}).starts_with(orders(1, before, 1000)));
}

TEST_CASE_METHOD(Shop, "A streamed backup is made in TMPDIR and never goes to a terminal") {
    import(order(1));
    check_refusal(run(program({"backup", log, "-"}, {"TMPDIR=" + scratch / "none"})), 1, "none");
    const Outcome outcome = run(on_terminal({"backup", log, "-"}));
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.out, Contains("not for a terminal"));
}

TEST_CASE_METHOD(Shop, "Compact follows the settings and leaves no removed byte in the file") {
    import(orders(1, 3000, 500));
    output_of({"append", log, "g", "--keep-ids"}, orders(4001, 4006));
    output_of({"configure", log, "f", "--compact"});
    const auto size = fs::file_size(log);
    CHECK_THAT(output_of({"compact", log}),
               Contains("removed 0 events by retention and 2997 by subject\nrewrote "));
    CHECK(dump() == orders(2998, 3000, 500));
    CHECK(output_of({"dump", log, "g"}) == orders(4001, 4006));
    CHECK(fs::file_size(log) < size);
    CHECK(read_file(log).find("<1500>") == std::string::npos);
}

TEST_CASE_METHOD(Shop, "Compact applies retention that has fallen due") {
    {
        const ManualClock clock;
        clock.advance(Time{} - clock());
        const Feed old = Log::open(log, {.upkeep = false, .clock = clock}).feed("f");
        old.configure({.max_age = std::chrono::hours{1}});
        old.append(Drafts::parse(orders(1, 5), {.keep_ids = true}));
    }
    CHECK_THAT(does({"compact"}, {"--dry-run"}), Contains("would remove 5 events by retention"));
    CHECK_THAT(does({"compact"}, {"--json"}), Contains(R"({"trimmed":5,"compacted":0,)"));
    CHECK(dump().empty());
}

TEST_CASE_METHOD(Shop, "Compact on a file in use does all but rewrite it") {
    import(orders(1, 9));
    const Sidecar server{serve(log)};
    const Outcome outcome = tries({"compact"}, {"--by-subject"});
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.out,
               StartsWith("removed 0 events by retention and 6 by subject\nthe file takes"));
    CHECK(dump() == orders(7, 9));
    CHECK(tries({"compact"}, {"--no-shrink"}).status == 0);
}

TEST_CASE_METHOD(Shop, "Compact through a server removes events only where it is asked to") {
    reach(by_feed_url);
    import(orders(1, 9));
    CHECK_THAT(output_of({"compact", place()}), Contains(" 0 by subject"));
    CHECK_THAT(does({"compact"}, {"--by-subject"}), Contains(" 6 by subject"));
    CHECK(dump() == orders(7, 9));
}

TEST_CASE_METHOD(Shop, "Inspecting and dry runs and copies leave the file as it was") {
    import(orders(1, 9));
    const std::string before = read_file(log);
    CHECK(does({"trim"}, {"--keep", "2", "--dry-run"}) == "would trim 7 events from \"f\"\n");
    CHECK(does({"erase"}, {"--subject", "s1", "--dry-run"}) == "would erase 3 events from \"f\"\n");
    CHECK_THAT(does({"compact"}, {"--by-subject", "--dry-run", "--output", copy}),
               Contains("would remove 0 events by retention and 6 by subject"));
    CHECK_FALSE(fs::exists(copy));
    does({"compact"}, {"--by-subject", "--output", copy});
    CHECK(output_of({"dump", copy}) == orders(7, 9));
    for (const std::string command : {"info", "configure", "verify", "dump"}) {
        output_of({command, log});
    }
    does({"cursor", "list"});
    output_of({"backup", log, "-"});
    CHECK((read_file(log) == before));
}

TEST_CASE_METHOD(Shop,
                 "A kill at any moment of compact leaves a sound file with the right events") {
    // Events with no subject all stay, so that there is much to rewrite.
    import(orders(1, 6000, 500));
    Log::open(log).feed("f").append(sample_events(6000, 500));
    const std::string all = dump();
    const std::string kept = all.substr(orders(1, 5997, 500).size());
    const Words compact = program({"compact", copy, "f", "--by-subject"});

    fs::copy_file(log, copy);
    const auto start = std::chrono::steady_clock::now();
    REQUIRE(run(compact).status == 0);
    const auto whole_run = std::chrono::steady_clock::now() - start;

    std::mt19937 random{7};
    int killed = 0;
    for (int round = 0; round < 20; ++round) {
        fs::copy_file(log, copy, fs::copy_options::overwrite_existing);
        Process process{compact};
        std::this_thread::sleep_for(whole_run * (round * 10 + static_cast<int>(random() % 10)) /
                                    200);
        process.signal(SIGKILL);
        killed += process.finish().status == 128 + SIGKILL ? 1 : 0;
        output_of({"verify", copy});
        // The oldest events go first, so whatever is left is an end of the feed.
        const std::string left = output_of({"dump", copy});
        REQUIRE((all.ends_with(left) && left.ends_with(kept)));
        REQUIRE(run(compact).status == 0);
        REQUIRE((output_of({"dump", copy}) == kept));
    }
    CHECK(killed > 0);
}

TEST_CASE_METHOD(Shop,
                 "Every command meets a truncated or foreign file with a message and exit 1") {
    import(orders(1, 3000, 500));
    const std::string whole = read_file(log);
    auto commands = commands_on(log, copy);
    commands.push_back({"append", log, "f"});
    commands.push_back({"configure", log, "f", "--compact"});
    commands.push_back({"serve", log, "--listen", "127.0.0.1:0", "--feed", "f"});
    for (const std::string& bytes : {std::string{}, orders(1, 99), whole.substr(0, 100),
                                     whole.substr(0, 8192), whole.substr(0, 1'000'001)}) {
        CAPTURE(bytes.size());
        for (const Words& command : commands) {
            write_file(log, bytes);
            check_fails_with_message(command);
            CHECK((read_file(log) == bytes));
            const bool may_salvage =
                std::ranges::count(command, "--salvage") > 0 && bytes.size() > 1'000'000;
            CHECK(fs::remove(copy) == may_salvage);
        }
    }
}

TEST_CASE_METHOD(Shop, "Damage to the pages of LMDB gives a message and exit 1") {
    import(orders(1, 3000, 500));
    // A leaf's node has the size of its value just before its key. This one then runs past the end.
    std::string bytes = read_file(log);
    for (auto key = bytes.find("#feedlog"); key != std::string::npos;
         key = bytes.find("#feedlog", key + 1)) {
        bytes.at(key - 5) = '\x01';
    }
    write_file(log, bytes);
    check_refusal(run(program({"dump", log})), 1, "`feedlog verify --salvage`");
    for (const Words& command : commands_on(log, copy)) {
        check_fails_with_message(command);
        fs::remove(copy);
    }
}

TEST_CASE_METHOD(Shop, "A missing log is not created by a command that needs one") {
    for (const Words& command : commands_on(log, copy)) {
        check_fails_with_message(command);
        CHECK(fs::is_empty(scratch.path()));
    }
}

TEST_CASE_METHOD(Shop, "A block that cannot be read becomes a message that points to verify") {
    import(order(1));
    Process process{program({"dump", log, "--follow"})};
    process.read_line();
    process.signal(SIGBUS);
    check_refusal(process.finish(), 1, "damaged: run `feedlog verify`");
}

} // namespace feedlog::test
