#include "tables/compressing.hpp"

#include "storage/keys.hpp"
#include "tables/segment_ref.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// About what the segment's events take in a builder.
std::size_t built_bytes(const SegmentHead& head) {
    constexpr std::size_t overhead_per_event = 13;
    constexpr std::size_t overhead_per_segment = 128;
    return head.bytes + head.count * overhead_per_event + overhead_per_segment;
}

class Compressor {
public:
    Compressor(Txn& transaction, TipMarker& marker, Time now)
        : transaction_{transaction}, marker_{marker}, times_{marker.ahead.for_queries(now)},
          aged_{times_.aged(marker.settings.compress_after.value(), now)}, now_{now} {}

    /// Returns false if nothing is due.
    bool compress_next() {
        CompressionState& state = marker_.compression;
        try {
            const auto next = SegmentRef::after(transaction_, marker_, state.through);
            if (!next || next->head().last > aged_) {
                state.oldest_ms = next ? std::min(times_.ms_of(next->head().last), to_ms(now_)) : 0;
                return false;
            }
            const SegmentHead& head = next->head();
            state.through = head.is_lost() || head.is_compressed ? head.through : join_from(head);
        } catch (const DamagedRange& damage) {
            // Readers report it, and the segments behind it are still compressed.
            state.through = damage.through();
        }
        return true;
    }

private:
    /// The segment after `position`, if it is sound, due and fits in with `bytes`.
    std::optional<Segment> joinable_after(Id position, std::size_t bytes) const try {
        const auto ref = SegmentRef::after(transaction_, marker_, position);
        const bool joins = ref && !ref->head().is_lost() && ref->head().last <= aged_ &&
                           bytes + built_bytes(ref->head()) <= max_compressed_segment_bytes;
        return joins ? std::optional{ref->segment()} : std::nullopt;
    } catch (const DamagedRange&) {
        return std::nullopt;
    }

    /// A feed that grows slowly would get many tiny segments, so a small one takes in the next.
    std::optional<Segment> small_one_before(const SegmentHead& head) const try {
        const SegmentHead before = SegmentRef::covering(transaction_, marker_, head.after).head();
        return before.bytes < max_compressed_segment_bytes / 2
                   ? joinable_after(before.after, built_bytes(head))
                   : std::nullopt;
    } catch (const DamagedRange&) {
        return std::nullopt;
    }

    /// Replaces this segment and its neighbours with a compressed one, and returns its end.
    Id join_from(const SegmentHead& head) {
        std::vector<Segment> run;
        if (auto before = head.after > marker_.base ? small_one_before(head) : std::nullopt) {
            run.push_back(std::move(*before));
        }
        run.push_back(SegmentRef::covering(transaction_, marker_, head.through).segment());
        std::size_t bytes = built_bytes(head) + (run.size() > 1 ? built_bytes(run[0].head()) : 0);
        while (auto next = joinable_after(run.back().head().through, bytes)) {
            bytes += built_bytes(next->head());
            run.push_back(std::move(*next));
        }
        // All events are copied before the first write, which may overwrite their bytes. Trimmed
        // ones are left out.
        SegmentBuilder builder{run.front().head().after};
        builder.set_form(true);
        for (const Segment& segment : run) {
            for (auto index = segment.first_after(marker_.horizon); index < segment.size();
                 ++index) {
                builder.add(segment, index);
            }
        }
        if (run.front().head().after == marker_.base) {
            marker_.hidden_count = marker_.hidden_bytes = 0;
        }
        for (const Segment& segment : run) {
            marker_.compression.saved_bytes -= segment.head().saved_bytes;
            transaction_.erase(keys::segment(marker_.number, segment.head().through));
        }
        const Id through = run.back().head().through;
        builder.store(transaction_, marker_.number, through);
        marker_.compression.saved_bytes += builder.saved_bytes();
        return through;
    }

    Txn& transaction_;
    TipMarker& marker_;
    const AppendTimes times_;
    const Id aged_;
    const Time now_;
};

} // namespace

std::optional<std::uint64_t> compression_due_ms(const TipMarker& marker, Time now) {
    const std::uint64_t oldest_ms = marker.compression.oldest_ms;
    if (!marker.settings.compress_after || oldest_ms == 0) {
        return std::nullopt;
    }
    // A time from a clock that was ahead is worked out again at once.
    return now != Time{} && is_ahead(oldest_ms, now)
               ? to_ms(now)
               : oldest_ms + static_cast<std::uint64_t>(marker.settings.compress_after->count());
}

bool compress_step(Txn& transaction, TipMarker& marker, Time now, std::size_t most) {
    if (!marker.settings.compress_after) {
        return true;
    }
    Compressor compressor{transaction, marker, now};
    for (std::size_t made = 0; made < most; ++made) {
        if (!compressor.compress_next()) {
            return true;
        }
    }
    return false;
}

} // namespace feedlog
