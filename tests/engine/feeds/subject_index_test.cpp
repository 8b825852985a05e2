#include "engine/tamper.hpp"
#include "store/open_log.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "tables/index_records.hpp"
#include "tables/lookup.hpp"

#include <feedlog/feedlog.hpp>

#include <map>
#include <random>

namespace feedlog::test {
namespace {

/// A feed, and beside it the ids of each of its subjects.
struct Indexed {
    Indexed() { feed().create(); }

    Feed feed() const { return log->feed("f"); }

    /// Each batch is large enough to close its segment.
    void append_segments(std::size_t count, std::size_t subjects = 3000) {
        for (; count > 0; --count) {
            Drafts drafts;
            std::vector<std::string> names;
            while (names.size() < 96) {
                names.push_back(random() % 50 == 0 ? "hot" : std::to_string(random() % subjects));
                drafts.add({.type = "t", .subject = names.back()});
            }
            const std::vector<Id> given = feed().append(drafts).ids;
            for (std::size_t index = 0; index < given.size(); ++index) {
                ids[names[index]].push_back(given[index]);
            }
        }
    }

    /// Reads in pages of this size, forwards and backwards.
    void check(const std::string& subject, std::size_t page = 1000) {
        INFO(subject);
        const Filter filter = Filter::any_of("subject", {subject});
        std::vector<Id> forwards;
        for (Batch batch = feed().read({.filter = filter, .limit = page}); !batch.empty();
             batch = feed().read({.after = batch.position(), .filter = filter, .limit = page})) {
            std::ranges::copy(ids_of(batch), std::back_inserter(forwards));
        }
        REQUIRE(forwards == ids[subject]);
        std::vector<Id> backwards;
        for (Batch batch = feed().read({.last = page, .filter = filter}); !batch.empty();
             batch = feed().read({.last = page, .filter = filter, .before = batch[0].id()})) {
            const std::vector<Id> older = ids_of(batch);
            backwards.insert(backwards.begin(), older.begin(), older.end());
        }
        REQUIRE(backwards == ids[subject]);
    }

    void check_some() {
        for (const std::string& subject : {std::string{"absent"}, std::to_string(random() % 3000),
                                           std::to_string(random() % 9)}) {
            check(subject, 1 + random() % 30);
        }
    }

    TipMarker marker() const { return TipMarker::read(OpenLog::of(*log).read(), "f"); }

    std::vector<IndexRun> runs() const {
        const std::string key = keys::index(marker().number);
        return load<IndexRuns>(OpenLog::of(*log).read(), key).value_or(IndexRuns{}).runs;
    }

    std::vector<std::string> index_keys() const {
        std::vector<std::string> found;
        walk_prefix(OpenLog::of(*log).read(), keys::index_table, keys::index_table,
                    [&](Record record) { return !found.emplace_back(record.key).empty(); });
        return found;
    }

    void forget_through(Id id) {
        for (auto& [subject, held] : ids) {
            std::erase_if(held, [&](Id one) { return one <= id; });
        }
    }

    Scratch scratch;
    std::string path = scratch / "log";
    std::optional<Log> log = Log::open(path, {.durability = Durability::process, .upkeep = false});
    std::mt19937_64 random{seed()};
    std::map<std::string, std::vector<Id>> ids;
};

/// Two subjects with the same hash.
std::pair<std::string, std::string> colliding_subjects() {
    std::map<SubjectHash, std::string> seen;
    for (int number = 0;; ++number) {
        const std::string subject = "order-" + std::to_string(number);
        if (const auto [first, is_new] = seen.emplace(subject_hash(digest_of(subject)), subject);
            !is_new) {
            return {first->second, subject};
        }
    }
}

} // namespace

TEST_CASE_METHOD(Indexed, "reads by subject are exact while the index grows and merges") {
    std::size_t checks_in_a_merge = 0;
    while (runs().empty() || runs().front().stretches() < 1024 ||
           runs().front().through != UINT64_MAX) {
        append_segments(15);
        check_some();
        if (!runs().empty() && runs().front().through != UINT64_MAX) {
            check("hot", 200);
            ++checks_in_a_merge;
        }
    }
    CHECK(checks_in_a_merge > 0);
    CHECK(runs().size() < 16);
    check("hot", 7);

    const Id middle = ids["hot"][ids["hot"].size() / 2];
    feed().trim({.through = middle});
    forget_through(middle);
    feed().erase({.subject = "1"});
    ids["1"].clear();
    append_segments(20);
    for (const char* const subject : {"hot", "1", "2"}) {
        check(subject, 50);
    }
    CHECK(verify(path).damage.empty());
}

TEST_CASE_METHOD(Indexed, "a read by subject does not touch the segments of other subjects") {
    const Id first = feed().append({.type = "t", .subject = "caf\u00e9 \"1\""});
    append_segments(100);
    const Id second =
        feed().append(Drafts::parse(R"({"type":"t","subject":"caf\u00e9 \u00221\""})")).tip;
    ids["caf\u00e9 \"1\""] = {first, second};
    const SegmentInfo other = segments(feed(), {}, 10).back();
    const std::string key = keys::segment(marker().number, other.through);
    log.reset();
    SECTION("as appends left it") {}
    SECTION("in a backup") {
        backup(Log::open(path), scratch / "copy");
        path = scratch / "copy";
    }
    tamper(path, [&](Txn& transaction) {
        transaction.erase(std::string{transaction.first_from(key + "\xff", "")->key});
    });
    log = Log::open(path, {.access = Access::read});
    CHECK_THROWS_AS(read_ids(feed()), Error);
    check("caf\u00e9 \"1\"", 1);
    const Filter nested = Filter::parse(
        R"({"any":[{"exact":{"subject":"none"}},
                   {"all":[{"prefix":{"type":"t"}},{"exact":{"subject":"caf\u00e9 \"1\""}}]}]})");
    CHECK(ids_of(feed().read({.filter = nested})) == std::vector{first, second});
}

TEST_CASE("a filter names subjects only if no other can match") {
    const auto subjects_of = [](std::string_view json) {
        const Filter filter = Filter::parse(json);
        return filter.subjects().size();
    };
    CHECK(subjects_of(R"({"exact":{"type":"t","SUBJECT":"a"}})") == 1);
    CHECK(subjects_of(R"({"any":[{"exact":{"subject":"a"}},{"exact":{"subject":"b"}}]})") == 2);
    CHECK(subjects_of(R"({"any":[{"exact":{"subject":"a"}},{"exact":{"type":"t"}}]})") == 0);
    CHECK(subjects_of(R"({"not":{"exact":{"subject":"a"}}})") == 0);
    CHECK(subjects_of(R"({"prefix":{"subject":"a"}})") == 0);
}

TEST_CASE_METHOD(Indexed, "subjects whose hashes collide stay apart") {
    const auto [one, other] = colliding_subjects();
    for (const std::string& subject : {one, other, one}) {
        ids[subject].push_back(feed().append({.type = "t", .subject = subject}));
        append_segments(20);
    }
    check(one);
    check(other);
    CHECK(feed()
              .append(sample_events(1), {.if_none_after = ids[other][0], .if_subject = {other}})
              .accepted);
    feed().compact();
    ids[one].erase(ids[one].begin());
    check(other);
    CHECK(feed().erase({.subject = other}) == 1);
    check(one);
}

TEST_CASE_METHOD(Indexed, "damage to the index costs a rebuild and no event") {
    append_segments(40, 300);
    const std::string key = index_keys().at(GENERATE(0U, 1U, 2U));
    log.reset();
    const bool is_lost = GENERATE(false, true);
    tamper(path, [&](Txn& transaction) {
        is_lost ? transaction.erase(key) : flip_byte(transaction, key, 9);
    });
    CHECK(verify(path).damage.size() == (is_lost ? 0 : 1));
    backup(Log::open(path, {.access = Access::read}), scratch / "copy");
    CHECK(verify(scratch / "copy").damage.empty());

    log = Log::open(path);
    for (const auto& [subject, held] : std::map{ids}) {
        check(subject);
    }
    REQUIRE(eventually(
        [&] { return verify(path).damage.empty() && std::ranges::count(index_keys(), key) == 1; }));
    check("hot");
}

TEST_CASE_METHOD(Indexed, "a read by subject gets the gap that a salvage has left") {
    ids["rare"] = {feed().append({.type = "t", .subject = "rare"})};
    append_segments(200);
    const std::string key = keys::segment(marker().number, segments(feed(), {}, 20).back().through);
    log.reset();
    tamper(path, [&](Txn& transaction) { transaction.erase(key); });
    // No older copy may be left for the salvage to find.
    shrink(Log::open(path, {.upkeep = false}));
    salvage(path, scratch / "saved");
    log = Log::open(scratch / "saved");
    REQUIRE(marker().index.through > keys::id_in(key));
    const Id position = ids["rare"][0];
    CHECK(feed().read({.after = position, .filter = Filter::any_of("subject", {"rare"})}).gap() ==
          keys::id_in(key));
    CHECK_FALSE(feed()
                    .append(sample_events(1), {.if_none_after = position, .if_subject = {"rare"}})
                    .accepted);
}

TEST_CASE_METHOD(Indexed, "the index shrinks with its feed") {
    append_segments(300, 10);
    REQUIRE(index_keys().size() > 10);
    SECTION("by retention") {
        feed().configure({.max_events = 4000});
        append_segments(300, 10);
        CHECK(index_keys().size() < 15);
        forget_through(feed().info().trimmed_through.value());
        check("1");
    }
    SECTION("by compaction") {
        feed().compact();
        CHECK(index_keys().empty());
    }
    SECTION("by a drop") {
        feed().drop();
        CHECK(index_keys().empty());
    }
}

TEST_CASE_METHOD(Indexed, "compaction is exact with more subjects than it holds at once") {
    // Long subjects fill its memory sooner.
    std::map<std::string, Id> newest;
    for (int batch = 0; batch < 20; ++batch) {
        Drafts drafts;
        std::vector<std::string> names;
        while (names.size() < 100) {
            names.push_back(std::to_string(random() % 1500) + std::string(8000, 's'));
            drafts.add({.type = "t", .subject = names.back()});
        }
        for (std::size_t index = 0; const Id id : feed().append(drafts).ids) {
            newest[names[index++]] = id;
        }
        if (batch == 9) {
            feed().compact();
        }
    }
    feed().compact();
    std::vector<Id> kept;
    kept.reserve(newest.size());
    for (const auto& [subject, id] : newest) {
        kept.push_back(id);
    }
    std::ranges::sort(kept);
    CHECK(read_ids(feed()) == kept);
}

} // namespace feedlog::test
