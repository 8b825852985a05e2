#include "tables/condition.hpp"

#include "base/errors.hpp"
#include "tables/reading.hpp"
#include "tables/rewinds.hpp"

namespace feedlog {

std::optional<Condition> Condition::of(const AppendOptions& options) {
    if (!options.if_none_after) {
        require(options.if_subject.empty() && options.if_filter.empty(),
                "ifSubject and ifFilter need ifNoneAfter: give the position of your read, or 0-0");
        return std::nullopt;
    }
    const Position& position = *options.if_none_after;
    return Condition{position.is_oldest() ? Id{} : Id::parse(to_string(position)),
                     Filter::any_of("subject", options.if_subject) && options.if_filter};
}

Condition::Condition(Id after, Filter filter)
    : after_{after}, filter_{std::move(filter)}, subjects_{filter_.subjects()} {}

bool Condition::search(const Txn& transaction, const TipMarker& marker, std::size_t max_bytes) {
    if (std::exchange(feed_number_, marker.number) != marker.number) {
        reached_ = after_;
        conflict_.reset();
        met_loss_ = false;
    }
    SegmentSearch search{transaction, marker, subjects_};
    for (std::size_t scanned = 0; !conflict_ && !met_loss_;) {
        reached_ = search.skip(std::max(reached_, marker.horizon));
        const auto ref = SegmentRef::after(transaction, marker, reached_);
        if (!ref) {
            break;
        }
        if (scanned >= max_bytes) {
            return false;
        }
        met_loss_ = ref->head().is_lost() && after_ != Id{};
        const Segment segment = ref->segment(subjects_);
        test(segment);
        scanned += segment.checked_bytes();
    }
    return true;
}

void Condition::test(const Segment& segment) {
    for (auto index = segment.first_after(reached_); index < segment.size() && !conflict_;
         ++index) {
        if ((subjects_.empty() || subjects_.may_contain(segment.subject_hash(index))) &&
            filter_.matches(segment.json(index))) {
            conflict_ = segment.id(index);
        }
    }
    reached_ = std::max(reached_, segment.head().through);
}

bool Condition::holds(const WriteContext& write, const std::optional<TipMarker>& marker, Time now) {
    const bool is_emptied = marker && marker->tip == Id{} && marker->earlier_tip != Id{};
    // A reader that has passed the gap of a drop stands just above the old tip.
    if (!marker || (is_emptied && after_ == successor(marker->earlier_tip))) {
        conflict_.reset();
        return marker || after_ == Id{};
    }
    if (after_ != Id{} && (after_ > marker->tip || gap_after(*marker, after_) ||
                           marker->tombstones_expired_through > after_ ||
                           rewound_to(write.transaction(), *marker, after_, now))) {
        conflict_.reset();
        return false;
    }
    // Storing the events of earlier jobs for each condition would write their segment many times.
    const auto held_back = write.held_back(marker->name);
    TipMarker stored = *marker;
    stored.tip = held_back ? held_back->head().after : marker->tip;
    search(write.transaction(), stored, SIZE_MAX);
    if (held_back && !met_loss_) {
        test(*held_back);
    }
    return !conflict_ && !met_loss_;
}

} // namespace feedlog
