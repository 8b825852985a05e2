#include "tables/subject_index.hpp"

#include "storage/keys.hpp"
#include "tables/index_records.hpp"
#include "tables/lookup.hpp"
#include "tables/segment_ref.hpp"

#include <algorithm>
#include <numeric>

namespace feedlog {

namespace {

constexpr std::size_t runs_per_merge = 4;

/// A chunk stores a stretch's place in its run in 16 bits.
constexpr std::uint32_t max_run_stretches = 1U << 16U;

/// Beyond those that its own segments call for. It lets a backlog shrink.
constexpr std::uint64_t extra_runs_per_step = 3;

constexpr std::size_t erasures_per_step = 512;

/// Under steady retention, at most half of an index is of trimmed events.
bool is_stale(const TipMarker& marker) {
    return marker.index.events > 3 * marker.count;
}

/// Hashes are spread evenly, so dealing entries by their top bits leaves little to compare. This is
/// several times as fast as `std::sort`, or as merging.
void sort_entries(std::vector<IndexEntry>& entries) {
    if (entries.size() < 2) {
        return;
    }
    const auto [lowest, highest] = std::ranges::minmax(entries);
    const auto shift = static_cast<unsigned>(std::bit_width((highest - lowest) / entries.size()));
    std::vector<std::uint32_t> starts(((highest - lowest) >> shift) + 2);
    for (const IndexEntry entry : entries) {
        ++starts[((entry - lowest) >> shift) + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<IndexEntry> dealt(entries.size());
    for (const IndexEntry entry : entries) {
        dealt[starts[(entry - lowest) >> shift]++] = entry;
    }
    auto from = dealt.begin();
    for (const std::uint32_t end : starts) {
        const auto to = dealt.begin() + end;
        if (!std::is_sorted(from, to)) {
            std::sort(from, to);
        }
        from = to;
    }
    entries = std::move(dealt);
}

class Indexer {
public:
    Indexer(Txn& transaction, TipMarker& marker, Space* space)
        : transaction_{transaction}, marker_{marker}, space_{space} {
        if (marker.index.through != Id{}) {
            runs_ = load_existing<IndexRuns>(transaction, keys::index(marker.number)).runs;
        }
    }

    void step() {
        std::uint64_t allowed =
            marker_.index.new_segments / stretches_per_new_run + extra_runs_per_step;
        marker_.index.new_segments = stretches_per_new_run;
        drop_trimmed_runs();
        // An index with no runs starts at the stretch 0, so the records of the last one must go.
        if (sweep() || !runs_.empty()) {
            while (allowed-- > 0 && add_run()) {
                merge(runs_per_merge * std::max(added_entries_, IndexChunk::max_entries));
            }
        }
        if (!is_swept_) {
            marker_.index.new_segments = stretches_per_new_run;
        }
        marker_.index.through = runs_.empty() ? Id{} : runs_.back().through_id;
        if (!runs_.empty()) {
            save(transaction_, keys::index(marker_.number), IndexRuns{runs_});
        }
    }

private:
    bool has_room_for(std::size_t entries) const {
        return space_ == nullptr ||
               space_->try_admit((entries + 2 * IndexChunk::max_entries) * IndexChunk::entry_bytes);
    }

    void drop_trimmed_runs() {
        const Id gone = std::max(marker_.horizon, marker_.base);
        while (!runs_.empty() && runs_.front().through_id <= gone) {
            // The run that a merge is making has its events counted by its sources.
            marker_.index.events -= runs_.front().through == UINT64_MAX ? runs_.front().events : 0;
            runs_.erase(runs_.begin());
        }
        if (runs_.empty() || is_stale(marker_) || runs_.back().end > INT32_MAX) {
            runs_.clear();
            marker_.index.events = 0;
        }
    }

    /// Deletes records of the stretches before the first run. Returns whether none is left.
    bool sweep() {
        const std::string prefix = keys::index(marker_.number);
        const std::string from = runs_.empty() ? prefix : keys::just_after(prefix);
        std::string erased;
        for (std::size_t count = 0; count < erasures_per_step && !is_swept_; ++count) {
            const auto record = transaction_.first_from(from, prefix);
            // A record that comes again has a damaged key, which only a salvage can remove.
            is_swept_ = !record || record->key == erased ||
                        (!runs_.empty() && keys::number_in(record->key, 1) >= runs_.front().first);
            if (!is_swept_) {
                erased = record->key;
                transaction_.erase(erased);
            }
        }
        return is_swept_;
    }

    /// Adds the entries of the stretch after `position`, and returns its end.
    Id read_stretch(Id position, IndexRun& run, std::vector<IndexEntry>& entries) const {
        std::optional<std::vector<SubjectHash>> hashes;
        try {
            const SegmentRef ref = SegmentRef::after(transaction_, marker_, position).value();
            hashes = ref.head().is_lost() ? std::nullopt : ref.subject_hashes();
            position = ref.head().through;
        } catch (const DamagedRange& damage) {
            position = damage.through();
        }
        if (!hashes) {
            entries.push_back(index_entry(unknown_subjects, run.end));
            ++run.losses;
            return position;
        }
        SubjectHash previous = no_subject;
        for (const SubjectHash hash : *hashes) {
            if (std::exchange(previous, hash) != hash && hash != no_subject) {
                entries.push_back(index_entry(hash, run.end));
            }
        }
        run.events += hashes->size();
        return position;
    }

    /// Indexes the next segments. Returns false if there are too few, or if there is no room.
    bool add_run() {
        const std::uint32_t first = runs_.empty() ? 0 : runs_.back().end;
        IndexRun run{.first = first,
                     .end = first,
                     .through_id = runs_.empty() ? marker_.base : runs_.back().through_id,
                     .through = 0};
        StretchBounds bounds{{run.through_id}};
        std::vector<IndexEntry> entries;
        while (run.stretches() < stretches_per_new_run) {
            if (run.through_id >= marker_.tip) {
                marker_.index.new_segments = run.stretches();
                return false;
            }
            run.through_id = read_stretch(run.through_id, run, entries);
            ++run.end;
            bounds.ids.at(run.stretches()) = run.through_id;
        }
        sort_entries(entries);
        entries.erase(std::ranges::unique(entries).begin(), entries.end());
        if (!has_room_for(entries.size())) {
            // The next segment tries again.
            marker_.index.new_segments = stretches_per_new_run - 1;
            return false;
        }
        // Trimmed events that the first segment still holds must not make a new index stale.
        run.events -= runs_.empty() ? std::min(run.events, marker_.hidden_count) : 0;
        save(transaction_, keys::index_bounds(marker_.number, first), bounds);
        IndexChunk::store(transaction_, marker_.number, run, entries, UINT64_MAX);
        runs_.push_back(run);
        marker_.index.events += run.events;
        added_entries_ = entries.size();
        return true;
    }

    /// Starts each merge that is due, and takes each about this many entries further.
    void merge(std::size_t entries) {
        for (std::size_t at = 0; at + runs_per_merge <= runs_.size(); ++at) {
            if (runs_[at].through == UINT64_MAX) {
                start_merge(at);
            }
            if (runs_[at].through != UINT64_MAX && has_room_for(entries)) {
                advance_merge(at, entries);
            }
            at += runs_[at].through == UINT64_MAX ? 0 : runs_per_merge;
        }
    }

    void start_merge(std::size_t at) {
        const auto sources = std::span{runs_}.subspan(at, runs_per_merge);
        IndexRun merged{.first = sources.front().first,
                        .end = sources.back().end,
                        .through_id = sources.back().through_id,
                        .through = 0};
        for (const IndexRun& source : sources) {
            if (source.stretches() != sources.front().stretches() || source.through != UINT64_MAX ||
                source.stretches() == max_run_stretches) {
                return;
            }
            merged.events += source.events;
            merged.losses += source.losses;
        }
        runs_.insert(runs_.begin() + static_cast<std::ptrdiff_t>(at), merged);
    }

    void advance_merge(std::size_t at, std::size_t wanted) {
        IndexRun& merged = runs_[at];
        const auto sources = std::span{runs_}.subspan(at + 1, runs_per_merge);
        // How far each source has been read. The one that is furthest behind is read next.
        std::array<IndexEntry, runs_per_merge> reached{};
        reached.fill(merged.through);
        std::vector<IndexEntry> entries;
        auto* behind = reached.begin();
        while (*behind < UINT64_MAX &&
               entries.size() < wanted + runs_per_merge * IndexChunk::max_entries) {
            const IndexRun& source = sources[static_cast<std::size_t>(behind - reached.begin())];
            const IndexChunk chunk{transaction_, marker_.number, source, *behind + 1};
            for (auto index = chunk.first_after(*behind); index < chunk.size(); ++index) {
                entries.push_back(chunk[index]);
            }
            *behind = chunk.through();
            behind = std::ranges::min_element(reached);
        }
        IndexEntry through = *behind;
        std::erase_if(entries, [&](IndexEntry entry) { return entry > through; });
        sort_entries(entries);
        if (through != UINT64_MAX) {
            // Only full chunks are stored. There are at least `wanted` entries.
            entries.resize(entries.size() - entries.size() % IndexChunk::max_entries);
            through = entries.back();
        }
        IndexChunk::store(transaction_, marker_.number, merged, entries, through);
        for (IndexRun& source : sources) {
            source.after = through;
            IndexChunk::erase_passed(transaction_, marker_.number, source);
        }
        if (through == UINT64_MAX) {
            const auto first = runs_.begin() + static_cast<std::ptrdiff_t>(at) + 1;
            runs_.erase(first, first + runs_per_merge);
        }
    }

    Txn& transaction_;
    TipMarker& marker_;
    Space* space_;
    std::vector<IndexRun> runs_;
    std::size_t added_entries_ = 0; ///< Those of the newest run.
    bool is_swept_ = false;
};

} // namespace

bool index_is_due(const TipMarker& marker) {
    return marker.index.new_segments >= stretches_per_new_run || is_stale(marker);
}

void update_index(Txn& transaction, TipMarker& marker, Space* space) {
    const auto stepped = nothing_if_damaged([&] {
        try {
            Indexer{transaction, marker, space}.step();
        } catch (const DamagedPage&) {
            // A new index would meet the same page, so the feed goes without for a while.
            marker.index = {};
        }
        return std::optional{true};
    });
    if (!stepped) {
        discard_index(marker);
    }
}

void discard_index(TipMarker& marker) {
    marker.index = {.through = {}, .new_segments = stretches_per_new_run};
}

} // namespace feedlog
