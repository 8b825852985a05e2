#pragma once

#include "tables/subjects.hpp"
#include "tables/write_context.hpp"

#include <feedlog/endpoint.hpp>

namespace feedlog {

/// The search for `AppendOptions::if_none_after`. Most of it runs in snapshots, so that the write
/// transaction has to search only what was appended since. It holds no views.
class Condition {
public:
    /// Nothing if the options have no such condition. Throws `invalid_argument` for a bad one.
    static std::optional<Condition> of(const AppendOptions& options);

    /// Searches about `max_bytes` further. Returns whether there is no more to search.
    bool search(const Txn& transaction, const TipMarker& marker, std::size_t max_bytes);

    /// Ends the search. `marker` is the feed as the transaction has it.
    bool holds(const WriteContext& write, const std::optional<TipMarker>& marker, Time now);

    Id reached() const { return reached_; }
    std::optional<Id> conflict() const { return conflict_; }

private:
    Condition(Id after, Filter filter);

    void test(const Segment& segment);

    Id after_;
    Filter filter_;
    SubjectSet subjects_;
    std::uint64_t feed_number_ = 0;
    Id reached_;
    std::optional<Id> conflict_;
    bool met_loss_ = false;
};

} // namespace feedlog
