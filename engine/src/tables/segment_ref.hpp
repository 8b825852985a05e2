#pragma once

#include "tables/segment.hpp"
#include "tables/tip_marker.hpp"

#include <functional>
#include <optional>
#include <string_view>

namespace feedlog {

/// The events of a feed in `(after, through]` cannot be read.
class DamagedRange : public Error {
public:
    DamagedRange(const TipMarker& marker, Id after, Id through);

    Id after() const { return after_; }
    Id through() const { return through_; }

private:
    Id after_;
    Id through_;
};

/// Points to one of a feed's segments, for as long as the transaction and the marker last. A bad
/// checksum, or a hole between the ranges of two segments, throws `DamagedRange`.
class SegmentRef {
public:
    /// The segment that covers the ids just above `position`, or nothing from the tip on.
    static std::optional<SegmentRef> after(const Txn& transaction, const TipMarker& marker,
                                           Id position);

    /// The segment that covers `id`, which lies in `(base, tip]`.
    static SegmentRef covering(const Txn& transaction, const TipMarker& marker, Id id);

    std::optional<SegmentRef> next() const { return after(*transaction_, *marker_, head_.through); }

    const SegmentHead& head() const { return head_; }
    std::size_t stored_bytes() const { return record_.value.size(); }

    /// Checks and opens the whole segment.
    Segment segment() const;

    /// Checks and opens the events that may have one of these subjects.
    Segment segment(const SubjectSet& subjects) const;

    /// Nothing if the segment is damaged.
    std::optional<std::vector<SubjectHash>> subject_hashes() const {
        return Segment::subject_hashes(record_, head_);
    }

private:
    SegmentRef(const Txn& transaction, const TipMarker& marker, Record record, SegmentHead head)
        : transaction_{&transaction}, marker_{&marker}, record_{record}, head_{head} {}

    const Txn* transaction_;
    const TipMarker* marker_;
    Record record_;
    SegmentHead head_;
};

/// Visits the segments from `position` on, and passes over damaged ranges.
void for_each_head(const Txn& transaction, const TipMarker& marker, Id position,
                   const std::function<void(const SegmentRef&)>& visit);

/// Looks up events by id. Ids that lie close together share one check of their segment.
class EventFinder {
public:
    EventFinder(const Txn& transaction, const TipMarker& marker)
        : transaction_{transaction}, marker_{marker} {}

    /// The JSON of the retained event with this id, as a view that lasts until the next call.
    std::optional<std::string_view> find(Id id);

    std::size_t segments_read() const { return segments_read_; }

private:
    const Txn& transaction_;
    const TipMarker& marker_;
    std::optional<Segment> segment_;
    std::size_t segments_read_ = 0;
};

} // namespace feedlog
