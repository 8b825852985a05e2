#include "support/effort.hpp"
#include "support/http_client.hpp"
#include "support/remains.hpp"
#include "support/sample_log.hpp"
#include "tools/shop.hpp"

#include <feedlog/http/remote.hpp>

#include <random>
#include <thread>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

/// It is short, and fills its events, so that even a scrap of one shows.
std::string mark_of(std::size_t person) {
    return fmt::format("~{}~", person + 1000);
}

NewEvent marked_event(std::size_t person, std::mt19937_64& random) {
    constexpr std::array<std::size_t, 7> sizes{10, 10, 200, 1500, 3500, 20'000, 90'000};
    std::string text;
    for (const std::size_t size = random() % sizes.at(random() % sizes.size());
         text.size() <= size;) {
        text += mark_of(person);
    }
    return {.type = "t",
            .id = mark_of(person) + std::to_string(random()),
            .subject = mark_of(person),
            .data = json_string(text)};
}

Sidecar start_mirror(const std::string& file, const Sidecar& source, const std::string& feed) {
    output_of({"subscription", "add", file, "--from", source.url + "/feeds/" + feed, "--to", feed,
               "--keep-ids", "--max-backoff", "20ms"});
    return Sidecar{serve(file)};
}

std::vector<Id> ids_in_file(const std::string& file, const std::string& feed = "f") {
    return read_ids(Log::open(file, {.access = Access::read}).feed(feed));
}

/// The server and this process both write to the log, while erasures follow one another.
struct Crowd : Shop {
    Log embedded = Log::open(log);
    Sidecar server{serve(log)};
    std::mt19937_64 random{seed()};

    void append_some(std::size_t first_person) {
        for (std::size_t count = random() % 20; count > 0; --count) {
            const std::string name =
                random() % 3 == 0 ? "small" + std::to_string(random() % 9) : "f";
            const NewEvent event = marked_event(first_person + random() % 4, random);
            if (random() % 8 == 0) {
                embedded.feed(name).schedule(event, {.in = 1h});
            } else if (random() % 2 == 0) {
                embedded.feed(name).append(event);
            } else {
                http::RemoteLog{server.url}.feed(name).append(event);
            }
        }
    }

    void erase_everywhere(std::size_t person) {
        for (const FeedInfo& info : embedded.feeds()) {
            if (random() % 2 == 0) {
                embedded.feed(info.name).erase({.subject = mark_of(person)});
            } else {
                http::RemoteLog{server.url}.feed(info.name).erase({.subject = mark_of(person)});
            }
        }
    }

    static std::vector<std::string> marks_in(const std::string& file, std::size_t people) {
        const std::string bytes = remains_in(file);
        std::vector<std::string> found;
        for (std::size_t person = 0; person < people; ++person) {
            if (bytes.find(mark_of(person)) != std::string::npos) {
                found.push_back(mark_of(person));
            }
        }
        return found;
    }
};

TEST_CASE_METHOD(Crowd, "no mark of an erased event is in a busy file or in its mirror", "[soak]") {
    CAPTURE(seed());
    embedded.feed("f").configure({.dedup_window = 1h, .compress_after = 20ms});
    embedded.feed("small0").configure({.compact = true, .dedup_window = 1h});
    embedded.feed("small1").configure({.max_events = 2});
    output_of({"configure", copy, "f", "--compress-after", "20ms"});
    const Sidecar mirror = start_mirror(copy, server, "f");
    std::jthread producer{[&](const std::stop_token& stop) {
        const http::RemoteFeed remote = http::RemoteLog{server.url}.feed("f");
        for (; !stop.stop_requested(); std::this_thread::sleep_for(2ms)) {
            remote.append({.type = "unmarked"});
        }
    }};
    const std::size_t people = rounds(12, 150);
    for (std::size_t person = 0; person < people; ++person) {
        append_some(person);
        embedded.feed("small0").compact();
        erase_everywhere(person);
        REQUIRE(marks_in(log, person + 1) == Words{});
    }
    producer = {};
    embedded.feed("f").append(marked_event(people, random));
    CHECK(holds(log, mark_of(people)));
    CHECK(eventually([&] { return ids_in_file(copy) == ids_in_file(log); }));
    CHECK(eventually([&] { return marks_in(copy, people).empty(); }));
    CHECK(holds(copy, mark_of(people)));
    CHECK(embedded.feed("f").info().stored_bytes < embedded.feed("f").info().bytes);
    output_of({"verify", log});
    output_of({"verify", copy});
}

TEST_CASE_METHOD(Shop, "erasures reach a mirror's mirror that was offline, and trims do not") {
    import(orders(1, 9));
    reach(by_server_url);
    const std::string second_file = scratch / "second";
    const Sidecar first = start_mirror(copy, *sidecar, "f");
    {
        const Sidecar second = start_mirror(second_file, first, "f");
        REQUIRE(eventually([&] { return ids_in_file(second_file).size() == 9; }));
    }
    output_of({"trim", copy, "f", "--through", "2-0"});
    does({"trim"}, {"--through", "1-0"});
    does({"erase"}, {"--subject", "s2"});
    CHECK_THAT(HttpClient{sidecar->url}.get("/feeds/f/erasures?after=0").body,
               Matches(R"(\{"ids":\["2-0","5-0","8-0"\],"next":[0-9]+\})"));
    REQUIRE(eventually([&] { return !holds(copy, R"("s2")"); }));

    const Sidecar second{serve(second_file)};
    CHECK(eventually([&] { return !holds(second_file, R"("s2")"); }));
    CHECK(output_of({"dump", second_file, "f"}) ==
          order(1) + orders(3, 4) + orders(6, 7) + order(9));
}

TEST_CASE_METHOD(Shop, "an erasure reaches an offline mirror after its source was dropped") {
    import(orders(1, 9));
    reach(by_server_url);
    {
        const Sidecar mirror = start_mirror(copy, *sidecar, "f");
        REQUIRE(eventually([&] { return ids_in_file(copy).size() == 9; }));
    }
    does({"erase"}, {"--subject", "s2"});
    does({"drop"}, {"--yes"});
    if (GENERATE(false, true)) {
        import(order(10));
    }
    const Sidecar mirror{serve(copy)};
    CHECK(eventually([&] { return !holds(copy, R"("s2")"); }));
    CHECK_THAT(output_of({"dump", copy, "f"}),
               StartsWith(order(1) + orders(3, 4) + orders(6, 7) + order(9)));
}

TEST_CASE_METHOD(Shop, "a mirror passes on the erasure of an event that it never held") {
    import(orders(1, 3));
    reach(by_server_url);
    does({"erase"}, {"--subject", "s2"});
    const Sidecar mirror = start_mirror(copy, *sidecar, "f");
    const http::RemoteFeed mirrored = http::RemoteLog{mirror.url}.feed("f");
    CHECK(eventually([&] { return mirrored.erasures().ids == std::vector{Id{2, 0}}; }));
}

TEST_CASE_METHOD(Shop, "compact returns space to the disk while a server has the file open") {
    import(orders(1, 2000, 10'000));
    const Way way = EACH_WAY;
    reach(way == by_file ? by_server_url : way);
    feed = way == by_file ? Words{log, "f"} : feed;
    does({"trim"}, {"--keep", "200"});
    does({"configure"}, {"--compress-after", "1h"});
    CHECK_THAT(does({"compact"}), Contains("on disk, from"));
    CHECK(std::stoul(run({"du", "-k", log}).out) < 2000);
    CHECK((dump() == orders(1801, 2000, 10'000)));
    CHECK_THAT(does({"info"}), Contains("stored)"));
    CHECK_THAT(output_of({"info", log}), Contains("on disk"));
    CHECK_THAT(HttpClient{sidecar->url}.get("/metrics").body, Contains("feedlog_file_disk_bytes "));
}

} // namespace
} // namespace feedlog::test
