#include "bridge/crossing.hpp"

#include <iterator>
#include <sstream>

namespace feedlog::test {

TEST_CASE_METHOD(Crossing, "events go to Redis in the PHP library's layout and with their ids") {
    const Redis redis;
    outbox.append(Drafts::parse(
        R"({"id":"5-1","type":"a","source":"/s","time":"2026-01-01T00:00:00Z"}
           {"id":"6-0","type":"b","source":"/s","time":"2026-01-01T00:00:00Z","subject":"x","n":1,
            "datacontenttype":"application/json","dataschema":"urn:d","data":{"a":1.50}})",
        {.keep_ids = true}));
    once(to(redis.url()));
    CHECK(redis.ask({"XRANGE", Redis::key, "-", "+"}) ==
          Words{"5-1", "type", "a", "source", "/s", "subject", "", "datacontenttype", "",
                "dataschema", "", "time", "2026-01-01T00:00:00Z", "data", "null", "extensions",
                "[]"} +
              Words{"6-0", "type", "b", "source", "/s", "subject", "x", "datacontenttype",
                    "application/json", "dataschema", "urn:d", "time", "2026-01-01T00:00:00Z",
                    "data", R"({"a":1.50})", "extensions", R"({"n":1})"});
}

TEST_CASE_METHOD(Crossing, "entries come from Redis in the PHP library's layout or are wrapped") {
    const Redis redis;
    const std::string key = "feed:a%3Ab";
    const RedisClient client = redis.client();
    client.ask({"SELECT", "3"});
    client.ask({"XADD", key, "1000-0", "type", "a", "source", "/s", "subject", "", "dataschema", "",
                "time", "", "data", "null", "extensions", R"({"url":"a\/b","ok":true,"no":null})"});
    client.ask({"XADD", key, "2000-0", "type", "a", "data", R"(1,"subject":"forged")", "extensions",
                "[]"});
    client.ask({"XADD", key, "3000-0", "type", "a", "data", "1", "extensions", R"({"f":1.5})"});
    client.ask({"XADD", key, "4000-0", "n", "1", "n", "\xff"});
    const Words command =
        from(fmt::format("redis://127.0.0.1:{}/{}", redis.port(), key), {"--database", "3"});
    check_refusal(fails(command), 2, "the entry 2000-0");
    once(command + Words{"--type", "raw"});
    CHECK(events_in(inbox).at(0).json() ==
          R"({"id":"1000-0","specversion":"1.0","time":"1970-01-01T00:00:01.000Z","type":"a",)"
          R"("source":"/s","url":"a/b","ok":true})");
    CHECK(payloads_in(inbox, Id{1000, 0}) ==
          Words{R"({"type":"a","data":"1,\"subject\":\"forged\"","extensions":"[]"})",
                R"({"type":"a","data":"1","extensions":"{\"f\":1.5}"})",
                R"({"n":"1","n":{"base64":"/w=="}})"});
}

TEST_CASE_METHOD(Crossing, "a stream that is imported while it is written ends up identical") {
    Redis redis;
    std::vector<Id> ids{Id::parse(redis.add_event("1"))};
    std::optional<Process> in{from(redis.url())};
    const RedisClient client = redis.client();
    for (int number = 2; number <= 6000; ++number) {
        ids.push_back(Id::parse(client.ask(Redis::adding(std::to_string(number))).at(0)));
        if (number % 2000 == 1000) {
            await(*in, [&] { return received() > ids.size() - 1000; });
            in.emplace(from(redis.url()));
        }
    }
    await(*in, [&] { return received() == ids.size(); });
    CHECK(read_ids(inbox) == ids);
    CHECK(payloads_in(inbox) == redis.payloads());
    CHECK(payloads_in(inbox, ids[3999]) == numbers(4001, 6000));
}

TEST_CASE_METHOD(Crossing, "cursors come along until their consumers have come over") {
    const Redis redis;
    for (const char* id : {"1-0", "2-0", "3-0"}) {
        redis.ask(Redis::adding("0", id));
    }
    const auto set = [&](const std::string& name, const std::string& id) {
        redis.ask({"SET", "feed:orders:cursor:" + name, id});
    };
    const auto positions = [&] {
        std::map<std::string, std::string> all;
        for (const Cursor& cursor : in_log.cursors().list(inbox.key())) {
            all[cursor.name] = to_string(cursor.position);
        }
        return all;
    };
    for (const char* name : {"a%3Ab%253A", "moved", "retired"}) {
        set(name, "2-0");
    }
    set("ahead", "9-0");
    set("odd", "soon");
    redis.ask({"SET", "feed:orders2:cursor:other", "1-0"});
    CHECK_THAT(once(from(redis.url())).err, Contains("cursor:odd\" is left out"));
    using Positions = decltype(positions());
    CHECK(positions() ==
          Positions{{"a:b%3A", "2-0"}, {"ahead", "3-0"}, {"moved", "2-0"}, {"retired", "2-0"}});

    in_log.cursors().save(inbox.key(), "moved", Id{1, 0}, {});
    in_log.cursors().remove(inbox.key(), "retired");
    set("a%3Ab%253A", "1-0");
    set("moved", "3-0");
    once(from(redis.url()));
    CHECK(positions() == Positions{{"a:b%3A", "1-0"}, {"ahead", "3-0"}, {"moved", "1-0"}});

    inbox.drop();
    once(from(redis.url()));
    CHECK(positions().size() == 4);
}

TEST_CASE_METHOD(Crossing,
                 "a position that Redis had trimmed before the import gets the gap signal") {
    Redis redis;
    for (const char* id : {"1-0", "2-0", "3-0"}) {
        redis.ask(Redis::adding("0", id));
    }
    redis.keep_newest(1);
    once(from(redis.url()));
    CHECK(inbox.read({.after = Id{1, 0}}).gap());
    CHECK_FALSE(inbox.read().gap());
}

TEST_CASE_METHOD(Crossing,
                 "a stream with another writer is refused so that no event is passed over") {
    const Redis redis;
    outbox.append(events_with_ids({{1, 0}}));
    Process out{to(redis.url())};
    await(out, [&] { return sent_through() == outbox.tip(); });
    const std::string theirs = GENERATE("2-0", "3-0", "9-0");
    redis.ask(Redis::adding(R"("theirs")", theirs));
    outbox.append(events_with_ids({{2, 0}, {10, 0}}));
    check_refusal(out.finish(), 2, theirs + ", is not an event of the feed");
    CHECK(redis.ask({"XLEN", Redis::key}) == Words{"2"});
    once(to(redis.url(), {"--after", theirs}));
    CHECK(redis.ask({"XLEN", Redis::key}) == Words{"3"});
}

TEST_CASE_METHOD(Crossing, "a deleted entry and a trim of entries that were read are no gap") {
    const Redis redis;
    const auto add = [&](int first, int last) {
        for (const std::string& number : numbers(first, last)) {
            redis.ask(Redis::adding(number, number + "-0"));
        }
    };
    const Words command = from(redis.url(), {"--on-gap", "stop"});
    add(1, 3);
    once(command);
    add(4, 6);
    const std::string deleted = GENERATE("2", "3", "4", "5", "6");
    redis.ask({"XDEL", Redis::key, deleted + "-0"});
    SECTION("the trim takes only what was read") {
        redis.ask({"XTRIM", Redis::key, "MINID", "4"});
        CHECK(once(command).err.empty());
        Words expected = numbers(4, 6);
        std::erase(expected, deleted);
        CHECK(payloads_in(inbox, Id{3, 0}) == expected);
        CHECK_FALSE(inbox.read({.after = Id{3, 0}}).gap());
    }
    SECTION("it takes an unread entry too") {
        redis.ask({"XTRIM", Redis::key, "MINID", "6"});
        check_refusal(fails(command), 1, "after 3-0 unread");
    }
}

TEST_CASE_METHOD(Crossing, "a gap that Redis cannot confirm is reported as possible") {
    const Redis redis;
    for (const std::string& number : numbers(1, 15)) {
        redis.ask(Redis::adding(number, number + "-0"));
        if (number == "10") {
            once(from(redis.url()));
        }
    }
    SECTION("several unread entries are deleted") {
        redis.ask({"XDEL", Redis::key, "3-0", "13-0", "14-0"});
        redis.ask({"XTRIM", Redis::key, "MINID", "11"});
        CHECK_THAT(once(from(redis.url())).err, Contains("may have removed"));
        CHECK(payloads_in(inbox, Id{10, 0}) == Words{"11", "12", "15"});
    }
    SECTION("none is deleted") {
        redis.ask({"XTRIM", Redis::key, "MINID", "12"});
        CHECK_THAT(once(from(redis.url())).err, Contains("has removed"));
    }
}

TEST_CASE_METHOD(Crossing, "a deleted entry that the bridge has passed is no gap after a trim") {
    const Redis redis;
    for (const std::string& number : numbers(1, 3)) {
        redis.ask(Redis::adding(number, number + "-0"));
    }
    redis.ask({"XADD", Redis::key, "4-0", "n", "1"});
    redis.ask({"XDEL", Redis::key, "2-0"});
    check_refusal(fails(from(redis.url())), 2, "the entry 4-0");
    redis.ask({"XTRIM", Redis::key, "MINID", "4"});
    CHECK(once(from(redis.url(), {"--on-gap", "stop", "--type", "raw"})).err.empty());
    CHECK(read_ids(inbox) == std::vector<Id>{{1, 0}, {3, 0}, {4, 0}});
}

TEST_CASE_METHOD(Crossing, "the ACL rights in the manual are enough and each is needed") {
    const Redis redis;
    const std::string user = GENERATE("bridge-out", "bridge-in");
    const std::string page = read_file(BRIDGE_PAGE);
    const std::size_t start = page.find("ACL SETUSER " + user);
    REQUIRE(start != std::string::npos);
    std::istringstream line{page.substr(start, page.find('\n', start) - start)};
    const Words rules{std::istream_iterator<std::string>{line}, {}};

    const RedisClient client = redis.client();
    client.ask({"SELECT", "1"});
    client.ask({"SET", "feed:orders:cursor:mailer", "1-0"});
    client.ask(Redis::adding("1", "1-0"));
    outbox.append(events_with_ids({{2, 0}}));
    const bool is_out = user == "bridge-out";
    const std::string url = redis.url(user + ":secret@");
    const Words command =
        (is_out ? to(url, {"--after", "1-0"}) : from(url)) + Words{"--database", "1"};
    const auto run_with = [&](const Words& setting) {
        client.ask({"ACL", "DELUSER", user});
        client.ask(setting);
        return fails(command);
    };
    for (const std::string& rule : rules) {
        if (rule.starts_with('+') || rule.find('~') != std::string::npos) {
            INFO("without " << rule);
            Words fewer = rules;
            std::erase(fewer, rule);
            CHECK(run_with(fewer).status == 1);
        }
    }
    const Outcome outcome = run_with(rules);
    CHECK(outcome.err.empty());
    CHECK(outcome.status == 0);
    if (is_out) {
        CHECK(client.ask({"XLEN", Redis::key}) == Words{"2"});
    } else {
        CHECK(payloads_in(inbox) == Words{"1"});
        CHECK(in_log.cursors().load(inbox.key(), "mailer"));
    }
}

TEST_CASE_METHOD(Crossing, "an entry from the future holds up none before it") {
    const Redis redis;
    redis.ask(Redis::adding("1", "1-0"));
    redis.ask(Redis::adding("2", "999999999999999-0"));
    check_refusal(run(from(redis.url())), 2, "past the year 9999");
    CHECK(payloads_in(inbox) == Words{"1"});
}

TEST_CASE_METHOD(Crossing, "an import stops at a feed that has other events") {
    const Redis redis;
    redis.ask(Redis::adding("1", "5-0"));
    inbox.append({.type = "local"});
    check_refusal(run(from(redis.url())), 2, "5-0 is not above the tip");
}

TEST_CASE_METHOD(Crossing, "a key that holds no stream is named") {
    const Redis redis;
    append(numbers(1, 1));
    check_refusal(fails(from(redis.url())), 1, "no stream with the key \"feed:orders\"");
    redis.ask({"SET", Redis::key, "text"});
    check_refusal(run(from(redis.url())), 1, "Name the key of a stream");
    check_refusal(run(to(redis.url())), 1, "Name the key of a stream");
}

TEST_CASE_METHOD(Crossing, "the manual's steps move a feed and its consumer out of Redis") {
    Redis redis;
    const std::string page = read_file(GROWING_PAGE);
    std::vector<Words> steps;
    const std::filesystem::path programs = std::filesystem::path{BRIDGE_PROGRAM}.parent_path();
    for (std::size_t at = page.find("## Moving from Redis");
         (at = page.find("```sh\n", at)) != std::string::npos;) {
        at = page.find('\n', at);
        steps.push_back({"env", "-C", scratch.path(),
                         fmt::format("REDIS=redis://127.0.0.1:{}", redis.port()), "bash", "-ec",
                         R"(PATH=$0:$PATH; eval "exec $1")", programs,
                         page.substr(at + 1, page.find("```", at) - at - 1)});
    }
    REQUIRE(steps.size() == 6);
    write_file(scratch / "send-mail", "#!/bin/sh\njq .data >> handled\n");
    std::filesystem::permissions(scratch / "send-mail", std::filesystem::perms::owner_all);
    const auto does = [](const Words& step) {
        const Outcome outcome = run(step);
        INFO(outcome.err);
        REQUIRE(outcome.status == 0);
        return outcome.out;
    };

    redis.ask({"SET", "feed:orders:cursor:mailer", redis.add_event("1")});
    Process importer{steps[0]};
    redis.ask({"SET", "feed:orders:cursor:mailer", redis.add_event("2")});
    redis.add_event("3");
    await(importer, [&] { return run(steps[1]).out.find("mailer") != std::string::npos; });
    stop(importer);
    redis.add_event("4");
    does(steps[2]);
    does(steps[3]);
    CHECK(read_file(scratch / "handled") == "3\n4\n");
    CHECK(run(steps[4], R"({"type":"t","data":5})").status == 0);
    Process way_back{steps[5]};
    await(way_back, [&] { return redis.payloads() == numbers(1, 5); });
    does(steps[3]);
    CHECK(read_file(scratch / "handled") == "3\n4\n5\n");
}

} // namespace feedlog::test
