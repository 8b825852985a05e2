#include "tables/segment_ref.hpp"

#include "internal/id_order.hpp"
#include "storage/keys.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog {

DamagedRange::DamagedRange(const TipMarker& marker, Id after, Id through)
    : Error{ErrorCode::damaged,
            fmt::format("the feed {} is damaged: the events after {} and through {} cannot be read",
                        quote(marker.name), to_string(after), to_string(through))},
      after_{after}, through_{through} {}

std::optional<SegmentRef> SegmentRef::after(const Txn& transaction, const TipMarker& marker,
                                            Id position) {
    position = std::max(position, marker.base);
    if (position >= marker.tip) {
        return std::nullopt;
    }
    const auto record = transaction.first_from(keys::segment(marker.number, successor(position)),
                                               keys::segments(marker.number));
    if (!record) {
        throw DamagedRange(marker, position, marker.tip);
    }
    // A read by subject needs the hashes at the end next, so both pages are fetched at once.
    __builtin_prefetch(record->value.data() + record->value.size() -
                       std::min<std::size_t>(record->value.size(), 512));
    const auto head = SegmentHead::decode(*record);
    if (!head || head->through <= position) {
        const Id through = keys::id_in(record->key);
        throw DamagedRange(marker, position,
                           through > position ? std::min(through, marker.tip) : marker.tip);
    }
    if (head->after > position) {
        throw DamagedRange(marker, position, head->after);
    }
    return SegmentRef{transaction, marker, *record, *head};
}

SegmentRef SegmentRef::covering(const Txn& transaction, const TipMarker& marker, Id id) {
    return after(transaction, marker, predecessor(id)).value();
}

Segment SegmentRef::segment() const {
    return segment({});
}

Segment SegmentRef::segment(const SubjectSet& subjects) const {
    auto segment = Segment::decode(record_, head_, subjects);
    if (!segment) {
        throw DamagedRange(*marker_, head_.after, head_.through);
    }
    return std::move(*segment);
}

std::optional<std::string_view> EventFinder::find(Id id) {
    if (id <= std::max(marker_.horizon, marker_.base) || id > marker_.tip) {
        return std::nullopt;
    }
    if (!segment_ || id <= segment_->head().after || id > segment_->head().through) {
        segment_ = SegmentRef::covering(transaction_, marker_, id).segment();
        ++segments_read_;
    }
    const std::size_t index = segment_->first_after(predecessor(id));
    if (index == segment_->size() || segment_->id(index) != id) {
        return std::nullopt;
    }
    return segment_->json(index);
}

} // namespace feedlog
