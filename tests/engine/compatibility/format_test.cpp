#include "engine/compatibility/sample.hpp"
#include "engine/peer.hpp"
#include "store/opening.hpp"
#include "support/failure.hpp"
#include "support/process.hpp"
#include "support/remains.hpp"

#include <feedlog/feedlog.hpp>

#include <cstdlib>
#include <regex>
#include <set>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

const std::filesystem::path samples = PROJECT_FOLDER "/tests/engine/compatibility";

std::set<char> tables_in(const std::string& path) {
    std::set<char> tables;
    open_store(path, {.access = Access::read})->environment().read().walk("#", [&](Record record) {
        tables.insert(record.key.front());
        return true;
    });
    return tables;
}

/// A copy of a file that a release wrote. Neither that file nor its text may ever change.
template <char digit>
struct Format {
    const std::string name = std::string{"format"} + digit;
    Scratch scratch;
    std::string path = scratch / "log";
    std::string contents = read_file(samples / (name + ".txt"));
    std::atomic<Time> now = sample_time;

    Format() { write_file(path, run({"gzip", "-dc", samples / (name + ".feedlog.gz")}).out); }

    Log open(Access access) {
        return Log::open(
            path, {.access = access, .upkeep = false, .clock = [this] { return now.load(); }});
    }
};

using Format1 = Format<'1'>;
using Format2 = Format<'2'>;

} // namespace

// With SAMPLE=NAME this keeps what it makes, as the sample of a new format.
TEST_CASE("a new sample uses every table that the format's page lists") {
    const Scratch scratch;
    const char* const kept = std::getenv("SAMPLE"); // NOLINT(concurrency-mt-unsafe)
    const std::string name = kept == nullptr ? scratch / "sample" : kept;
    make_killed_sample(name + ".feedlog");
    write_file(name + ".txt",
               describe_contents(Log::open(name + ".feedlog", {.access = Access::read, .clock = [] {
                                                                   return sample_time;
                                                               }})));

    const std::string page = read_file(PROJECT_FOLDER "/docs/format.md");
    const std::string keys = page.substr(0, page.find("\n## "));
    const std::regex row{R"(\n\| `(.))"};
    std::set<char> listed;
    for (std::sregex_iterator found{keys.begin(), keys.end(), row}, end; found != end; ++found) {
        listed.insert(found->str(1).front());
    }
    CHECK(tables_in(name + ".feedlog") == listed);
}

TEST_CASE_METHOD(Format1, "a file of format 1 opens whole and reading leaves it unchanged") {
    const std::string bytes = read_file(path);
    const auto tables = tables_in(path);
    CHECK(std::string{tables.begin(), tables.end()} == "#abcdefgklmnpqrstuvwxy");
    CHECK(describe_contents(open(Access::read)) == contents);
    CHECK(verify(path).damage.empty());
    CHECK((read_file(path) == bytes));

    CHECK(open(Access::read).info().format_version == 1);
    shrink(path);
    CHECK(describe_contents(open(Access::read)) == contents);
    CHECK(open(Access::read).info().format_version == 2);
}

TEST_CASE_METHOD(Format1, "the first writer upgrades a file of format 1 under both headers") {
    std::optional<Log> reader;
    if (GENERATE(false, true)) {
        reader = open(Access::read);
    }
    CHECK(describe_contents(open(Access::write)) == contents);
    reader.reset();
    CHECK(open(Access::read).info().format_version == 2);

    // Taking 2 from the newer header's commit number makes LMDB use the other.
    std::string bytes = read_file(path);
    char& newer = bytes[144] > bytes[4096 + 144] ? bytes[144] : bytes[4096 + 144];
    newer = static_cast<char>(newer - 2);
    write_file(path, bytes);
    CHECK(open(Access::read).info().format_version == 2);
    CHECK(describe_contents(open(Access::read)) == contents);
}

TEST_CASE_METHOD(Format1, "a file of format 1 is not upgraded while another process has it open") {
    const std::string bytes = read_file(path);
    {
        const Peer other{{path, "read"}};
        CHECK_FAILS(open(Access::write), busy, "Stop that process");
        CHECK((read_file(path) == bytes));
    }
    CHECK(open(Access::write).info().format_version == 2);
}

TEST_CASE_METHOD(Format1, "a file of format 1 that cannot grow is upgraded and trimmed") {
    const auto size = std::filesystem::file_size(path);
    Peer peer{{path}, {"prlimit", "--fsize=" + std::to_string(size)}};
    CHECK(peer.opening() == "ok");
    CHECK(peer.ask("empty orders") == "ok");
    CHECK(std::filesystem::file_size(path) == size);
    CHECK(open(Access::read).feed("orders").info().count == 0);
}

// Release 0.1 wrote this file: 120 events of 20 kB, whose subjects go round from s0 to s49.
TEST_CASE_METHOD(Format1, "upkeep indexes the feeds of a file of format 1") {
    write_file(path, run({"gzip", "-dc", samples / "subjects1.feedlog.gz"}).out);
    const ReadOptions of_one{.filter = Filter::any_of("subject", {"s7"})};
    const std::string scanned{open(Access::read).feed("f").read(of_one).json()};
    open(Access::write).maintain();
    CHECK(tables_in(path) == std::set{'#', 'i', 'm', 's'});
    const Feed feed = open(Access::write).feed("f");
    CHECK((feed.read(of_one).json() == scanned));
    feed.append({.type = "t", .subject = "s7"});
    CHECK(feed.read(of_one).size() == 4);
    CHECK(feed.erase({.subject = "s7"}) == 4);
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Format1, "upkeep clears what release 0.1 has left of a dropped feed and of keys") {
    const std::string key{"/shop\0o-1", 9};
    REQUIRE(holds(path, R"("type":"gone")"));
    REQUIRE(holds(path, key));
    if (GENERATE(false, true)) {
        open(Access::write).maintain();
    } else {
        shrink(path);
    }
    CHECK_FALSE(holds(path, R"("type":"gone")"));
    CHECK_FALSE(holds(path, key));
    const Feed orders = open(Access::write).feed("orders");
    CHECK(orders.append({.type = "again", .id = "o-1", .source = "/shop"}) ==
          orders.read()[0].id());
}

TEST_CASE_METHOD(Format1, "what a file of format 1 has under way goes on") {
    const Log log = open(Access::write);
    const Feed orders = log.feed("orders");
    const Id tip = orders.tip();
    CHECK(orders.read({.after = Id{}}).gap());
    CHECK(orders.append({.type = "again", .id = "o-1", .source = "/shop"}) ==
          orders.read()[0].id());
    CHECK(log.tokens().find(Digest{1, 2, 3}).value().name == "mailer");
    CHECK_FALSE(log.leases().acquire("leader"));
    CHECK_FAILS(log.feed("mirror").append({.type = "t"}), conflict, "mirror");

    now = sample_time - 1h;
    CHECK(log.feed("dropped").append({.type = "t"}) > log.feed("jobs").tip());
    CHECK(log.feed("dropped").read({.after = tip}).gap());

    now = sample_time + 6h;
    log.maintain();
    CHECK(orders.read({.after = tip})[0].type() == "reminded");
    CHECK(log.feed("customers").info().count == 1);
    CHECK(log.leases().acquire("leader"));
    const Group group = log.feed("jobs").group("workers");
    CHECK(group.parked().events[0].type() == "parked");
    CHECK(group.claim({.limit = 9}).attempts == std::vector<std::uint32_t>{2, 1});
    CHECK_FALSE(tables_in(path).contains('g'));
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Format2, "a file of format 2 opens whole with the changes in its journal") {
    const std::string bytes = read_file(path);
    const auto tables = tables_in(path);
    CHECK(std::string{tables.begin(), tables.end()} == "#abcdefghijklmnopqrstuvwxyz~");
    CHECK(open_store(path, {.access = Access::read})->environment().journal_position());
    CHECK(describe_contents(open(Access::read)) == contents);
    CHECK(verify(path).damage.empty());
    CHECK((read_file(path) == bytes));

    CHECK(describe_contents(open(Access::write)) == contents);
    shrink(path);
    CHECK(describe_contents(open(Access::read)) == contents);
}

TEST_CASE_METHOD(Format2, "a file of format 2 keeps what format 1 could not hold") {
    const std::string filler(40'000, 'c');
    CHECK(read_file(path).find(filler) == std::string::npos);
    const Log log = open(Access::write);
    CHECK((log.feed("archive").read()[0].data() == json_string(filler)));
    CHECK(log.feed("accounts").read({.filter = Filter::any_of("subject", {"1"})}).size() == 6);
    CHECK(log.feed("orders").erasures().ids.size() == 1);
    CHECK(log.feed("inbox").info().settings.webhook.secret_env == "FEEDLOG_SECRET_GITHUB");
    CHECK(log.feed("inbox").group("triage").parked().reasons.at(0) == "no such repository");
    const Subscription push = log.subscriptions().find("crm").value();
    CHECK(push.sign_from_env == "FEEDLOG_SECRET_SIGNING");
    CHECK((push.timeout == 2min && push.max_attempts == 20U));

    const Feed restored = log.feed("restored");
    restored.append(Drafts::parse(R"({"type":"t"})"), {.producer = Producer{"p", 1}});
    CHECK(restored.info().count == 1);
    CHECK(log.feed("ahead").read({.until = sample_time + 1h}).size() == 2);

    const Group ordered = log.feed("accounts").group("ordered");
    CHECK(ordered.claim().events.empty());
    now = sample_time + 6h;
    log.maintain();
    CHECK(ordered.claim().events[0].id() == ordered.feed().read()[0].id());
    CHECK(verify(path).damage.empty());
}

} // namespace feedlog::test
