#include "engine/groups/team.hpp"
#include "engine/peer.hpp"
#include "support/effort.hpp"

#include <fmt/format.h>

#include <csignal>
#include <random>
#include <sstream>

namespace feedlog::test {

namespace {

/// One claim, as the journal of its worker tells it.
struct Holding {
    std::uint64_t number = 0; ///< Rises with each claim.
    std::int64_t from_ms = 0;
    std::int64_t until_ms = 0;
    std::string ending; ///< The last that the worker wrote of it.
};

using Delivery = std::shared_ptr<Holding>;

void read_journal(const std::string& journal, std::map<Id, std::vector<Delivery>>& deliveries) {
    // A kill may cut the last line short.
    std::istringstream lines{journal.substr(0, journal.rfind('\n') + 1)};
    std::shared_ptr<Holding> holding;
    for (std::string line; std::getline(lines, line);) {
        std::istringstream words{line};
        std::string verb;
        words >> verb;
        if (verb == "claimed") {
            holding = std::make_shared<Holding>();
            words >> holding->number >> holding->from_ms >> holding->until_ms;
            for (std::string id; words >> id;) {
                deliveries[Id::parse(id)].push_back(holding);
            }
        } else if (verb == "extended") {
            words >> holding->until_ms;
        } else {
            holding->ending = verb;
        }
    }
}

/// What is wrong with the deliveries of one event, or an empty string.
std::string flaw_among(std::vector<Delivery>& deliveries) {
    std::ranges::sort(deliveries, {}, &Holding::number);
    for (std::size_t index = 1; index < deliveries.size(); ++index) {
        const Holding& before = *deliveries[index - 1];
        if (before.ending == "acked") {
            return "it was claimed after its ack";
        }
        if (deliveries[index]->from_ms < before.until_ms && before.ending != "nacking") {
            return "two live claims held it";
        }
    }
    // A worker may die between its ack and its note of that.
    const bool acked = !deliveries.empty() && deliveries.back()->ending.starts_with("ack");
    return acked ? "" : "nobody acked it";
}

} // namespace

// Its 100,000 events and 108 processes take minutes under a sanitizer.
TEST_CASE("eight workers that are killed at random ack every event and share none",
          "[unsanitized]") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    const Feed feed = Log::open(path, {.durability = Durability::process}).feed("f");
    const Group group = feed.group("g");
    group.configure({.max_attempts = 1000});
    std::mt19937_64 random{seed()};
    std::array<std::optional<Peer>, 8> workers;
    std::size_t hired = 0;
    const auto hire = [&](std::optional<Peer>& worker) {
        REQUIRE(worker.emplace(Texts{path}).opening() == "ok");
        worker->process().write(fmt::format("labour {}\n", hired++));
    };
    const auto kill = [](std::optional<Peer>& worker) {
        worker->process().signal(SIGKILL);
        const Outcome outcome = worker->process().finish();
        REQUIRE(outcome.status == 128 + SIGKILL);
        REQUIRE(outcome.out.empty());
    };
    std::ranges::for_each(workers, hire);

    Ids ids;
    while (ids.size() < 100'000) {
        std::ranges::copy(feed.append(sample_events(1000)).ids, std::back_inserter(ids));
        REQUIRE(eventually([&, lag = 500 + random() % 1000] { return group.info().lag < lag; }));
        auto& victim = workers.at(random() % workers.size());
        kill(victim);
        hire(victim);
    }
    REQUIRE(eventually([&] {
        const GroupInfo info = group.info();
        return info.lag + info.pending == 0;
    }));
    std::ranges::for_each(workers, kill);
    CHECK(group.info().parked + group.info().lost == 0);
    CHECK(verify(path).damage.empty());

    std::map<Id, std::vector<Delivery>> deliveries;
    for (std::size_t worker = 0; worker < hired; ++worker) {
        if (const auto journal = fmt::format("{}.{}", path, worker);
            std::filesystem::exists(journal)) {
            read_journal(read_file(journal), deliveries);
        }
    }
    std::size_t orphaned = 0;
    std::size_t repeats = 0;
    for (const Id id : ids) {
        if (const std::string flaw = flaw_among(deliveries[id]); !flaw.empty()) {
            FAIL(id << ": " << flaw);
        }
        repeats += deliveries[id].size() - 1;
        orphaned += deliveries[id].front()->ending.empty() ? 1U : 0U;
    }
    CHECK(deliveries.size() == ids.size());
    CHECK(orphaned > 0);
    fmt::print("killed workers: {} kills, {} events orphaned, {} redeliveries\n",
               hired - workers.size(), orphaned, repeats);
}

} // namespace feedlog::test
