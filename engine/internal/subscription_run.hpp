#pragma once

// What a runner of subscriptions needs from the log. `http::SubscriptionRunner` is built on it.

#include <feedlog/cursors.hpp>
#include <feedlog/drafts.hpp>
#include <feedlog/endpoint.hpp>
#include <feedlog/event.hpp>
#include <feedlog/subscriptions.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace feedlog {

/// One step of a subscription's progress, which is committed atomically.
struct SubscriptionStep {
    Position position{};
    Drafts pulled{};      ///< To be appended to the feed.
    bool flowed = false;  ///< Whether an event was pulled or delivered.
    bool contact = false; ///< Whether the remote server has responded.
    bool caught_up = false;

    /// The last id that the source has lost. A pull's feed gets a gap ahead of `pulled`.
    std::optional<Id> gap{};

    /// The newest id that the source had already trimmed when a mirror began. The mirror does not
    /// report it as a gap, but a consumer that switches from the source to the mirror must see one.
    std::optional<Id> horizon{};

    /// As the batch gave them. A mirror keeps those that end by `position`.
    std::vector<Batch::Discarded> discarded{};

    /// As the batch gave it. A mirror's readers get the gap that the source's would.
    Id tombstones_expired_through{};

    /// An event of the feed `source` for the dead-letter feed, and why it goes there.
    std::optional<Event> dead_letter{};
    std::string dead_reason{};
    std::uint64_t dead_attempts = 1;
    FeedKey source{};
};

/// An exclusive lock, across all processes, on running one subscription. It is released with this
/// object or when its process ends. One thread at a time may call it.
class SubscriptionRun {
public:
    SubscriptionRun(const SubscriptionRun&) = delete;
    SubscriptionRun& operator=(const SubscriptionRun&) = delete;
    ~SubscriptionRun();

    const Subscription& subscription() const { return subscription_; }
    std::uint64_t revision() const { return revision_; }

    /// False once the subscription was stopped, restarted, replaced or removed. The calls below
    /// then change nothing.
    bool is_current() const;

    /// If the cursor was removed, this has the last position committed, and version 0.
    Cursor cursor() const;

    /// Makes the state `running` and returns the cursor. Returns nothing, and changes nothing, if
    /// the cursor is no longer `from` or the run is not current. A step that only shows that the
    /// other side is still there costs a commit once a minute.
    std::optional<Cursor> commit(const Cursor& from, const SubscriptionStep& step) const;

    /// Who a push is to a feedlog that it sends to. The sequence is a version of the cursor, so it
    /// rises with each delivery and each seek, and a restart keeps it.
    Producer producer(const Cursor& cursor) const;

    /// Gives the cursor a new version, and notes where the batch ends that will be sent under it.
    /// The first batch after a restore is a new producer's. Returns what `commit` does.
    std::optional<Cursor> fix_batch(const Cursor& from, Id through, bool as_new_producer) const;

    /// What `fix_batch` has noted for this version of the cursor, if anything.
    std::optional<Id> fixed_batch(const Cursor& cursor) const;

    /// Where a mirror stands in its source's list of erasures.
    std::uint64_t erasures_after() const;

    /// Erases these events from a mirror's feed, and then stores its place in the list if one is
    /// given. Their bytes stay until `scrub` or upkeep.
    void erase(std::vector<Id> ids, std::optional<std::uint64_t> after,
               const std::stop_token& stop) const;

    /// Clears erased events from the file, unless a long read is in the way.
    void scrub(const std::stop_token& stop) const;

    /// Makes the state `retrying`, even if the error, which must hold no secret, cannot be stored.
    /// `retry_after` is the delay that the remote server asked for.
    void fail(std::string_view error, std::optional<Duration> retry_after = {}) const;

    /// What is left of the last `retry_after`, which an earlier run may have stored. If anything
    /// is, this makes the state `retrying`.
    std::optional<Duration> resume_retry_after() const;

    /// A hash of the text that no other subscription of any file gives.
    std::uint64_t hash(std::string_view text) const;

    /// Stops the subscription, and stores why.
    void give_up(std::string_view error) const;

private:
    friend class SubscriptionBoard;
    SubscriptionRun(std::shared_ptr<OpenLog> log, std::string name);

    std::shared_ptr<OpenLog> log_;
    Subscription subscription_;
    std::uint64_t revision_ = 0;
    bool locked_ = false;
};

/// Lists the subscriptions that should run, and hands out their locks. Any thread may call it.
class SubscriptionBoard {
public:
    explicit SubscriptionBoard(const Subscriptions& subscriptions) : log_{subscriptions.log_} {}

    /// False if the log was opened for reading.
    bool can_run() const;

    /// The subscriptions that should run, each with its revision. One that is damaged has 0.
    std::map<std::string, std::uint64_t> wanted() const;

    /// Returns null if the subscription should not run, or someone runs it.
    std::unique_ptr<SubscriptionRun> take(const std::string& name) const;

    /// Read this before `wanted`, and pass it to `wait`.
    std::uint32_t changes() const;

    /// Sleeps until a subscription changes or a run ends, in any process, or until `wake` or the
    /// timeout. It may return early. A process that dies wakes nobody.
    void wait(std::uint32_t seen, Duration timeout) const;
    void wake() const;

private:
    std::shared_ptr<OpenLog> log_;
};

} // namespace feedlog
