#pragma once

// The interfaces for reading and appending, which local and remote feeds both implement.

#include <feedlog/drafts.hpp>
#include <feedlog/event.hpp>
#include <feedlog/filter.hpp>
#include <feedlog/id.hpp>
#include <feedlog/units.hpp>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace feedlog {

/// Numbers an append, so that a retry of it stores nothing. A producer sends one batch at a time,
/// each with a higher sequence than the one before. A feed forgets it after a week unused.
struct Producer {
    std::string name{}; ///< It has the form of a feed's name.
    std::uint64_t sequence = 0;

    /// Producers of different owners are different. A server puts its client's token here.
    std::string owner{};

    /// A producer that no feed has seen.
    static Producer random();
};

/// What a feed keeps of a producer.
struct ProducerState {
    std::uint64_t sequence = 0; ///< The last one.
    std::uint64_t events = 0;   ///< In all its appends.
    std::uint64_t digest = 0;   ///< Of those events, however they were batched.

    /// Counts one more event.
    void add(const Draft& event);

    bool operator==(const ProducerState&) const = default;
};

struct AppendOptions {
    /// Append only if this is the feed's tip. `0-0` means that nothing was ever appended.
    std::optional<Id> if_tip{};

    /// Ends the wait for a server with `cancelled`. The events may be appended all the same. On a
    /// file it ends only a long search for `if_none_after`, and nothing is appended then.
    std::stop_token stop{};

    /// Append only if the feed exists. It counts only with no `if_tip`.
    bool if_exists = false;

    /// The producer's last sequence with the same events gives the same ids, as duplicates. With
    /// other events, or a lower sequence, the append throws `sequence_conflict`.
    std::optional<Producer> producer{};

    /// Append only if the feed holds no matching event after this position, which is that of the
    /// read on which the decision rests. With `0-0`, it must hold none at all. Any other position
    /// fails if it is rewound, is past the tip or has a gap after it.
    std::optional<Position> if_none_after{};

    /// An event matches if it has one of these subjects, if any are given, and passes the filter.
    /// Without `if_none_after`, either throws `invalid_argument`.
    std::vector<std::string> if_subject{};
    Filter if_filter{};
};

struct AppendResult {
    bool accepted = true;       ///< False if a condition failed. Nothing was appended then.
    std::vector<Id> ids{};      ///< One for each event given, in order.
    std::size_t duplicates = 0; ///< Events that the feed already held.
    std::size_t skipped = 0;    ///< Imported events whose ids lie in a range that was removed.
    Id tip{};                   ///< The feed's tip afterwards.

    /// The oldest event for which `if_none_after` failed. None if its position was at fault.
    std::optional<Id> conflict{};

    std::size_t appended() const noexcept { return ids.size() - duplicates - skipped; }
};

struct ReadOptions {
    /// Read events strictly after this position, which need not be an event's id.
    Position after{};

    /// With no `after`: start at this append time, or at the newest `last` events that match. With
    /// both, the later start counts.
    std::optional<Time> since{};
    std::optional<std::uint64_t> last{};

    /// Read only the events that match. The batch's position passes over the others.
    Filter filter{};

    /// Lets a filtered read return, even with no event, before it has scanned to the tip. The batch
    /// is then cut, and its position shows the progress.
    bool partial = false;

    /// The batch is cut at this many events or bytes, but holds at least one event if any is ready.
    std::size_t limit = 1000;
    std::size_t max_bytes = std::size_t{4} << 20;

    /// How long to wait for a first event, and what ends the wait, or a long scan, early.
    Duration wait{};
    std::stop_token stop{};

    /// Tombstones up to this id had expired before the reader began, so missing them is no gap.
    /// Pass on what the reader's last batch gave.
    Id tombstones_expired_through{};

    /// Read only events with a lower id, and only those appended before this time. A read that
    /// reaches this end does not wait. With `last`, the batch has the newest matches that fit its
    /// limits, so the id of its first event is the `before` of the next page backwards. Its gap
    /// may then lie among its events, and `partial` does not apply.
    std::optional<Id> before{};
    std::optional<Time> until{};

    bool goes_backwards() const { return after.is_oldest() && last && (before || until); }
};

/// Identifies a feed uniquely, across all files and servers.
struct FeedKey {
    /// The file's UUID as `urn:feedlog:<uuid>`, or a remote feed's URL with no credentials.
    std::string place{};

    /// The feed's name in that file. Empty with a URL.
    std::string name{};

    friend auto operator<=>(const FeedKey&, const FeedKey&) = default;
};

/// A feed that can be read. Any thread may call it at any time.
class Readable {
public:
    virtual ~Readable() = default;

    virtual FeedKey key() const = 0;

    /// Reads one batch. If it is empty and not cut, the reader is caught up and the wait is over.
    /// Throws `not_found` if the feed does not exist.
    virtual Batch read(const ReadOptions& options) const = 0;

    Batch read() const { return read({}); }
};

/// A feed that can be appended to. Any thread may call it at any time.
class Appendable {
public:
    virtual ~Appendable() = default;

    /// Appends all the events or none, and creates the feed if need be. They are durable on return.
    ///
    /// An import may be run again: an id at or below the tip is a duplicate if the feed holds that
    /// event, is skipped if it was removed, and otherwise throws `conflict`.
    virtual AppendResult append(const Drafts& drafts, const AppendOptions& options) const = 0;

    AppendResult append(const Drafts& drafts) const { return append(drafts, {}); }

    /// Validates and appends one event.
    Id append(const NewEvent& event) const {
        Drafts drafts;
        drafts.add(event);
        return append(drafts).ids.at(0);
    }
};

} // namespace feedlog
