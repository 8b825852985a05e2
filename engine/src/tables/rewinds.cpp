#include "tables/rewinds.hpp"

#include "storage/file_record.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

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
    marker.rewound_through = predecessor(predecessor(next));
    save(transaction, keys::discarded_range(marker.number, marker.rewound_through),
         DiscardedRange{marker.tip});
}

void note_not_imported_again(Txn& transaction, TipMarker& marker, Id shared) {
    marker.rewound_through = std::max(marker.rewound_through, marker.earlier_tip);
    save(transaction, keys::discarded_range(marker.number, marker.earlier_tip),
         DiscardedRange{std::max(marker.tip, shared)});
}

std::optional<Id> rewound_to(const Txn& transaction, const TipMarker& marker, Id position,
                             Time now) {
    // No event has the greatest `seq`, so such a position comes from a time.
    if (position == Id{} || position.seq == UINT64_MAX ||
        (position > marker.rewound_through && position <= marker.tip)) {
        return std::nullopt;
    }
    // A reader of a dropped feed of this name gets a gap.
    if (marker.earlier_tip != Id{} && position <= successor(marker.earlier_tip) &&
        (position > marker.tip || position < marker.first_appended)) {
        return std::nullopt;
    }
    if (position <= marker.tip) {
        const auto start = start_of_range(transaction, marker, position);
        return start < position ? start : std::nullopt;
    }
    if (Counters::read(transaction).restores != marker.restores) {
        // A mirror gets the same events again, with the same ids.
        const bool is_mirror = find_record(transaction, keys::mirror(marker.name)).has_value();
        return is_mirror ? std::nullopt : std::optional{marker.tip};
    }
    // The discarded events may have been appended under a clock that was ahead.
    return is_ahead(position.ms, now) ? start_of_range(transaction, marker, marker.rewound_through)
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
