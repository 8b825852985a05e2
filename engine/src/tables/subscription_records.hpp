#pragma once

// The records of subscriptions. Each has a `SubscriptionRecord`, which an operator changes, and an
// `ActivityRecord` and a cursor, which its runner changes. Every change to the first gives it a new
// revision, and a runner's commit takes effect only if the revision is still the one that it
// started with.

#include "tables/cursor_table.hpp"
#include "tables/write_context.hpp"

#include <feedlog/subscriptions.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// A `Subscription` as it is stored.
struct SubscriptionRecord {
    std::string name; ///< From the key.

    std::uint64_t revision = 0; ///< Rises with every change, also past a removal.
    bool running = false;
    Direction direction = Direction::pull;
    ContentMode mode = ContentMode::structured;
    bool keep_ids = false;
    bool stop_on_gap = false;
    std::optional<Duration> stale_after;
    Duration max_backoff{};
    std::string feed;
    std::string url;
    std::string filter;
    std::string headers; ///< Each `NAME=VARIABLE`, with a line feed behind it.
    std::string ca_cert;
    std::string dead_letter;
    std::string sign_from_env;
    std::optional<Duration> timeout; ///< Unless it is the default.
    std::optional<std::uint64_t> max_attempts;

    static void fields(auto& self, auto& visit) {
        visit(self.revision, self.running, self.direction, self.mode, self.keep_ids,
              self.stop_on_gap, self.stale_after, self.max_backoff);
        visit(self.feed, self.url, self.filter, self.headers, self.ca_cert, self.dead_letter);
        visit.tail(self.sign_from_env, self.timeout, self.max_attempts);
    }

    static SubscriptionRecord of(const Subscription& subscription);
    Subscription subscription() const;

    static std::optional<SubscriptionRecord> find(const Txn& transaction, std::string_view name);

    /// As `find`, but returns nothing for a damaged record, so that it does not block work on the
    /// other subscriptions.
    static std::optional<SubscriptionRecord> find_sound(const Txn& transaction,
                                                        std::string_view name);

    /// Throws `not_found`.
    static SubscriptionRecord read(const Txn& transaction, std::string_view name);

    /// Stores it under a new revision, which ends the run under way.
    void revise(WriteContext& write, Time now);

    bool is_mirror() const { return direction == Direction::pull && keep_ids; }

    /// Whether the subscription appends to this feed.
    bool writes_to(std::string_view other) const {
        return dead_letter == other || (direction == Direction::pull && feed == other);
    }
};

/// What a subscription's runners have done. What they are doing is in `RunnerLocks`.
struct ActivityRecord {
    Id reached; ///< The last position that a runner committed, if it is an id.
    std::uint64_t dead_lettered = 0;
    std::optional<std::uint64_t> last_event_ms;
    std::optional<std::uint64_t> last_contact_ms;
    std::optional<std::uint64_t> last_gap_ms;
    bool caught_up = false;
    std::string error;

    /// The remote server asked for no attempt before this time. That applies only while the
    /// subscription has `retry_revision`, so restarting the subscription ends the wait and
    /// restarting the process does not.
    std::uint64_t retry_at_ms = 0;
    std::uint64_t retry_revision = 0;

    /// While a push's cursor has `sending_version`, the other two describe its batch.
    std::uint64_t sending_version = 0;
    std::uint64_t sending_sequence = 0;
    Id sending_through;

    /// Part of a push's name as a producer, and `Counters::restores` when that was drawn.
    std::uint64_t producer_seed = 0;
    std::uint64_t producer_restores = 0;

    std::uint64_t erasures_after = 0; ///< Where a mirror stands in its source's list of erasures.

    static void fields(auto& self, auto& visit) {
        visit(self.reached, self.dead_lettered, self.last_event_ms, self.last_contact_ms,
              self.last_gap_ms, self.caught_up, self.error);
        visit.tail(self.retry_at_ms, self.retry_revision, self.sending_version,
                   self.sending_sequence, self.sending_through, self.producer_seed,
                   self.producer_restores, self.erasures_after);
    }

    /// Where the subscription resumes if its cursor was removed.
    Position resumes_at(Direction direction) const {
        return reached == Id{} && direction == Direction::pull ? Position{} : reached;
    }

    static ActivityRecord read(const Txn& transaction, std::string_view name);
};

/// Marks a feed as a mirror, so that an append need not look through the subscriptions.
struct MirrorMark {
    std::string subscription;

    static void fields(auto& self, auto& visit) { visit(self.subscription); }
};

/// The name of the subscription that fills this feed, if it is a mirror.
std::optional<std::string> mirrored_by(const Txn& transaction, std::string_view feed);

bool is_mirror(const Txn& transaction, std::string_view feed);

/// Whether the subscription of a mirror should run, and last found its source with nothing new.
bool mirror_is_caught_up(const Txn& transaction, std::string_view feed);

std::vector<std::string> subscription_names(const Txn& transaction);

/// The feed key under which a subscription's cursor is stored. A pull's key leaves out the URL,
/// which may hold a secret and may be replaced.
FeedKey subscription_cursor_key(Direction direction, const std::string& feed,
                                const std::string& own_place);

CursorTable subscription_cursors(Direction direction, const std::string& feed,
                                 const std::string& own_place);

/// The direction of the subscription with this name on the table's feed, if there is one.
std::optional<Direction> subscription_of(const Txn& transaction, const CursorTable& table,
                                         std::string_view name);

/// The error for anyone else who would move or remove a push's cursor.
Error cursor_of_push(std::string_view name);

/// Throws if the name is that of a push, whose cursor only its runner may move. Also throws for a
/// seek under the name of a pull: that cursor is stored elsewhere, so the seek would only create an
/// unused one.
void check_user_may_save(const Txn& transaction, const CursorTable& table, std::string_view name,
                         std::optional<std::uint64_t> if_version);

/// Cuts short the errors of the feed's pushes, since an endpoint's response may quote an event.
void forget_responses(Txn& transaction, const std::string& feed);

/// Stops the pulls into a feed that was dropped, and sets them back to the oldest event. Its pushes
/// will meet a gap.
void follow_drop(WriteContext& write, const std::string& feed, const std::string& own_place,
                 Time now);

} // namespace feedlog
