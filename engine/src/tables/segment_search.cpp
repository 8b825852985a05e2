#include "tables/segment_search.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "tables/lookup.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// With more, looking each up costs more than reading every segment's hashes.
constexpr std::size_t max_subjects = 4096;

/// A search takes this many entries of a subject from a run, and leaves the rest to the next.
constexpr std::size_t entries_per_search = 64;

} // namespace

SegmentSearch::SegmentSearch(const Txn& transaction, const TipMarker& marker,
                             const SubjectSet& subjects)
    : transaction_{transaction}, marker_{marker}, subjects_{subjects},
      uses_index_{!subjects.empty() && subjects.hashes().size() <= max_subjects} {}

Id SegmentSearch::skip(Id position) {
    return position < marker_.index.through ? skip(position, Way::forward) : position;
}

Id SegmentSearch::skip_back(Id position) {
    return position <= marker_.index.through ? skip(position, Way::backward) : position;
}

Id SegmentSearch::skip(Id position, Way way) {
    if (!uses_index_ || marker_.index.through == Id{}) {
        return position;
    }
    const auto found = nothing_if_damaged([&] {
        if (runs_.empty()) {
            runs_ = load_existing<IndexRuns>(transaction_, keys::index(marker_.number)).runs;
        }
        if (runs_.empty() || runs_.back().through_id != marker_.index.through) {
            return std::optional<Id>{};
        }
        return std::optional{way == Way::forward ? next_hit(position) : previous_hit(position)};
    });
    met_damage_ = !found;
    uses_index_ = !met_damage_;
    return found.value_or(position);
}

Id SegmentSearch::next_hit(Id position) {
    const std::uint32_t end = runs_.back().end;
    for (std::uint32_t stretch = stretch_after(position); stretch < end; stretch = window_.high) {
        if (stretch < window_.low || stretch >= window_.high) {
            search(stretch, end, Way::forward);
        }
        if (const auto hit = std::ranges::lower_bound(window_.hits, stretch);
            hit != window_.hits.end()) {
            stretch_ = *hit;
            return std::max(position, start_of(*hit));
        }
    }
    return marker_.index.through;
}

Id SegmentSearch::previous_hit(Id position) {
    const std::uint32_t first = runs_.front().first;
    for (std::uint32_t end = stretch_after(predecessor(position)) + 1; end > first;
         end = window_.low) {
        if (end <= window_.low || end > window_.high) {
            search(first, end, Way::backward);
        }
        if (const auto past = std::ranges::lower_bound(window_.hits, end);
            past != window_.hits.begin()) {
            stretch_ = *std::prev(past);
            return std::min(position, start_of(*stretch_ + 1));
        }
    }
    return std::min(position, start_of(first));
}

/// The id after which the stretch starts. The one past the last is allowed too.
Id SegmentSearch::start_of(std::uint32_t stretch) {
    if (!bounds_first_ || stretch < *bounds_first_ ||
        stretch > *bounds_first_ + stretches_per_new_run) {
        const std::uint32_t within = std::min(stretch, runs_.back().end - 1);
        const std::uint32_t first = within - within % stretches_per_new_run;
        bounds_ =
            load_existing<StretchBounds>(transaction_, keys::index_bounds(marker_.number, first));
        bounds_first_ = first;
    }
    return bounds_.ids.at(stretch - *bounds_first_);
}

/// The stretch with the ids just above `position`, which is below the end of the index.
std::uint32_t SegmentSearch::stretch_after(Id position) {
    std::uint32_t low = runs_.front().first;
    std::uint32_t high = runs_.back().end;
    for (const IndexRun& run : runs_) {
        low = run.through_id <= position ? std::max(low, run.end) : low;
        high = run.through_id > position ? std::min(high, run.end) : high;
    }
    // A search mostly starts at the oldest event, or goes on beside the last hit.
    const std::uint32_t near = stretch_.value_or(low);
    for (const std::uint32_t guess : {near + 1, near, near + 2, near - 1}) {
        if (guess > low && guess < high) {
            (start_of(guess) <= position ? low : high) = guess;
        }
    }
    while (high - low > 1) {
        const std::uint32_t middle = low + (high - low) / 2;
        (start_of(middle) <= position ? low : high) = middle;
    }
    return low;
}

/// Finds the hits in `[low, high)`, or in a part of that at the end where the search starts.
void SegmentSearch::search(std::uint32_t low, std::uint32_t high, Way way) {
    window_ = {low, high};
    for (std::size_t turn = 0; turn < runs_.size(); ++turn) {
        const IndexRun& run = runs_[way == Way::forward ? turn : runs_.size() - 1 - turn];
        const std::size_t hits_before = window_.hits.size();
        for (const SubjectHash hash : subjects_.hashes()) {
            search_run(run, hash, way);
        }
        if (run.losses > 0) {
            search_run(run, unknown_subjects, way);
        }
        // The reader may need no more than these, so the runs beyond this one wait.
        if (window_.hits.size() > hits_before && way == Way::forward) {
            window_.high = std::min(window_.high, run.end);
        } else if (window_.hits.size() > hits_before) {
            window_.low = std::max(window_.low, run.first);
        }
    }
    FEEDLOG_ASSERT(window_.low < window_.high);
    std::erase_if(window_.hits,
                  [&](std::uint32_t hit) { return hit < window_.low || hit >= window_.high; });
    std::ranges::sort(window_.hits);
}

/// Reads one chunk, and narrows the window to what that tells of.
void SegmentSearch::search_run(const IndexRun& run, SubjectHash hash, Way way) {
    const std::uint32_t low = std::max(window_.low, run.first);
    const std::uint32_t high = std::min(window_.high, run.end);
    // The entries that are wanted are those in `(after, through]`.
    IndexEntry after = std::max(index_entry(hash, low) - 1, run.after);
    IndexEntry through = std::min(index_entry(hash, high) - 1, run.through);
    if (after >= through) {
        return;
    }
    const IndexChunk chunk{transaction_, marker_.number, run,
                           way == Way::forward ? after + 1 : through};
    std::size_t first = chunk.first_after(after);
    std::size_t end = chunk.first_after(through);
    const bool too_many = end - first > entries_per_search;
    if (way == Way::forward && (too_many || chunk.through() < through)) {
        end = too_many ? first + entries_per_search : end;
        through = too_many ? chunk[end - 1] : chunk.through();
        window_.high = stretch_in(through) + 1;
    } else if (way == Way::backward && (too_many || chunk.after() > after)) {
        first = too_many ? end - entries_per_search : first;
        after = too_many ? chunk[first - 1] : chunk.after();
        window_.low = stretch_in(after) + 1;
    }
    for (; first < end; ++first) {
        window_.hits.push_back(stretch_in(chunk[first]));
    }
}

} // namespace feedlog
