#pragma once

#include "tables/scheduled_request.hpp"
#include "tables/write_context.hpp"

#include <string_view>

// Scheduled requests are stored by feed and slot (due time, then serial number), with an index by
// their keys. The file's table of due feeds has one entry for each feed, at its first slot. So
// delivery can skip a blocked feed in one step, however many requests it has.

namespace feedlog {

/// The pending requests of a feed that exists, within a write transaction.
class ScheduleTable {
public:
    ScheduleTable(WriteContext& write, const std::string& feed)
        : write_{write}, marker_{write.edit(feed).marker()} {}

    /// No request of the feed may have this key.
    void add(std::string_view key, Slot slot, const ScheduledRequest& request);

    /// It does not read the request, so a damaged one can be removed too.
    void remove(std::string_view key, const RequestIndexEntry& index_entry);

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
