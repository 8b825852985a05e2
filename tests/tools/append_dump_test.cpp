#include "support/scratch.hpp"
#include "tools/program.hpp"

#include <feedlog/feedlog.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::test {
namespace {

const std::string one_line = "{\"type\":\"a\"}\n";

/// An event as a feed stores it.
std::string stored(int ms, std::size_t padding = 0) {
    return fmt::format(R"({{"id":"{}-0","specversion":"1.0","type":"a","source":"/s",)"
                       R"("time":"2026-01-01T00:00:00Z","data":"{}"}})",
                       ms, std::string(padding, 'x'));
}

/// Events with ids from `1-0` up, of a little over `padding` bytes each.
std::string stored_lines(int count, std::size_t padding = 0) {
    std::string lines;
    for (int ms = 1; ms <= count; ++ms) {
        lines += stored(ms, padding) + '\n';
    }
    return lines;
}

struct Files {
    Scratch scratch;
    std::string log = scratch / "a.feedlog";
    std::string input = scratch / "input.json";

    Feed feed() const { return Log::open(log, {.access = Access::write}).feed("f"); }
    Words append(const Words& rest = {}) const { return Words{"append", log, "f"} + rest; }
    Words dump(const Words& rest = {}) const { return Words{"dump", log} + rest; }

    void import(const std::string& lines) const {
        write_file(input, lines);
        output_of(append({input, "--keep-ids"}));
    }
};

} // namespace

TEST_CASE("Every command has help with an example") {
    CHECK_THAT(output_of({"--version"}), Matches("feedlog [0-9.]+\n"));
    for (const std::string command : {"serve", "append", "dump", "info", "configure", "trim",
                                      "erase", "drop", "compact", "backup", "verify", "cursor"}) {
        CHECK_THAT(output_of({"--help"}), Contains("  " + command + ' '));
        CHECK_THAT(output_of({command, "--help"}),
                   Contains("Example:\n") && Contains("feedlog " + command + ' '));
    }
    for (const std::string command : {"list", "seek", "reset"}) {
        CHECK_THAT(output_of({"cursor", command, "--help"}),
                   Contains("Example:\n  feedlog cursor " + command));
    }
}

TEST_CASE_METHOD(Files, "Bad usage exits 2 with its cause and creates no file") {
    const std::vector<std::pair<Words, std::string>> cases{
        {{}, "feedlog --help"},
        {{"dumb"}, R"("dumb" is not a command)"},
        {{"append", log}, "FEED is required"},
        {{"append", log, ".."}, "FEED: "},
        {append({"--follow"}), "--follow"},
        {append({"-", "-"}), "only once"},
        {append({"--type", ""}), "--type: the value is empty"},
        {append({"--subject-from", "/id"}), "give their type too"},
        {append({"--max-event-size", "0"}), "above zero"},
        {dump({"--format", "\x1b[2J"}), R"("\u001b[2J" is not one of ndjson, json)"},
        {dump({"--limit", "-1"}), "not a count"},
        {dump({"--limit", "1", "--limit", "2"}), "--limit"},
        {dump({"--through", "7"}), "--through: "},
    };
    for (const auto& [arguments, cause] : cases) {
        check_refusal(run(program(arguments), one_line), 2, cause);
        CHECK(std::filesystem::is_empty(scratch.path()));
    }
}

TEST_CASE_METHOD(Files, "A missing or foreign file exits 1 and is left as it was") {
    check_refusal(run(program(dump())), 1, "a.feedlog");
    check_refusal(run(program(append({input}))), 1, "input.json");
    check_refusal(run(program(append({scratch.path()}))), 1, "directory");
    CHECK(std::filesystem::is_empty(scratch.path()));

    write_file(log, one_line);
    check_refusal(run(program(dump())), 1, "a.feedlog");
    check_refusal(run(program(append()), one_line), 1, "a.feedlog");
    CHECK(read_file(log) == one_line);
}

TEST_CASE_METHOD(Files, "Append takes files and standard input in the order given") {
    write_file(input, "\xEF\xBB\xBF[\r\n{\"type\":\"file\"}\r\n]");
    CHECK(output_of(append({input, "-", input}), one_line) == "appended 3 events to \"f\"\n");
    Words types;
    for (const Event& event : feed().read()) {
        types.push_back(event.type());
    }
    CHECK(types == Words{"file", "a", "file"});
}

TEST_CASE_METHOD(Files, "Empty input creates the feed even if it is named like a command") {
    CHECK(output_of({"append", log, "dump"}) == "appended 0 events to \"dump\"\n");
    CHECK(output_of(dump({"dump"})).empty());
    CHECK(output_of(dump({"--format", "json"})) == "[]\n");
}

TEST_CASE_METHOD(Files, "Append wraps plain records and limits their size") {
    output_of(append({"--type", "order", "--subject-from", "/id"}), R"({"id":7, "total":19.90})");
    const Event event = feed().read()[0];
    CHECK(event.type() == "order");
    CHECK(event.subject() == "7");
    CHECK(event.data() == R"({"id":7,"total":19.90})");

    output_of(append({"--max-event-size", "12"}), one_line);
    check_refusal(run(program(append({"--max-event-size", "11"})), one_line), 2, "line 1");
}

TEST_CASE_METHOD(Files, "Append reports ids and counts as text or JSON") {
    const Outcome outcome = run(program(append({"--keep-ids", "--print-ids"})), stored_lines(2));
    CHECK(outcome.out == "1-0\n2-0\n");
    CHECK(outcome.err == "appended 2 events to \"f\"\n");
    feed().trim({.keep = 1});
    CHECK(output_of(append({"--keep-ids", "--print-ids", "--json"}), stored_lines(3)) ==
          "\"1-0\"\n\"2-0\"\n\"3-0\"\n{\"appended\":1,\"duplicates\":1,\"skipped\":1}\n");
    check_refusal(run(program(append({"--keep-ids"})), stored(3, 1)), 2, "another event");
}

TEST_CASE_METHOD(Files, "A fault at the end of a large file appends nothing from any input") {
    write_file(input, stored_lines(6000, 1000) + "{\"subject\":\"no type\"}\n");
    check_refusal(run(program(append({"-", input})), one_line), 2,
                  "input.json: event at index 6000, line 6001: \"type\"");
    check_refusal(run(in_shell("exec \"$@\" <" + input, append())), 2,
                  "standard input: event at index 6000, line 6001");

    write_file(input, stored_lines(6000, 1000) + R"({"type":"a","id":"999999999999999-0"})");
    check_refusal(run(program(append({input, "--keep-ids"}))), 2, "past the year 9999");
    CHECK_FALSE(std::filesystem::exists(log));
}

TEST_CASE_METHOD(Files, "Kept ids must rise across chunks and inputs") {
    const std::string large = stored(2, 5 << 20) + std::string(100'000, ' ');
    write_file(input, large + '\n' + stored(1));
    check_refusal(run(program(append({input, "--keep-ids", "--max-event-size", "6MiB"}))), 2,
                  "line 2: \"id\" is 1-0, after 2-0");
    write_file(input, stored_lines(2));
    check_refusal(run(program(append({input, input, "--keep-ids"}))), 2, "must rise");
    CHECK_FALSE(std::filesystem::exists(log));
}

TEST_CASE_METHOD(Files, "Redirected input is read from where the shell left it") {
    write_file(input, "a title\n" + one_line);
    CHECK(run(in_shell("{ read -r; \"$@\"; } <" + input, append())).status == 0);
    CHECK(feed().info().count == 1);
}

TEST_CASE_METHOD(Files, "A pipe is committed as it arrives and an error says how much went in") {
    Process process{program(append({"--print-ids"}))};
    process.write(one_line);
    const std::string first = process.read_line();
    CHECK(to_string(feed().tip()) == first);

    const Outcome outcome = process.finish(one_line + "{oops}\n" + one_line);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, Contains("line 3") && Contains("(appended 2 events)"));
    CHECK(feed().info().count == 2);
}

TEST_CASE_METHOD(Files, "A dump imports to the same bytes and changes nothing") {
    const std::string lines = stored_lines(6000, 1000);
    import(lines);
    const std::string before = read_file(log);
    CHECK((output_of(dump()) == lines));
    CHECK((read_file(log) == before));
    CHECK(output_of(append({"--keep-ids"}), lines) ==
          "appended 0 events to \"f\", 6000 already there\n");
}

TEST_CASE_METHOD(Files, "Dump prints a range as lines or as an array") {
    import(stored_lines(2500));
    CHECK(output_of(dump({"--limit", "1001"})) == stored_lines(1001));
    CHECK(output_of(dump({"--limit", "0"})).empty());
    CHECK(output_of(dump({"--after", "2500-0"})).empty());
    CHECK(output_of(dump({"--after", "9-0", "--limit", "2", "--format", "json"})) ==
          "[\n" + stored(10) + ",\n" + stored(11) + "\n]\n");
}

TEST_CASE_METHOD(Files, "Dump needs a name only among several feeds") {
    Log::open(log);
    check_refusal(run(program(dump())), 1, "no feed");
    import(stored_lines(1));
    output_of({"append", log, "g"}, one_line);
    check_refusal(run(program(dump())), 2, R"(name one: "f", "g")");
    check_refusal(run(program(dump({"h"}))), 1, "\"h\"");
    CHECK(output_of(dump({"f"})) == stored_lines(1));
}

TEST_CASE_METHOD(Files, "Dump warns of a gap and goes on") {
    import(stored_lines(4));
    feed().trim({.keep = 1});
    const Outcome outcome = run(program(dump({"--after", "1-0"})));
    CHECK(outcome.status == 0);
    CHECK(outcome.out == stored(4) + '\n');
    CHECK_THAT(outcome.err, Contains("after 1-0 through 3-0"));
    CHECK(run(program(dump())).err.empty());
}

TEST_CASE_METHOD(Files, "Dump ends at the tip it saw first") {
    import(stored_lines(1500, 1000));
    Process process{program(dump())};
    process.read_line();
    feed().append({.type = "late"});
    CHECK(std::ranges::count(process.finish().out, '\n') == 1499);
}

TEST_CASE_METHOD(Files, "Control characters are escaped on a terminal and kept in a pipe") {
    output_of(append(), "{\"type\":\"a\",\"data\":\"\xC2\x9B\"}");
    CHECK_THAT(output_of(dump()), Contains("\"\xC2\x9B\""));
    const Outcome shown = run(in_shell(R"(SHELL=$BASH script -qec "${*@Q}" /dev/null)", dump()));
    CHECK_THAT(shown.out, Contains(R"("data":"\u009b")"));
}

TEST_CASE_METHOD(Files, "A closed pipe ends a dump quietly and costs an append no event") {
    Process appending{program(append({"--print-ids"}))};
    appending.close_output();
    CHECK(appending.finish(stored_lines(6000, 1000)).status == 0);
    CHECK(feed().info().count == 6000);

    Process dumping{program(dump())};
    dumping.read_line();
    dumping.close_output();
    const Outcome outcome = dumping.finish();
    CHECK(outcome.status == 0);
    CHECK(outcome.err.empty());
}

TEST_CASE_METHOD(Files, "A write that fails exits 1 with its cause") {
    import(stored_lines(100));
    check_refusal(run(in_shell("\"$@\" >/dev/full", dump())), 1, "No space left");
    check_refusal(run(in_shell("ulimit -f 1; \"$@\" >" + input, dump())), 1, "File too large");
    check_refusal(run(in_shell("\"$@\" >&-", append()), one_line), 1, "(appended 1 event)");
    CHECK(feed().info().count == 101);
}

} // namespace feedlog::test
