#include "support/scripted_server.hpp"
#include "tools/mishap.hpp"

#include <feedlog/feedlog.hpp>
#include <feedlog/http/remote.hpp>

#include <csignal>

namespace feedlog::test {
namespace {

/// Passes requests to a server. It loses the answers for which `loses` is true.
ScriptedServer::Script lossy_path_to(const std::string& url,
                                     std::function<bool(const SeenRequest&)> loses) {
    return [url, loses = std::move(loses)](const SeenRequest& request) {
        HttpHeaders headers;
        for (const char* const name : {"content-type", "feed-producer", "feed-sequence"}) {
            if (!request.header(name).empty()) {
                headers.emplace_back(name, request.header(name));
            }
        }
        const HttpResponse response =
            HttpClient{url}.request(request.method, request.target, request.body, headers);
        return loses(request) ? Reply{.then_close = true} : reply(response.status, response.body);
    };
}

bool is_every_third(const SeenRequest& request) {
    return request.number % 3 == 1;
}

TEST_CASE_METHOD(Shop, "a producer's retry stores nothing, and other events are refused") {
    const std::string first =
        output_of({"token", "create", log, "--name", "a", "--scope", "write"});
    const std::string second =
        output_of({"token", "create", log, "--name", "b", "--scope", "write"});
    reach(by_server_url);
    const auto post = [&](const std::string& token, const char* sequence, const std::string& body,
                          const char* target = "/feeds/f") {
        return HttpClient{sidecar->url}.post(
            target, body,
            {{"Authorization", "Bearer " + token.substr(0, token.find('\n'))},
             {"Feed-Producer", "p"},
             {"Feed-Sequence", sequence}});
    };
    const auto ids_in = [](const HttpResponse& response) {
        return response.body.substr(0, response.body.find(']'));
    };
    const HttpResponse stored = post(first, "5", numbered(1, 2));
    CHECK(stored.status == 201);
    sidecar.reset();
    reach(by_server_url);
    const HttpResponse again = post(first, "5", numbered(1, 2));
    CHECK(again.status == 200);
    CHECK(ids_in(again) == ids_in(stored));
    for (const HttpResponse& refusal :
         {post(first, "5", numbered(1, 3)), post(first, "4", numbered(1, 2))}) {
        CHECK(refusal.status == 409);
        CHECK_THAT(refusal.body, Contains("sequence_conflict"));
    }
    CHECK(post(first, "-1", one_event).status == 400);
    CHECK(post(first, "6", one_event, "/feeds/f/scheduled?in=1h").status == 202);
    CHECK(post(second, "5", numbered(3, 3)).status == 201);
    CHECK(post(first, "5", numbered(1, 2), "/feeds/other").status == 201);
    CHECK(post(first, "9", numbered(4, 4)).status == 201);
    CHECK(numbers_in(output_of({"dump", log, "f"})) == numbers(1, 4));
}

TEST_CASE_METHOD(Shop, "with every third answer lost, each sender stores each event once") {
    constexpr int count = 2500;
    reach(by_server_url);
    const ScriptedServer path{lossy_path_to(sidecar->url, is_every_third)};
    const std::string url = path.url("/feeds/f");
    output_of({"append", copy, "source"}, numbered(1, count));
    SECTION("a publisher") {
        Publisher publisher{http::RemoteFeed{url}, {.batch_events = 500}};
        for (const int number : numbers(1, count)) {
            publisher.enqueue_json(numbered(number, number));
        }
        publisher.shutdown();
    }
    SECTION("replay") {
        output_of({"replay", copy, "source", "--to", url, "--mode", "batch"});
    }
    SECTION("a push") {
        output_of({"subscription", "add", copy, "--from", "source", "--to", url, "--mode", "batch",
                   "--max-backoff", "20ms"});
        const Sidecar pusher{serve(copy)};
        const Feed source = feed_in(copy, "source");
        REQUIRE(eventually([&] {
            return Log::open(copy).subscriptions().activity("source")->position == source.tip();
        }));
    }
    SECTION("append") {
        HttpClient{path.url("")}.get("/healthz");
        CHECK_THAT(output_of({"append", url}, numbered(1, count)),
                   Contains("appended 2500 events"));
    }
    CHECK(path.seen().size() > 2);
    CHECK(numbers_in(dump()) == numbers(1, count));
}

TEST_CASE_METHOD(Shop, "a push repeats the very same batch after a restart, and not after a seek") {
    reach(by_server_url);
    std::atomic<bool> loses = true;
    const ScriptedServer path{
        lossy_path_to(sidecar->url, [&](const auto&) { return loses.load(); })};
    output_of({"append", copy, "source"}, numbered(1, 3));
    output_of({"subscription", "add", copy, "--from", "source", "--to", path.url("/feeds/f"),
               "--mode", "batch"});
    std::optional<Sidecar> pusher{serve(copy)};
    REQUIRE(eventually([&] { return run(program({"dump", log, "f"})).status == 0; }));
    pusher.reset();
    output_of({"append", copy, "source"}, numbered(4, 5));
    loses = false;
    pusher.emplace(serve(copy));
    const auto holds = [&](std::uint64_t count) {
        return eventually([&] { return feed_in(log).info().count >= count; });
    };
    REQUIRE(holds(5));
    CHECK(numbers_in(dump()) == numbers(1, 5));

    output_of({"subscription", "seek", copy, "source", "oldest"});
    CHECK(holds(10));
}

TEST_CASE_METHOD(Shop, "a push stores nothing twice if its batch loses events before the retry") {
    reach(by_server_url);
    const bool was_stored = GENERATE(false, true);
    std::atomic<bool> loses = true;
    const auto pass = lossy_path_to(sidecar->url, [&](const auto&) { return loses.load(); });
    const ScriptedServer path{[&](const SeenRequest& request) {
        return loses && !was_stored ? Reply{.then_close = true} : pass(request);
    }};
    output_of({"append", copy, "source"}, numbered(1, 4));
    const Batch events = feed_in(copy, "source").read();
    output_of({"subscription", "add", copy, "--from", "source", "--to", path.url("/feeds/f"),
               "--mode", "batch", "--max-backoff", "20ms"});
    output_of({"subscription", "seek", copy, "source", to_string(events[0].id())});
    std::optional<Sidecar> pusher{serve(copy)};
    REQUIRE(eventually([&] { return path.seen().size() > 1; }));
    pusher.reset();

    std::vector<int> left;
    SECTION("to a trim") {
        output_of({"trim", copy, "source", "--keep", "2"});
        left = {3, 4, 5};
    }
    SECTION("to an erasure of its last event") {
        output_of({"erase", copy, "source", "--id", to_string(events[3].id())});
        left = {2, 3, 5};
    }
    output_of({"append", copy, "source"}, numbered(5, 5));
    loses = false;
    pusher.emplace(serve(copy));
    REQUIRE(eventually([&] {
        return Log::open(copy).subscriptions().activity("source")->position ==
               feed_in(copy, "source").tip();
    }));
    CHECK(numbers_in(dump()) == (was_stored ? numbers(2, 5) : left));
}

TEST_CASE_METHOD(Shop, "append goes on where it stopped, if the stored part is unchanged") {
    constexpr int count = 60'000;
    const std::string input = scratch / "events.ndjson";
    write_file(input, numbered(1, count));
    reach(GENERATE(by_file, by_feed_url));
    const Words append = Words{"append"} + feed + Words{input};
    // The ids of one commit fill the pipe, so the run stops there until it is killed.
    Process first{program(append + Words{"--print-ids"})};
    first.read_line();
    first.signal(SIGKILL);
    first.finish();
    const auto stored = static_cast<int>(feed_in(log).info().count);
    REQUIRE(stored < count);

    SECTION("and the rest has grown") {
        write_file(input, numbered(1, count + 1));
        const Outcome second = run(program(append));
        CHECK_THAT(
            second.err,
            Contains(fmt::format("an earlier run stopped after {} events of this input", stored)));
        CHECK(numbers_in(dump()) == numbers(1, count + 1));
        output_of(append);
        CHECK(std::cmp_equal(feed_in(log).info().count, 2 * (count + 1)));
    }
    SECTION("but not if it has changed") {
        write_file(input, numbered(2, count + 1));
        CHECK_THAT(run(program(append)).err, Contains("have changed"));
        CHECK(std::cmp_equal(feed_in(log).info().count, stored + count));
    }
}

TEST_CASE_METHOD(Shop, "a signal makes append print its count") {
    Process append{program({"append", log, "f", "--print-ids"})};
    append.write(numbered(1, 1));
    append.read_line();
    append.signal(SIGTERM);
    REQUIRE(eventually([&] { return !append.errors().empty(); }));
    const Outcome outcome = append.finish();
    CHECK(outcome.status == 128 + SIGTERM);
    CHECK_THAT(outcome.err, Contains("stopped by a signal (appended 1 event)"));
}

} // namespace
} // namespace feedlog::test
