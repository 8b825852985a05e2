#include "bridge/crossing.hpp"
#include "brokers/postgres.hpp"

namespace feedlog::test {
namespace {

std::string inserting(const std::string& data, const std::string& table = "orders") {
    return fmt::format(R"(INSERT INTO {} (event) VALUES ('{{"type":"t","data":{}}}'))", table,
                       data);
}

/// The SQL of the manual that has these words.
std::string sql_in_manual(const std::string& words) {
    const std::string page = read_file(BRIDGE_PAGE);
    const std::size_t place = page.find(words);
    REQUIRE(place != std::string::npos);
    const std::size_t start = page.rfind("```sql\n", place) + 7;
    return page.substr(start, page.find("```", start) - start);
}

} // namespace

TEST_CASE_METHOD(Crossing, "rows that commit out of id order are each appended once") {
    Postgres postgres;
    const PostgresClient slow = postgres.client();
    const PostgresClient undone = postgres.client();
    slow.ask("BEGIN;" + inserting("1"));
    undone.ask("BEGIN;" + inserting("2"));
    postgres.ask(inserting("3"));
    // The table has no trigger, so the bridge must poll.
    Process in{from(postgres)};
    await(in, [&] { return received() == 1; });
    undone.ask("ROLLBACK");
    slow.ask("COMMIT");
    await(in, [&] { return received() == 2; });
    stop(in);
    CHECK(payloads_in(inbox) == Words{"3", "1"});
    CHECK(postgres.payloads().empty());
}

TEST_CASE_METHOD(Crossing, "a kill between the commit and the delete repeats and loses no row") {
    Postgres postgres;
    postgres.ask(inserting("1") + ';' + inserting("2"));
    {
        const PostgresClient holder = postgres.client();
        holder.ask("BEGIN; SELECT 1 FROM orders FOR SHARE");
        {
            const Process in{from(postgres)};
            await(in, [&] {
                return !postgres.ask("SELECT 1 FROM pg_locks WHERE NOT granted").empty();
            });
        }
        postgres.kill();
    }
    postgres.start();
    REQUIRE(received() == 2);
    REQUIRE(postgres.payloads().size() == 2);
    Words expected{"1", "2"};
    SECTION("the rows are still there") {}
    SECTION("new rows have the same ids and text") {
        postgres.ask("TRUNCATE orders RESTART IDENTITY;" + inserting("1") + ';' + inserting("2"));
        expected = expected + expected;
    }
    once(from(postgres));
    CHECK(payloads_in(inbox) == expected);
    CHECK(postgres.payloads().empty());
}

TEST_CASE_METHOD(Crossing, "the manual's tables, trigger and rights are enough") {
    Postgres postgres;
    postgres.ask("CREATE USER bridge;" + sql_in_manual("CREATE TABLE outbox") +
                 sql_in_manual("CREATE TABLE events"));
    Process in{from(postgres.url("bridge@"), {"--table", "outbox"})};
    // By polling alone, this would outlast the test.
    const PostgresClient application = postgres.client();
    for (const std::string& data : numbers(1, 120)) {
        application.ask(inserting(data, "outbox"));
        await(in, [&] { return std::to_string(received()) == data; });
    }
    stop(in);
    append(numbers(1, 2));
    once(to(postgres.url("bridge@"), {"--table", "events"}));
    CHECK(postgres.ask("SELECT event->'data' FROM events ORDER BY id") == numbers(1, 2));
}

TEST_CASE_METHOD(Crossing, "rows that cannot be deleted stop the bridge and are appended once") {
    Postgres postgres;
    postgres.ask(inserting("1") + "; CREATE USER bridge; GRANT SELECT ON orders TO bridge");
    const Words command = from(postgres.url("bridge@"), postgres.flags());
    check_refusal(run(command), 1, "permission denied");
    CHECK(received() == 0);
    postgres.ask("GRANT DELETE ON orders TO bridge; ALTER TABLE orders ENABLE ROW LEVEL SECURITY;"
                 "CREATE POLICY reading ON orders FOR SELECT USING (true)");
    check_refusal(run(command), 1, "keeps the rows");
    check_refusal(run(command), 1, "keeps the rows");
    CHECK(received() == 1);
}

TEST_CASE_METHOD(Crossing, "one bridge at a time reads a table") {
    Postgres postgres;
    postgres.add_event("1");
    Process first{from(postgres)};
    await(first, [&] { return received() == 1; });
    Process second{Words{BRIDGE_PROGRAM, scratch / "out", "f", "--from", postgres.url()} +
                   postgres.flags()};
    await_warning(second, "another bridge");
    stop(first);
    postgres.add_event("2");
    await(second, [&] { return payloads_in(outbox) == Words{"2"}; });
}

TEST_CASE_METHOD(Crossing, "names and events reach Postgres as text") {
    Postgres postgres;
    const std::string table = R"("a b"."x""; DROP TABLE orders; {0} --")";
    const std::string data = R"("'); DROP TABLE orders; -- \\ $1 {} \u0000")";
    postgres.ask(R"(CREATE SCHEMA "a b"; CREATE TABLE )" + table + " (id bigserial, event json)");
    append({data});
    once(to(postgres.url(), {"--table", table}));
    CHECK(data_in(postgres.ask("SELECT event FROM " + table).at(0)) == data);
    once(from(postgres.url(), {"--table", table}));
    CHECK(payloads_in(inbox) == Words{data});
    CHECK(fails(from(postgres.url(), {"--table", "orders; DROP TABLE orders"})).status != 0);
    CHECK(postgres.payloads().empty());
}

TEST_CASE_METHOD(Crossing, "an event that the table refuses is named, after those before it") {
    Postgres postgres;
    postgres.ask("ALTER TABLE orders ALTER event TYPE jsonb");
    append(numbers(1, 6));
    const std::string id = to_string(append({R"("\u0000")"}).at(0));
    append(numbers(7, 9));
    check_refusal(fails(to(postgres)), 2, "--after " + id);
    CHECK(postgres.payloads() == numbers(1, 6));
    once(to(postgres, {"--after", id}));
    once(from(postgres));
    CHECK(payloads_in(inbox) == numbers(1, 9));
}

TEST_CASE_METHOD(Crossing, "events that were passed over stay so") {
    Postgres postgres;
    once(to(postgres, {"--after", to_string(append(numbers(1, 2)).back())}));
    append(numbers(3, 3));
    CHECK(once(to(postgres)).err.empty());
    CHECK(postgres.payloads() == Words{"3"});
}

TEST_CASE_METHOD(Crossing, "one signal stops a bridge that waits for a lock") {
    Postgres postgres;
    const PostgresClient holder = postgres.client();
    holder.ask("BEGIN; LOCK orders");
    Process in{from(postgres)};
    await(in, [&] { return !postgres.ask("SELECT 1 FROM pg_locks WHERE NOT granted").empty(); });
    in.signal(SIGTERM);
    in.finish();
    // The statement has not reached its time limit.
    CHECK(postgres.ask("SELECT 1 FROM pg_locks WHERE NOT granted").size() == 1);
}

TEST_CASE_METHOD(Crossing, "a constraint that fails at the commit moves no position") {
    Postgres postgres;
    postgres.ask("ALTER TABLE orders ADD data text GENERATED ALWAYS AS (event->>'data') STORED, "
                 "ADD UNIQUE (data) INITIALLY DEFERRED");
    const auto ids = append({"1", "1"});
    check_refusal(fails(to(postgres)), 2, "--after " + to_string(ids[1]));
    CHECK(sent_through() == ids[0]);
}

TEST_CASE_METHOD(Crossing, "a database or a table that is missing or unfit is named") {
    Postgres postgres;
    append(numbers(1, 1));
    postgres.ask("CREATE TABLE other (id bigserial, body json);"
                 "CREATE UNLOGGED TABLE quick (id bigserial, event json);"
                 "CREATE TABLE bare (id bigint, event json);" +
                 inserting("1", "bare"));
    check_refusal(run(from(postgres.url(), {"--table", "bare"})), 2, "no id");
    for (const char* flag : {"--to", "--from"}) {
        const auto outcome = [&](const std::string& url, const std::string& table) {
            return run({BRIDGE_PROGRAM, scratch / "out", "f", flag, url, "--table", table});
        };
        check_refusal(outcome(postgres.url() + "x", "orders"), 1, "postgresx");
        check_refusal(outcome(postgres.url(), "none"), 1, "no table \"none\"");
        check_refusal(outcome(postgres.url(), "other"), 2, "event");
        check_refusal(outcome(postgres.url(), "quick"), 2, "unlogged");
    }
}

TEST_CASE_METHOD(Crossing, "the URL's query goes to libpq, and commits wait for the disk") {
    Postgres postgres;
    postgres.ask("ALTER DATABASE postgres SET synchronous_commit = off;"
                 "ALTER TABLE orders ADD session text DEFAULT "
                 "current_setting('application_name') || current_setting('synchronous_commit')");
    append(numbers(1, 1));
    once(to(fmt::format("postgres:///postgres?host=127.0.0.1&port={}&application_name=a%20",
                        postgres.port()),
            postgres.flags()));
    CHECK(postgres.ask("SELECT session FROM orders") == Words{"a on"});
}

} // namespace feedlog::test
