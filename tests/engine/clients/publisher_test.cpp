#include "engine/publishing.hpp"
#include "support/failure.hpp"
#include "support/scratch.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

using namespace feedlog;
using namespace feedlog::test;
using namespace std::chrono_literals;

namespace {

struct Local {
    Log log = Log::temporary();
    Feed feed = log.feed("f");
    Endings endings;
    Moment opened;
    Intercepted gated{feed, [this](const Drafts&) { opened.await(); }};

    Intercepted failing(ErrorCode code) const {
        return {feed, [code](const Drafts&) { throw Error{code, "the cause"}; }};
    }
};

/// Counts the events it is given, with no file, so that a race can be run many times.
struct Tally final : Appendable {
    explicit Tally(std::size_t& total) : count{&total} {}

    AppendResult append(const Drafts& drafts, const AppendOptions& /*options*/) const override {
        AppendResult result;
        for (std::size_t index = 0; index < drafts.size(); ++index) {
            result.ids.push_back({.ms = 1, .seq = (*count)++});
        }
        return result;
    }

    std::size_t* count;
};

/// Whether each accepted event ended once: appended, or failed for want of time.
bool race_accounts_for_all(std::size_t round) {
    const bool patient = round % 2 == 0;
    std::size_t taken = 0;
    std::size_t accepted = 0;
    bool refused = false;
    Endings endings;
    Moment started;
    Publisher publisher{Tally{taken}, {.buffer_events = 1 + round % 3}};
    std::jthread closer{[&] {
        started.await();
        publisher.shutdown(patient ? Duration::max() : 0ms);
    }};
    try {
        // It goes on until it is refused, so that every round has the race in it.
        for (;; ++accepted) {
            if (accepted == round % 5) {
                started.reach();
            }
            publisher.enqueue({.type = "t"}, endings.note());
        }
    } catch (const Error& refusal) {
        refused = refusal.code() == ErrorCode::closed;
    }
    closer.join();
    Texts expected(taken, "ok");
    expected.resize(accepted, "closed");
    return refused && (patient ? taken == accepted : taken <= accepted) &&
           endings.codes == expected && publisher.depth().events == 0;
}

std::string new_origin_id() {
    Drafts drafts;
    drafts.add({.type = "t"});
    drafts.identify_last();
    return std::string{drafts[0].origin_id};
}

} // namespace

TEST_CASE("Racing enqueue against shutdown 10000 times accounts for every event") {
    // A round mostly waits for its threads to be scheduled, so many rounds run side by side.
    std::vector<std::future<std::size_t>> lanes(20);
    for (auto& lane : lanes) {
        lane = std::async(std::launch::async, [] {
            std::size_t sound = 0;
            for (std::size_t round = 0; round < 500; ++round) {
                sound += race_accounts_for_all(round) ? 1U : 0U;
            }
            return sound;
        });
    }
    for (auto& lane : lanes) {
        CHECK(lane.get() == 500);
    }
}

TEST_CASE("A forked child makes other ids than its parent") {
    new_origin_id();
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    const pid_t child = ::fork();
    REQUIRE(child >= 0);
    const std::string own = new_origin_id();
    if (child == 0) {
        ::_exit(::write(ends[1], own.data(), own.size()) < 0 ? 1 : 0);
    }
    ::close(ends[1]);
    std::string other(own.size(), ' ');
    CHECK(::read(ends[0], other.data(), other.size()) == std::ssize(other));
    CHECK(other != own);
    ::close(ends[0]);
    ::waitpid(child, nullptr, 0);
}

TEST_CASE("Joined drafts keep each event's parts and refuse kept ids") {
    Drafts drafts = Drafts::parse(R"({"type":"a"})");
    drafts.add_all(Drafts::parse(R"({"type":"b","source":"/s","id":"x"})"));
    CHECK(drafts[1].members == R"(,"type":"b","source":"/s","originid":"x")");
    CHECK(drafts[1].source == R"("/s")");
    CHECK(drafts[1].origin_id == R"("x")");
    CHECK_FAILS(drafts.add_all(Drafts{{.keep_ids = true}}), invalid_argument, "keep their ids");
}

TEST_CASE_METHOD(Local, "A publisher names the option that is wrong") {
    CHECK_FAILS(Publisher(feed, {.buffer_events = 0}), invalid_argument, "buffer_events");
    CHECK_FAILS(Publisher(feed, {.batch_bytes = 0}), invalid_argument, "batch_bytes");
    CHECK_FAILS(Publisher(feed, {.linger = -1ms}), invalid_argument, "linger");
    CHECK_FAILS(Publisher(feed, {.backoff = {.first = 0ms}}), invalid_argument, "backoff");
}

TEST_CASE_METHOD(Local, "A full buffer refuses an event once the timeout has passed") {
    PublisherOptions options{.enqueue_timeout = GENERATE(0ms, 5ms)};
    const std::size_t bytes = std::string_view{R"(,"type":"a","originid":"")"}.size() + 36;
    if (GENERATE(true, false)) {
        options.buffer_events = 2;
    } else {
        options.buffer_bytes = 3 * bytes - 1;
    }
    Publisher publisher{gated, options};
    enqueue_all(publisher, {"a", "b"});
    CHECK_FAILS(publisher.enqueue({.type = "c"}), buffer_full, "with 2 of");
    CHECK(publisher.depth().events == 2);
    CHECK(publisher.depth().bytes == 2 * bytes);
    CHECK_FALSE(publisher.flush(1ms));
    opened.reach();
    CHECK(publisher.flush());
    CHECK(publisher.depth().bytes == 0);
    CHECK(stored(feed) == Texts{"a", "b"});
}

TEST_CASE_METHOD(Local, "A caller that waits for room ends the linger") {
    Publisher publisher{feed, {.buffer_bytes = 100, .linger = Duration::max()}};
    enqueue_all(publisher, {"a", "b", "c"});
    CHECK(stored(feed) == Texts{"a", "b"});
}

TEST_CASE_METHOD(Local, "An event larger than the buffer is refused at once") {
    Publisher publisher{feed, {.buffer_bytes = 100}};
    CHECK_FAILS(publisher.enqueue({.type = std::string(100, 't')}), too_large, "buffer_bytes");
}

TEST_CASE_METHOD(Local, "A linger ends by itself") {
    Publisher publisher{feed, {.linger = 5ms}};
    publisher.enqueue({.type = "a"}, [&](const Receipt&) { opened.reach(); });
    opened.await();
    CHECK(stored(feed) == Texts{"a"});
}

TEST_CASE_METHOD(Local, "A batch that a file has no room for goes in smaller parts") {
    const Intercepted small{feed, [](const Drafts& drafts) {
                                if (drafts.size() > 1) {
                                    throw Error{ErrorCode::no_space, "full"};
                                }
                            }};
    Publisher publisher{small, one_batch()};
    enqueue_all(publisher, {"a", "b", "c"});
    publisher.shutdown();
    CHECK(stored(feed) == Texts{"a", "b", "c"});
}

TEST_CASE_METHOD(Local, "A file at its cap takes the event once the cap is lifted") {
    log.set_max_file_bytes(256 << 10);
    PublisherOptions options = one_batch();
    options.backoff.on_retry = [&](const Error& failure, Duration) {
        endings.codes.emplace_back(to_string(failure.code()));
        log.set_max_file_bytes({});
    };
    Publisher{feed, options}.publish({.type = "a", .data = json_string(std::string(500'000, 'x'))});
    CHECK(endings.codes == Texts{"no_space"});
    CHECK(stored(feed) == Texts{"a"});
}

TEST_CASE_METHOD(Local, "A refusal of the whole feed fails a batch with one attempt") {
    int attempts = 0;
    const Intercepted locked{feed, [&](const Drafts&) {
                                 ++attempts;
                                 throw Error{ErrorCode::denied, "bad token"};
                             }};
    Publisher publisher{locked, one_batch()};
    enqueue_all(publisher, {"a", "b", "c"});
    CHECK_FAILS(publisher.flush(), denied, "3 of the enqueued events failed");
    CHECK(attempts == 1);
    CHECK(publisher.flush());
    CHECK_FAILS(publisher.publish({.type = "d"}), denied, "bad token");
    CHECK(publisher.flush());
    publisher.enqueue({.type = "e"});
    CHECK_FAILS(publisher.shutdown(), denied, "bad token");
}

TEST_CASE_METHOD(Local, "A failure goes to the completion or else to the error callback") {
    Endings errors;
    Publisher publisher{failing(ErrorCode::read_only), {.on_error = errors.note()}};
    publisher.enqueue({.type = "a"}, endings.note());
    publisher.enqueue({.type = "b", .id = "7"});
    publisher.shutdown();
    CHECK(endings.codes == Texts{"read_only"});
    REQUIRE(errors.codes == Texts{"read_only"});
    CHECK(errors.receipts[0].event == R"({"type":"b","originid":"7"})");
}

TEST_CASE_METHOD(Local, "The destructor fails what is left and says what may have been appended") {
    const bool unsure = GENERATE(false, true);
    PublisherOptions options{
        .batch_events = 1, .shutdown_timeout = 0ms, .on_error = endings.note()};
    options.backoff = {1h, 1h, [&](const Error&, Duration) { opened.reach(); }};
    {
        Publisher publisher{failing(unsure ? ErrorCode::outcome_unknown : ErrorCode::busy),
                            options};
        enqueue_all(publisher, {"a", "b"});
        opened.await();
    }
    REQUIRE(endings.codes == Texts{unsure ? "outcome_unknown" : "closed", "closed"});
    CHECK_THAT(endings.receipts[1].error->what(), Contains("the cause"));
}

TEST_CASE_METHOD(Local, "The destructor prints the failures that nobody was told of") {
    const Scratch scratch;
    const bool is_told = GENERATE(false, true);
    const int standard_error = ::dup(STDERR_FILENO);
    const int file = ::creat((scratch / "errors").c_str(), 0600);
    ::dup2(file, STDERR_FILENO);
    {
        Publisher publisher{failing(ErrorCode::read_only),
                            {.on_error = is_told ? endings.note() : Completion{}}};
        enqueue_all(publisher, {"a", "b"});
    }
    ::dup2(standard_error, STDERR_FILENO);
    ::close(standard_error);
    ::close(file);
    CHECK(read_file(scratch / "errors") ==
          (is_told ? "" : "feedlog: 2 of a publisher's events failed, starting with: the cause\n"));
}

TEST_CASE_METHOD(Local, "What a callback throws comes out of flush and the events go on") {
    Publisher publisher{feed};
    publisher.enqueue({.type = "a"}, [](const Receipt&) { throw std::logic_error{"mine"}; });
    publisher.enqueue({.type = "b"}, [](const Receipt&) { throw 7; });
    publisher.enqueue({.type = "c"});
    CHECK_THROWS_WITH(publisher.flush(), "mine");
    CHECK(publisher.flush());
    CHECK(stored(feed) == Texts{"a", "b", "c"});
}

TEST_CASE_METHOD(Local, "A failure whose callback throws is still reported") {
    Publisher publisher{failing(ErrorCode::read_only),
                        {.on_error = [](const Receipt&) { throw 7; }}};
    publisher.enqueue({.type = "a"});
    CHECK_FAILS(publisher.shutdown(), read_only, "the cause");
}

TEST_CASE_METHOD(Local, "A callback may use its publisher and never waits for it") {
    Publisher publisher{feed, {.buffer_events = 1}};
    const auto attempt = [&](const std::function<void()>& call) {
        try {
            call();
            endings.codes.emplace_back("ok");
        } catch (const Error& failure) {
            endings.codes.emplace_back(to_string(failure.code()));
        }
    };
    publisher.enqueue({.type = "a"}, [&](const Receipt&) {
        attempt([&] { publisher.enqueue({.type = "b"}, [&](auto&) { opened.reach(); }); });
        attempt([&] { publisher.enqueue({.type = "c"}); });
        attempt([&] { publisher.flush(); });
        attempt([&] { publisher.publish({.type = "d"}); });
        attempt([&] { publisher.shutdown(Duration::max()); });
        attempt([&] { publisher.enqueue({.type = "e"}); });
    });
    opened.await();
    CHECK(endings.codes ==
          Texts{"ok", "buffer_full", "invalid_argument", "invalid_argument", "ok", "closed"});
    CHECK(stored(feed) == Texts{"a", "b"});
}

TEST_CASE_METHOD(Local, "A callback that destroys its publisher sets a deadline that holds") {
    std::unique_ptr<Publisher> publisher;
    std::promise<Receipt> ending;
    auto ended = ending.get_future();
    PublisherOptions options{.shutdown_timeout = 5ms};
    options.backoff = {1h, 1h, [&](const Error&, Duration) {
                           opened.await();
                           publisher.reset();
                       }};
    publisher = std::make_unique<Publisher>(failing(ErrorCode::unavailable), options);
    publisher->enqueue({.type = "a"},
                       [&](const Receipt& receipt) { ending.set_value_at_thread_exit(receipt); });
    opened.reach();
    CHECK(ended.get().error->code() == ErrorCode::closed);
}
