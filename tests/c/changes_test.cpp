#include "c/calls.hpp"
#include "support/sample_log.hpp"

#include <array>
#include <future>

namespace feedlog::test {

TEST_CASE_METHOD(OpenedInC, "appends that do not wait commit in order and report each outcome",
                 "[threads]") {
    using Promise = std::promise<std::string>;
    const feedlog_appended keep = [](void* promise, int code, feedlog_receipt* receipt,
                                     char* conflict, char* message) {
        const Owned<feedlog_receipt> owner{receipt};
        feedlog_free(message);
        Promise{std::move(*static_cast<Promise*>(promise))}.set_value(
            code == FEEDLOG_OK ? receipt->tip : "conflict " + taken(conflict));
    };
    const auto start = [&](std::string_view event, const char* options, Promise& promise) {
        return outcome(feedlog_append_async, log, "f", event.data(), event.size(), options, keep,
                       &promise);
    };
    std::array<Promise, 4> promises;
    auto first = promises[0].get_future();
    auto second = promises[1].get_future();
    auto refused = promises[2].get_future();
    REQUIRE(start(event_a, nullptr, promises[0]) == "ok");
    REQUIRE(start(event_a, nullptr, promises[1]) == "ok");
    REQUIRE(start(event_a, R"({"ifNoneAfter":"0-0"})", promises[2]) == "ok");
    CHECK_THAT(start("{}", nullptr, promises[3]), Contains("invalid_event"));

    const std::string refusal = refused.get();
    const auto batch = read();
    REQUIRE(batch->count == 2);
    CHECK(first.get() == batch->events[0].id);
    CHECK(second.get() == batch->events[1].id);
    CHECK(refusal == "conflict " + std::string{batch->events[0].id});
}

TEST_CASE_METHOD(OpenedInC, "a transaction makes all its changes or names the one that failed") {
    const std::string id = append(event_a)->tip;
    char* conflict = nullptr;
    const auto commit = [&](const std::string& condition, int version) {
        const std::string request =
            R"({"append":[{"feed":"g","events":{"type":"b"}},{"feed":"f","events":{"type":"c"})" +
            condition + R"(}],"advance":[{"feed":"f","cursor":"n","position":")" + id +
            R"(","version":)" + std::to_string(version) + "}]}";
        char* json = nullptr;
        const auto result =
            outcome(feedlog_commit, log, request.data(), request.size(), &json, &conflict);
        return json == nullptr ? result : taken(json);
    };
    CHECK_THAT(commit(R"(,"ifNoneAfter":"0-0")", 0), Contains("condition_failed: in append[1]"));
    CHECK(taken(conflict) == id);
    CHECK_THAT(commit("", 7), Contains("condition_failed") && Contains("version 7"));
    CHECK(conflict == nullptr);
    CHECK(read()->count == 1);

    CHECK_THAT(commit("", 0), Contains(R"("position":")" + id));
    CHECK(read()->count == 2);
    CHECK_THAT(info("g"), Contains(R"("count":1)"));
}

TEST_CASE_METHOD(OpenedInC, "a scheduled request is listed until it is cancelled or due") {
    const auto schedule = [&](const char* options) {
        char* json = nullptr;
        const auto result =
            outcome(feedlog_schedule, log, "f", event_a.data(), event_a.size(), options, &json);
        return json == nullptr ? result : taken(json);
    };
    CHECK_THAT(schedule(nullptr), Contains("invalid_argument"));
    const std::string pending = schedule(R"({"in":"1h","key":"k"})");
    char* page = nullptr;
    REQUIRE(outcome(feedlog_scheduled, log, "f", nullptr, &page) == "ok");
    CHECK(taken(page) == R"({"scheduled":[)" + pending + R"(],"next":null})");
    for (const std::uint64_t expected : {1U, 0U}) {
        std::uint64_t removed = 9;
        CHECK(outcome(feedlog_cancel_scheduled, log, "f", "k", &removed) == "ok");
        CHECK(removed == expected);
    }
    schedule(R"({"at":"2001-01-01T00:00:00Z"})");
    CHECK(read(nullptr, nullptr, 9, INT64_MAX)->count == 1);
}

TEST_CASE_METHOD(OpenedInC, "an erased event is in neither the file nor its backup") {
    append(R"({"type":"a","subject":"ann","data":"ann@example.test"}{"type":"b"})");
    std::uint64_t removed = 0;
    CHECK_THAT(outcome(feedlog_erase, log, "f", "{}", 0U, &removed), Contains("give one of"));
    REQUIRE(outcome(feedlog_erase, log, "f", R"({"subject":"ann"})", 0U, &removed) == "ok");
    CHECK(removed == 1);

    const std::string copy = scratch / "copy";
    REQUIRE(outcome(feedlog_backup, log, copy.c_str(), 0U) == "ok");
    CHECK_THAT(outcome(feedlog_backup, log, copy.c_str(), 0U), Contains("conflict"));
    for (const std::string& file : {path, copy}) {
        CHECK(read_file(file).find("ann@") == std::string::npos);
        char* json = nullptr;
        REQUIRE(outcome(feedlog_verify, file.c_str(), 0U, &json) == "ok");
        CHECK_THAT(taken(json), Contains(R"("sound":true,"feeds":1,"events":1)"));
    }

    REQUIRE(outcome(feedlog_drop, log, "f", &removed) == "ok");
    CHECK(removed == 1);
    REQUIRE(outcome(feedlog_drop, log, "f", &removed) == "ok");
    CHECK(removed == 0);
}

} // namespace feedlog::test
