#include "engine/peer.hpp"
#include "peer/bank.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"

#include <deque>
#include <future>
#include <map>

namespace feedlog::test {
namespace {

using namespace std::chrono_literals;

struct Bookings {
    AppendResult book(const std::string& seat, const AppendOptions& options) const {
        Drafts drafts;
        drafts.add({.type = "booked", .id = "ticket-" + seat, .subject = seat});
        return feed.append(drafts, options);
    }

    Log log = Log::temporary();
    Feed feed = log.feed("f");
};

} // namespace

TEST_CASE_METHOD(Bookings, "an append on a condition fails only for a matching event") {
    const Id first = book("a", {.if_none_after = Id{}}).ids.at(0);
    const Id second = book("b", {.if_none_after = Id{}, .if_subject = {"b"}}).ids.at(0);
    CHECK(book("c", {.if_none_after = Id{}}).conflict == first);
    CHECK(book("c", {.if_none_after = first, .if_subject = {"a", "b"}}).conflict == second);
    CHECK(feed.info().count == 2);

    const Filter cancelled = Filter::any_of("type", {"cancelled"});
    CHECK(book("c", {.if_none_after = Id{}, .if_subject = {"a"}, .if_filter = cancelled}).accepted);
    CHECK_THROWS_WITH(book("d", {.if_subject = {"a"}}), Contains("need ifNoneAfter"));
    CHECK_THROWS_WITH(book("d", {.if_filter = cancelled}), Contains("need ifNoneAfter"));
}

TEST_CASE_METHOD(Bookings, "a condition fails for a position that it cannot vouch for") {
    const auto holds = [&](Id position) {
        const AppendResult result = book("x", {.if_none_after = position, .if_subject = {"none"}});
        CHECK_FALSE(result.conflict);
        return result.accepted;
    };
    CHECK_FALSE(holds({1, 0}));
    CHECK_FALSE(feed.exists());
    const std::vector<Id> ids = feed.append(sample_events(3)).ids;
    CHECK_FALSE(holds({ids[2].ms, ids[2].seq + 1}));
    feed.trim({.through = ids[1]});
    CHECK_FALSE(holds(ids[0]));
    CHECK(holds(ids[1]));
    CHECK(holds({}));
    feed.drop();
    feed.append(sample_events(1));
    CHECK_FALSE(holds(ids[2]));
}

TEST_CASE_METHOD(Bookings, "the retry of an append on a condition succeeds") {
    AppendOptions options{.if_none_after = Id{}, .if_subject = {"a"}};
    SECTION("as a duplicate") {
        feed.configure({.dedup_window = 1h});
    }
    SECTION("from its producer") {
        options.producer = Producer{"p", 1};
    }
    const AppendResult first = book("a", options);
    const AppendResult again = book("a", options);
    CHECK(again.accepted);
    CHECK(again.ids == first.ids);
    CHECK(feed.info().count == 1);
}

TEST_CASE_METHOD(Bookings, "appends that share a commit see each other") {
    constexpr int seats = 50;
    std::vector<std::promise<bool>> accepted(std::size_t{4} * seats);
    for (std::size_t index = 0; index < accepted.size(); ++index) {
        const std::string seat = std::to_string(index % seats);
        Drafts drafts;
        drafts.add(
            {.type = "booked", .subject = seat, .data = json_string(std::string(2000, 'x'))});
        feed.append_async(drafts, {.if_none_after = Id{}, .if_subject = {seat}},
                          [&, index](const AppendResult& result, const std::exception_ptr&) {
                              accepted[index].set_value(result.accepted);
                          });
    }
    for (std::size_t index = 0; index < accepted.size(); ++index) {
        CHECK(accepted[index].get_future().get() == (index < seats));
    }
    CHECK(feed.info().count == seats);
}

TEST_CASE_METHOD(Bookings, "a transaction whose condition fails stores nothing and says why") {
    const Id taken = book("a", {}).ids.at(0);
    Transaction transaction;
    transaction.append(log.feed("other"), sample_events(1));
    transaction.append(feed, sample_events(1), {.if_none_after = Id{}, .if_subject = {"a"}});
    Refusal refusal;
    CHECK_FALSE(log.commit(transaction, refusal));
    CHECK(refusal.append == 1U);
    CHECK(refusal.result.conflict == taken);
    CHECK_FALSE(log.feed("other").exists());
}

TEST_CASE("a long search for a condition needs no write lock") {
    const Scratch scratch;
    const Feed feed = Log::open(scratch / "log").feed("f");
    feed.append(sample_events(3000, 1000));
    Peer holder{{scratch / "log"}};
    REQUIRE(holder.ask("hold") == "holding");
    std::stop_source stop;
    stop.request_stop();
    CHECK_THROWS_WITH(feed.append(sample_events(1), {.stop = stop.get_token(),
                                                     .if_none_after = Id{},
                                                     .if_filter = Filter::any_of("type", {"x"})}),
                      Contains("the search for the condition was stopped"));
}

TEST_CASE("racing transfers never overdraw an account, across processes and kills", "[soak]") {
    const Scratch scratch;
    const Feed ledger = Log::open(scratch / "log").feed("f");
    for (std::uint64_t account = 0; account < bank_accounts; ++account) {
        ledger.append({.type = "in", .subject = std::to_string(account), .data = "1000"});
    }
    std::deque<Peer> tellers;
    std::map<std::string, std::size_t> answers;
    for (std::size_t round = 0; round < rounds(24, 200) || answers["refused"] < 10; ++round) {
        tellers.emplace_back(std::vector<std::string>{scratch / "log"})
            .process()
            .write("transfer " + std::to_string(seed() + round) + '\n');
        for (int line = 0; line < 40; ++line) {
            ++answers[tellers.back().process().read_line()];
        }
        if (tellers.size() == 4) {
            tellers.pop_front();
        }
    }
    tellers.clear();

    std::map<std::string, std::int64_t> balances;
    std::int64_t total = 0;
    for (Batch batch = ledger.read(); !batch.empty();
         batch = ledger.read({.after = batch.position()})) {
        for (const Event& event : batch) {
            const std::int64_t amount = std::stoll(std::string{event.data()});
            total += amount;
            REQUIRE((balances[std::string{event.subject().value()}] += amount) >= 0);
        }
    }
    CHECK(total == 1000 * bank_accounts);
    CHECK(ledger.info().count >= 2 * answers["made"]);
    CHECK(answers.size() == 2);
}

} // namespace feedlog::test
