#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "tools/program.hpp"

#include <filesystem>
#include <regex>

namespace feedlog::test {
namespace {

const std::filesystem::path project = PROJECT_FOLDER;

Words blocks_of(const std::string& page, const std::string& language) {
    const std::string text = read_file(project / page);
    const std::string opening = "```" + language + '\n';
    Words blocks;
    for (auto at = text.find(opening); at != std::string::npos; at = text.find(opening, at)) {
        at += opening.size();
        blocks.push_back(text.substr(at, text.find("```", at) - at));
    }
    return blocks;
}

std::string with_server(const std::string& script, const Sidecar& sidecar) {
    return std::regex_replace(script, std::regex{"(http://)?localhost:7420"}, sidecar.url);
}

} // namespace

TEST_CASE("The README's commands serve a log and append an event and wait for the next") {
    namespace fs = std::filesystem;
    const Words blocks = blocks_of("README.md", "sh");
    REQUIRE(blocks.size() == 2);

    // `./dev` runs beside a program that is built already.
    const Scratch scratch;
    fs::copy(project / "dev", scratch.path());
    fs::create_directories(scratch / "build/release/bin");
    fs::create_symlink(FEEDLOG_PROGRAM, scratch / "build/release/bin/feedlog");
    fs::create_symlink("/bin/true", scratch / "cmake");
    const Sidecar sidecar{{"env", "-C", scratch.path(), "FEEDLOG_LISTEN=127.0.0.1:0", "bash", "-c",
                           "PATH=$PWD:$PATH; exec " + blocks[0]}};

    Process user{{"bash", "-ec", with_server(blocks[1], sidecar)}};
    const std::string metrics = sidecar.url + "/metrics";
    REQUIRE(eventually([&] {
        return run({"curl", "-s", metrics}).out.find("\nfeedlog_waiters 1\n") != std::string::npos;
    }));
    output_of({"append", sidecar.url, "demo"}, R"({"type":"the.next"})");
    const Outcome outcome = user.finish();
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.out, Matches(R"(\{"ids":[\s\S]*19\.99[\s\S]*the\.next[\s\S]*)"));
}

TEST_CASE("The commands of the guide to event sourcing book a seat once") {
    const Scratch scratch;
    const std::string log = scratch / "shop.feedlog";
    const Sidecar sidecar{serve(log)};
    std::string script;
    for (const std::string& block : blocks_of("docs/event-sourcing.md", "sh")) {
        script += with_server(block, sidecar);
    }
    const Outcome outcome = run({"bash", "-ec", script});
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.out,
               Matches(R"([\s\S]*condition_failed[\s\S]*ticketing[\s\S]*"ann"\}\]\[\])"));
    CHECK_THAT(output_of({"dump", log, "seats"}), !Contains("bob"));
    CHECK_THAT(output_of({"dump", log, "tickets"}), Contains("issued"));
}

TEST_CASE("The operator's commands back a log up and make room and erase a subject") {
    const Scratch scratch;
    const std::string log = scratch / "shop.feedlog";
    output_of({"append", log, "orders"}, R"({"type":"t","subject":"customer-17","data":"private"}
                                            {"type":"t","subject":"customer-18"})");
    const Words blocks = blocks_of("docs/operating.md", "sh");
    REQUIRE(blocks.size() == 3);
    for (const std::string& block : blocks) {
        const Outcome outcome = run({"env", "-C", scratch.path(), "bash", "-ec",
                                     "feedlog() { '" FEEDLOG_PROGRAM "' \"$@\"; }\n" + block});
        INFO(block << outcome.err);
        CHECK(outcome.status == 0);
    }
    CHECK_THAT(output_of({"dump", scratch / "monday.feedlog"}), Contains("private"));
    CHECK_THAT(output_of({"dump", log}), Contains("customer-18"));
    CHECK(read_file(log).find("private") == std::string::npos);
}

TEST_CASE("Each link within the manual leads to a file and a heading") {
    const std::regex link{R"(\]\(([^):#]*)(?:#([^)]*))?\))"};
    std::vector pages{project / "README.md"};
    std::ranges::copy_if(std::filesystem::directory_iterator{project / "docs"},
                         std::back_inserter(pages),
                         [](const auto& entry) { return entry.path().extension() == ".md"; });
    for (const auto& page : pages) {
        const std::string text = read_file(page);
        for (std::sregex_iterator found{text.begin(), text.end(), link}, end; found != end;
             ++found) {
            INFO(page << found->str());
            const auto target = found->length(1) == 0 ? page : page.parent_path() / found->str(1);
            REQUIRE(exists(target));
            const std::regex heading{
                "# " + std::regex_replace(found->str(2), std::regex{"-"}, R"(\W+)") + "\n",
                std::regex::icase};
            CHECK((found->length(2) == 0 || std::regex_search(read_file(target), heading)));
        }
    }
}

TEST_CASE("The plain clients of the guide follow a feed and resume and stop at a gap") {
    const auto [language, interpreter] = GENERATE(
        table<std::string, std::string>({{"bash", "bash"}, {"python", "python3"}, {"js", "node"}}));
    INFO(language);
    const Scratch scratch;
    const Feed feed = Log::open(scratch / "shop").feed("orders");
    const Sidecar sidecar{serve(scratch / "shop")};
    write_file(scratch / "client.mjs", blocks_of("docs/consuming.md", language).at(0));
    const Words client{"env",       "-C",         scratch.path(),
                       interpreter, "client.mjs", sidecar.url + "/feeds/orders"};
    const auto append = [&] { return to_string(feed.append({.type = "t"})); };

    for (int start = 0; start < 2; ++start) {
        const std::string waiting = append();
        Process process{client};
        CHECK(process.read_line() == waiting);
        const std::string live = append();
        CHECK(process.read_line() == live);
        REQUIRE(eventually([&] { return read_file(scratch / "position").starts_with(live); }));
    }
    append();
    feed.trim({.keep = 0});
    const Outcome overtaken = run(client);
    CHECK(overtaken.status != 0);
    CHECK_THAT(overtaken.err, Contains("410"));
}

} // namespace feedlog::test
