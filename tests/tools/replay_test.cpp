#include "support/http_client.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "support/scripted_server.hpp"
#include "tools/program.hpp"

#include <feedlog/feedlog.hpp>

#include <csignal>
#include <future>

namespace feedlog::test {
namespace {

struct Replayed {
    Scratch scratch;
    std::string source = scratch / "source.feedlog";
    std::string target = scratch / "target.feedlog";
    Feed feed = Log::open(source).feed("f");
    std::vector<Id> ids = feed.append(sample_events(12)).ids;

    Words replay_to(const std::string& to, const Words& flags = {}) const {
        return Words{"replay", source, "--to", to} + flags;
    }
};

/// Passes a request on to a server, and is a gateway that fails if that is down.
Reply forward(const SeenRequest& request, const std::string& url) {
    try {
        HttpHeaders headers{request.headers.begin(), request.headers.end()};
        std::erase_if(headers, [](const auto& header) {
            return !header.first.starts_with("ce-") && header.first != "content-type";
        });
        const HttpResponse response = HttpClient{url}.post(request.target, request.body, headers);
        return reply(response.status, response.body);
    } catch (const std::runtime_error&) {
        return {"", true};
    }
}

/// The source's ids that the originids in a feed stand for.
std::vector<Id> origins_in(const Feed& feed) {
    std::vector<Id> ids;
    for (const Event& event : feed.read()) {
        const std::string origin = event.attribute("originid").value();
        ids.push_back(Id::parse(origin.substr(origin.find('/') + 1)));
    }
    return ids;
}

TEST_CASE_METHOD(Replayed, "Replay delivers everything in order through 503s and a restart") {
    const std::string mode = GENERATE("structured", "binary", "batch");
    std::optional<Sidecar> sidecar{serve(target)};
    const std::string url = sidecar->url;
    std::promise<void> stopped;
    const ScriptedServer gateway{
        [&, down = stopped.get_future().share()](const SeenRequest& request) {
            if (request.number == 2) {
                down.wait();
            }
            return request.number % 7 == 0 ? reply(503) : forward(request, url);
        }};
    // The rate makes several batches of the few events.
    Process replay{program(replay_to(gateway.url("/feeds/f"), {"--mode", mode, "--rate", "15"}))};

    CHECK(eventually([&] { return gateway.seen().size() == 3; }));
    sidecar.reset();
    stopped.set_value();
    REQUIRE(eventually([&] { return gateway.seen().size() > 3; }));
    sidecar.emplace(program({"serve", target, "--listen", url.substr(url.rfind('/') + 1)}));

    const Outcome outcome = replay.finish();
    CHECK_THAT(outcome.err,
               Contains("answered 503; trying again") && Contains("connection closed"));
    CHECK(outcome.out == "replayed 12 events\n");
    CHECK(origins_in(Log::open(target).feed("f")) == ids);
}

TEST_CASE_METHOD(Replayed, "Replay resumes from its cursor after a kill") {
    const std::string mode = GENERATE("structured", "binary", "batch");
    const Sidecar origin{serve(source)};
    const std::string from = GENERATE(true, false) ? source : origin.url + "/feeds/f";
    const Sidecar sidecar{serve(target)};
    // The second delivery is applied, but its answer never comes.
    std::atomic<bool> applied = false;
    const ScriptedServer gateway{[&](const SeenRequest& request) {
        const Reply answer = forward(request, sidecar.url);
        applied = request.number >= 1;
        return request.number == 1 ? Reply{} : answer;
    }};
    feed.append(sample_events(mode == "batch" ? 2100 : 0));
    const Words replay{"replay",   from, "--to",      gateway.url("/feeds/f"), "--mode", mode,
                       "--cursor", "c",  "--keep-ids"};
    Process killed{program(replay)};
    REQUIRE(eventually([&] { return applied.load(); }));
    killed.signal(SIGKILL);
    CHECK(killed.finish().status == 128 + SIGKILL);

    CHECK(output_of(replay) == (mode == "batch"
                                    ? "replayed 112 events, 1000 duplicates already there\n"
                                    : "replayed 10 events, 1 duplicate already there\n"));
    CHECK(gateway.seen().at(2).body == gateway.seen().at(1).body);
    CHECK(read_ids(Log::open(target).feed("f")) == read_ids(feed));
    CHECK(output_of(replay) == "replayed 0 events\n");
}

TEST_CASE_METHOD(Replayed,
                 "Replay killed before its first delivery resumes where it meant to start") {
    const ScriptedServer down{reply(503)};
    const Words range{"--last", "3", "--cursor", "c", "--keep-ids"};
    {
        const Process killed{program(replay_to(down.url(), range))};
        REQUIRE(eventually([&] { return !down.seen().empty(); }));
    }
    feed.append(sample_events(6));
    CHECK(output_of(replay_to(target, range + Words{"--dry-run"})) == "would replay 9 events\n");
    CHECK(output_of(replay_to(target, {"--cursor", "c", "--after", to_string(ids[11])})) ==
          "replayed 6 events\n");
}

TEST_CASE_METHOD(Replayed, "Replay does not count what an import skipped") {
    const Sidecar sidecar{serve(target)};
    const Words replay =
        replay_to(GENERATE(true, false) ? target : sidecar.url + "/feeds/f", {"--keep-ids"});
    output_of(replay);
    Log::open(target).feed("f").trim({.keep = 2});
    const Outcome again = run(program(replay));
    CHECK(again.out == "replayed 0 events, 2 duplicates already there\n");
    CHECK_THAT(again.err, Contains("did not store 10 events"));
}

TEST_CASE_METHOD(Replayed, "Replay stores each dead letter again once and counts duplicates") {
    const Sidecar sidecar{serve(source)};
    const Feed orders = Log::open(source).feed("orders");
    orders.configure({.dedup_window = std::chrono::hours{1}});
    orders.append({.type = "t", .id = "p1"});
    const Group group = orders.group("g");
    group.configure({.dead_letter = "dead"});
    const std::string nack =
        R"({"permanent":true,"reason":"no stock","claim":")" + group.claim().token + "\"}";
    REQUIRE(HttpClient{sidecar.url}.post("/feeds/orders/groups/g/nack", nack).status == 204);

    const std::string mode = GENERATE("", "structured", "binary");
    const Words target_flags = mode.empty() ? Words{source} : Words{sidecar.url, "--mode", mode};
    const Words replay =
        Words{"replay", source, "dead", "--to-feed", "orders", "--to"} + target_flags;
    CHECK(output_of(replay) == "replayed 1 event\n");
    CHECK(output_of(replay) == "replayed 0 events, 1 duplicate already there\n");
    CHECK(output_of(replay + Words{"--json"}) ==
          "{\"replayed\":0,\"duplicates\":1,\"dryRun\":false}\n");
    const Batch stored = orders.read();
    REQUIRE(stored.size() == 2);
    CHECK(stored[1].attribute("originid") == "p1");
    CHECK(stored[1].attribute("deadreason") == "no stock");
}

TEST_CASE_METHOD(Replayed, "Binary replay carries events that do not fit binary mode") {
    const Sidecar sidecar{serve(target)};
    feed.append({.type = "t", .subject = std::string(40'000, 's')});
    feed.append({.type = "t", .datacontenttype = "text/plain", .data = R"("")"});
    feed.append({.type = "t", .datacontenttype = "application/json", .data_base64 = "ewA="});
    output_of(
        replay_to(sidecar.url + "/feeds/f", {"--mode", "binary", "--keep-ids", "--last", "3"}));
    CHECK((Log::open(target).feed("f").read().json() == feed.read({.last = 3}).json()));
}

TEST_CASE_METHOD(Replayed, "Append to a server with a small request limit sends smaller chunks") {
    const Sidecar sidecar{serve(target, {"--max-request-size", "500"})};
    output_of({"append", sidecar.url, "f", "--keep-ids"}, feed.read().json());
    CHECK(Log::open(target).feed("f").read().json() == feed.read().json());
}

TEST_CASE_METHOD(Replayed, "A follower outlasts a restart of its server") {
    std::optional<Sidecar> sidecar{serve(source)};
    const std::string url = sidecar->url;
    Process follower{program({"dump", url, "f", "--follow", "--last", "1"})};
    follower.read_line();
    sidecar.reset();
    const Id id = feed.append({.type = "t"});
    sidecar.emplace(program({"serve", source, "--listen", url.substr(url.rfind('/') + 1)}));
    CHECK_THAT(follower.read_line(), Contains(to_string(id)));
}

TEST_CASE_METHOD(Replayed, "Replay copies a range into another file") {
    const Words range{"--after", to_string(ids[1]), "--limit", "3", "--cursor", "c"};
    CHECK(output_of(replay_to(target, range + Words{"--dry-run"})) == "would replay 3 events\n");
    CHECK_FALSE(std::filesystem::exists(target));

    CHECK(output_of(replay_to(target, range + Words{"--to-feed", "g", "--json"})) ==
          "{\"replayed\":3,\"duplicates\":0,\"dryRun\":false}\n");
    CHECK(origins_in(Log::open(target).feed("g")) == std::vector{ids[2], ids[3], ids[4]});

    output_of(replay_to(target, {"--keep-ids"}));
    output_of(replay_to(target, {"--keep-ids"}));
    CHECK(Log::open(target).feed("f").read().json() == feed.read().json());
}

TEST_CASE_METHOD(Replayed, "Replay stops at a refusal or a gap and names it") {
    const ScriptedServer hook{reply(400, "not\x1b today")};
    const Outcome refused = run(program(replay_to(hook.url())));
    check_refusal(refused, 1, "the event \"" + to_string(ids[0]));
    CHECK_THAT(refused.err, Contains(R"(not\u001b today)"));

    feed.trim({.keep = 1});
    const Words overtaken = replay_to(target, {"--after", to_string(ids[0])});
    check_refusal(run(program(overtaken + Words{"--on-gap", "stop"})), 1, "were removed");
    CHECK(output_of(overtaken) == "replayed 1 event\n");
}

TEST_CASE_METHOD(Replayed, "Replay gives the target only the credentials that are meant for it") {
    const ScriptedServer hook{reply(200)};
    const auto authorization = [&](const std::string& from, const Words& flags) {
        const Words replay{"replay", from, "f", "--to", hook.url(), "--limit", "1"};
        REQUIRE(run(program(replay + flags, {"FEEDLOG_TOKEN=ambient"})).status == 0);
        return hook.seen().back().header("authorization");
    };
    const Sidecar origin{serve(source)};
    CHECK(authorization(source, {}).empty());
    CHECK(authorization(source, {"--token", "t"}) == "Bearer t");
    CHECK(authorization(origin.url, {"--token", "t"}).empty());
    CHECK(authorization(origin.url, {"--header", "Authorization: Key k"}) == "Key k");
}

TEST_CASE_METHOD(Replayed, "Replay refuses bad usage before it sends or creates anything") {
    const ScriptedServer hook{reply(200)};
    check_refusal(run(program(replay_to(hook.url(), {"--header", "A: b\r\nC: d"}))), 2,
                  "line break");
    check_refusal(run(program(replay_to(hook.url(), {"--header", "A"}))), 2, "Name: value");
    check_refusal(run(program(replay_to(hook.url(), {"--rate", "0"}))), 2, "above zero");
    check_refusal(run(program(replay_to(hook.url(), {"--speed", "nan"}))), 2, "above zero");
    check_refusal(run(program(replay_to(target, {"--mode", "batch"}))), 2, "for a URL");
    for (const auto* mistyped : {"htp://host", "127.0.0.1:8080", "localhost:8080/events", "-"}) {
        check_refusal(run(program(replay_to(mistyped))), 2, "http://");
    }
    check_refusal(run(program(replay_to(hook.url(), {"--after", "junk"}))), 2, "not an id");
    check_refusal(run(program(replay_to(target, {"missing"}))), 1, "does not exist");
    CHECK(hook.seen().empty());
    CHECK_FALSE(std::filesystem::exists(target));
}

} // namespace
TEST_CASE_METHOD(Replayed, "replay doubles its own feed only if that is named") {
    check_refusal(run(program(replay_to(source))), 2, "--to-feed");
    CHECK(feed.info().count == 12);
    output_of(replay_to(source, {"--to-feed", "f"}));
    CHECK(feed.info().count == 24);
}

} // namespace feedlog::test
