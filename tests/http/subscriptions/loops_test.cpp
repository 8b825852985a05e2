#include "http/subscriptions/relay.hpp"
#include "internal/decoding.hpp"

#include <feedlog/http/replay.hpp>
#include <feedlog/http/server.hpp>

namespace feedlog::test {
namespace {

/// A log with a server, which also runs its subscriptions.
struct Node {
    Log log = Log::temporary();
    Feed feed = log.feed("f");
    http::Server server{log, {.listen = "127.0.0.1:0"}};
    http::SubscriptionRunner runner{log};

    Node() { feed.create(); }

    std::string url() const { return server.url() + "/feeds/f"; }
};

/// Copies the events of one node to another: `l` by a pull, `m` by a mirror, `s` by a push and `b`
/// by a push of batches. Returns the node that has the subscription, which is named after `number`.
const Node& connect(const Node& from, const Node& to, char kind, std::size_t number,
                    const Filter& filter = {}) {
    const bool pulls = kind == 'l' || kind == 'm';
    const Node& owner = pulls ? to : from;
    http::subscribe(owner.log,
                    {.name = std::to_string(number),
                     .direction = pulls ? Direction::pull : Direction::push,
                     .feed = "f",
                     .url = (pulls ? from : to).url(),
                     .filter = filter,
                     .keep_ids = kind == 'm',
                     .mode = kind == 'b' ? ContentMode::batch : ContentMode::structured});
    return owner;
}

TEST_CASE("a loop of subscriptions stops after one round", "[threads]") {
    const std::string kinds = GENERATE("l", "s", "ll", "sb", "ls", "ml", "lmbl");
    const bool has_ids = GENERATE(true, false);
    CAPTURE(kinds, has_ids);
    const std::vector<Node> nodes(kinds.size());
    for (const std::string id : {"a", "b", "c"}) {
        nodes[0].feed.append({.type = "t", .id = has_ids ? id : ""});
    }
    std::vector<const Node*> owners;
    owners.reserve(kinds.size());
    for (std::size_t index = 0; index < kinds.size(); ++index) {
        owners.push_back(
            &connect(nodes[index], nodes[(index + 1) % nodes.size()], kinds[index], index));
    }

    const std::size_t first = kinds.find_first_not_of('m');
    const auto status = [&] {
        return http::subscription_status(owners[first]->log, std::to_string(first));
    };
    REQUIRE(eventually([&] { return status().state == SubscriptionState::stopped; }));
    std::string names;
    for (std::size_t index = first; index < kinds.size(); ++index) {
        names += kinds[index] == 'm' ? "" : '"' + std::to_string(index) + "\", ";
    }
    CHECK_THAT(status().last_error.value(), Contains("loop of subscriptions " + names + "and"));
    for (const Node& node : nodes) {
        CHECK(node.feed.info().count <= 6);
    }
}

TEST_CASE("a subscription goes on with no seek once its loop is broken", "[threads]") {
    const Node one;
    const Node other;
    one.feed.append({.type = "a"});
    connect(one, other, 'l', 0);
    connect(other, one, 'l', 1);
    REQUIRE(eventually([&] { return !other.log.subscriptions().find("0")->running; }));

    one.log.subscriptions().remove("1");
    one.feed.append({.type = "b"});
    other.log.subscriptions().start("0");
    REQUIRE(eventually([&] { return types_in(other.feed) == Types{"a", "b"}; }));
    CHECK(other.log.subscriptions().find("0")->running);
}

TEST_CASE("filters that keep events from coming back and a replay make no loop", "[threads]") {
    const Node one;
    const Node other;
    connect(one, other, 'l', 0, Filter::any_of("type", {"a"}));
    connect(other, one, 'l', 1, Filter::any_of("type", {"b"}));
    one.feed.append({.type = "a"});
    REQUIRE(eventually([&] { return other.feed.info().count == 1; }));
    http::replay(other.feed, http::FeedReceiver{one.feed}, {});
    REQUIRE(eventually([&] { return other.feed.info().count == 2; }));
    other.feed.append({.type = "b"});
    REQUIRE(eventually([&] { return types_in(one.feed) == Types{"a", "a", "b"}; }));
    CHECK(other.log.subscriptions().find("0")->running);
    CHECK(one.log.subscriptions().find("1")->running);
}

TEST_CASE("an event that is derived from a copy makes no loop", "[threads]") {
    const Node one;
    const Node other;
    connect(one, other, 's', 0);
    one.feed.append({.type = "placed"});
    const std::string copy{other.feed.read({.wait = std::chrono::minutes{1}})[0].json()};
    one.feed.append(Drafts::parse(with_members(copy, {{"type", R"("paid")"}})));
    REQUIRE(eventually([&] { return types_in(other.feed) == Types{"placed", "paid"}; }));
}

} // namespace
} // namespace feedlog::test
