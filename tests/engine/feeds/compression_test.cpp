#include "support/failure.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <fmt/format.h>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

struct Archive {
    Scratch scratch;
    ManualClock clock;
    Log log = Log::open(scratch / "log", {.upkeep = false, .clock = clock});
    Feed feed = log.feed("f");

    Archive() { feed.configure({.compress_after = 1h}); }

    std::vector<Id> append_orders(int count) const {
        Drafts drafts;
        for (int number = 0; number < count; ++number) {
            drafts.add({.type = "order.placed",
                        .subject = std::to_string(number % 500),
                        .data = fmt::format(R"({{"order":{},"status":"shipped"}})", number)});
        }
        return feed.append(drafts).ids;
    }

    void age() const {
        clock.advance(1h);
        log.maintain();
    }

    static std::string text_of(const Feed& source, ReadOptions options = {}) {
        options.limit = options.max_bytes = SIZE_MAX;
        return std::string{source.read(options).json()};
    }
};

} // namespace

TEST_CASE_METHOD(Archive, "events are compressed at their age, and readers notice nothing") {
    const std::vector<Id> ids = append_orders(20'000);
    const ReadOptions of_one{.filter = Filter::any_of("subject", {"7"})};
    const std::string all = text_of(feed);
    const std::string one = text_of(feed, of_one);
    clock.advance(59min);
    CHECK(log.maintain() == clock() + 1min);
    CHECK(feed.info().stored_bytes == feed.info().bytes);

    age();
    CHECK_FALSE(log.maintain());
    CHECK(feed.info().bytes == all.size() - ids.size() - 1);
    CHECK(feed.info().stored_bytes < feed.info().bytes / 8);
    CHECK((text_of(feed) == all));
    CHECK(text_of(feed, of_one) == one);
    CHECK(read_ids(feed, {}, 333) == ids);
    CHECK(feed.get(ids[12'345]).value().subject() == "345");
    const Group group = feed.group("g");
    group.configure({.ordered = true});
    CHECK(group.claim({.limit = 1000}).events.size() == 500);
    shrink(log);
    CHECK(log.info().disk_bytes < all.size() / 2);
}

TEST_CASE_METHOD(Archive, "compressed events stay compressed through removals and backups") {
    const std::vector<Id> ids = append_orders(20'000);
    age();
    feed.trim({.through = ids[4321]});
    CHECK(feed.erase({.subject = "499"}) == 32);
    CHECK(feed.info().stored_bytes < feed.info().bytes / 8);
    append_orders(10);
    backup(log, scratch / "copy");
    const Feed copy = Log::open(scratch / "copy", {.access = Access::read}).feed("f");
    CHECK((text_of(copy) == text_of(feed)));
    CHECK(copy.info().stored_bytes < copy.info().bytes / 8);
    feed.compact();
    CHECK(feed.info().count == 499);
    CHECK(verify(scratch / "log").damage.empty());
    CHECK(verify(scratch / "copy").damage.empty());
}

TEST_CASE_METHOD(Archive, "a feed that grows slowly gets few compressed segments") {
    for (int round = 0; round < 100; ++round) {
        append_orders(1);
        age();
    }
    CHECK(segments(feed).size() == 1);
    CHECK(feed.info().stored_bytes < feed.info().bytes / 4);
}

TEST_CASE_METHOD(Archive, "maxBytes counts the JSON of compressed events") {
    append_orders(5000);
    age();
    const std::uint64_t bytes = feed.info().bytes;
    feed.patch_settings(fmt::format(R"({{"maxBytes":{}}})", bytes / 2));
    CHECK(feed.info().count > 2400);
    CHECK(feed.info().count <= 2500);
}

} // namespace feedlog::test
