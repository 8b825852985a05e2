#include "c/calls.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <future>

namespace feedlog::test {
namespace {

struct WithReaders : OpenedInC {
    feedlog_reader range(const char* options) const {
        feedlog_reader reader = 0;
        REQUIRE(outcome(feedlog_range_open, log, "f", options, &reader) == "ok");
        return reader;
    }

    /// `open_reader` is feedlog_consumer_open or feedlog_worker_open.
    feedlog_reader named(auto open_reader, const char* options = R"({"follow":false})") const {
        feedlog_reader reader = 0;
        REQUIRE(outcome(open_reader, log, "f", "n", options, &reader) == "ok");
        return reader;
    }

    std::string group(const char* action, const std::string& request = "{}") const {
        char* json = nullptr;
        const std::string result =
            outcome(feedlog_group, log, "f", "n", action, request.c_str(), 0U, &json);
        return json == nullptr ? result : taken(json);
    }

    /// The types of the next batch's events, "gap", or the failure.
    static std::string next(feedlog_reader reader, std::int64_t wait_ms = INT64_MAX) {
        feedlog_batch* batch = nullptr;
        const std::string result = outcome(feedlog_next, reader, wait_ms, &batch);
        const Owned<feedlog_batch> owner{batch};
        if (batch == nullptr) {
            return result.substr(0, result.find(':'));
        }
        std::string types = batch->gap == nullptr ? "" : "gap";
        for (std::size_t index = 0; index < batch->count; ++index) {
            const std::string_view json{batch->events[index].json, batch->events[index].size};
            types += json.at(json.find(R"("type":")") + 8);
        }
        return types;
    }

    static void close(feedlog_reader reader) {
        REQUIRE(outcome(feedlog_reader_close, reader) == "ok");
    }

    void append_abc() const {
        append(R"({"type":"a","subject":"1"}{"type":"b","subject":"2"}{"type":"c","subject":"1"})");
    }
};

} // namespace

TEST_CASE_METHOD(WithReaders, "a range gives its events and then ends", "[threads]") {
    append_abc();
    const auto [options, types] = GENERATE(table<const char*, std::string>(
        {{nullptr, "abc"},
         {R"({"subject":"1"})", "ac"},
         {R"({"type":["b","c"],"limit":1})", "b"},
         {R"({"last":2,"after":""})", "bc"},
         {R"({"filter":{"exact":{"type":"c"}},"since":"2001-01-01T00:00:00Z"})", "c"}}));
    const auto reader = range(options);
    CHECK(next(reader) == types);
    CHECK(next(reader) == "end");
    CHECK(next(reader) == "end");
    close(reader);
    CHECK(next(reader) == "misuse");
}

TEST_CASE_METHOD(WithReaders, "a reader's bad options are refused by name") {
    feedlog_reader reader = 1;
    CHECK_THAT(outcome(feedlog_range_open, log, "f", R"({"subjects":"a"})", &reader),
               Contains("invalid_argument") && Contains("subjects"));
    CHECK_THAT(outcome(feedlog_range_open, log, "f", R"({"subject":[]})", &reader),
               Contains("one or more"));
    CHECK_THAT(outcome(feedlog_consumer_open, log, "f", "n", R"({"start":"end"})", &reader),
               Contains("oldest"));
    CHECK_THAT(outcome(feedlog_worker_open, log, "f", "n", R"({"lease":5})", &reader),
               Contains("lease"));
    CHECK(reader == 0);
}

TEST_CASE_METHOD(WithReaders, "a consumer's cursor passes an event once the next is asked for",
                 "[threads]") {
    append_abc();
    auto reader = named(feedlog_consumer_open);
    CHECK(next(reader) == "a");
    CHECK(next(reader) == "b");
    CHECK_THAT(outcome(feedlog_fail, reader, "no", 0), Contains("misuse"));
    close(reader);

    reader = named(feedlog_consumer_open, R"({"follow":false,"chunks":true})");
    CHECK(next(reader) == "bc");
    CHECK(next(reader) == "end");
    close(reader);

    reader = named(feedlog_consumer_open);
    CHECK(next(reader) == "end");
    close(reader);
}

TEST_CASE_METHOD(WithReaders, "a consumer passes a gap only if it is asked for more") {
    append_abc();
    auto reader = named(feedlog_consumer_open);
    CHECK(next(reader) == "a");
    close(reader);
    std::uint64_t removed = 0;
    REQUIRE(outcome(feedlog_trim, log, "f", R"({"keep":1})", &removed) == "ok");
    CHECK(removed == 2);

    reader = named(feedlog_consumer_open);
    CHECK(next(reader) == "gap");
    close(reader);
    reader = named(feedlog_consumer_open, R"({"chunks":true})");
    CHECK(next(reader) == "gap");
    CHECK(next(reader) == "c");
    close(reader);
}

TEST_CASE_METHOD(WithReaders, "a reader calls back when an event comes or its log is closed",
                 "[threads]") {
    const auto reader = named(feedlog_consumer_open, nullptr);
    const auto set = [](void* promise) { static_cast<std::promise<void>*>(promise)->set_value(); };
    std::promise<void> appended;
    std::promise<void> closed;

    CHECK(next(reader, 0) == "ok");
    REQUIRE(outcome(feedlog_notify, reader, +set, &appended) == "ok");
    append(event_a);
    appended.get_future().wait();
    CHECK(next(reader, 0) == "a");

    CHECK(next(reader, 0) == "ok");
    const int descriptor = ::eventfd(0, EFD_CLOEXEC);
    CHECK_THAT(outcome(feedlog_notify_eventfd, reader, -1), StartsWith("invalid_argument"));
    REQUIRE(outcome(feedlog_notify_eventfd, reader, descriptor) == "ok");
    append(event_a);
    eventfd_t count = 0;
    ::eventfd_read(descriptor, &count);
    ::close(descriptor);
    CHECK(next(reader, 0) == "a");

    CHECK(next(reader, 0) == "ok");
    REQUIRE(outcome(feedlog_notify, reader, +set, &closed) == "ok");
    REQUIRE(outcome(feedlog_close, log) == "ok");
    closed.get_future().wait();
    CHECK(next(reader, 0) == "cancelled");
    close(reader);
}

TEST_CASE_METHOD(WithReaders, "closing a reader ends a wait in another thread", "[threads]") {
    append(event_a);
    const auto reader = range(R"({"follow":true})");
    CHECK(next(reader) == "a");
    auto waiting = std::async(std::launch::async, [&] { return next(reader); });
    close(reader);
    const std::string end = waiting.get();
    CHECK((end == "cancelled" || end == "misuse"));
}

TEST_CASE_METHOD(WithReaders, "a worker acks and parks and gives back what it has not handled",
                 "[threads]") {
    append_abc();
    auto reader = named(feedlog_worker_open);
    CHECK(next(reader) == "not_found");
    close(reader);

    group("configure", R"({"maxAttempts":1})");
    reader = named(feedlog_worker_open);
    CHECK(next(reader) == "a");
    CHECK(next(reader) == "b");
    CHECK(outcome(feedlog_fail, reader, "no such order", 0) == "ok");
    CHECK_THAT(outcome(feedlog_fail, reader, "twice", 0), Contains("misuse"));
    CHECK(next(reader) == "c");
    close(reader);
    CHECK_THAT(group("parked"), Contains(R"("reasons":["no such order"])"));

    CHECK(group("retry") == R"({"retried":1})");
    reader = named(feedlog_worker_open);
    CHECK(next(reader) == "b");
    CHECK(next(reader) == "c");
    CHECK(next(reader) == "end");
    close(reader);
    CHECK_THAT(group("info"), Contains(R"("pending":0,"lag":0,"parked":0)"));
}

TEST_CASE_METHOD(WithReaders, "a group's events are claimed and settled one call at a time") {
    append_abc();
    group("configure");
    const auto claim = [&] {
        const std::string claimed = group("claim");
        return claimed.substr(0, claimed.find(','));
    };
    std::string receipt = claim();
    CHECK(group("extend", receipt + R"(,"lease":"1m"})") == "{}");
    CHECK(group("ack", receipt + '}') == "{}");
    CHECK_THAT(group("ack", receipt + '}'), Contains("conflict"));
    CHECK(group("release", claim() + '}') == "{}");
    CHECK(group("nack", claim() + R"(,"permanent":true})") == "{}");
    CHECK_THAT(group("discard"), Contains("say which"));
    CHECK(group("discard", R"({"limit":5})") == R"({"discarded":1})");
    CHECK_THAT(group("info"), Contains(R"("pending":0,"lag":1,"parked":0)"));

    claim();
    feedlog_canceller canceller = 0;
    REQUIRE(outcome(feedlog_canceller_open, &canceller) == "ok");
    REQUIRE(outcome(feedlog_cancel, canceller) == "ok");
    char* json = nullptr;
    CHECK_THAT(outcome(feedlog_group, log, "f", "n", "claim", R"({"wait":"1h"})", canceller, &json),
               Contains("cancelled"));
    REQUIRE(outcome(feedlog_canceller_close, canceller) == "ok");

    CHECK_THAT(group("acknowledge"), Contains("is unknown"));
    CHECK(group("remove") == R"({"removed":1})");
    CHECK(group("remove") == R"({"removed":0})");
}

} // namespace feedlog::test
