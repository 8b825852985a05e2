#include "engine/peer.hpp"
#include "engine/tamper.hpp"
#include "feeds/erasure.hpp"
#include "support/failure.hpp"
#include "support/remains.hpp"
#include "support/sample_log.hpp"
#include "tables/subscription_records.hpp"

#include <thread>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

struct Secrets {
    Scratch scratch;
    std::string path = scratch / "log";
    std::optional<Log> log = Log::open(path, {.upkeep = false});

    Feed feed() const { return log->feed("f"); }

    static NewEvent secret(std::size_t padding = 0) {
        return {.type = "t",
                .id = "order-of-alice",
                .subject = "alice",
                .data = json_string(std::string(padding, 'x') + "alice@example.com")};
    }

    Id append_secret(std::size_t padding = 0) const {
        feed().append(sample_events(3));
        const Id id = feed().append(secret(padding));
        feed().append(sample_events(3));
        REQUIRE(holds(path, "alice@"));
        return id;
    }
};

} // namespace

TEST_CASE_METHOD(Secrets, "an erased event leaves no byte, and its retry is still a duplicate") {
    feed().configure({.dedup_window = 1h});
    const Id id = append_secret(GENERATE(0U, 2500U, 9000U, 200'000U));
    feed().schedule(secret(), {.in = 1h});
    CHECK(feed().erase({.subject = "alice"}) == 2);
    CHECK_FALSE(holds(path, "alice"));
    CHECK(feed().append(secret()) == id);
    CHECK(feed().info().count == 6);
    log.reset();
    CHECK_FALSE(holds(path, "alice"));
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Secrets, "an erasure clears events that were trimmed before it") {
    feed().trim({.through = append_secret()});
    CHECK(feed().erase({.subject = "alice"}) == 0);
    CHECK_FALSE(holds(path, "alice"));
    CHECK(read_ids(feed()).size() == 3);
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Secrets, "a dropped feed leaves no byte") {
    append_secret();
    feed().schedule(secret(3000), {.in = 1h});
    log->feed("other").append(sample_events(1));
    CHECK(feed().drop());
    CHECK_FALSE(holds(path, "alice"));
}

TEST_CASE_METHOD(Secrets, "upkeep finishes an erasure that was cut short") {
    erase_ids(OpenLog::of(*log), "f", {append_secret()}, Listing::once_held, {});
    log.reset();
    REQUIRE(holds(path, "alice"));
    log = Log::open(path);
    CHECK(eventually([&] { return !holds(path, "alice"); }));
}

TEST_CASE_METHOD(Secrets, "an erasure says that a long read has left it unfinished") {
    append_secret();
    {
        Peer reader{{path, "read"}};
        REQUIRE(reader.ask("pin") == "ok");
        CHECK_FAILS(feed().erase({.subject = "alice"}), busy, "unfinished: a long read");
        CHECK(feed().info().count == 6);
        CHECK(log->maintain());
        CHECK(holds(path, "alice"));
        CHECK(log->info().erasure_unfinished);
    }
    CHECK_FALSE(log->maintain());
    CHECK_FALSE(log->info().erasure_unfinished);
    CHECK_FALSE(holds(path, "alice"));
}

TEST_CASE_METHOD(Secrets, "erasures go on beside backups and appends of their process",
                 "[threads]") {
    feed().append(sample_events(2000, 500));
    const std::jthread copier{[&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            const BackupStream copy{*log};
        }
    }};
    const std::jthread producer{[&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            log->feed("other").append(sample_events(1));
        }
    }};
    for (int round = 0; round < 5; ++round) {
        feed().append(secret());
        CHECK(feed().erase({.subject = "alice"}) == 1);
        CHECK_FALSE(holds(path, "alice"));
    }
}

TEST_CASE_METHOD(Secrets, "the list of erasures has each id once, in pages") {
    CHECK_FAILS(feed().erasures(), not_found, "does not exist");
    const std::vector<Id> ids = feed().append(sample_events(3000)).ids;
    feed().trim({.keep = 2500});
    CHECK(feed().erasures().ids.empty());

    // A mirror may still hold the trimmed ones.
    const std::vector<Id> chosen{ids.begin() + 400, ids.begin() + 2900};
    CHECK(feed().erase({.ids = chosen}) == 2400);
    CHECK(feed().erase({.ids = chosen}) == 0);
    std::vector<Id> listed;
    ErasurePage page = feed().erasures();
    for (; !page.ids.empty(); page = feed().erasures(page.next)) {
        CHECK(page.ids.size() < 1300);
        listed.insert(listed.end(), page.ids.begin(), page.ids.end());
    }
    std::ranges::sort(listed);
    CHECK(listed == chosen);
    CHECK(feed().erasures(UINT64_MAX).next == page.next);

    backup(*log, scratch / "copy");
    CHECK(Log::open(scratch / "copy").feed("f").erasures().ids == feed().erasures().ids);
}

TEST_CASE_METHOD(Secrets, "the list of erasures outlasts a drop, but for ids that are used again") {
    const std::string first = R"({"id":"1-0","type":"t"})";
    const std::string second = R"({"id":"2-0","type":"t"})";
    const std::vector<Id> ids{{1, 0}, {2, 0}};
    feed().append(Drafts::parse("[" + first + "," + second + "]", {.keep_ids = true}));
    feed().erase({.ids = ids});
    feed().drop();
    CHECK(feed().erasures().ids == ids);
    backup(*log, scratch / "copy");
    CHECK(Log::open(scratch / "copy").feed("f").erasures().ids == ids);

    feed().append(Drafts::parse(second, {.keep_ids = true}));
    const ErasurePage page = feed().erasures();
    CHECK(page.ids == std::vector{ids[0]});
    feed().erase({.ids = ids});
    CHECK(feed().erasures(page.next).ids == std::vector{ids[1]});
}

TEST_CASE_METHOD(Secrets, "shrinking says that a long read has kept free pages") {
    feed().append(sample_events(2000, 500));
    Peer reader{{path, "read"}};
    REQUIRE(reader.ask("pin") == "ok");
    feed().trim({.keep = 1});
    CHECK_FAILS(shrink(*log), busy, "a long read");
}

TEST_CASE_METHOD(Secrets, "a log in use returns its free space, and then fills it again") {
    Peer other{{path}};
    for (int round = 0; round < 2; ++round) {
        for (int batch = 0; batch < 20; ++batch) {
            REQUIRE(other.ask("append 100 10000") == "ok");
        }
        CHECK(log->info().disk_bytes > 20'000'000);
        feed().trim({.keep = 10});
        shrink(*log);
        CHECK(log->info().disk_bytes < 3'000'000);
        CHECK(log->info().file_bytes < 30'000'000);
        CHECK(other.ask("count") == "10");
    }
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Secrets, "an erasure clears a response in a push's error from release 0.1") {
    feed().append(secret());
    log->subscriptions().add({.name = "s",
                              .direction = Direction::push,
                              .feed = "f",
                              .url = "https://crm.example/hook"});
    tamper(path, [](Txn& transaction) {
        ActivityRecord activity;
        activity.error = R"(https://crm.example/hook answered 400: "bad alice@example.com")";
        save(transaction, keys::activity("s"), activity);
    });
    REQUIRE(feed().erase({.subject = "alice"}) == 1);
    CHECK_FALSE(holds(path, "alice"));
}

} // namespace feedlog::test
