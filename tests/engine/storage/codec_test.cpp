#include "internal/id_order.hpp"
#include "storage/keys.hpp"
#include "store/opening.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"
#include "tables/segment.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <set>

namespace feedlog {
namespace {

/// Often a number at which a byte, a word or a decimal digit rolls over.
std::uint64_t any_number(std::mt19937_64& random) {
    constexpr std::array<std::uint64_t, 6> edges{0, 10, 256, 1ULL << 32, 1ULL << 63, UINT64_MAX};
    return random() % 2 == 0 ? edges.at(random() % edges.size()) + random() % 3 - 1
                             : random() >> (random() % 64);
}

Id any_id(std::mt19937_64& random) {
    return {any_number(random), any_number(random)};
}

struct Stored {
    std::vector<Id> ids;
    std::vector<std::string> events;
    std::string key;
    std::string value;
};

Stored any_segment(Environment& environment, std::mt19937_64& random) {
    std::set<Id> ids{greatest_id};
    std::generate_n(std::inserter(ids, ids.end()), random() % 40, [&] { return any_id(random); });
    ids.erase(Id{});
    Stored stored{{ids.begin(), ids.end()}, {}, keys::segment(1, greatest_id), {}};
    for (const Id id : ids) {
        stored.events.push_back(std::string{event_opening} + to_string(id) + R"(","data":")" +
                                std::string(random() % 300, ',') + R"("})");
    }
    environment.write([&](Txn& transaction, Space&) {
        SegmentBuilder builder{Id{}};
        for (std::size_t index = 0; index < ids.size(); ++index) {
            builder.add(stored.ids[index], {stored.events[index]}, index % 3 == 0 ? 7 : 8);
        }
        builder.store(transaction, 1, greatest_id);
        stored.value = transaction.first_in(stored.key).value().value;
    });
    return stored;
}

} // namespace

TEST_CASE("any id keeps its value as text and its order as a key") {
    std::mt19937_64 random{test::seed()};
    for (int round = 0; round < 5000; ++round) {
        const Id id = any_id(random);
        const Id other = any_id(random);
        CAPTURE(test::seed(), id, other);
        REQUIRE(Id::parse(to_string(id)) == id);
        REQUIRE(Position::from_text(to_string(id)).id() == id);
        REQUIRE(keys::id_in(keys::segment(7, id)) == id);
        REQUIRE((keys::segment(7, id) < keys::segment(7, other)) == (id < other));
        REQUIRE((id == greatest_id || (id < successor(id) && predecessor(successor(id)) == id)));
        REQUIRE((other <= id || other >= successor(id)));
    }
}

TEST_CASE("any segment gives back its events and refuses any flipped bit or lost end") {
    const auto log = Log::temporary({.upkeep = false});
    const auto store = open_store(log.path(), {});
    std::mt19937_64 random{test::seed()};
    for (int round = 0; round < 300; ++round) {
        CAPTURE(test::seed(), round);
        auto [ids, events, key, value] = any_segment(store->environment(), random);
        const Segment segment = Segment::decode({key, value}).value();
        REQUIRE(segment.size() == ids.size());
        REQUIRE(segment.head().first == ids.front());
        for (std::size_t index = 0; index < ids.size(); ++index) {
            REQUIRE(segment.json(index) == events[index]);
            REQUIRE(segment.id(index) == ids[index]);
            const Id position = index % 2 == 0 ? any_id(random) : ids[index];
            const auto above = std::ranges::upper_bound(ids, position) - ids.begin();
            REQUIRE(segment.first_after(position) == static_cast<std::size_t>(above));
        }
        REQUIRE_FALSE(Segment::decode({key, value.substr(0, random() % value.size())}));
        std::string& target = round % 4 == 0 ? key : value;
        char& byte = target[random() % target.size()];
        byte = static_cast<char>(byte ^ (1 << (random() % 8)));
        REQUIRE_FALSE(Segment::decode({key, value}));

        // A read by subject notices the flip, or it gives just what was stored.
        const auto head = SegmentHead::decode({key, value});
        const SubjectSet seven{std::vector<SubjectHash>{7}};
        if (const auto picked = head ? Segment::decode({key, value}, *head, seven) : std::nullopt) {
            REQUIRE(picked->size() == (ids.size() + 2) / 3);
            for (std::size_t index = 0; index < picked->size(); ++index) {
                REQUIRE(picked->json(index) == events[3 * index]);
            }
        }
    }
}

} // namespace feedlog
