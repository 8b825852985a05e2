#include "store/commit_queue.hpp"

#include "internal/signal_mask.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace feedlog {

namespace {

constexpr std::size_t max_group_jobs = 4096;
constexpr std::size_t max_group_bytes = 16 << 20;
constexpr std::chrono::microseconds longest_yielding{250};

/// Shared, because a thread that sees its job committed may leave before it is woken.
using Waiter = std::shared_ptr<std::condition_variable>;

struct QueuedJob : Job {
    CommitQueue::Done done;
    Waiter waiter; ///< Wakes the thread that waits for this job, if one can.
    bool committed = false;
};

} // namespace

/// Shared with the queue's thread, because a `done` may hold the last handle to the log: the queue
/// is then destroyed on that thread.
class CommitQueue::State : public std::enable_shared_from_this<State> {
public:
    explicit State(Commit commit) : commit_{std::move(commit)} {}

    void run(Job job) {
        QueuedJob queued{std::move(job), {}, {}};
        std::unique_lock lock{mutex_};
        // A job that finds the queue idle is committed by its own thread, which never waits.
        if (leading_ || !queue_.empty()) {
            queued.waiter = std::make_shared<std::condition_variable>();
        }
        queue_.push_back(&queued);
        wait_or_lead(queued, lock);
        lock.unlock();
        if (queued.failure) {
            std::rethrow_exception(queued.failure);
        }
    }

    void submit(Job job, Done done) {
        auto queued =
            std::make_unique<QueuedJob>(QueuedJob{std::move(job), std::move(done), work_});
        std::unique_lock lock{mutex_};
        if (!thread_.joinable()) {
            const SignalsMasked masked;
            thread_ = std::thread{[self = shared_from_this()] { self->serve(); }};
        }
        queue_.push_back(queued.get());
        undelivered_.push_back(std::move(queued));
        ++submitted_;
        lock.unlock();
        work_->notify_one();
    }

    void drain() {
        std::unique_lock lock{mutex_};
        if (thread_.get_id() != std::this_thread::get_id()) {
            progress_.wait(lock, [&, goal = submitted_.load()] { return delivered_ >= goal; });
            return;
        }
        for (auto left = undelivered_.size(); left > 0 && !undelivered_.empty(); --left) {
            deliver_next(lock);
        }
    }

    void close() {
        drain();
        std::unique_lock lock{mutex_};
        closing_ = true;
        lock.unlock();
        work_->notify_one();
        if (thread_.get_id() == std::this_thread::get_id()) {
            thread_.detach();
        } else if (thread_.joinable()) {
            thread_.join();
        }
    }

private:
    void serve() {
        std::unique_lock lock{mutex_};
        while (!closing_) {
            if (undelivered_.empty()) {
                await_work(lock);
            } else {
                deliver_next(lock);
            }
        }
    }

    /// Waking a thread takes a tenth as long as a small commit. So while each job closely follows
    /// the response to the one before, the thread yields in between, and does not sleep.
    void await_work(std::unique_lock<std::mutex>& lock) {
        const auto soon = std::chrono::steady_clock::now() + longest_yielding;
        const std::uint64_t seen = submitted_;
        if (work_came_soon_) {
            lock.unlock();
            while (submitted_ == seen && std::chrono::steady_clock::now() < soon) {
                std::this_thread::yield();
            }
            lock.lock();
        }
        work_->wait(lock, [&] { return closing_ || !undelivered_.empty(); });
        work_came_soon_ = std::chrono::steady_clock::now() < soon;
    }

    void deliver_next(std::unique_lock<std::mutex>& lock) {
        auto queued = std::move(undelivered_.front());
        undelivered_.pop_front();
        wait_or_lead(*queued, lock);
        lock.unlock();
        queued->done(queued->failure);
        lock.lock();
        ++delivered_;
        progress_.notify_all();
        lock.unlock();
        queued.reset();
        lock.lock();
    }

    void wait_or_lead(const QueuedJob& queued, std::unique_lock<std::mutex>& lock) {
        while (!queued.committed) {
            if (leading_) {
                queued.waiter->wait(lock);
            } else {
                lead(lock);
            }
        }
    }

    void lead(std::unique_lock<std::mutex>& lock) {
        leading_ = true;
        group_.clear();
        for (std::size_t bytes = 0;
             !queue_.empty() && bytes < max_group_bytes && group_.size() < max_group_jobs;) {
            if (!group_.empty() && (group_.front()->is_alone || queue_.front()->is_alone)) {
                break;
            }
            bytes += queue_.front()->bytes;
            group_.push_back(queue_.front());
            queue_.pop_front();
        }
        lock.unlock();
        commit_(group_);
        lock.lock();
        // The next leader is woken first, and nobody under the lock, so that the next commit is
        // under way while this one's callers wake.
        std::vector<Waiter> waiters;
        waiters.reserve(group_.size() - 1);
        if (!queue_.empty() && queue_.front()->done) {
            waiters.push_back(work_);
        }
        // The queue's thread may be busy in a `done`, which may even wait for this blocking job.
        const auto blocking = std::ranges::find_if(queue_, [](auto* job) { return !job->done; });
        if (blocking != queue_.end()) {
            waiters.push_back((*blocking)->waiter);
        }
        for (Job* job : group_) {
            auto* queued = static_cast<QueuedJob*>(job);
            queued->committed = true;
            if (queued->waiter) {
                waiters.push_back(queued->waiter);
            }
        }
        leading_ = false;
        lock.unlock();
        for (const Waiter& waiter : waiters) {
            waiter->notify_one();
        }
        lock.lock();
    }

    const Commit commit_;
    std::mutex mutex_;
    std::deque<QueuedJob*> queue_;
    std::vector<Job*> group_;
    bool leading_ = false;

    std::deque<std::unique_ptr<QueuedJob>> undelivered_;
    std::atomic<std::uint64_t> submitted_ = 0;
    std::uint64_t delivered_ = 0;
    const Waiter work_ = std::make_shared<std::condition_variable>();
    std::condition_variable progress_;
    bool work_came_soon_ = false;
    bool closing_ = false;
    std::thread thread_;
};

CommitQueue::CommitQueue(Commit commit) : state_{std::make_shared<State>(std::move(commit))} {}

CommitQueue::~CommitQueue() {
    state_->close();
}

void CommitQueue::run(Job job) {
    state_->run(std::move(job));
}

void CommitQueue::submit(Job job, Done done) {
    state_->submit(std::move(job), std::move(done));
}

void CommitQueue::drain() {
    state_->drain();
}

} // namespace feedlog
