#include "clients/publisher_buffer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace feedlog {

void PublisherBuffer::put(QueuedEvent queued, Duration timeout) {
    const std::size_t bytes = queued.event.bytes();
    if (bytes > options_.buffer_bytes) {
        throw Error{ErrorCode::too_large,
                    fmt::format("the event has {} bytes, and the publisher's whole buffer holds "
                                "{}: raise buffer_bytes",
                                bytes, options_.buffer_bytes)};
    }
    std::unique_lock lock{mutex_};
    const bool fits = wait_for_room(lock, bytes, timeout);
    if (closed_) {
        throw Error{ErrorCode::closed, "the publisher is shut down, and takes no more events"};
    }
    if (!fits) {
        throw Error{ErrorCode::buffer_full,
                    fmt::format("the publisher's buffer is full, with {} of {} events and {} of {} "
                                "bytes: the feed is away, or slower than the events come",
                                depth_.events, options_.buffer_events, depth_.bytes,
                                options_.buffer_bytes)};
    }
    queued.lingers_until = deadline_after(options_.linger);
    queue_.push_back(std::move(queued));
    ++accepted_;
    ++depth_.events;
    depth_.bytes += bytes;
    if (queue_.size() == 1 || is_urgent()) {
        work_.notify_one();
    }
}

void PublisherBuffer::end_linger() {
    const std::scoped_lock lock{mutex_};
    flush_through_ = accepted_;
    work_.notify_one();
}

bool PublisherBuffer::drain(Duration timeout) {
    std::unique_lock lock{mutex_};
    const std::uint64_t goal = flush_through_ = accepted_;
    work_.notify_one();
    return progress_.wait_until(lock, deadline_after(timeout), [&] { return ended_ >= goal; });
}

void PublisherBuffer::close() {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
    work_.notify_one();
    room_.notify_all();
}

BufferDepth PublisherBuffer::depth() const {
    const std::scoped_lock lock{mutex_};
    return depth_;
}

std::vector<QueuedEvent> PublisherBuffer::take() {
    std::unique_lock lock{mutex_};
    work_.wait(lock, [&] { return closed_ || !queue_.empty(); });
    if (!queue_.empty() && options_.linger > Duration{}) {
        work_.wait_until(lock, queue_.front().lingers_until, [&] { return is_urgent(); });
    }
    std::vector<QueuedEvent> batch;
    for (std::size_t bytes = 0; !queue_.empty() && batch.size() < options_.batch_events;) {
        bytes += queue_.front().event.bytes();
        if (bytes > options_.batch_bytes && !batch.empty()) {
            break;
        }
        batch.push_back(std::move(queue_.front()));
        queue_.pop_front();
    }
    return batch;
}

void PublisherBuffer::release(std::span<const QueuedEvent> events) {
    const std::scoped_lock lock{mutex_};
    for (const QueuedEvent& queued : events) {
        --depth_.events;
        depth_.bytes -= queued.event.bytes();
    }
    room_.notify_all();
}

void PublisherBuffer::count_ended(std::size_t events) {
    const std::scoped_lock lock{mutex_};
    ended_ += events;
    progress_.notify_all();
}

bool PublisherBuffer::has_room(std::size_t bytes) const {
    return depth_.events < options_.buffer_events && bytes <= options_.buffer_bytes - depth_.bytes;
}

bool PublisherBuffer::wait_for_room(std::unique_lock<std::mutex>& lock, std::size_t bytes,
                                    Duration timeout) {
    const bool may_wait = timeout > Duration{};
    if (has_room(bytes) && (room_waiters_.empty() || !may_wait)) {
        return true;
    }
    flush_through_ = accepted_;
    work_.notify_one();
    if (!may_wait) {
        return false;
    }
    const auto place = room_waiters_.insert(room_waiters_.end(), std::this_thread::get_id());
    room_.wait_until(lock, deadline_after(timeout), [&] {
        return closed_ || (place == room_waiters_.begin() && has_room(bytes));
    });
    room_waiters_.erase(place);
    room_.notify_all();
    return has_room(bytes);
}

/// Whether to send without lingering. The sender asks only when it holds no batch, so `depth_` then
/// describes just the queue.
bool PublisherBuffer::is_urgent() const {
    return closed_ || flush_through_ > ended_ || !room_waiters_.empty() ||
           depth_.events >= std::min(options_.batch_events, options_.buffer_events) ||
           depth_.bytes >= std::min(options_.batch_bytes, options_.buffer_bytes);
}

} // namespace feedlog
