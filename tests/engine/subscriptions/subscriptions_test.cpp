#include "engine/tamper.hpp"
#include "internal/subscription_run.hpp"
#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

namespace feedlog::test {
namespace {

const std::string unused_url = "http://127.0.0.1/feed";

Subscription a_mirror(const std::string& name = "s") {
    return {.name = name, .feed = "f", .url = unused_url, .keep_ids = true};
}

Subscription a_push(const std::string& name, const std::string& feed,
                    const std::string& dead_letter = {}) {
    return {.name = name,
            .direction = Direction::push,
            .feed = feed,
            .url = unused_url,
            .dead_letter = dead_letter};
}

struct Board {
    Log log = Log::temporary();
    Subscriptions all = log.subscriptions();
    SubscriptionBoard board{all};
};

TEST_CASE_METHOD(Board, "a subscription keeps all that it was given") {
    all.add({.name = "s",
             .direction = Direction::push,
             .feed = "f",
             .url = unused_url,
             .filter = Filter::parse(R"({"exact":{"type":"a"}})"),
             .keep_ids = true,
             .mode = ContentMode::batch,
             .headers = {{"A", "FEEDLOG_SECRET_A"}, {"B", "FEEDLOG_SECRET_B"}},
             .ca_cert = "/ca.pem",
             .stale_after = Duration{7},
             .max_backoff = Duration{9},
             .dead_letter = "dead",
             .stop_on_gap = true,
             .running = false});

    const Subscription found = all.find("s").value();
    CHECK((found.direction == Direction::push && found.mode == ContentMode::batch));
    CHECK((found.feed == "f" && found.url == unused_url && found.dead_letter == "dead"));
    CHECK((found.keep_ids && found.stop_on_gap && !found.running && found.ca_cert == "/ca.pem"));
    CHECK((found.stale_after == Duration{7} && found.max_backoff == Duration{9}));
    CHECK_THAT(found.filter.json(), Contains(R"({"exact":{"type":"a"}})"));
    REQUIRE(found.headers.size() == 2);
    CHECK((found.headers[1].name == "B" && found.headers[1].variable == "FEEDLOG_SECRET_B"));
    CHECK_FALSE(all.find("other"));
    CHECK_FAILS(all.start("other"), not_found, "other");
}

TEST_CASE_METHOD(Board, "a subscription takes headers only from secret variables") {
    Subscription subscription = a_mirror();
    subscription.headers = {{"A", GENERATE("HOME", "FEEDLOG_TOKEN", "FEEDLOG_SECRET_")}};
    CHECK_FAILS(all.add(subscription), invalid_argument, "FEEDLOG_SECRET_");
}

TEST_CASE_METHOD(Board, "subscriptions that would work against each other are refused") {
    all.add(a_mirror());
    all.add(a_push("one", "a", "b"));
    log.cursors().save(log.feed("a").key(), "mailer", {}, std::nullopt);

    CHECK_FAILS(all.add(a_mirror()), conflict, "exists");
    CHECK_FAILS(all.add(a_push("s", "f"), {.replace = true}), conflict, "remove it first");
    CHECK_FAILS(all.add(a_mirror("t")), conflict, "mirror");
    CHECK_FAILS(all.add(a_push("t", "a", "f")), conflict, "mirror");
    CHECK_FAILS(all.add(a_push("t", "a", "a")), invalid_argument, "its own feed");
    CHECK_FAILS(all.add(a_push("t", "b", "a")), conflict, "for ever");
    CHECK_FAILS(all.add(a_push("mailer", "a")), conflict, "cursor");
    CHECK(all.names() == std::vector<std::string>{"one", "s"});
}

TEST_CASE_METHOD(Board, "a log holds 256 subscriptions and no more") {
    for (std::size_t number = 0; number < 256; ++number) {
        all.add(a_push(std::to_string(number), "f"));
    }
    CHECK_FAILS(all.add(a_push("last", "f")), conflict, "256");
}

TEST_CASE_METHOD(Board, "a run commits its events with its position or neither") {
    all.add(a_mirror());
    const auto run = board.take("s");
    CHECK_FALSE(board.take("s"));
    const Cursor first =
        run->commit(run->cursor(), {.position = Id{2, 0}, .pulled = events_with_ids({{2, 0}})})
            .value();
    const SubscriptionStep next{.position = Id{3, 0}, .pulled = events_with_ids({{3, 0}})};

    SECTION("after a stop and a start") {
        all.stop("s");
        all.start("s");
        CHECK_FALSE(run->commit(first, next));
    }
    SECTION("after a move of the cursor") {
        log.cursors().save({"urn:feedlog:pull", a_mirror().feed}, "s", Id{2, 0}, std::nullopt);
        CHECK_FALSE(run->commit(first, next));
    }
    SECTION("with events that the feed refuses") {
        CHECK_FAILS(run->commit(first, {.position = Id{3, 0},
                                        .pulled = events_with_ids({{2, 0}, {3, 0}}, "other")}),
                    conflict, "2-0");
    }
    CHECK(all.activity("s")->position == Id{2, 0});
    CHECK(log.feed("f").tip() == Id{2, 0});
}

TEST_CASE("subscriptions are stopped in a copy and go on after a shrink") {
    const Scratch scratch;
    const auto runs = [&](const char* file) {
        const Log log = Log::open(scratch / file);
        CHECK_FAILS(log.feed("f").append({.type = "t"}), conflict, "mirror");
        return log.subscriptions().find("s")->running;
    };
    Log::open(scratch / "log").subscriptions().add(a_mirror());
    backup(Log::open(scratch / "log"), scratch / "backup");
    CHECK(salvage(scratch / "log", scratch / "salvage").damage.empty());
    shrink(scratch / "log");

    CHECK(runs("log"));
    CHECK_FALSE(runs("backup"));
    CHECK_FALSE(runs("salvage"));
}

TEST_CASE("a damaged subscription is named and can be removed and holds up no other") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    Log::open(path).subscriptions().add(a_mirror());
    Log::open(path).subscriptions().add(a_push("t", "f"));
    tamper(path, [](Txn& transaction) { flip_byte(transaction, keys::subscription("s"), 9); });
    CHECK_THAT(verify(path).damage.at(1).message, Contains(R"("s")"));

    const Log log = Log::open(path);
    const SubscriptionBoard board{log.subscriptions()};
    CHECK_FAILS(board.take("s"), damaged, "subscription");
    CHECK(board.take("t"));
    CHECK(log.subscriptions().remove("s"));
    log.feed("f").append({.type = "t"});
    CHECK(verify(path).damage.empty());
}

} // namespace
} // namespace feedlog::test
