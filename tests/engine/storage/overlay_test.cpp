#include "store/opening.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"

#include <map>
#include <random>

namespace feedlog::test {
namespace {

using Records = std::map<std::string, std::string>;

Records records_in(const Txn& transaction) {
    Records records;
    transaction.walk("z", [&](Record record) {
        REQUIRE((records.empty() || records.rbegin()->first < record.key));
        records.emplace(record.key, record.value);
        return true;
    });
    return records;
}

/// Erases a key, puts a new value, or puts one that extends another key's, with a true or false
/// hint.
void change_at_random(Txn& transaction, Records& model, std::mt19937_64& random) {
    const auto any_key = [&] { return 'z' + std::to_string(random() % 300); };
    const std::string key = any_key();
    if (random() % 3 == 0) {
        transaction.erase(key);
        model.erase(key);
        return;
    }
    std::string value(random() % 3000, static_cast<char>(random()));
    SharedBytes hint;
    if (const auto older = model.find(any_key());
        older != model.end() && older->second.size() < 9000) {
        value.insert(0, older->second);
        hint = {older->first, 0, static_cast<std::uint32_t>(older->second.size())};
        if (!value.empty() && random() % 4 == 0) {
            ++value.front();
        }
    }
    value.copy(transaction.put(key, value.size(), hint).data(), value.size());
    model[key] = value;
}

} // namespace

TEST_CASE("transactions over the journal act as an ordered map, in memory and when replayed") {
    const auto log = Log::temporary({.upkeep = false});
    const auto store = open_store(log.path(), {});
    Environment& environment = store->environment();
    std::mt19937_64 random{seed()};
    Records model;
    std::size_t journaled = 0;
    for (int round = 0; round < 400; ++round) {
        CAPTURE(seed(), round);
        const Records before = model;
        const std::uint64_t changes_seed = random();
        environment.write([&](Txn& transaction, Space&) {
            model = before;
            std::mt19937_64 changes{changes_seed};
            for (auto count = 1 + changes() % (round % 50 == 0 ? 100 : 4); count > 0; --count) {
                change_at_random(transaction, model, changes);
            }
            const std::string key = 'z' + std::to_string(changes() % 300);
            const auto found = transaction.first_from(key, "z");
            const auto expected = model.lower_bound(key);
            REQUIRE((found ? found->key : "") == (expected == model.end() ? "" : expected->first));
        });
        journaled += environment.journal_position() ? 1U : 0U;
        std::optional<Error> damage;
        REQUIRE((records_in(environment.read()) == model));
        REQUIRE((records_in(environment.long_read(damage)) == model));
        REQUIRE_FALSE(damage);
    }
    CHECK(journaled > 300);
}

} // namespace feedlog::test
