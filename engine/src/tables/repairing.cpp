#include "tables/repairing.hpp"

#include "internal/id_order.hpp"
#include "storage/keys.hpp"
#include "tables/erasure_list.hpp"
#include "tables/lookup.hpp"
#include "tables/rescue.hpp"

namespace feedlog {

namespace {

std::set<Id> erased_ids(const Txn& transaction, std::string_view feed, std::uint64_t feed_number,
                        Id after, Id through) {
    std::set<Id> erased;
    const std::string prefix = keys::erasures(feed);
    walk_readable(transaction, prefix, prefix, [&](Record record) {
        const auto [number, ids] =
            unseal(record) ? erased_in(record) : decltype(erased_in(record)){};
        for (const Id id : ids) {
            if (number == feed_number && id > after && id <= through) {
                erased.insert(id);
            }
        }
        return true;
    });
    return erased;
}

/// The key and the size in the tree may be what is damaged, so a sound head outranks them.
std::vector<RescuedRun> events_left_in(const Txn& transaction, const TipMarker& marker,
                                       Record record, Id after) {
    const auto own =
        SegmentCopy::at_start(transaction.tree().stored().value().from_start_of(record.value));
    if (own && own->feed_number == marker.number && own->after == after) {
        return rescue_events({keys::segment(marker.number, own->through), own->value},
                             own->value_bytes, after);
    }
    return rescue_events(record, record.value.size(), after);
}

} // namespace

bool is_lost_to_damage(const Txn& transaction, std::string_view feed, std::uint64_t feed_number,
                       Id id) {
    const auto head = nothing_if_damaged([&] {
        const auto record =
            transaction.first_from(keys::segment(feed_number, id), keys::segments(feed_number));
        return record ? SegmentHead::decode(*record) : std::nullopt;
    });
    return head && head->is_lost() && head->after < id &&
           erased_ids(transaction, feed, feed_number, predecessor(id), id).empty();
}

std::uint64_t rewrite_damaged(Txn& transaction, TipMarker& marker, const DamagedRange& range) {
    std::vector<std::string> damaged_keys;
    std::vector<RescuedRun> runs;
    Id position = range.after();
    // A damaged key may have given the range a wrong end. The next segment has the right one.
    Id end = marker.tip;
    walk_prefix(transaction, keys::segments(marker.number),
                keys::segment(marker.number, successor(position)), [&](Record record) {
                    const auto head = SegmentHead::decode(record);
                    if (head && (head->through > range.through() || Segment::decode(record))) {
                        end = std::min(end, head->after);
                        return false;
                    }
                    damaged_keys.emplace_back(record.key);
                    std::ranges::move(
                        events_left_in(transaction, marker, record,
                                       std::exchange(position, keys::id_in(record.key))),
                        std::back_inserter(runs));
                    return true;
                });
    // An erasure by id lists the ids that it could not remove from a damaged segment.
    const std::set<Id> erased =
        erased_ids(transaction, marker.name, marker.number, range.after(), end);
    for (const std::string& key : damaged_keys) {
        transaction.erase(key);
    }
    if (!erased.empty()) {
        ScrubRecord::request(transaction);
    }

    position = range.after();
    const auto lose_through = [&](Id through) {
        if (through > position) {
            SegmentBuilder{position}.store_as_lost(transaction, marker.number, through);
            position = through;
        }
    };
    std::uint64_t kept = 0;
    for (const RescuedRun& run : runs) {
        if (run.through > position && run.through <= end) {
            lose_through(run.after);
            store_run(transaction, marker.number, run, position, run.through, erased);
            position = run.through;
            kept += run.events.size();
        }
    }
    lose_through(end);
    marker.removed_through = std::max(marker.removed_through, end);
    return kept;
}

void recount(const Txn& transaction, TipMarker& marker) {
    TipMarker found = marker;
    found.first = {};
    found.count = found.bytes = found.hidden_count = found.hidden_bytes = 0;
    found.compression.saved_bytes = 0;
    for_each_head(transaction, marker, marker.base, [&](const SegmentRef& ref) {
        const SegmentHead& head = ref.head();
        std::size_t hidden = 0;
        std::size_t hidden_bytes = 0;
        Id first = head.first;
        if (head.count > 0 && head.first <= marker.horizon) {
            const Segment segment = ref.segment();
            hidden = segment.first_after(marker.horizon);
            hidden_bytes = segment.offset(hidden) - hidden;
            first = hidden < head.count ? segment.id(hidden) : Id{};
        }
        found.first = found.count == 0 && hidden < head.count ? first : found.first;
        found.count += head.count - hidden;
        found.bytes += head.bytes - hidden_bytes;
        found.hidden_count += hidden;
        found.hidden_bytes += hidden_bytes;
        found.compression.saved_bytes += head.saved_bytes;
    });
    marker = std::move(found);
}

} // namespace feedlog
