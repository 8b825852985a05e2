#pragma once

#include "tables/scheduled_request.hpp"
#include "tables/write_context.hpp"

#include <string_view>

// A feed's pending requests lie in the order of their slots, and a label for each lies in the order
// of their keys. The file's table of due feeds has one entry for each feed's first slot, so that a
// feed whose events cannot enter is passed in one step however many are pending.

namespace feedlog {

/// The pending requests of a feed that exists, within a write transaction.
class ScheduleTable {
public:
    ScheduleTable(WriteContext& write, const std::string& feed)
        : write_{write}, marker_{write.edit(feed).marker()} {}

    /// No request of the feed may have this key.
    void add(std::string_view key, Slot slot, const ScheduledRequest& request);

    /// It does not read the request, so a damaged one can be removed too.
    void remove(std::string_view key, const RequestIndexEntry& label);

private:
    void follow_first();

    WriteContext& write_;
    TipMarker& marker_;
};

std::optional<RequestIndexEntry>
find_request_index_entry(const Txn& transaction, const TipMarker& marker, std::string_view key);

/// Reads one of the feed's requests. Throws `damaged`, with its key and the remedy.
ScheduledRequest decode_request(Record record, const TipMarker& marker);

} // namespace feedlog
