#pragma once

#include <feedlog/backoff.hpp>
#include <feedlog/drafts.hpp>
#include <feedlog/endpoint.hpp>
#include <feedlog/error.hpp>
#include <feedlog/held.hpp>
#include <feedlog/id.hpp>
#include <feedlog/units.hpp>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

namespace feedlog {

/// The outcome of an event that a publisher accepted.
struct Receipt {
    Id id{}; ///< Its id in the feed, unless it failed.

    /// Why it failed. With `outcome_unknown` it may be in the feed, and with any other code it is
    /// not. `closed` means that the time for shutting down ran out.
    std::optional<Error> error{};

    /// If it failed, the event as JSON. It keeps its `originid` when it is enqueued again.
    std::string event{};
};

using Completion = std::function<void(const Receipt&)>;

/// Every count and size must be above zero, and no duration below it. `Duration::max()` is no
/// limit. Bytes are those of the events' JSON.
struct PublisherOptions {
    /// The most that the buffer holds, counting the batch that is being sent.
    std::size_t buffer_events = 10'000;
    std::size_t buffer_bytes = std::size_t{16} << 20;

    /// How long to wait for room in the buffer before throwing `buffer_full`.
    Duration enqueue_timeout = Duration::max();

    /// The most events and bytes in one append. An event over `batch_bytes` is sent alone.
    std::size_t batch_events = 1000;
    std::size_t batch_bytes = std::size_t{1} << 20;

    /// How long an event waits for others to share its commit. A full batch or buffer, `publish`,
    /// `flush` and `shutdown` end the wait.
    Duration linger{};

    /// How long the destructor, or `shutdown` with no argument, goes on sending.
    Duration shutdown_timeout = std::chrono::seconds{10};

    std::size_t max_event_bytes = default_max_event_bytes;
    BackoffOptions backoff{};

    /// Told of each event that fails and has no completion.
    Completion on_error{};
};

/// The events that were accepted, and are neither appended nor failed yet.
struct BufferDepth {
    std::size_t events = 0;
    std::size_t bytes = 0;
};

class PublisherSender;

/// Appends events in the order given, in batches, from a thread of its own. It retries transient
/// failures as a `Producer` of its own, so a feed stores each event once even if a response is
/// lost. An event with no id gets a random UUID, which is the same on every attempt.
///
/// Any thread may call it at any time. It does not survive `fork`.
///
/// Callbacks run on its thread, in the order of the events, and nothing is sent meanwhile. Within
/// one, `enqueue` and `shutdown` do not wait, and `publish` and `flush` throw `invalid_argument`.
class Publisher {
public:
    /// Takes a `Feed`, an `http::RemoteFeed` or any other `Appendable`. Throws `invalid_argument`
    /// for a bad option.
    explicit Publisher(Held<Appendable> feed, const PublisherOptions& options = {});
    Publisher(const Publisher&) = delete;
    Publisher& operator=(const Publisher&) = delete;

    /// Shuts down. It cannot throw, so failures that no callback took go to standard error.
    ~Publisher();

    /// Validates the event and buffers it. If this returns, the event ends exactly once: in `done`
    /// if given, and else, if it fails, in `on_error`. If this throws, it was not accepted:
    /// `invalid_event`, `too_large` (also if it is larger than the buffer), `buffer_full`,
    /// `closed`.
    void enqueue(const NewEvent& event, Completion done = {});
    void enqueue_json(std::string_view json, Completion done = {});

    /// Enqueues the event and waits for its end, through any retries. Returns its id, or throws.
    Id publish(const NewEvent& event);
    Id publish_json(std::string_view json);

    /// Waits until every event accepted so far has ended and its callback has returned. Returns
    /// false if the time ran out first; they are still sent then.
    ///
    /// Throws, once, what no callback has reported: that events failed and had no callback, or else
    /// the first exception that a callback threw.
    bool flush(Duration timeout = Duration::max());

    /// Refuses further events, sends for up to `timeout`, and fails what is left. Then it throws as
    /// `flush` does. Past the timeout it waits only for callbacks, and for a commit to a local file
    /// that is under way. It may be called more than once.
    void shutdown(std::optional<Duration> timeout = {});

    BufferDepth depth() const;

private:
    void accept(Drafts event, Completion done);
    Id accept_and_wait(Drafts event);
    void drain(Duration timeout);
    bool in_callback() const;
    void refuse_in_callback(std::string_view call) const;

    std::shared_ptr<PublisherSender> sender_;
    std::thread thread_;
};

} // namespace feedlog
