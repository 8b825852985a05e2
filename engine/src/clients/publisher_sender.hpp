#pragma once

#include "clients/publisher_buffer.hpp"

#include <exception>
#include <stop_token>

namespace feedlog {

/// The work of a publisher's thread: it takes batches from the buffer, and brings each event to its
/// end, in order.
class PublisherSender {
public:
    PublisherSender(Held<Appendable> feed, PublisherOptions options);

    const PublisherOptions& options() const { return options_; }
    PublisherBuffer& buffer() { return buffer_; }

    /// Returns once the buffer is closed and every event has ended.
    void run();

    /// Cuts off the attempt under way, and fails the events that are left.
    void give_up() { stop_.request_stop(); }

    /// The same later on, for a callback, which cannot wait. The earliest time counts.
    void give_up_at(Deadline deadline);

    /// Throws what no callback has taken since the last call.
    void throw_unheard();

private:
    using Parcels = std::span<Parcel>;

    void send(Parcels batch);

    /// Ends all the events and returns 0, or ends none and returns where to cut them in two.
    std::size_t send_or_cut(Parcels parcels);

    std::vector<Id> append_with_retries(Parcels parcels);
    std::vector<Id> append(const Drafts& drafts, Parcels parcels);
    void succeed(Parcels parcels, const std::vector<Id>& ids);
    void fail(Parcels parcels, const Error& cause);
    Error out_of_time() const;

    /// Returns false if the callback threw.
    bool call(const std::function<void()>& callback);

    Held<Appendable> feed_;
    PublisherOptions options_;
    PublisherBuffer buffer_{options_};
    std::stop_source stop_;
    std::string last_failure_; ///< Why the feed is being waited for, if it is.

    Deadline gives_up_at_ = Deadline::max();
    std::jthread timer_;

    std::mutex unheard_mutex_;
    std::size_t unheard_failures_ = 0;
    std::optional<Error> first_unheard_;
    std::exception_ptr thrown_by_callback_;
};

} // namespace feedlog
