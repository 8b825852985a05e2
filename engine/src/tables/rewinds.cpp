#include "tables/rewinds.hpp"

#include "storage/file_record.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/lookup.hpp"
#include "tables/subscription_records.hpp"

namespace feedlog {

namespace {

/// The range ends at the id in its key.
struct DiscardedRange {
    Id after;

    static void fields(auto& self, auto& visit) { visit(self.after); }
};

/// Where the first range starts that ends at `from` or above.
std::optional<Id> start_of_range(const Txn& transaction, const TipMarker& marker, Id from) {
    const auto record = transaction.first_from(keys::discarded_range(marker.number, from),
                                               keys::discarded_ranges(marker.number));
    return record ? std::optional{decode<DiscardedRange>(*record).after} : std::nullopt;
}

} // namespace

void note_discarded(Txn& transaction, TipMarker& marker, Id next) {
    // A reader may stand just before the new id without having seen anything else.
    save_discarded(transaction, marker, {marker.tip, predecessor(predecessor(next))});
}

void save_discarded(Txn& transaction, TipMarker& marker, Batch::Discarded range) {
    marker.rewound_through = std::max(marker.rewound_through, range.through);
    save(transaction, keys::discarded_range(marker.number, range.through),
         DiscardedRange{range.after});
}

std::vector<Batch::Discarded> discarded_between(const Txn& transaction, const TipMarker& marker,
                                                Id after, Id through) {
    // They travel in one header.
    constexpr std::size_t most_ranges = 16;
    std::vector<Batch::Discarded> ranges;
    if (after >= marker.rewound_through) {
        return ranges;
    }
    const bool had_drop = marker.earlier_tip != Id{} && !is_mirror(transaction, marker.name);
    const auto add = [&](Record record) {
        Batch::Discarded range{{}, keys::id_in(record.key)};
        // A damaged range fails only the readers that stand in it.
        if (range.through <= through && unseal(record)) {
            range.after = decode<DiscardedRange>(record).after;
            // The readers of a dropped feed of this name are not rewound.
            if (had_drop && range.through < marker.first_appended) {
                range.after = std::max(range.after, successor(marker.earlier_tip));
            }
            ranges.push_back(range);
        }
        return range.through <= through;
    };
    walk_readable(transaction, keys::discarded_ranges(marker.number),
                  keys::discarded_range(marker.number, successor(after)), add);
    ranges.erase(ranges.begin(),
                 ranges.end() - static_cast<std::ptrdiff_t>(std::min(ranges.size(), most_ranges)));
    return ranges;
}

std::optional<Id> rewound_to(const Txn& transaction, const TipMarker& marker, Id position,
                             Time now) {
    // No event has the greatest `seq`, so such a position comes from a time.
    if (position == Id{} || position.seq == UINT64_MAX ||
        (position > marker.rewound_through && position <= marker.tip)) {
        return std::nullopt;
    }
    const bool mirrors = is_mirror(transaction, marker.name);
    // A reader of a dropped feed of this name gets a gap. A mirror gets the same events again.
    const bool was_dropped =
        marker.earlier_tip != Id{} && position <= successor(marker.earlier_tip);
    if (position <= marker.tip) {
        if (was_dropped && !mirrors && position < marker.first_appended) {
            return std::nullopt;
        }
        const auto start = start_of_range(transaction, marker, position);
        return start < position ? start : std::nullopt;
    }
    if (was_dropped) {
        return std::nullopt;
    }
    if (Counters::read(transaction).restores != marker.restores) {
        return mirrors ? std::nullopt : std::optional{marker.tip};
    }
    // The discarded events may have been appended under a clock that was ahead. A mirror may just
    // lack the newest events.
    const bool may_lag =
        mirrors && (is_ahead(marker.tip.ms, now) || !mirror_is_caught_up(transaction, marker.name));
    return is_ahead(position.ms, now) && !may_lag
               ? start_of_range(transaction, marker, marker.rewound_through)
               : std::nullopt;
}

void cut_discarded(Txn& transaction, TipMarker& marker) {
    while (const auto range =
               transaction.first_from(keys::discarded_range(marker.number, marker.tip),
                                      keys::discarded_ranges(marker.number))) {
        transaction.erase(std::string{range->key});
    }
    marker.rewound_through = std::min(marker.rewound_through, marker.tip);
}

} // namespace feedlog
