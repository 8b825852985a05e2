#include "salvage/feed_assembly.hpp"

#include "storage/keys.hpp"
#include "tables/repairing.hpp"
#include "tables/segment_layout.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <cstring>

namespace feedlog {

namespace {

/// No event is larger, so a segment that claims to be is not rescued.
constexpr std::size_t largest_rescued_bytes = std::size_t{128} << 20;

/// A stretch of a feed's ids, and where its events are.
struct Part {
    Id after;
    bool is_listed = false;     ///< Whether the tree or the journal vouches for the events.
    std::string_view segment{}; ///< A sound one, whose key has `segment_through`.
    Id segment_through{};
    std::shared_ptr<const RescuedRun> run{}; ///< In place of that.
};

class FeedAssembly {
public:
    FeedAssembly(TipMarker& marker, const FeedPieces& pieces,
                 std::span<const std::string_view> spares)
        : marker_{marker}, pieces_{pieces}, spares_{spares},
          floor_{std::max(marker.base, marker.horizon)} {}

    /// Each source fills only what the better ones before it have left.
    void choose_parts() {
        std::vector<Id> damaged;
        for (const auto& [through, listed] : pieces_.listed) {
            if (const auto segment = Segment::decode({key_of(through), listed.value})) {
                const Id after = std::max(segment->head().after, marker_.base);
                cover(after, through, {after, true, listed.value, through});
            } else {
                damaged.push_back(through);
            }
        }
        for (const Id through : damaged) {
            const ListedSegment& listed = pieces_.listed.at(through);
            // A flipped bit in the key may be all that is wrong.
            if (const auto own = SegmentCopy::at_start(listed.value);
                own && true_key_of({key_of(through), listed.value}) == key_of(own->through) &&
                Segment::decode({key_of(own->through), own->value})) {
                cover(std::max(own->after, floor_), own->through,
                      {own->after, true, own->value, own->through});
            } else {
                // The key before it may be damaged too, so only a head tells where a range starts.
                rescue(through, listed.value, listed.value_bytes, true);
            }
        }
        for (const SegmentCopy& copy : pieces_.copies) {
            const Id after = std::max(copy.after, floor_);
            if (uncovered(after, copy.through).empty()) {
                continue;
            }
            if (Segment::decode({key_of(copy.through), copy.value})) {
                cover(after, copy.through, {after, false, copy.value, copy.through});
            } else {
                rescue(copy.through, copy.value, copy.value_bytes, false);
            }
        }
        for (const RescuedRun& run : pieces_.loose_runs) {
            cover_with(run, false);
        }
    }

    std::vector<std::string> store(NewFile& staging) {
        const bool is_whole = uncovered(marker_.base, marker_.tip).empty();
        bool is_as_it_was = is_whole;
        for (const auto& [through, part] : parts_) {
            if (!store_unchanged(staging, through, part)) {
                store_events(staging, through, part);
                is_as_it_was = false;
            }
            note(through, part);
        }
        if (!is_as_it_was || !recovered_.empty()) {
            marker_.base = parts_.empty() ? floor_ : std::min(floor_, parts_.begin()->second.after);
            recount(staging.transaction(), marker_);
        }
        std::vector<std::string> notes;
        notes.reserve(recovered_.size());
        for (const auto& [after, through, is_confirmed] : recovered_) {
            notes.push_back(
                fmt::format("the events of the feed {} after {} and through {} are recovered{}",
                            quote(marker_.name), to_string(after), to_string(through),
                            is_confirmed ? "" : " by a scan, and unconfirmed"));
        }
        return notes;
    }

private:
    struct Recovered {
        Id after;
        Id through;
        bool is_confirmed = false;
    };

    std::string key_of(Id through) const { return keys::segment(marker_.number, through); }

    /// The stretches of `(after, through]`, up to the tip, that no part has.
    std::vector<std::pair<Id, Id>> uncovered(Id after, Id through) const {
        std::vector<std::pair<Id, Id>> stretches;
        through = std::min(through, marker_.tip);
        for (auto next = parts_.upper_bound(after); after < through; ++next) {
            const Id end = next == parts_.end() ? through : std::min(through, next->second.after);
            if (after < end) {
                stretches.emplace_back(after, end);
            }
            if (next == parts_.end()) {
                break;
            }
            after = next->first;
        }
        return stretches;
    }

    void cover(Id after, Id through, Part part) {
        for (const auto& [from, to] : uncovered(after, through)) {
            part.after = from;
            parts_.emplace(to, part);
        }
    }

    void cover_with(RescuedRun run, bool is_listed) {
        const auto shared = std::make_shared<const RescuedRun>(std::move(run));
        cover(std::max(shared->after, floor_), shared->through,
              {.after = {}, .is_listed = is_listed && shared->is_confirmed, .run = shared});
    }

    void rescue(Id through, std::string_view value, std::size_t value_bytes, bool is_listed) {
        if (value_bytes > largest_rescued_bytes || value.empty()) {
            return;
        }
        for (RescuedRun& run :
             rescue_events({key_of(through), value}, value_bytes, std::nullopt, spares_)) {
            cover_with(std::move(run), is_listed);
        }
    }

    /// Returns false unless the part is a whole segment with nothing to leave out.
    bool store_unchanged(NewFile& staging, Id through, const Part& part) const {
        const std::string key = key_of(through);
        const auto erased = pieces_.erased.upper_bound(part.after);
        if (part.run || through != part.segment_through ||
            SegmentHead::decode({key, part.segment}).value().after != part.after) {
            return false;
        }
        if (erased != pieces_.erased.end() && *erased <= through &&
            std::ranges::any_of(run_in(part).events, [&](const auto& event) {
                return pieces_.erased.contains(event.id);
            })) {
            return false;
        }
        part.segment.copy(staging.transaction().put(key, part.segment.size()).data(),
                          part.segment.size());
        return true;
    }

    RescuedRun run_in(const Part& part) const {
        const Segment segment =
            Segment::decode({key_of(part.segment_through), part.segment}).value();
        RescuedRun run{segment.head().after, segment.head().through};
        for (std::size_t index = 0; index < segment.size(); ++index) {
            const auto id = id_of_event(segment.json(index));
            if (id && (run.events.empty() || *id > run.events.back().id)) {
                run.events.push_back({*id, std::string{segment.json(index)}});
            }
        }
        return run;
    }

    void store_events(NewFile& staging, Id through, const Part& part) const {
        if (!part.run &&
            SegmentHead::decode({key_of(part.segment_through), part.segment})->is_lost()) {
            SegmentBuilder{part.after}.store_as_lost(staging.transaction(), marker_.number,
                                                     through);
        } else {
            store_run(staging.transaction(), marker_.number, part.run ? *part.run : run_in(part),
                      part.after, through, pieces_.erased);
        }
    }

    void note(Id through, const Part& part) {
        if (part.is_listed && !part.run) {
            return;
        }
        if (!recovered_.empty() && recovered_.back().through == part.after &&
            recovered_.back().is_confirmed == part.is_listed) {
            recovered_.back().through = through;
        } else {
            recovered_.push_back({part.after, through, part.is_listed});
        }
        // An older copy may have events that compaction has removed since.
        if (marker_.compacted_through > part.after) {
            marker_.compacted_through = successor(part.after);
        }
    }

    TipMarker& marker_;
    const FeedPieces& pieces_;
    const std::span<const std::string_view> spares_;
    const Id floor_;           ///< Nothing up to here is worth recovering.
    std::map<Id, Part> parts_; ///< By their ends. They do not overlap.
    std::vector<Recovered> recovered_;
};

} // namespace

std::map<std::uint64_t, std::vector<SegmentCopy>> scan_for_segments(std::string_view file) {
    std::map<std::uint64_t, std::vector<SegmentCopy>> copies;
    for (std::string_view rest = file; !rest.empty(); rest.remove_prefix(1)) {
        const void* const next =
            ::memmem(rest.data(), rest.size(), layout::magic.data(), layout::magic.size());
        if (next == nullptr) {
            break;
        }
        rest = {static_cast<const char*>(next), rest.end()};
        if (const auto copy = SegmentCopy::at_start(rest)) {
            copies[copy->feed_number].push_back(*copy);
        }
    }
    for (auto& [number, list] : copies) {
        std::ranges::sort(list, std::greater{}, [](const SegmentCopy& copy) {
            return std::pair{copy.commit, copy.through};
        });
    }
    return copies;
}

std::optional<SegmentHead> FeedPieces::head_of(std::uint64_t feed_number, Id through) const {
    return SegmentHead::decode({keys::segment(feed_number, through), listed.at(through).value});
}

std::vector<std::string> assemble_feed(NewFile& staging, TipMarker& marker,
                                       const FeedPieces& pieces,
                                       std::span<const std::string_view> spares) {
    FeedAssembly assembly{marker, pieces, spares};
    assembly.choose_parts();
    return assembly.store(staging);
}

} // namespace feedlog
