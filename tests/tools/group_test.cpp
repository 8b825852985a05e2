#include "support/sample_log.hpp"
#include "tools/shop.hpp"

#include <csignal>

namespace feedlog::test {
namespace {

/// Prints each id, and fails for events of the type `odd`.
const Words picky_worker{
    "--group", "g", "--once", "--", "sh", "-c", R"(echo "$CE_ID"; test "$CE_TYPE" = even)"};

/// Prints an event's id, and holds the event until there is a file at this path.
Words holding_worker(const std::string& path) {
    return {"--group", "g",  "--",
            "sh",      "-c", R"(echo "$CE_ID"; until test -e "$0"; do sleep 0.01; done)",
            path};
}

} // namespace

TEST_CASE_METHOD(Shop, "an operator finds a group's parked events, and retries or discards them") {
    reach(EACH_WAY);
    import(orders(1, 6));
    CHECK(does({"group", "create"}, {"g", "--max-attempts", "1"}) ==
          "created \"g\", with 6 events to go\n");
    check_refusal(tries({"group", "create"}, {"g"}), 2, "--replace");
    const Outcome worked = tries({"consume"}, picky_worker);
    CHECK(worked.out == "1-0\n2-0\n3-0\n4-0\n5-0\n6-0\n");
    CHECK(worked.status == 1);
    CHECK_THAT(does({"group", "list"}, {"--json"}), Contains(R"("parked":3)"));
    CHECK_THAT(does({"group", "parked"}, {"g"}),
               Contains("3-0") && Contains("exit") && !Contains("2-0"));

    CHECK(does({"group", "discard"}, {"g", "--id", "1-0"}) == "discarded 1 event\n");
    CHECK(does({"group", "retry"}, {"g", "--id", "5-0"}) == "retried 1 event\n");
    CHECK(tries({"group", "retry"}, {"g", "--id", "1-0"}).status == 1);
    check_refusal(tries({"group", "discard"}, {"g"}), 2, "--all");
    const Words worker{"--group", "g", "--once", "--", "printenv", "CE_ID"};
    CHECK(does({"consume"}, worker) == "5-0\n");
    CHECK(does({"group", "retry"}, {"g"}) == "retried 1 event\n");
    CHECK(does({"consume"}, worker) == "3-0\n");
    CHECK(dump() == orders(1, 6));

    does({"group", "remove"}, {"g"});
    check_refusal(tries({"group", "parked"}, {"g"}), 1, "\"g\"");
    check_refusal(tries({"consume"}, worker), 1, "\"g\"");
}

TEST_CASE_METHOD(Shop, "discarding a parked event lets its subject go on in an ordered group") {
    reach(EACH_WAY);
    import(order(1) + order(4));
    does({"group", "create"}, {"g", "--max-attempts", "1", "--ordered"});
    CHECK(tries({"consume"}, picky_worker).out == "1-0\n");
    does({"group", "discard"}, {"g", "--all"});
    CHECK(does({"consume"}, picky_worker) == "4-0\n");
}

TEST_CASE_METHOD(Shop, "workers on a file and on its server share a group's events") {
    import(orders(1, 1));
    does({"group", "create"}, {"g"});
    reach(by_feed_url);
    const Words hold = holding_worker(scratch / "done");
    Process remote{program(Words{"consume"} + feed + hold)};
    CHECK(remote.read_line() == "1-0");
    Process local{program(Words{"consume", log, "f"} + hold)};
    import(orders(2, 2));
    CHECK(local.read_line() == "2-0");
    remote.signal(SIGTERM);
    local.signal(SIGTERM);
    write_file(scratch / "done", "");
    CHECK(remote.finish().status == 0);
    CHECK(local.finish().status == 0);
    CHECK_THAT(does({"group", "list"}, {"--json"}),
               Contains(R"("pending":0)") && Contains(R"("lag":0)"));
}

TEST_CASE_METHOD(Shop, "a worker's ack outlasts a restart of its server") {
    import(orders(1, 1));
    does({"group", "create"}, {"g", "--max-attempts", "1"});
    reach(by_feed_url);
    const std::string address = sidecar->url.substr(sidecar->url.rfind('/') + 1);
    Process worker{program(Words{"consume"} + feed + holding_worker(scratch / "done"))};
    CHECK(worker.read_line() == "1-0");
    sidecar.reset();
    write_file(scratch / "done", "");
    REQUIRE(eventually([&] { return worker.errors().find("trying again") != std::string::npos; }));
    sidecar.emplace(program({"serve", log, "--listen", address}));
    const Group group = Log::open(log, {.access = Access::read}).feed("f").group("g");
    REQUIRE(eventually([&] { return group.info().pending == 0; }));
    CHECK(group.info().parked == 0);
}

TEST_CASE_METHOD(Shop, "scheduled requests are listed and cancelled") {
    Log::open(log).feed("f").schedule({.type = "t"},
                                      {.in = std::chrono::hours{1}, .key = "reminder"});
    reach(EACH_WAY);
    CHECK_THAT(does({"scheduled", "list"}), Contains("reminder"));
    does({"scheduled", "cancel"}, {"reminder"});
    CHECK(does({"scheduled", "list"}, {"--json"}) == "[]\n");
    check_refusal(tries({"scheduled", "cancel"}, {"reminder"}), 1, "reminder");
}

TEST_CASE_METHOD(Shop, "a subscription seeks to a time") {
    import(orders(1, 6));
    const Words add{"subscription", "add", log, "--stopped"};
    output_of(add + Words{"out", "--from", "f", "--to", "http://127.0.0.1:1/"});
    output_of(add + Words{"in", "--from", "http://127.0.0.1:1/", "--to", "g"});
    for (const char* const name : {"out", "in"}) {
        check_refusal(run(program({"subscription", "seek", log, name, "2020-01-01T00:01"})), 2,
                      "time");
        CHECK_THAT(
            output_of({"subscription", "seek", log, name, "1970-01-01T00:00:00.005Z", "--json"}),
            Contains(R"("position":"4-)"));
    }
}

TEST_CASE_METHOD(Shop, "a cursor seeks to a time") {
    reach(EACH_WAY);
    import(orders(1, 6));
    const Words consumer{"--name", "c", "--once", "--", "printenv", "CE_ID"};
    does({"cursor", "seek"}, {"c", "1970-01-01T00:00:00.005Z"});
    CHECK(does({"consume"}, consumer) == "5-0\n6-0\n");
    does({"cursor", "seek"}, {"c", "1h"});
    import(orders(7, 7));
    CHECK(does({"consume"}, consumer) == "7-0\n");
}

} // namespace feedlog::test
