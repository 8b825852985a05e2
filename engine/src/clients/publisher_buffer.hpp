#pragma once

#include "store/waiting.hpp"

#include <feedlog/publisher.hpp>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <span>
#include <vector>

namespace feedlog {

/// An event that a publisher has accepted, and that has not yet succeeded or failed.
struct QueuedEvent {
    Drafts event;
    Completion done{};
    Deadline lingers_until{};
    bool may_be_appended = false;
    std::optional<Error> refusal{}; ///< The feed's error, reported after the earlier events.
};

/// The bounded queue between a publisher's callers and its thread. One mutex guards it. An event
/// has "ended" once it was appended or has failed, and its callback has returned.
class PublisherBuffer {
public:
    /// `options` must outlive the buffer.
    explicit PublisherBuffer(const PublisherOptions& options) : options_{options} {}

    /// Throws `too_large`, `buffer_full` or `closed`.
    void put(QueuedEvent queued, Duration timeout);

    /// Has the events put so far sent without waiting for `linger`.
    void end_linger();

    /// As `end_linger`, and then waits for those events to end. Returns false on a timeout.
    bool drain(Duration timeout);

    void close();
    BufferDepth depth() const;

    /// Waits for the next batch, which is empty once the buffer is closed and has no more. Its
    /// events take up room until they are released.
    std::vector<QueuedEvent> take();
    void release(std::span<const QueuedEvent> events);
    void count_ended(std::size_t events);

private:
    bool has_room(std::size_t bytes) const;
    bool wait_for_room(std::unique_lock<std::mutex>& lock, std::size_t bytes, Duration timeout);
    bool is_urgent() const;

    const PublisherOptions& options_;
    mutable std::mutex mutex_;
    std::condition_variable work_;
    std::condition_variable room_;
    std::condition_variable progress_;

    std::deque<QueuedEvent> queue_;
    BufferDepth depth_;
    bool closed_ = false;

    /// The callers that wait for room. They are served in order, or small events would starve a
    /// large one.
    std::list<std::thread::id> room_waiters_;

    // Counts of events since the start.
    std::uint64_t accepted_ = 0;
    std::uint64_t flush_through_ = 0;
    std::uint64_t ended_ = 0;
};

} // namespace feedlog
