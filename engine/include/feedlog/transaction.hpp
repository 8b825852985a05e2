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

    std::vector<Append> appends_;
    std::vector<Advance> advances_;
};

/// What a transaction did: one entry for each call, in order.
struct Committed {
    std::vector<AppendResult> appends{};
    std::vector<Cursor> cursors{};
};

} // namespace feedlog
