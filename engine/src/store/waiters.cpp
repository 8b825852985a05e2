#include "store/waiters.hpp"

#include "internal/id_order.hpp"
#include "internal/signal_mask.hpp"

#include <utility>
#include <vector>

namespace feedlog {

using namespace std::chrono_literals;

struct Waiters::Waiter {
    Id after;
    std::function<void()> woken;
    std::uint64_t feed_number = 0; ///< As first seen.

    bool queued = false;
    std::map<std::string, Queue>::iterator queue{};
    Queue::iterator place{};

    bool should_wake(Tip tip) {
        if (feed_number == 0) {
            feed_number = tip.feed_number;
        }
        // A waiter with a position has read the feed, so a missing feed was dropped, even if that
        // happened before the wait began.
        const bool dropped = tip.feed_number != feed_number || (feed_number == 0 && after != Id{});
        return tip.id > after || dropped;
    }
};

Waiters::Waiters(Signals& signals, ReadTip read_tip)
    : signals_{signals}, read_tip_{std::move(read_tip)} {}

Waiters::~Waiters() {
    if (!listener_.joinable()) {
        return;
    }
    std::unique_lock lock{mutex_};
    closing_ = true;
    lock.unlock();
    someone_waits_.notify_one();
    signals_.commit.raise();
    listener_.join();
    --signals_.listeners;
}

std::shared_ptr<void> Waiters::add(const std::string& feed, Id after, std::function<void()> woken) {
    const auto release = [this](Waiter* released) {
        const std::unique_ptr<Waiter> owner{released};
        const std::scoped_lock lock{mutex_};
        remove(*released);
    };
    const std::shared_ptr<Waiter> waiter{new Waiter{after, std::move(woken)}, release};

    std::unique_lock lock{mutex_};
    if (!listener_.joinable()) {
        const SignalsMasked masked;
        listener_ = std::thread{[this] { listen(); }};
        ++signals_.listeners;
        own_listeners_ = 1;
    }
    waiter->queue = queues_.try_emplace(feed).first;
    waiter->place = waiter->queue->second.insert(waiter->queue->second.end(), waiter.get());
    waiter->queued = true;
    ++count_;
    if (idle_) {
        someone_waits_.notify_one();
    }
    lock.unlock();

    // The waiter is queued before the tip is read, so no commit can fall between the two.
    const Tip tip = tip_or_greatest(feed);
    lock.lock();
    if (waiter->queued && waiter->should_wake(tip)) {
        remove(*waiter);
        waiter->woken();
    }
    return waiter;
}

void Waiters::remove(Waiter& waiter) {
    if (std::exchange(waiter.queued, false)) {
        --count_;
        waiter.queue->second.erase(waiter.place);
        if (waiter.queue->second.empty()) {
            queues_.erase(waiter.queue);
        }
    }
}

void Waiters::wake(const std::string& feed, Tip tip) {
    const std::scoped_lock lock{mutex_};
    const auto queue = queues_.find(feed);
    if (queue == queues_.end()) {
        return;
    }
    for (Waiter* waiter : std::vector(queue->second.begin(), queue->second.end())) {
        if (waiter->should_wake(tip)) {
            remove(*waiter);
            waiter->woken();
        }
    }
}

void Waiters::announce() {
    // Orders the commit before the check, against a listener that joins and then reads the tip.
    const std::uint32_t own = own_listeners_;
    if (signals_.listeners.fetch_add(0) > own) {
        signals_.commit.raise();
    }
}

void Waiters::listen() {
    std::unique_lock lock{mutex_};
    while (!closing_) {
        if (queues_.empty()) {
            idle_ = true;
            someone_waits_.wait(lock);
            idle_ = false;
            continue;
        }
        const std::uint32_t seen = signals_.commit.count();
        std::vector<std::string> feeds;
        feeds.reserve(queues_.size());
        for (const auto& [feed, queue] : queues_) {
            feeds.push_back(feed);
        }
        lock.unlock();
        for (const auto& feed : feeds) {
            wake(feed, tip_or_greatest(feed));
        }
        // The timeout covers a writer that died between its commit and its signal.
        signals_.commit.wait(seen, 1s);
        lock.lock();
    }
}

/// If the tip cannot be read, the result wakes the waiter, whose own read then gets the error.
Tip Waiters::tip_or_greatest(const std::string& feed) const {
    try {
        return read_tip_(feed);
    } catch (const std::exception&) {
        return {.feed_number = 0, .id = greatest_id};
    }
}

} // namespace feedlog
