#pragma once

#include <feedlog/publisher.hpp>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <span>
#include <vector>

namespace feedlog {

using Deadline = std::chrono::steady_clock::time_point;

/// Like adding to the present time, but `Duration::max()` does not overflow.
Deadline deadline_in(Duration time);

/// One event on its way through a publisher.
struct Parcel {
    Drafts event;
    Completion done{};
    Deadline lingers_until{};
    bool may_be_appended = false;
    std::optional<Error> refusal{}; ///< Kept until the events before it have ended.
};

/// The bounded queue between a publisher's callers and its thread.
class PublisherBuffer {
public:
    /// `options` must outlive the buffer.
    explicit PublisherBuffer(const PublisherOptions& options) : options_{options} {}

    /// Throws `too_large`, `buffer_full` or `closed`.
    void put(Parcel parcel, Duration timeout);

    /// Ends the linger of the events put so far.
    void hurry();

    /// Hurries, and returns whether the events put so far have ended in time.
    bool drain(Duration timeout);

    void close();
    BufferDepth depth() const;

    /// Waits for the next batch, which is empty once the buffer is closed and has no more. Its
    /// events take up room until they are released.
    std::vector<Parcel> take();
    void release(std::span<const Parcel> parcels);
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

    std::deque<Parcel> queue_;
    BufferDepth depth_;
    bool closed_ = false;

    /// The callers that wait for room. They take turns, or small events would starve a large one.
    std::list<std::thread::id> line_;

    // Counts of events since the start.
    std::uint64_t accepted_ = 0;
    std::uint64_t hurried_ = 0;
    std::uint64_t ended_ = 0;
};

} // namespace feedlog
