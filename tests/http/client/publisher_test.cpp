#include "engine/publishing.hpp"
#include "http/running.hpp"
#include "support/failure.hpp"

#include <feedlog/http/remote.hpp>

#include <map>
#include <set>

using namespace feedlog;
using namespace feedlog::test;
using namespace std::chrono_literals;

namespace {

/// Runs a scenario once on a feed in a file, and once on the same through a server.
struct EitherFeed : Running {
    const Appendable& target() const {
        return GENERATE(false, true) ? static_cast<const Appendable&>(remote) : feed;
    }

    std::unique_ptr<Publisher> open(const PublisherOptions& options = {}) const {
        return &target() == &remote ? std::make_unique<Publisher>(remote, options)
                                    : std::make_unique<Publisher>(feed, options);
    }

    http::RemoteFeed remote{url + "/feeds/f"};
    Endings endings;
};

/// A server that takes a request and then hangs, because its log's clock does.
struct Stalling {
    ~Stalling() { resumed.reach(); }

    Time now() {
        if (stalled) {
            reached.reach();
            resumed.await();
        }
        return system_time();
    }

    std::atomic<bool> stalled = false;
    Moment reached;
    Moment resumed;
    Log log = Log::temporary({.upkeep = false, .clock = [this] { return now(); }});
    Feed feed = log.feed("f");
    http::Server server{log, {.listen = "127.0.0.1:0"}};
    std::string url = server.url() + "/feeds/f";
    Endings endings;
};

} // namespace

TEST_CASE_METHOD(EitherFeed, "Publish returns the id and comes after what was enqueued") {
    const auto publisher = open(one_batch());
    publisher->enqueue({.type = "a"}, endings.note());
    publisher->enqueue_json(R"({"type":"b","data":1.50})", endings.note());
    CHECK(feed.get(publisher->publish({.type = "c"}))->type() == "c");
    CHECK(feed.get(publisher->publish_json(R"({"type":"d"})"))->type() == "d");
    CHECK(stored(feed) == Texts{"a", "b", "c", "d"});
    CHECK(feed.get(endings.receipts.at(1).id)->data() == "1.50");
}

TEST_CASE_METHOD(EitherFeed, "A publisher keeps an event's id and gives one to the others") {
    const auto publisher = open();
    publisher->enqueue({.type = "t", .id = "mine"});
    publisher->enqueue_json(R"({"type":"t","id":"x","originid":"first"})");
    publisher->enqueue_json(R"({"type":"t","id":null,"data":{"originid":"inner"}})");
    publisher->enqueue({.type = "t"});
    publisher->shutdown();
    const Texts ids = stored(feed, "originid");
    REQUIRE(ids.size() == 4);
    CHECK(ids[0] == "mine");
    CHECK(ids[1] == "first");
    CHECK_THAT(ids[2], Matches("[0-9a-f-]{36}"));
    CHECK(ids[2] != ids[3]);
}

TEST_CASE_METHOD(EitherFeed, "A publisher refuses a bad event at once and any after shutdown") {
    const auto publisher = open({.max_event_bytes = 50});
    CHECK_FAILS(publisher->enqueue({.subject = "s"}, endings.note()), invalid_event, "type");
    CHECK_FAILS(publisher->publish_json("[]"), invalid_event, "not a JSON object");
    CHECK_FAILS(publisher->enqueue({.type = std::string(50, 't')}), too_large, "50 bytes");
    publisher->shutdown();
    CHECK_FAILS(publisher->enqueue({.type = "t"}, endings.note()), closed, "shut down");
    CHECK(endings.codes.empty());
    CHECK(stored(feed).empty());
}

TEST_CASE_METHOD(EitherFeed, "Threads that share a small buffer each keep their order") {
    auto publisher = open({.buffer_events = 7, .batch_events = 5});
    Texts numbers;
    for (int number = 0; number < 100; ++number) {
        numbers.push_back(std::to_string(number));
    }
    std::vector<std::jthread> threads;
    for (const char* name : {"a", "b", "c"}) {
        threads.emplace_back([&, name] {
            for (const std::string& number : numbers) {
                publisher->enqueue({.type = name, .subject = number});
            }
        });
    }
    threads.clear();
    publisher.reset();
    std::map<std::string, Texts> by_thread;
    for (const Event& event : feed.read()) {
        by_thread[event.type()].push_back(*event.subject());
    }
    CHECK(by_thread == decltype(by_thread){{"a", numbers}, {"b", numbers}, {"c", numbers}});
}

TEST_CASE_METHOD(EitherFeed, "Lingering events go in batches within both limits") {
    std::vector<std::size_t> sizes;
    Publisher publisher{
        Intercepted{target(), [&](const Drafts& drafts) { sizes.push_back(drafts.size()); }},
        {.batch_events = 3, .batch_bytes = 1000, .linger = Duration::max()}};
    enqueue_all(publisher, {"a", "b", "c", "d", std::string(1000, 'e'), "f", "g"});
    publisher.shutdown();
    CHECK(sizes == std::vector<std::size_t>{3, 1, 1, 2});
}

TEST_CASE_METHOD(EitherFeed, "Passing failures are retried in order with the same ids") {
    std::vector codes{ErrorCode::unavailable, ErrorCode::busy, ErrorCode::io,
                      ErrorCode::outcome_unknown, ErrorCode::no_space};
    std::set<std::string> first_ids;
    const Intercepted flaky{target(), [&](const Drafts& drafts) {
                                if (!codes.empty()) {
                                    first_ids.emplace(drafts[0].origin_id);
                                    const ErrorCode code = codes.back();
                                    codes.pop_back();
                                    throw Error{code, "not now"};
                                }
                            }};
    Publisher publisher{flaky, one_batch()};
    enqueue_all(publisher, {"a", "b", "c"}, endings.note());
    publisher.shutdown();
    CHECK(endings.codes == Texts(3, "ok"));
    CHECK(stored(feed) == Texts{"a", "b", "c"});
    CHECK(first_ids == std::set{json_string(stored(feed, "originid").at(0))});
}

TEST_CASE_METHOD(EitherFeed, "Only the events at fault fail when a batch is refused") {
    const bool with_index = GENERATE(false, true);
    const Intercepted picky{target(), [&](const Drafts& drafts) {
                                for (std::size_t index = 0; index < drafts.size(); ++index) {
                                    if (drafts[index].members.starts_with(R"(,"type":"bad")")) {
                                        throw Error{ErrorCode::invalid_event, "bad",
                                                    with_index ? index : std::optional<size_t>{}};
                                    }
                                }
                            }};
    Publisher publisher{picky, one_batch()};
    enqueue_all(publisher, {"bad", "a", "b", "bad", "bad", "c", "bad"}, endings.note());
    publisher.shutdown();
    const std::string bad = "invalid_event";
    CHECK(endings.codes == Texts{bad, "ok", "ok", bad, bad, "ok", bad});
    CHECK(stored(feed) == Texts{"a", "b", "c"});
}

TEST_CASE("A server's limits on events and requests fail only the event that is past them") {
    Running site{{.max_event_bytes = 500, .max_request_bytes = 1000}};
    Publisher publisher{http::RemoteFeed{site.url + "/feeds/f"}, one_batch()};
    Endings endings;
    const std::string fits(300, 'f');
    enqueue_all(publisher,
                {"a", std::string(600, 'x'), fits, fits, fits, std::string(2000, 'x'), "b"},
                endings.note());
    publisher.shutdown();
    CHECK(endings.codes == Texts{"ok", "too_large", "ok", "ok", "ok", "too_large", "ok"});
    CHECK(stored(site.feed) == Texts{"a", fits, fits, fits, "b"});
}

TEST_CASE("A publisher carries on after its server restarts") {
    Running site;
    Moment missed;
    PublisherOptions options{.backoff = quick_retries};
    options.backoff.on_retry = [&](const Error&, Duration) { missed.reach(); };
    Publisher publisher{http::RemoteFeed{site.url + "/feeds/f"}, options};
    publisher.publish({.type = "a"});
    site.server.stop();
    enqueue_all(publisher, {"b", "c"});
    missed.await();
    const http::Server again{site.log, {.listen = site.url.substr(site.url.rfind('/') + 1)}};
    publisher.shutdown(Duration::max());
    CHECK(stored(site.feed) == Texts{"a", "b", "c"});
}

TEST_CASE("A publisher waits as long as a 503 asks and then goes on") {
    Running site{{.max_connections = 1}};
    std::optional<HttpClient> other{site.url};
    REQUIRE(other->get("/healthz").status == 200);
    std::vector<std::pair<Error, Duration>> retries;
    PublisherOptions options = one_batch();
    options.backoff.on_retry = [&](const Error& failure, Duration pause) {
        retries.emplace_back(failure, pause);
        other.reset();
    };
    Publisher publisher{http::RemoteFeed{site.url + "/feeds/f"}, options};
    enqueue_all(publisher, {"a", "b"});
    publisher.shutdown(Duration::max());
    CHECK_THAT(retries.at(0).first, IsError(ErrorCode::unavailable, "503"));
    CHECK(retries.at(0).second == 1s);
    CHECK(stored(site.feed) == Texts{"a", "b"});
}

TEST_CASE_METHOD(Stalling, "A batch whose answer is lost is stored once") {
    stalled = true;
    PublisherOptions options = one_batch();
    options.backoff.on_retry = [&](const Error&, Duration) {
        resumed.reach();
        if (!eventually([&] { return !stored(feed).empty(); })) {
            throw std::runtime_error{"the first attempt was never stored"};
        }
    };
    Publisher publisher{http::RemoteFeed{url, {.timeout = 300ms}}, options};
    enqueue_all(publisher, {"a", "b"}, endings.note());
    publisher.shutdown(Duration::max());
    REQUIRE(endings.codes == Texts{"ok", "ok"});
    CHECK(stored(feed) == Texts{"a", "b"});
    CHECK(feed.read()[0].id() == endings.receipts[0].id);
}

TEST_CASE_METHOD(Stalling, "Shutdown cuts off a server that never answers") {
    stalled = true;
    Publisher publisher{http::RemoteFeed{url, {.timeout = 1h}}, {.batch_events = 1}};
    enqueue_all(publisher, {"sent", "waiting"}, endings.note());
    reached.await();
    publisher.shutdown(10ms);
    CHECK(endings.codes == Texts{"outcome_unknown", "closed"});
}
