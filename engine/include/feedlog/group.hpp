#pragma once

#include <feedlog/feed.hpp>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace feedlog {

inline constexpr std::size_t max_claim_events = 1000;
inline constexpr std::size_t max_groups_per_feed = 1000;
inline constexpr Duration default_claim_lease = std::chrono::seconds{30};

struct GroupSettings {
    /// A new group gets the events after this position. It counts at creation only.
    Position start{};

    /// An event fails permanently once this many claims of it were nacked or expired. The expiry of
    /// a claim that held several events never causes that: they are delivered again, one at a time
    /// if need be, until the one at fault is found.
    std::uint32_t max_attempts = 5;

    /// Another feed of the log, to which an event that fails for good is appended as a dead
    /// letter. With none, or if that feed refuses it, the event is parked.
    std::optional<std::string> dead_letter{};

    /// The group passes over the events that do not match. It has at most 16 KiB.
    Filter filter{};

    /// A subject's next event is not handed out until the one before it is acked, is a dead letter
    /// or has left the feed. So a parked event holds up its subject. Turning this on throws
    /// `conflict` while the group has pending or parked events.
    bool ordered = false;
};

/// A group at one moment.
struct GroupInfo {
    std::string name{};
    GroupSettings settings{}; ///< With no `start`.

    /// Each event up to here was claimed, passed over or lost, or waits for its subject.
    Id position{};

    std::uint64_t pending = 0; ///< Events that are claimed, or wait to be claimed again.

    /// Retained events after the position, matching or not, and those that wait for their subject.
    std::uint64_t lag = 0;
    std::uint64_t parked = 0;
    std::uint64_t lost = 0; ///< Events that were trimmed, erased or compacted away before an ack.
};

struct ClaimOptions {
    /// The claim is cut at this many events, at `max_claim_events`, or at this many bytes, but
    /// holds at least one event if any is ready.
    std::size_t limit = 1;
    std::size_t max_bytes = std::size_t{4} << 20;

    /// How long nobody else gets the events. It is above zero and at most 365 days.
    Duration lease = default_claim_lease;

    /// How long to wait for a first event, and what ends the wait, or a long scan, early.
    Duration wait{};
    std::stop_token stop{};
};

/// Events that are leased to one worker.
struct Claim {
    std::string token{};                   ///< Empty if there is no event.
    Batch events{};                        ///< Oldest first.
    std::vector<std::uint32_t> attempts{}; ///< For each event, counted from 1.
    Time until{};                          ///< When the lease ends, on the log's clock.
};

/// Some of a claim's events, or with no `ids` all that it has not yet acked, nacked or released.
struct ClaimReceipt {
    std::string claim{}; ///< The claim's token.
    std::optional<std::vector<Id>> ids{};
};

struct NackOptions {
    Duration delay{};       ///< Before the events can be claimed again. At most 365 days.
    bool permanent = false; ///< They fail for good, whatever attempts are left.
    std::string reason{};   ///< Kept with those that become dead letters or are parked.
};

/// How many of the events of a nack have failed for good.
struct Nacked {
    std::size_t dead_lettered = 0;
    std::size_t parked = 0;
};

struct ParkedOptions {
    Id after{};
    std::size_t limit = 1000; ///< At most `max_claim_events`. A page is also cut at `max_bytes`.
    std::size_t max_bytes = std::size_t{4} << 20;
};

struct ParkedPage {
    Batch events{}; ///< Oldest first.
    std::vector<std::uint32_t> attempts{};
    std::optional<Id> next{}; ///< The `after` of the next page, if there is one.

    /// Why each failed, in up to 200 bytes. It is empty if the file had no room for it.
    std::vector<std::string> reasons{};
};

/// The oldest of a group's parked events, up to `limit`.
struct ParkedChoice {
    std::optional<std::vector<Id>> ids{}; ///< If set, only among these, which are at most 1,000.
    std::optional<std::uint64_t> limit{};
};

/// What a `Worker` needs of a group, in this log or on a server. `Group` describes the calls.
class Claimable {
public:
    virtual ~Claimable() = default;

    virtual Claim claim(const ClaimOptions& options) const = 0;
    virtual bool ack(const ClaimReceipt& receipt) const = 0;
    virtual std::optional<Nacked> nack(const ClaimReceipt& receipt,
                                       const NackOptions& options) const = 0;
    virtual bool extend(const ClaimReceipt& receipt, Duration lease) const = 0;
    virtual bool release(const ClaimReceipt& receipt) const = 0;

    /// The time on the clock of `Claim::until`.
    virtual Time now() const = 0;
};

/// A handle to a group, which shares a feed's events among workers: each event is held by one claim
/// at a time, until it is acked. It is cheap to copy, and any thread of any process may call it at
/// any time. A change is durable when it returns. Until `configure` has created the group, the
/// other calls throw `not_found`, unless they say otherwise.
class Group final : public Claimable {
public:
    const Feed& feed() const noexcept { return feed_; }
    const std::string& name() const noexcept { return name_; }

    /// Creates the group, and the feed if need be, or replaces its settings. Throws `conflict` for
    /// a start past the tip, and past `max_groups_per_feed`.
    void configure(const GroupSettings& settings = {}) const;

    GroupInfo info() const;

    /// Returns false if the group or its feed did not exist.
    bool remove() const;

    /// Takes the events that are due again, and then new ones. The claim is empty if the wait ended
    /// or was stopped first. On a full file it may hold fewer events than are ready.
    Claim claim(const ClaimOptions& options) const override;
    Claim claim() const { return claim({}); }

    // A claim holds an event, even past its lease, until it is settled or another claim takes it.
    // The next four calls change nothing, and return false or nothing, unless the claim holds each
    // event of the receipt.

    /// The events are done.
    bool ack(const ClaimReceipt& receipt) const override;

    /// The attempt has failed. An event that has no attempts left fails for good.
    std::optional<Nacked> nack(const ClaimReceipt& receipt,
                               const NackOptions& options) const override;
    std::optional<Nacked> nack(const ClaimReceipt& receipt) const { return nack(receipt, {}); }

    /// Makes the lease end this long from now.
    bool extend(const ClaimReceipt& receipt, Duration lease) const override;
    bool extend(const ClaimReceipt& receipt) const { return extend(receipt, default_claim_lease); }

    /// Gives back events that were not tried, so that the attempt does not count.
    bool release(const ClaimReceipt& receipt) const override;

    Time now() const override;

    ParkedPage parked(const ParkedOptions& options = {}) const;

    /// Makes parked events claimable, with all their attempts, and returns how many.
    std::uint64_t retry(const ParkedChoice& choice = {}) const;
    std::uint64_t retry(std::integral auto limit) const {
        return retry({.limit = static_cast<std::uint64_t>(limit)});
    }

    /// Has parked events count as done, and returns how many. They stay in the feed. Throws
    /// `invalid_argument` unless the choice has ids or a limit.
    std::uint64_t discard(const ParkedChoice& choice) const;

private:
    friend class Feed;
    Group(Feed feed, std::string name) : feed_{std::move(feed)}, name_{std::move(name)} {}

    Feed feed_;
    std::string name_;
};

} // namespace feedlog
