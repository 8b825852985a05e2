#pragma once

#include "clients/publisher_buffer.hpp"

#include <exception>
#include <stop_token>

namespace feedlog {

/// The loop of a publisher's thread. It takes batches from the buffer, appends them with retries,
/// and reports each event's outcome in order. A batch that the feed refuses is split until the
/// events at fault are found.
class PublisherSender {
public:
    PublisherSender(Held<Appendable> feed, PublisherOptions options);
    PublisherSender(const PublisherSender&) = delete;
    PublisherSender& operator=(const PublisherSender&) = delete;

    /// Writes the failures that nobody was told of to standard error, so that no loss is silent.
    ~PublisherSender();

    const PublisherOptions& options() const { return options_; }
    PublisherBuffer& buffer() { return buffer_; }

    /// Returns once the buffer is closed and every event has ended.
    void run();

    /// Cuts off the attempt under way, and fails the events that are left.
    void give_up() { stop_.request_stop(); }

    /// Calls `give_up` at the deadline, for a shutdown from a callback, which cannot wait. The
    /// earliest deadline counts.
    void give_up_at(Deadline deadline);

    /// Throws the failures that no callback has reported since the last call.
    void throw_unreported();

private:
    using QueuedEvents = std::span<QueuedEvent>;

    void send(QueuedEvents batch);

    /// Completes or fails all the events and returns 0, or else returns the index at which to split
    /// them.
    std::size_t send_or_cut(QueuedEvents events);

    std::vector<Id> append_with_retries(QueuedEvents events);
    std::vector<Id> append(const Drafts& drafts, QueuedEvents events);
    void succeed(QueuedEvents events, const std::vector<Id>& ids);
    void fail(QueuedEvents events, const Error& cause);
    Error out_of_time() const;

    /// Returns false if the callback threw.
    bool call(const std::function<void()>& callback);

    Held<Appendable> feed_;
    PublisherOptions options_;
    PublisherBuffer buffer_{options_};
    std::stop_source stop_;
    Producer producer_ = Producer::random();
    std::string last_failure_; ///< The failure that is being retried, if any.

    Deadline gives_up_at_ = Deadline::max();
    std::jthread timer_;

    std::mutex unreported_mutex_;
    std::size_t unreported_failures_ = 0;
    std::optional<Error> first_unreported_;
    std::exception_ptr thrown_by_callback_;
};

} // namespace feedlog
