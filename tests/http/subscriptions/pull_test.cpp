#include "http/running.hpp"
#include "http/subscriptions/relay.hpp"
#include "support/failure.hpp"
#include "support/scripted_server.hpp"

namespace feedlog::test {
namespace {

struct Pulling : Relay {
    Running source;
    std::string url = source.url + "/feeds/f";
};

/// An HTTP Feeds server with ids of its own. It has each page after the id that is its key.
ScriptedServer::Script foreign_pages(std::map<std::string, std::string> pages) {
    return [pages = std::move(pages)](const SeenRequest& request) {
        const auto page = pages.find(request.parameter("lastEventId"));
        return reply(200, page == pages.end() ? "[]" : page->second);
    };
}

const std::string page_with_an_invalid_event =
    R"([{"id":"u1","type":"a"},{"id":"u2","type":"b","time":"noon"},{"id":"u3","type":"c"}])";

TEST_CASE_METHOD(Pulling, "a mirror equals its source and follows it", "[threads]") {
    source.feed.append(sample_events(2500));
    pull({.url = url, .keep_ids = true});
    await(source.feed.tip());
    await(source.feed.append({.type = "late", .data = "1.10"}));

    const ReadOptions all{.limit = 3000};
    CHECK(feed.read(all).size() == 2501);
    CHECK(feed.read(all).json() == source.feed.read(all).json());
    await(SubscriptionState::running);
    CHECK(status().lag == 0);
    CHECK(status().from == url);
    CHECK(status().to == "f");
}

TEST_CASE_METHOD(Pulling, "a mirror refuses other writers until its subscription is removed") {
    pull({.url = url, .keep_ids = true, .running = false});
    Transaction transaction;
    transaction.append(feed, {.type = "t"});

    CHECK_FAILS(feed.append({.type = "t"}), conflict, "mirror");
    CHECK_FAILS(feed.append(events_with_ids({{1, 0}})), conflict, "mirror");
    CHECK_FAILS(log.commit(transaction), conflict, "mirror");
    CHECK_FAILS(feed.schedule({.type = "t"}, {.at = log.now()}), conflict, "mirror");
    CHECK_FAILS(dead.group("g").configure({.dead_letter = "f"}), conflict, "mirror");
    const http::Server server{log, {.listen = "127.0.0.1:0"}};
    check_problem(HttpClient{server.url()}.post("/feeds/f", an_event), 409, "conflict", "mirror");

    REQUIRE(subscriptions.remove("s"));
    feed.append({.type = "t"});
    CHECK(feed.info().count == 1);
}

TEST_CASE_METHOD(Pulling, "a pull gives new ids and takes only what matches") {
    const Id own = feed.append({.type = "own"});
    append_types(source.feed, {"a", "b", "a", "b"});
    pull({.url = url, .filter = Filter::parse(R"({"exact":{"type":"a"}})")});
    await(source.feed.tip());

    CHECK(types_in(feed) == Types{"own", "a", "a"});
    const Batch pulled = feed.read({.after = own});
    CHECK(pulled[0].attribute("originid").value() != pulled[1].attribute("originid").value());
}

TEST_CASE_METHOD(Relay, "a pull follows a server that has ids of another form") {
    const ScriptedServer foreign{foreign_pages({{"", R"([{"id":"u1","type":"a","source":"/s"}])"},
                                                {"u1", R"([{"id":"u2","type":"b"}])"}})};
    SECTION("and stores each event once") {
        pull({.url = foreign.url()});
        await(Position::from_text("u2"));
        CHECK(types_in(feed) == Types{"a", "b"});
    }
    SECTION("but cannot keep them") {
        pull({.url = foreign.url(), .keep_ids = true, .dead_letter = "dead"});
        CHECK_THAT(await_error(), Contains("ids cannot be kept"));
        CHECK(feed.read().empty());
        CHECK_FALSE(dead.exists());
    }
}

TEST_CASE_METHOD(Relay, "an invalid event blocks a pull until a seek passes it") {
    const ScriptedServer foreign{
        foreign_pages({{"", page_with_an_invalid_event},
                       {"u1", R"([{"id":"u2","type":"b","time":"noon"},{"id":"u3","type":"c"}])"},
                       {"u2", R"([{"id":"u3","type":"c"}])"}})};
    pull({.url = foreign.url()});
    CHECK_THAT(await_error(), Contains("u2") && Contains("time"));
    CHECK(types_in(feed) == Types{"a"});

    subscriptions.seek("s", Position::from_text("u2"));
    await(Position::from_text("u3"));
    CHECK(types_in(feed) == Types{"a", "c"});
    CHECK_FALSE(status().last_error);
}

TEST_CASE_METHOD(Relay, "a pull moves an invalid event to its dead-letter feed") {
    const ScriptedServer foreign{foreign_pages({{"", page_with_an_invalid_event}})};
    pull({.url = foreign.url(), .dead_letter = "dead"});
    await(Position::from_text("u3"));

    CHECK(types_in(feed) == Types{"a", "c"});
    REQUIRE(types_in(dead) == Types{"feedlog.deadletter"});
    CHECK(dead.read()[0].data() == R"({"id":"u2","type":"b","time":"noon"})");
    CHECK(status().dead_lettered == 1);
}

TEST_CASE_METHOD(Relay, "a pull keeps every attribute or takes the event for invalid") {
    const std::string lossy = GENERATE(R"("tags":["a"])", R"("trace_id":"1","traceid":"2")",
                                       R"("_id":"7")", R"("größe":1)", R"("note":"a\nb")");
    const std::string invalid = R"({"id":"u2","type":"b",)" + lossy + '}';
    const ScriptedServer foreign{foreign_pages(
        {{"", R"([{"id":"u1","type":"a","trace_id":"t","sequence":5000000000,"Ratio":1.50},)" +
                  invalid + ']'}})};
    pull({.url = foreign.url("/feed?key=secret"), .dead_letter = "dead"});
    await(Position::from_text("u2"));

    REQUIRE(types_in(feed) == Types{"a"});
    CHECK_THAT(std::string{feed.read().json()},
               Contains(R"("traceid":"t","sequence":"5000000000","ratio":"1.50")"));
    const Event letter = dead.read()[0];
    CHECK(letter.data().ends_with(lossy.substr(lossy.rfind(',') + 1) + '}'));
    CHECK(letter.attribute("deadfeed") == foreign.url());
    CHECK(letter.attribute("deadid") == "u2");
}

TEST_CASE_METHOD(Pulling, "a pull passes its source's loss on as a gap") {
    const bool keep_ids = GENERATE(true, false);
    const bool stop_on_gap = GENERATE(true, false);
    pull({.url = url, .keep_ids = keep_ids, .stop_on_gap = stop_on_gap});
    await(source.feed.append({.type = "a"}));
    const Id seen = feed.tip();
    const Group group = feed.group("g");
    group.configure();
    subscriptions.stop("s");
    runner.stop();
    const auto ids = append_types(source.feed, {"b", "c"});
    source.feed.trim({.through = ids[0]});
    subscriptions.start("s");
    const http::SubscriptionRunner next{log};

    if (stop_on_gap) {
        await(SubscriptionState::stopped);
        CHECK_THAT(status().last_error.value(), Contains("seek to " + to_string(ids[0])));
        CHECK(types_in(feed) == Types{"a"});
        subscriptions.seek("s", ids[0]);
        subscriptions.start("s");
    }
    await(ids[1]);
    const Batch rest = feed.read({.after = seen});
    CHECK(rest.gap());
    CHECK((rest.gap() == ids[0] || !keep_ids));
    REQUIRE(rest.size() == 1);
    CHECK(rest[0].type() == "c");
    CHECK(status().last_gap_at.has_value() != stop_on_gap);
    CHECK(group.info().lost == 1);
}

TEST_CASE_METHOD(Pulling, "a consumer that comes over to a mirror learns of what it never had") {
    const auto ids = append_types(source.feed, {"a", "b", "c"});
    source.feed.trim({.through = ids[1]});
    pull({.url = url, .keep_ids = true});
    await(ids[2]);

    CHECK(feed.read({.after = ids[0]}).gap() == ids[1]);
    CHECK_FALSE(feed.read({.after = ids[1]}).gap());
    CHECK_FALSE(status().last_gap_at);
}

TEST_CASE_METHOD(Relay, "a mirror has a gap where it left out a dead letter") {
    const ScriptedServer foreign{
        foreign_pages({{"", R"([{"id":"1-0","type":"a"},{"id":"2-0"},{"id":"3-0","type":"c"}])"}})};
    pull({.url = foreign.url(), .keep_ids = true, .dead_letter = "dead"});
    await(Id{3, 0});
    CHECK(feed.read({.after = Id{1, 0}}).gap() == Id{2, 0});
}

TEST_CASE_METHOD(Pulling, "a mirror starts in a new feed or in a copy of its source") {
    source.feed.append(events_with_ids({{1, 0}, {2, 0}}));
    feed.append(Drafts::parse(source.feed.read()[0].json(), {.keep_ids = true}));
    CHECK_FAILS(subscriptions.add({.name = "s", .feed = "f", .url = url, .keep_ids = true}),
                conflict, "events of its own");
    pull({.url = url, .keep_ids = true});
    await(Id{2, 0});
    CHECK(feed.read().json() == source.feed.read().json());

    pull({.url = url});
    CHECK_FAILS(pull({.url = url, .keep_ids = true}), conflict, "events of its own");
}

TEST_CASE_METHOD(Pulling, "a pull reports a source that has fallen behind it") {
    pull({.url = url});
    await(source.feed.append({.type = "a"}));
    const Running restored;
    restored.feed.append(events_with_ids({{1, 0}}));
    pull({.url = restored.url + "/feeds/f"});
    await_report("restored from a backup");
}

TEST_CASE_METHOD(Relay, "a source that fails only long polls is reported once") {
    const ScriptedServer foreign{[](const SeenRequest& request) {
        const std::string timeout = request.parameter("timeout");
        return timeout.empty() || timeout == "0" ? reply(200, "[]") : reply(400);
    }};
    pull({.url = foreign.url()});
    REQUIRE(eventually([&] { return foreign.seen().size() > 10; }));
    CHECK(std::ranges::count(await_report("400"), '\n') == 1);
}

TEST_CASE_METHOD(Pulling, "a pull waits on a full file and loses nothing") {
    source.feed.append(sample_events(600, 2000));
    log.set_max_file_bytes(std::uint64_t{1} << 20);
    pull({.url = url, .keep_ids = true});
    await(SubscriptionState::retrying);
    CHECK(feed.info().count < 600);

    log.set_max_file_bytes(std::nullopt);
    await(source.feed.tip());
    CHECK(read_ids(feed) == read_ids(source.feed));
}

TEST_CASE_METHOD(Pulling, "dropping a pull's feed stops it and sets it back") {
    pull({.url = url, .keep_ids = true});
    await(source.feed.append({.type = "a"}));
    feed.drop();
    CHECK(status().state == SubscriptionState::stopped);
    CHECK(status().position.is_oldest());

    subscriptions.start("s");
    await(source.feed.tip());
    CHECK(types_in(feed) == Types{"a"});
}

} // namespace
} // namespace feedlog::test
