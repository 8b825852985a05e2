#pragma once

#include <feedlog/cursors.hpp>
#include <feedlog/drafts.hpp>
#include <feedlog/endpoint.hpp>
#include <feedlog/feed.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace feedlog {

/// Appends and cursor moves for `Log::commit`, which makes all of them or none. It is a plain list:
/// it holds no lock, and nothing happens until it is committed.
class Transaction {
public:
    /// The feed must be one of the log that commits.
    void append(const Feed& feed, Drafts drafts, const AppendOptions& options = {});
    void append(const Feed& feed, const NewEvent& event);

    /// Records that the feed's source has lost events at this point, so that a reader who passes it
    /// gets the gap signal. An import that keeps ids gives the last id that may be lost, and one at
    /// or below the tip changes nothing. Gaps come before the transaction's events.
    void mark_gap(const Feed& feed, std::optional<Id> through = {});

    /// Saves a cursor in the log that commits, as `CursorStore::save` does. Cursors move before the
    /// transaction's events are appended.
    void advance(FeedKey feed, std::string name, Position position,
                 std::optional<std::uint64_t> if_version);

private:
    friend class Log;

    struct Append {
        FeedKey feed;
        Drafts drafts;
        AppendOptions options;
    };
    struct Advance {
        FeedKey feed;
        std::string name;
        Position position;
        std::optional<std::uint64_t> if_version;
    };
    struct Gap {
        FeedKey feed;
        std::optional<Id> through;
    };

    std::vector<Gap> gaps_;
    std::vector<Append> appends_;
    std::vector<Advance> advances_;
};

/// What a transaction did: one entry for each `append` and `advance`, in order.
struct Committed {
    std::vector<AppendResult> appends{};
    std::vector<Cursor> cursors{};
};

/// The part of a transaction whose condition failed. One of the two indexes is set.
struct Refusal {
    std::optional<std::size_t> append{};
    std::optional<std::size_t> advance{};
    AppendResult result{}; ///< That of the append.

    /// Whether its `conflict` is an event of an earlier append, which was then not stored.
    bool conflicts_with_itself = false;
};

} // namespace feedlog
