#include "http/site.hpp"
#include "server/loop.hpp"

#include <functional>
#include <stdexcept>

namespace feedlog::test {
namespace {

/// A loop whose tasks and failures leave their marks in one string.
struct NotingLoop {
    /// Runs `first` on the loop, so that all it posts is queued before any of that runs.
    std::string order_after(const std::function<void()>& first) {
        loop.post(first);
        loop.stop();
        loop.join();
        return order;
    }

    auto noting(char mark) {
        return [this, mark] { order += mark; };
    }

    std::string order;
    http::Resources resources{Log::temporary(),
                              {.on_error = [this](const auto&) { order += '!'; }}};
    http::Loop loop{resources};
};

} // namespace

TEST_CASE_METHOD(NotingLoop, "a loop runs its tasks before waiting turns", "[threads]") {
    CHECK(order_after([this] {
              loop.post_turn(noting('a'));
              loop.post_turn(noting('b'));
              loop.post(noting('1'));
              loop.post_turn(noting('c'));
              loop.post(noting('2'));
          }) == "12abc");
}

TEST_CASE_METHOD(NotingLoop, "a loop's turn lets only the tasks pass that wait", "[threads]") {
    std::function<void()> again = [&] {
        order += '1';
        if (order.size() < 5) {
            loop.post(again);
        }
    };
    CHECK(order_after([&] {
              loop.post_turn(noting('a'));
              loop.post(again);
          }) == "1a111");
}

TEST_CASE_METHOD(NotingLoop, "a loop's task that fails takes no other with it", "[threads]") {
    CHECK(order_after([this] {
              loop.post_turn(noting('a'));
              loop.post([] { throw std::runtime_error{"no memory"}; });
              loop.post(noting('1'));
          }) == "!1a");
}

} // namespace feedlog::test
