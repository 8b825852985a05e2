#include "c/calls.hpp"

#include <feedlog/files.hpp>

#include <filesystem>
#include <utility>

namespace feedlog::test {

using namespace std::string_literals;

TEST_CASE_METHOD(OpenedInC, "events go in as JSON and come out as the wire batch") {
    const auto receipt = append(R"([{"type":"a","data":19.990},{"type":"b","data":"é"}])");
    REQUIRE(receipt->count == 2);
    CHECK(receipt->tip == std::string{receipt->ids[1]});

    const auto batch = read();
    REQUIRE(feedlog_close(log, nullptr) == FEEDLOG_OK);
    REQUIRE(batch->count == 2);
    const std::string first{batch->events[0].json, batch->events[0].size};
    const std::string second{batch->events[1].json, batch->events[1].size};
    CHECK(batch->json == '[' + first + ',' + second + ']');
    CHECK(batch->size == first.size() + second.size() + 3);
    CHECK_THAT(first, Contains(R"("data":19.990)") && Contains(receipt->ids[0]));
    CHECK_THAT(second, Contains("é"));
    CHECK(batch->events[0].id == std::string{receipt->ids[0]});
    CHECK(batch->position == std::string{receipt->tip});
    CHECK(batch->gap == nullptr);
}

TEST_CASE_METHOD(OpenedInC, "a producer's retry stores nothing") {
    const auto append_as = [&](std::string_view events) {
        return outcome(feedlog_append_with, log, "f", events.data(), events.size(),
                       R"({"producer":"p","sequence":1})", nullptr, nullptr);
    };
    CHECK(append_as(event_a) == "ok");
    CHECK(append_as(event_a) == "ok");
    CHECK_THAT(append_as(R"({"type":"b"})"), Contains("sequence_conflict: "));
    CHECK(read()->count == 1);
}

TEST_CASE_METHOD(OpenedInC, "an append on a condition names the event that conflicts") {
    const std::string_view booking = R"({"type":"booked","subject":"seat-1"})";
    char* conflict = nullptr;
    const auto book = [&](const char* options) {
        return outcome(feedlog_append_with, log, "f", booking.data(), booking.size(), options,
                       nullptr, &conflict);
    };
    append(event_a);
    CHECK(book(R"({"ifNoneAfter":"0-0","ifSubject":"seat-1"})") == "ok");
    CHECK_THAT(book(R"({"ifSubject":"seat-1"})"), Contains("invalid_argument: "));
    CHECK_THAT(book(R"({"ifNoneAfter":"0-0","ifSubject":["seat-2","seat-1"]})"),
               Contains("condition_failed: "));
    REQUIRE(conflict != nullptr);
    const auto batch = read();
    CHECK(batch->count == 2);
    CHECK(std::string{conflict} == batch->position);
    feedlog_free(conflict);
}

TEST_CASE_METHOD(OpenedInC, "a reader that is further than a backup is rewound by it") {
    const auto shared = append(event_a);
    backup(Log::open(path), scratch / "backup");
    const auto seen = append(event_a);
    feedlog_close(std::exchange(log, open(scratch / "backup", nullptr)), nullptr);
    CHECK(read(seen->tip)->rewound == std::string{shared->tip});
    CHECK(read(shared->tip)->rewound == nullptr);
}

TEST_CASE_METHOD(OpenedInC, "a read takes a position and a filter and a limit") {
    const auto receipt = append(R"({"type":"a"} {"type":"b"} {"type":"a"} {"type":"b"})");
    CHECK(read("")->count == 4);
    CHECK(read(receipt->ids[0])->count == 3);
    CHECK(read(nullptr, nullptr, 1)->position == std::string{receipt->ids[0]});
    CHECK(read(nullptr, nullptr, SIZE_MAX)->count == 4);

    const auto filtered = read(nullptr, R"({"exact":{"type":"a"}})");
    CHECK(filtered->count == 2);
    CHECK(filtered->position == std::string{receipt->tip});

    const auto waited = read("$", nullptr, 1, 5);
    CHECK(waited->json == "[]"s);
    CHECK(waited->position == std::string{receipt->tip});

    const char* const greatest = "18446744073709551615-18446744073709551615";
    CHECK(read(greatest)->position == std::string{greatest});
}

TEST_CASE_METHOD(OpenedInC, "settings apply and a reader that they overtake gets the gap") {
    CHECK(outcome(feedlog_configure, log, "f", R"({"maxEvents":1,"dedupWindow":"1h"})") == "ok");
    const auto receipt = append(R"({"type":"a"} {"type":"b"} {"type":"c","id":"x"})");
    CHECK(read(receipt->ids[0])->gap == std::string{receipt->ids[1]});
    CHECK(append(R"({"type":"c","id":"x"})")->duplicates == 1);

    char* json = nullptr;
    CHECK(outcome(feedlog_settings, log, "f", &json) == "ok");
    const std::string settings = taken(json);
    CHECK_THAT(settings, Contains(R"("maxEvents":1)"));
    CHECK(outcome(feedlog_configure, log, "f", settings.c_str()) == "ok");
    CHECK_THAT(info("f"), Contains(R"("count":1)") && Contains(settings));
    CHECK_THAT(info(nullptr), Contains(R"("durability":"process")"));

    CHECK(outcome(feedlog_patch_settings, log, "f", R"({"maxEvents":null})") == "ok");
    CHECK_THAT(info("f"), Contains(R"("maxEvents":null)") && Contains(R"("dedupWindow":"1h")"));
}

TEST_CASE_METHOD(OpenedInC, "feeds are listed in pages") {
    const auto page = [&](const char* after, std::size_t limit) {
        char* json = nullptr;
        REQUIRE(outcome(feedlog_feeds, log, after, limit, &json) == "ok");
        return taken(json);
    };
    CHECK(page(nullptr, 1) == "[]");
    for (const char* name : {"c", "a", "b"}) {
        CHECK(outcome(feedlog_create, log, name) == "ok");
    }
    CHECK(page(nullptr, 2) == '[' + info("a") + ',' + info("b") + ']');
    CHECK(page("b", SIZE_MAX) == '[' + info("c") + ']');
}

TEST_CASE_METHOD(OpenedInC, "an append on a condition names the tip when it fails") {
    CHECK(try_append(event_a, "0-0") == "ok");
    const std::string tip = read()->position;
    CHECK(try_append(event_a, "0-0") == "condition_failed: the tip is " + tip + ", not 0-0");
    CHECK(try_append(event_a, tip.c_str()) == "ok");
    CHECK(read()->count == 2);
}

TEST_CASE_METHOD(OpenedInC, "a cursor moves by compare-and-set and with an append or not at all") {
    const auto input = append(R"({"type":"a"} {"type":"b"})");
    std::uint64_t version = 7;
    const auto load = [&] {
        char* position = nullptr;
        REQUIRE(outcome(feedlog_cursor_load, log, "f", "me", &position, &version) == "ok");
        return taken(position);
    };
    const auto both = [&](std::string_view events, const char* position, std::uint64_t* expected,
                          feedlog_receipt** receipt = nullptr) {
        return outcome(feedlog_append_and_advance, log, "out", events.data(), events.size(), "f",
                       "me", position, expected, receipt);
    };
    CHECK(load().empty());
    CHECK(version == 0);
    CHECK(outcome(feedlog_cursor_advance, log, "f", "me", input->ids[0], &version) == "ok");
    const std::uint64_t first = version;

    std::uint64_t stale = 0;
    CHECK_THAT(outcome(feedlog_cursor_advance, log, "f", "me", input->tip, &stale),
               StartsWith("condition_failed"));
    CHECK_THAT(both(event_a, input->tip, &stale), StartsWith("condition_failed"));
    CHECK_THAT(both("{}", input->tip, &version), StartsWith("invalid_event"));
    CHECK_THAT(both(event_a, "9999999999999-0", &version), StartsWith("conflict"));
    CHECK(stale == 0);
    CHECK(load() == input->ids[0]);
    CHECK(version == first);

    feedlog_receipt* made = nullptr;
    CHECK(both(event_a, input->tip, &version, &made) == "ok");
    const Owned<feedlog_receipt> receipt{made};
    CHECK(version != first);
    CHECK_THAT(info("out"), Contains(R"("count":1)") && Contains(receipt->ids[0]));
    CHECK(load() == input->tip);
    CHECK(both("[]", "", &version) == "ok");
    CHECK(load().empty());
}

TEST_CASE_METHOD(OpenedInC, "each option of opening takes effect") {
    feedlog_close(log, nullptr);
    const auto threads = [] {
        return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
    };
    const auto before = threads();
    log = open(path, R"({"access":"write","source":"/shop","maxEventBytes":64,"upkeep":false,
                         "maxFileBytes":262144,"durability":null})");
    CHECK(threads() <= before);
    append(event_a);
    CHECK_THAT(read()->json, Contains(R"("source":"/shop")"));
    CHECK_THAT(try_append(R"({"type":")" + std::string(64, 'a') + "\"}"), StartsWith("too_large"));
    std::string many;
    while (many.size() < 262144) {
        many += event_a;
    }
    CHECK_THAT(try_append(many), StartsWith("no_space"));

    feedlog_close(log, nullptr);
    log = open(path, R"({"access":"read"})");
    CHECK_THAT(try_append(event_a), StartsWith("read_only"));
}

TEST_CASE_METHOD(OpenedInC, "opening is refused with the cause and makes no file") {
    const std::string missing = scratch / "missing";
    write_file(scratch / "text", "hello");
    const auto refusal = [&](const std::string& file, const char* options) {
        feedlog_log other = 7;
        const std::string result = outcome(feedlog_open, file.c_str(), options, &other);
        CHECK(other == 0);
        return result;
    };
    CHECK_THAT(refusal(missing, R"({"access":"read"})"), StartsWith("not_found"));
    CHECK_THAT(refusal(scratch / "text", nullptr), StartsWith("unsupported_format"));
    CHECK_THAT(refusal(path, R"({"durability":"disk"})"), StartsWith("busy"));
    CHECK_THAT(refusal(scratch.path(), nullptr), StartsWith("io"));
    for (const auto& [options, cause] : std::initializer_list<std::pair<const char*, const char*>>{
             {"", "JSON object"},
             {"[]", "JSON object"},
             {R"({"acess":"read"})", "\"acess\" is unknown"},
             {R"({"access":1})", R"("create" or "write" or "read")"},
             {R"({"maxEventBytes":0})", "above 0"},
             {R"({"maxFileBytes":-1})", "above 0"},
             {R"({"maxFileBytes":1})", "256"},
             {R"({"source":1})", "a string"},
             {R"({"upkeep":"no"})", "true or false"}}) {
        CHECK_THAT(refusal(missing, options), StartsWith("invalid_argument") && Contains(cause));
    }
    CHECK_FALSE(std::filesystem::exists(missing));
}

TEST_CASE_METHOD(OpenedInC, "bad input has a code and a message and changes nothing") {
    CHECK_THAT(await(nullptr), StartsWith("not_found") && Contains("\"f\""));
    append(event_a);
    CHECK_THAT(try_append(R"([{"type":"a"},{}])"), StartsWith("invalid_event") && Contains("type"));
    CHECK_THAT(try_append("{\"type\":\"a\"}\0{\"type\":\"b\"}"s), StartsWith("invalid_event"));
    const auto bad = [](const std::string& cause) {
        return [=](const std::string& result) {
            CHECK_THAT(result, StartsWith("invalid_argument") && Contains(cause));
        };
    };
    feedlog_batch* batch = nullptr;
    bad("size")(try_append(""));
    bad("size")(outcome(feedlog_append, log, "f", "[]", SIZE_MAX, nullptr, nullptr));
    bad("soon")(try_append(event_a, "soon"));
    bad("soon")(await("soon"));
    bad("filter")(outcome(feedlog_read, log, "f", "", "{", 1U, 0, 0U, &batch));
    bad("limit")(outcome(feedlog_read, log, "f", "", nullptr, 0U, 0, 0U, &batch));
    bad("wait")(outcome(feedlog_read, log, "f", "", nullptr, 1U, -1, 0U, &batch));
    bad("maxEvent")(outcome(feedlog_configure, log, "f", R"({"maxEvent":1})"));
    bad("name")(outcome(feedlog_create, log, "\xFF"));
    CHECK(read()->count == 1);
}

TEST_CASE("each code has its name and the library has its version") {
#define NAMED(code)                                                                                \
    std::pair {                                                                                    \
        int{FEEDLOG_##code}, std::string {                                                         \
            #code                                                                                  \
        }                                                                                          \
    }
    int number = 0;
    for (auto [code, name] : {NAMED(OK),
                              NAMED(CONDITION_FAILED),
                              NAMED(CANCELLED),
                              NAMED(MISUSE),
                              NAMED(INVALID_ARGUMENT),
                              NAMED(INVALID_EVENT),
                              NAMED(TOO_LARGE),
                              NAMED(NOT_FOUND),
                              NAMED(CONFLICT),
                              NAMED(READ_ONLY),
                              NAMED(BUSY),
                              NAMED(NO_SPACE),
                              NAMED(UNSUPPORTED_FORMAT),
                              NAMED(DAMAGED),
                              NAMED(IO),
                              NAMED(OUTCOME_UNKNOWN),
                              NAMED(NO_MEMORY),
                              NAMED(INTERNAL),
                              NAMED(SEQUENCE_CONFLICT),
                              NAMED(END)}) {
        CHECK(code == number++);
        std::ranges::transform(name, name.begin(), ::tolower);
        CHECK(feedlog_code_name(code) == name);
    }
    CHECK(feedlog_code_name(number) == "unknown"s);
    CHECK(feedlog_code_name(-1) == "unknown"s);
    CHECK_THAT(feedlog_version(), Matches(R"([0-9]+\.[0-9]+\.[0-9]+)"));
}

} // namespace feedlog::test
