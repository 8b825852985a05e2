#include "tables/rewriting.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "tables/segment_ref.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

namespace feedlog {

namespace {

class Rewriter {
public:
    Rewriter(Txn& transaction, TipMarker& marker, std::span<const Id> ids, Packing packing)
        : transaction_{transaction}, marker_{marker}, ids_{ids}, packing_{packing} {
        skip_through(marker.base);
    }

    bool done() const { return ids_.empty() || ids_.front() > marker_.tip; }

    /// Rewrites the segment that holds the next id. With `Packing::merged` it also takes in the
    /// previous segment if that is small, and following segments for as long as each holds one of
    /// the ids.
    void rewrite_run() {
        SegmentHead head = SegmentRef::covering(transaction_, marker_, ids_.front()).head();
        // A segment that stands for lost events has none to remove, and must stay what it is.
        if (head.is_lost()) {
            skip_through(head.through);
            return;
        }
        const Id least_end = head.through;
        if (const auto before = packing_ == Packing::merged && head.after > marker_.base
                                    ? small_one_before(head)
                                    : std::nullopt) {
            head = *before;
        }
        SegmentBuilder builder{head.after};
        builder.set_form(head.is_compressed, packing_ == Packing::paged);
        Id position = head.after;
        do {
            position = move_survivors(position, builder);
        } while (position < least_end || next_segment_is_hit(position, head));
        // Each run consumes the ids that it covers, so the loop over runs ends.
        FEEDLOG_ASSERT(ids_.empty() || ids_.front() > position);
        builder.store(transaction_, marker_.number, position);
        marker_.compression.saved_bytes += builder.saved_bytes();
    }

private:
    void skip_through(Id id) { ids_ = {std::ranges::upper_bound(ids_, id), ids_.end()}; }

    static bool can_join(const SegmentHead& other, const SegmentHead& run) {
        return !other.is_lost() && other.is_compressed == run.is_compressed;
    }

    std::optional<SegmentHead> small_one_before(const SegmentHead& head) const try {
        const SegmentRef before = SegmentRef::covering(transaction_, marker_, head.after);
        return before.head().bytes < max_segment_bytes / 2 && can_join(before.head(), head)
                   ? std::optional{before.segment().head()}
                   : std::nullopt;
    } catch (const DamagedRange&) {
        return std::nullopt;
    }

    bool next_segment_is_hit(Id position, const SegmentHead& run) const try {
        if (done() || packing_ != Packing::merged) {
            return false;
        }
        const SegmentHead head = SegmentRef::after(transaction_, marker_, position).value().head();
        return ids_.front() <= head.last && can_join(head, run);
    } catch (const DamagedRange&) {
        return false;
    }

    /// Deletes the segment after `position`, adds its remaining events to `builder`, and returns
    /// the end of its range.
    Id move_survivors(Id position, SegmentBuilder& builder) {
        const Segment segment =
            SegmentRef::after(transaction_, marker_, position).value().segment();
        const Id through = segment.head().through;
        // They are copied, since the first write may overwrite the segment's bytes.
        std::vector<std::tuple<Id, std::string, SubjectHash>> survivors;
        for (auto index = segment.first_after(marker_.horizon); index < segment.size(); ++index) {
            const Id id = segment.id(index);
            if (std::ranges::binary_search(ids_, id)) {
                FEEDLOG_ASSERT(marker_.count > 0 && marker_.bytes >= segment.json(index).size());
                marker_.count -= 1;
                marker_.bytes -= segment.json(index).size();
                marker_.removed_through = std::max(marker_.removed_through, id);
            } else {
                survivors.emplace_back(id, segment.json(index), segment.subject_hash(index));
            }
        }
        if (position == marker_.base) {
            marker_.hidden_count = 0;
            marker_.hidden_bytes = 0;
        }
        marker_.compression.saved_bytes -= segment.head().saved_bytes;
        skip_through(through);
        transaction_.erase(keys::segment(marker_.number, through));
        for (const auto& [id, json, subject] : survivors) {
            builder.spill_unless_room_for(json.size(), transaction_, marker_.number);
            builder.add(id, {json}, subject);
        }
        return through;
    }

    Txn& transaction_;
    TipMarker& marker_;
    std::span<const Id> ids_;
    Packing packing_;
};

} // namespace

void rewrite_without(Txn& transaction, TipMarker& marker, std::span<const Id> ids,
                     Packing packing) {
    Rewriter rewriter{transaction, marker, ids, packing};
    while (!rewriter.done()) {
        rewriter.rewrite_run();
    }
}

} // namespace feedlog
