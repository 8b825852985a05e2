#pragma once

#include "storage/lock_file.hpp"
#include "tables/tip_marker.hpp"

#include <feedlog/id.hpp>

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

namespace feedlog {

/// Wakes those who wait for a feed's tip to move. Commits in this process wake them directly. For
/// those of other processes a thread, started by the first waiter, listens to the file's signal.
class Waiters {
    struct Waiter;
    using Queue = std::list<Waiter*>;

public:
    using ReadTip = std::function<Tip(const std::string& feed)>;

    Waiters(Signals& signals, ReadTip read_tip);
    Waiters(const Waiters&) = delete;
    Waiters& operator=(const Waiters&) = delete;
    ~Waiters();

    /// Waits as `Feed::watch` describes, until the result is released. That must happen before the
    /// waiters are destroyed.
    std::shared_ptr<void> add(const std::string& feed, Id after, std::function<void()> woken);

    /// Wakes this process's waiters that `tip` has passed, or whose feed was dropped.
    void wake(const std::string& feed, Tip tip);

    /// Tells the other processes to look at their feeds.
    void announce();

    /// How many wait now.
    std::uint64_t count() const { return count_; }

private:
    void remove(Waiter& waiter);
    void listen();
    Tip tip_or_greatest(const std::string& feed) const;

    Signals& signals_;
    const ReadTip read_tip_;
    std::mutex mutex_;
    std::map<std::string, Queue> queues_; ///< None is empty.
    std::atomic<std::uint64_t> count_ = 0;
    std::condition_variable someone_waits_;
    std::atomic<std::uint32_t> own_listeners_ = 0;
    bool idle_ = false;
    bool closing_ = false;
    std::thread listener_;
};

} // namespace feedlog
