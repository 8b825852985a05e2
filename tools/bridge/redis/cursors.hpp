#pragma once

#include "redis/connection.hpp"

#include <set>
#include <string>

namespace feedlog::bridge::redis {

/// Copies the positions under `KEY:cursor:CONSUMER` to the feed's cursors. A second cursor
/// records each copy. If the feed's cursor differs from that record, its consumer has migrated to
/// the feed, and the cursor is left alone.
class CursorCopier {
public:
    /// `stream_id` is that of `Source::stream_id`.
    CursorCopier(const Server& server, const Job& job, std::string stream_id);

    void copy_all(const Log& log, const Feed& feed);

    /// Forgets the copies whose cursors are gone, for a feed that is filled again from the start.
    void forget_copies(const Log& log, const Feed& feed) const;

private:
    void copy(const Log& log, const Feed& feed, std::string_view key, std::string_view value);

    const Server& server_;
    const Job& job_;
    std::string prefix_;
    std::string copies_id_;
    std::set<std::string, std::less<>> refused_;
};

} // namespace feedlog::bridge::redis
