#pragma once

#include "clients/consumer_cursor.hpp"
#include "clients/consumer_lease.hpp"

#include <exception>
#include <variant>

namespace feedlog {

using AnyHandler = std::variant<const Handler<Event>*, const Handler<Batch>*>;

/// The inputs of one poll, and its results so far.
struct Poll {
    AnyHandler handler;
    Duration wait{};
    std::stop_token stop{};
    std::stop_token interrupt{}; ///< The stop, a seek, or the loss of the lease.
    const ReplicaLease* lease = nullptr;

    Cursor cursor{};
    Consumed consumed{};         ///< A handler that threw counts as having declined.
    std::exception_ptr thrown{}; ///< By the handler.
    bool in_callback = false;    ///< Stays set if one of the application's callbacks throws.
};

/// Reads and handles one batch at a time, and keeps the retry state between polls.
class Poller {
public:
    Poller(Held<Readable> feed, ConsumerCursor& cursor, const ConsumerOptions& options);

    /// Throws what the feeds, the store and the callbacks throw.
    void perform(Poll& poll);

private:
    /// The failures and the gap at the cursor's position. It is reset when the cursor's version
    /// changes.
    struct RetryState {
        std::uint64_t version = 0;
        std::optional<Id> accepted_gap{};
        Position failing{};
        std::uint64_t attempts = 0;
        std::size_t suspects = 0; ///< Events of a failed chunk still to be retried singly.
    };

    // Each step that returns a bool says whether the poll may go on.
    std::optional<Batch> read(const Poll& poll) const;
    bool report_rewind(Poll& poll, Id shared, const Position& reached) const;
    bool report_restored_cursor(Poll& poll);
    bool rewind(Poll& poll, const Batch& batch);
    bool pass_gap(Poll& poll, const Batch& batch);
    bool pin_oldest(Poll& poll, const Batch& batch);
    bool handle(Poll& poll, const Batch& batch, const Handler<Event>& handler);
    bool handle(Poll& poll, const Batch& batch, const Handler<Batch>& handler);
    bool attempt(Poll& poll, const Event& first, std::size_t count,
                 const std::function<bool()>& call);
    bool was_removed(const Poll& poll, const Event& event) const;
    bool give_up(Poll& poll, const Event& first, std::size_t count, const std::string& cause);
    bool advance(Poll& poll, const Position& position);

    Held<Readable> feed_;
    ConsumerCursor& cursor_;
    const ConsumerOptions& options_;
    RetryState retry_;
    Id tombstones_expired_through_; ///< From the last batch, or from a cursor that was moved since.
};

} // namespace feedlog
