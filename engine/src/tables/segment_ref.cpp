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
      after_{after}, through_{through} {
    note_damage({what(), marker.name, after, through});
}

namespace {

/// The feed's first segment with ids above `position`, if the tree has one.
std::optional<Record> record_after(const Txn& transaction, const TipMarker& marker, Id position) {
    const std::string prefix = keys::segments(marker.number);
    std::string key = keys::segment(marker.number, successor(position));
    // Behind a bad page, the next segment's head tells where the damage ends.
    for (;;) {
        try {
            return transaction.first_from(key, prefix);
        } catch (const DamagedPage& damage) {
            if (damage.next_key() <= key || !damage.next_key()->starts_with(prefix)) {
                return std::nullopt;
            }
            key = *damage.next_key();
        }
    }
}

} // namespace

std::optional<SegmentRef> SegmentRef::after(const Txn& transaction, const TipMarker& marker,
                                            Id position) {
    position = std::max(position, marker.base);
    if (position >= marker.tip) {
        return std::nullopt;
    }
    const auto record = record_after(transaction, marker, position);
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
        throw DamagedRange(marker, position, std::min(head->after, marker.tip));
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

void for_each_head(const Txn& transaction, const TipMarker& marker, Id position,
                   const std::function<void(const SegmentRef&)>& visit) {
    while (position < marker.tip) {
        try {
            const auto ref = SegmentRef::after(transaction, marker, position);
            position = ref ? ref->head().through : marker.tip;
            if (ref) {
                visit(*ref);
            }
        } catch (const DamagedRange& damage) {
            position = damage.through();
        }
    }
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
